"""The connected single-class regions of a label grid. Diagonal neighbours are connected."""

import numpy as np
from scipy import ndimage

from boundarylens.data.arrays import Array

_EIGHT_NEIGHBORS = np.ones((3, 3))


def region_sizes(labels: Array) -> Array:
    """The points in each region, class by class.

    >>> region_sizes(np.array([[0, 1, 0], [1, 1, 1], [0, 2, 1]])).tolist()
    [1, 1, 1, 5, 1]
    """
    numbered = (ndimage.label(labels == label, _EIGHT_NEIGHBORS)[0] for label in np.unique(labels))
    return np.concatenate([np.bincount(regions.ravel())[1:] for regions in numbered])


def count_regions(labels: Array) -> int:
    return len(region_sizes(labels))
