"""Whether other answers to the same samples are better, however the classes are weighted."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from boundarylens.data.arrays import Array

_FEWEST_FOR_FULL_WEIGHT = 10
_BOTH, _EITHER = 2.0, 3.5  # standard errors, which allow for the best of many having been picked


@dataclass(frozen=True)
class Rise:
    """`z` is the change in standard errors, in which a class of a few samples counts less."""

    before: float
    after: float
    error: float
    z: float


@dataclass(frozen=True)
class Gain:
    """In accuracy, and in the balanced accuracy, which counts every class alike.

    Trading one for the other is a choice, as `class_weight="balanced"` makes it. Only answers that
    are better in both show a fault.
    """

    plain: Rise
    balanced: Rise

    @classmethod
    def of(cls, before: Array, after: Array, labels: Array) -> Self:
        old, new = before == labels, after == labels

        def rise(sizes: Array) -> Rise:
            before, after = (float(np.average(hits, weights=1 / sizes)) for hits in (old, new))
            weights = 1 / np.maximum(sizes, _FEWEST_FOR_FULL_WEIGHT)
            weights /= weights.sum()
            # One more sample of the rarest class might have changed.
            error = float(np.sqrt(np.sum(weights[old != new] ** 2) + weights.max() ** 2))
            return Rise(before, after, error, float(weights @ new - weights @ old) / error)

        return cls(rise(np.ones(len(labels))), rise(np.bincount(labels)[labels]))

    @property
    def mean(self) -> Rise:
        return Rise(*((a + b) / 2 for a, b in zip(astuple(self.plain), astuple(self.balanced))))

    @property
    def size(self) -> float:
        return self.mean.after - self.mean.before

    @property
    def is_clear(self) -> bool:
        less, more = sorted((self.plain.z, self.balanced.z))
        return less >= _BOTH and more >= _EITHER
