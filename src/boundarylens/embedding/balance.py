"""Accuracy where some classes are rare, so that always naming the common one looks good."""

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.results.intervals import proportion_interval

_IMBALANCE = 3  # the largest class over the smallest


def is_imbalanced(totals: Array) -> bool:
    """`totals` counts each class's samples. Among a few samples, unequal counts are only luck."""
    present = totals[totals > 0]
    return bool(present.max() >= max(_IMBALANCE * present.min(), present.min() + 20))


def balanced_accuracy(right: Array, totals: Array) -> tuple[float, float, float]:
    """The mean of the classes' recalls, with a 95 % interval combined from the recalls' own.

    >>> round(balanced_accuracy(np.array([950, 0]), np.array([950, 50]))[0], 2)
    0.5
    """
    right, totals = right[totals > 0], totals[totals > 0]
    recalls = right / totals
    ends = np.array([proportion_interval(int(r), int(n)) for r, n in zip(right, totals)])
    below, above = np.linalg.norm(ends - recalls[:, None], axis=0) / len(recalls)
    value = float(recalls.mean())
    return value, value - float(below), value + float(above)
