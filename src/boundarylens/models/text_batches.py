"""Texts as batches of token ids, with little padding."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from boundarylens.data.arrays import Array
from boundarylens.locks import held

_PADDING = 0.05  # of a batch's tokens
_FULL_BATCH = 256  # tokens, from which a CPU gains little from more
_LETTERS_A_TOKEN = 4


@dataclass(frozen=True)
class TextEncoder:
    """A Hugging Face tokenizer as a transform. `limit` is the most tokens that the model takes."""

    tokenizer: Any
    limit: int | None = None

    def __call__(self, texts: Any) -> Any:
        if isinstance(texts, Tensor):
            return {"input_ids": texts, "attention_mask": texts != self.tokenizer.pad_token_id}
        with held(self.tokenizer):  # each call changes its settings
            return self.tokenizer(
                texts, padding=True, truncation=True, max_length=self.limit, return_tensors="pt"
            )

    def lengths(self, texts: list[str]) -> Array:
        with held(self.tokenizer):
            ids = self.tokenizer(texts, truncation=True, max_length=self.limit)["input_ids"]
        return np.array([len(each) for each in ids])


def is_tokenizer(transform: Any) -> bool:
    return any(kind.__name__ == "PreTrainedTokenizerBase" for kind in type(transform).__mro__)


def lengths_of(texts: Array, transform: Any) -> Array:
    """In tokens. For a transform other than a tokenizer they are guessed."""
    if isinstance(transform, TextEncoder) and all(isinstance(text, str) for text in texts):
        return transform.lengths(texts.tolist())
    return np.array([1 + len(str(text)) / _LETTERS_A_TOKEN for text in texts])


def by_length(lengths: Array, tokens: float, most: int, is_on_cpu: bool) -> list[Array]:
    """The texts' positions, the longest first, in batches of up to `tokens` and `most` texts.

    Each text is padded to its batch's longest. For a CPU, a batch ends where that would cost.

    >>> by_length(np.array([9, 400, 8, 300, 9, 9]), 1000, 3, True)
    [array([1]), array([3]), array([0, 4, 5]), array([2])]
    """
    order, starts, padding = np.argsort(-lengths, kind="stable"), [0], 0.0
    ordered = lengths[order].tolist()
    for place, length in enumerate(ordered[1:], 1):
        longest, count = ordered[starts[-1]], 1 + place - starts[-1]
        padding += longest - length
        is_wasteful = is_on_cpu and padding > _PADDING * max(count * longest, _FULL_BATCH)
        if is_wasteful or count > most or count * longest > tokens:
            starts.append(place)
            padding = 0
    return np.split(order, starts[1:])
