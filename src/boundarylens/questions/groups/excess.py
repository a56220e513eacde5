"""The evidence that some samples have more of something than was expected of them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from boundarylens.data.arrays import Array

# The ways in which a group may be worse: its odds are so many times the expected ones, a share of
# it is hit whatever was expected, or a share of it has the opposite outcome. Milder ways are left
# out, as not worth a mention.
_ODDS = np.array([3.0, 6, 15])[:, None]
_SHARES = np.array([0.25, 0.5, 0.75, 0.95])[:, None]
_LEAST = 1e-3  # no chance is known to be smaller


@dataclass(frozen=True, eq=False)
class Excess:
    """Each sample `hits` or not, and is `expected` to with some chance, if it is `counted`.

    Errors are `Excess.of(wrong, chances)`. Regressed minus fixed samples are
    `Excess.of(regressed, 0.5, counted=regressed | fixed)`.
    """

    hits: Array
    expected: Array
    counted: Array

    @classmethod
    def of(cls, hits: Array, expected: Array | float, counted: Array | bool = True) -> Self:
        chances = np.clip(np.broadcast_to(expected, hits.shape), _LEAST, 1 - _LEAST)
        return cls(hits.astype(bool), chances, np.broadcast_to(counted, hits.shape))

    def without(self, members: Array) -> Self:
        return replace(self, counted=self.counted & ~members)

    def gains(self, way: int, rows: Array) -> Array:
        """Each sample's log likelihood ratio, for one way of being worse."""
        return self._gains[way].take(rows)

    def evidence(self, rows: Array) -> tuple[float, int]:
        """The log of the likelihood ratio averaged over the ways, and the likeliest way.

        Where the expected chances are right, it reaches t with a chance of exp(-t) at most.

        >>> excess = Excess.of(np.arange(100) < 10, 0.1)
        >>> [round(excess.evidence(np.arange(count))[0]) for count in (10, 100)]
        [21, -10]
        """
        sums = self._gains.take(rows, axis=1).sum(axis=1, dtype=np.float64)
        top = sums.max()
        return float(top) + math.log(np.exp(sums - top).mean()), int(sums.argmax())

    @cached_property
    def _gains(self) -> Array:
        q = self.expected
        opposite = np.maximum(q, q + _SHARES * (1 - 2 * q))
        worse = np.concatenate([_ODDS * q / (1 + (_ODDS - 1) * q), q + _SHARES * (1 - q), opposite])
        return np.log(np.where(self.hits, worse / q, (1 - worse) / (1 - q)), dtype=np.float32)
