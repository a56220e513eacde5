"""How far a flipped row lies from the real rows that the model puts in its new class."""

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from boundarylens.boundaries.flips.levers import Levers
from boundarylens.boundaries.flips.reference import evenly
from boundarylens.data.arrays import Array, batches

_PEERS = 500
_ROWS_AT_ONCE = 24  # whose distances stay in the cache


class Plausibility:
    """Distances are in standard deviations. A category that differs counts as one, and so does a
    cell that only one of two rows has."""

    def __init__(self, levers: Levers, real: Array, classes: Array) -> None:
        self._levers, self._real, self._classes = levers, real, classes
        self._usual = cache(self._between_real_rows)

    def __call__(self, coded: Array, target: Array) -> tuple[Array, Array]:
        """The distance to the nearest such row, and the share of those rows that are at least as
        far from their own nearest. Both are NaN without a flip, or without two such rows."""
        distance, share = np.full((2, len(coded)), np.nan)
        for each in np.unique(target):
            if len(real := self._real[self._classes == each]) > 1:
                nearest = self._nearest(coded[target == each], real, 0)
                distance[target == each] = nearest
                share[target == each] = np.mean(
                    self._usual(each) >= nearest[:, None] - 1e-9, axis=1
                )
        return distance, share

    def _between_real_rows(self, target: int) -> Array:
        real = self._real[self._classes == target]
        return self._nearest(real[evenly(len(real), _PEERS)], real, 1)

    def _nearest(self, coded: Array, real: Array, rank: int) -> Array:
        parts = (self._squared(coded[part], real) for part in batches(len(coded), _ROWS_AT_ONCE))
        return np.sqrt(np.concatenate([np.partition(p, rank, axis=1)[:, rank] for p in parts]))

    def _squared(self, a: Array, b: Array) -> Array:
        is_category, spread = self._levers.is_category, self._levers.spread
        has_gaps = ~is_category & (np.isnan(a).any(axis=0) | np.isnan(b).any(axis=0))
        plain = ~is_category & ~has_gaps
        total = cdist(*(each[:, plain] / spread[plain] for each in (a, b)), "sqeuclidean")
        differing = np.zeros(total.shape, np.min_scalar_type(len(spread)))
        for n in np.flatnonzero(is_category):
            ours, theirs = (np.nan_to_num(each[:, n], nan=-2) for each in (a, b))
            differing += ours[:, None] != theirs
        for n in np.flatnonzero(has_gaps):
            ours, theirs = a[:, n] / spread[n], b[:, n] / spread[n]
            gaps = ours[:, None] - theirs
            total += np.fmax(np.square(gaps, out=gaps), 0, out=gaps)
            differing += np.isnan(ours)[:, None] != np.isnan(theirs)
        return np.add(total, differing, out=total)
