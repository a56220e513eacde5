"""Texts as batches of token ids, with little padding."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from boundarylens.data.arrays import Array

_PADDING = 0.1  # of a text's length
_FULL_BATCH = 256  # tokens, from which a CPU gains little from more
_LETTERS_A_TOKEN = 4


@dataclass(frozen=True)
class TextEncoder:
    """A Hugging Face tokenizer as a transform. `limit` is the most tokens that the model takes."""

    tokenizer: Any
    limit: int | None

    def __call__(self, texts: Any) -> Any:
        if isinstance(texts, Tensor):
            return {"input_ids": texts, "attention_mask": texts != self.tokenizer.pad_token_id}
        return self.tokenizer(
            texts, padding=True, truncation=True, max_length=self.limit, return_tensors="pt"
        )

    def lengths(self, texts: list[str]) -> Array:
        ids = self.tokenizer(texts, truncation=True, max_length=self.limit)["input_ids"]
        return np.array([len(each) for each in ids])


def by_length(texts: Array, transform: Any, is_on_cpu: bool) -> list[Array]:
    """The texts' positions, the shortest first. For a CPU, they are cut where padding would cost.

    >>> by_length(np.array(["long " * 400, "b" * 9, "a"] + ["middling " * 150], object), None, True)
    [array([2, 1]), array([3]), array([0])]
    """
    if isinstance(transform, TextEncoder) and all(isinstance(text, str) for text in texts):
        lengths = transform.lengths(texts.tolist())
    else:
        lengths = np.array([len(str(text)) / _LETTERS_A_TOKEN for text in texts])
    order, starts, tokens = np.argsort(lengths, kind="stable"), [0], 0.0
    for place, length in enumerate(lengths[order] if is_on_cpu else ()):
        padding = length * (place - starts[-1]) - tokens
        if padding > _PADDING * max(tokens, _FULL_BATCH):
            starts, tokens = [*starts, place], 0.0
        tokens += length
    return np.split(order, starts[1:])
