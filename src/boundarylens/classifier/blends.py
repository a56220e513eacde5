"""Points between anchors, as one matrix product."""

import numpy as np

from boundarylens.data.arrays import Array


def mixture(groups: Array, weights: Array) -> tuple[slice, Array]:
    """The rows of the stacked anchors that these blends use, and the matrix that mixes them."""
    local, first = groups - groups[0], groups[0] * weights.shape[1]
    matrix = np.zeros((len(local), local[-1] + 1, weights.shape[1]), dtype=weights.dtype)
    matrix[np.arange(len(local)), local] = weights
    return slice(first, first + matrix[0].size), matrix.reshape(len(local), -1)
