"""Recording a training run: which samples and checkpoints to keep, and keeping them."""
