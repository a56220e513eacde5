"""Intervals for the change in a share, where two models were asked about the same samples."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.results.intervals import Z


def paired_interval(
    gained: ArrayLike, lost: ArrayLike, count: ArrayLike, z: float = Z
) -> tuple[Array, Array]:
    """For (gained - lost) / count: Tango's (1998) score interval, with a continuity correction.

    `gained` samples were wrong and became right, and `lost` ones the reverse. The arguments may
    be arrays. Without any sample the interval is -1 to 1.

    >>> np.round(paired_interval(7, 11, 2000), 4).tolist()
    [-0.007, 0.0027]
    """
    up, down, n = np.broadcast_arrays(*(np.asarray(v, np.float64) for v in (gained, lost, count)))
    low, high = _lower_end(np.stack([up, down]), np.stack([down, up]), n, z)
    return low, -high


def spanning(first: tuple[Any, Any], second: tuple[Any, Any]) -> tuple[Array, Array]:
    """The shortest interval that holds both."""
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


def _lower_end(up: Array, down: Array, count: Array, z: float) -> Array:
    """By bisection: the least change that the counts do not reject."""
    n = np.maximum(count, 1)
    low, high = np.full(up.shape, -1.0), (up - down) / n
    for _ in range(28):
        change = (low + high) / 2
        # The likeliest share of lost samples, were this the true change.
        b, c = (2 * n - up + down) * change - up - down, -down * change * (1 - change)
        lost = (np.sqrt(np.maximum(b**2 - 8 * n * c, 0)) - b) / (4 * n)
        spread = np.sqrt(np.maximum(n * (2 * lost + change * (1 - change)), 0))
        rejected = up - down - n * change - 0.5 > z * spread
        low, high = np.where(rejected, change, low), np.where(rejected, high, change)
    return np.where(count > 0, low, -1.0)


def precision_interval(*cells: Array) -> tuple[Array, Array]:
    """For the change in a class's precision, by the delta method with a sample added to each cell.

    `cells` count the samples that both models, only the old and only the new one put in the class:
    first those that belong to it, and then those that do not.
    """

    def change(counts: Array) -> tuple[Array, Array]:
        both, old, new, both_wrong, old_wrong, new_wrong = counts
        n, m = both + old + both_wrong + old_wrong, both + new + both_wrong + new_wrong
        n, m = np.maximum(n, 1), np.maximum(m, 1)
        p, q = (both + old) / n, (both + new) / m
        effects = [
            (1 - q) / m - (1 - p) / n,
            (p - 1) / n,
            (1 - q) / m,
            p / n - q / m,
            p / n,
            -q / m,
        ]
        return q - p, np.sqrt((counts * np.square(effects)).sum(axis=0))

    counts = np.array(cells, dtype=np.float64)
    value, spread = change(counts)[0], change(counts + 1)[1]
    return np.maximum(value - Z * spread, -1), np.minimum(value + Z * spread, 1)


def corrected_z(comparisons: int) -> float:
    """The normal quantile at which that many 95 % intervals hold together (Bonferroni)."""
    return float(-special.ndtri(0.025 / max(1, comparisons)))
