"""Points between anchors, as one matrix product."""

import numpy as np

from boundarylens.data.arrays import Array


def mixture(groups: Array, weights: Array) -> tuple[slice, Array]:
    """The rows of the stacked anchors that these blends use, and the matrix that mixes them."""
    local, first = groups - groups[0], groups[0] * weights.shape[1]
    matrix = np.zeros((len(local), local[-1] + 1, weights.shape[1]), dtype=weights.dtype)
    matrix[np.arange(len(local)), local] = weights
    return slice(first, first + matrix[0].size), matrix.reshape(len(local), -1)


def has_held_cells(anchors: Array) -> bool:
    """Whether these are a table's rows with cells that a blend must copy, not compute."""
    if anchors.ndim != 3:
        return False
    if anchors.dtype == object or np.isnan(anchors).any():
        return True
    # Rounding would turn the category 3 into 2.9999999.
    return bool(((anchors == anchors[:, :1]).all(axis=(0, 1)) & anchors.any(axis=(0, 1))).any())


def moving_values(anchors: Array) -> tuple[Array, Array]:
    """The columns in which some group's rows differ, and their values as floats, gaps as zero."""
    moving = np.flatnonzero(((anchors != anchors[:, :1]) & (anchors == anchors)).any(axis=(0, 1)))
    return moving, np.nan_to_num(anchors[..., moving].astype(np.float64))


def blended_rows(anchors: Array, groups: Array, weights: Array) -> Array:
    """Blends of a table's rows. A cell that is the same in all of a group's anchors is copied.

    >>> anchors = np.array([[[0.0, "red", np.nan], [4.0, "red", np.nan]]], dtype=object)
    >>> blended_rows(anchors, np.array([0]), np.array([[0.75, 0.25]])).tolist()
    [[1.0, 'red', nan]]
    """
    anchors, groups = anchors[groups[0] : groups[-1] + 1], groups - groups[0]
    moving, values = moving_values(anchors)
    rows = anchors[groups, 0]
    shifts = np.einsum("ia,iac->ic", weights, (values - values[:, :1])[groups])
    rows[:, moving] = rows[:, moving].astype(np.float64) + shifts
    return rows
