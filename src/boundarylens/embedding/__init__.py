"""The embedding view (Yao, 2022): boundaries among the inputs of the final linear layer."""
