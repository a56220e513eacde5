"""A model's final layer, as a function from features to logits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from boundarylens.classifier.outputs import LACKING_GAP, with_lacking
from boundarylens.data.arrays import Array

Head = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class LinearHead:
    """The final layer: logits = features @ weight.T + bias."""

    weight: Array
    bias: Array

    @classmethod
    def of(cls, weight: Array, bias: Array | None = None) -> "LinearHead":
        """A head with a row for each class; a single logit z stands for the pair (0, z)."""
        weight = np.atleast_2d(np.array(weight, dtype=np.float64))
        bias = np.zeros(len(weight)) if bias is None else np.array(bias, np.float64).reshape(-1)
        if len(weight) == 1:
            weight, bias = np.vstack([np.zeros_like(weight), weight]), np.append(0.0, bias)
        return cls(weight, bias)

    def __repr__(self) -> str:
        return f"<LinearHead from {self.weight.shape[1]} features to {len(self.weight)} classes>"

    def __call__(self, features: Array) -> Array:
        return features @ self.weight.T + self.bias


def widened(head: Head | None, count: int) -> Head | None:
    """The head that also gives the columns that `with_lacking` adds."""
    if head is None or not count:
        return head
    if not isinstance(head, LinearHead):
        return partial(_with_lacking, head, count)
    weight = np.vstack([head.weight, np.tile(head.weight.mean(axis=0), (count, 1))])
    return LinearHead(weight, np.append(head.bias, [head.bias.mean() - LACKING_GAP] * count))


def _with_lacking(head: Head, count: int, features: Array) -> Array:
    return with_lacking(head(features), count)
