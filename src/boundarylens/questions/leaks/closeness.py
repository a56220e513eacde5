"""Whether a neighbour is closer than chance would bring one, given how dense the samples are."""

import numpy as np

from boundarylens.data.arrays import Array

NEIGHBORS = 10
UNLIKELY = 0.002
_INNER = 4  # nearer neighbours may be twins themselves
_CAUTION = 0.8  # the dimension differs from place to place


def neighbors_within(gaps: Array, distances: Array, dimensions: int) -> Array:
    """How many would lie within each gap, were they as dense as further out.

    `distances` has a row for each gap, with those to its nearest `NEIGHBORS` in ascending order.
    Counts grow as the distance to the power of the dimension (Levina and Bickel, 2004).
    """
    inner, outer = np.maximum(distances[:, [_INNER - 1, -1]].T, 1e-12)
    growth = np.sum(1 / np.arange(_INNER, NEIGHBORS)) / max(np.mean(np.log(outer / inner)), 1e-9)
    return NEIGHBORS * (gaps / outer) ** np.clip(_CAUTION * growth, 1, dimensions)


def discoveries(chances: Array, tried: int, limit: float, false_share: float = 0.1) -> Array:
    """Benjamini and Hochberg's rule, except that a stray pair or two do not raise the bar.

    >>> discoveries(np.array([1e-9, 1e-3, 0.5]), 100, 0.01).tolist()
    [True, False, False]
    """
    ordered = np.sort(chances[chances < limit])
    ranks = np.maximum(np.arange(len(ordered)) - 2, 0.01)
    return chances <= ordered[ordered * tried <= false_share * ranks].max(initial=-1)
