"""Inputs in the layout that a graph declares."""

from collections.abc import Sequence
from typing import Any

from boundarylens.data.arrays import Array


def laid_out(inputs: Array, shape: Sequence[Any]) -> Array:
    """Images arrive channels-first, and a series of (channels, time) as a grey image."""
    if inputs.ndim != 4:
        return inputs
    if len(shape) == 4 and shape[3] == inputs.shape[1] != shape[1]:
        return inputs.transpose(0, 2, 3, 1)
    if len(shape) == 3 and inputs.shape[1] == 1:
        return inputs[:, 0]
    return inputs.reshape(len(inputs), -1) if len(shape) == 2 else inputs
