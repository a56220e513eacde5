"""Intervals for the change in a share, where two models were asked about the same samples."""

import numpy as np
from numpy.typing import ArrayLike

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
    return _lower_end(up, down, n, z), -_lower_end(down, up, n, z)


def _lower_end(up: Array, down: Array, count: Array, z: float) -> Array:
    """By bisection: the least change that the counts do not reject."""
    n = np.maximum(count, 1)
    low, high = np.full(n.shape, -1.0), (up - down) / n
    for _ in range(40):
        change = (low + high) / 2
        # The likeliest share of lost samples, were this the true change.
        b, c = (2 * n - up + down) * change - up - down, -down * change * (1 - change)
        lost = (np.sqrt(np.maximum(b**2 - 8 * n * c, 0)) - b) / (4 * n)
        spread = np.sqrt(np.maximum(n * (2 * lost + change * (1 - change)), 0))
        rejected = up - down - n * change - 0.5 > z * spread
        low, high = np.where(rejected, change, low), np.where(rejected, high, change)
    return np.where(count > 0, low, -1.0)
