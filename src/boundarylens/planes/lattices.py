"""Nested square lattices within a grid, and carrying values from one to the next."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline

from boundarylens.data.arrays import Array

_NEGLIGIBLE = 1e-8  # a spline's weights fall by 0.27 a node, so it is local in effect


def lattice(resolution: int, size: int) -> Array:
    """`size` evenly spread grid positions. That of 2 * size - 1 contains them."""
    return np.floor(np.linspace(0, resolution - 1, size) + 0.5 + 1e-9).astype(np.intp)


def lattice_sizes(resolution: int, first: int) -> list[int]:
    """From `first`, halving the step until the whole grid is near.

    >>> lattice_sizes(50, 13), lattice_sizes(500, 17)
    ([13, 25, 50], [17, 33, 65, 129, 257, 500])
    """
    halvings = max(0, round(np.log2((resolution - 1) / (first - 1))))
    return [*((first - 1) * 2**level + 1 for level in range(halvings)), resolution]


@lru_cache(maxsize=64)
def _spline(resolution: int, coarse: int, fine: int) -> sparse.csr_array:
    weights = CubicSpline(lattice(resolution, coarse), np.eye(coarse))(lattice(resolution, fine))
    weights[np.abs(weights) < _NEGLIGIBLE] = 0
    return sparse.csr_array((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))


def interpolate(layers: Array, resolution: int, size: int) -> Array:
    """Cubic splines through `layers`, shaped (channels, n, n), at the lattice of `size`."""
    spline = _spline(resolution, layers.shape[1], size)
    result = np.empty((len(layers), size, size), np.float32)
    for channel, layer in enumerate(layers):
        result[channel] = spline @ (spline @ layer.T).T
    return result


def spread(values: Array, resolution: int, size: int, combine: np.ufunc) -> Array:
    """At each node of the lattice of `size`, `combine` of the corners of its cell in `values`."""
    coarse, fine = lattice(resolution, len(values)), lattice(resolution, size)
    before, after = np.searchsorted(coarse, fine, "right") - 1, np.searchsorted(coarse, fine)
    rows = combine(values[before], values[after])
    return combine(rows.take(before, 1), rows.take(after, 1))


def around(values: Array, combine: np.ufunc) -> Array:
    """At each node, `combine` of it and its eight neighbours; several times as fast as ndimage."""
    padded = np.pad(values, 1, mode="edge")
    rows = combine(combine(padded[:-2], padded[1:-1]), padded[2:])
    return combine(combine(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
