"""Parts of an image, and what it becomes with another image's pixels there."""

import numpy as np

from boundarylens.data.arrays import Array

_DOWN, _ACROSS = ("top", "", "bottom"), ("left", "", "right")


def grid_cells(shape: tuple[int, ...], side: int) -> Array:
    """Masks, shaped (cells, H, W), of a grid over images of `shape`, row by row.

    The grid has `side` cells each way, or as many as the image has pixels.

    >>> grid_cells((3, 2, 8), 4).shape
    (8, 2, 8)
    """
    down, across = (np.arange(size) * min(side, size) // size for size in shape[-2:])
    numbers = down[:, None] * (across[-1] + 1) + across
    return numbers == np.arange(numbers.max() + 1)[:, None, None]


def place_of(mask: Array) -> str:
    """Where the middle of a mask lies, in words.

    >>> [place_of(mask) for mask in grid_cells((8, 8), 4)[[0, 1, 5, 11]]]
    ['top left', 'top', 'centre', 'right']
    """
    down, across = (
        int(3 * (places.mean() + 0.5) / size) for places, size in zip(np.nonzero(mask), mask.shape)
    )
    return f"{_DOWN[down]} {_ACROSS[across]}".strip() or "centre"


def transplanted(hosts: Array, donors: Array, masks: Array) -> Array:
    """The hosts with the donors' pixels inside the masks. One of each serves all of the others."""
    return np.where(masks[..., None, :, :], donors, hosts)
