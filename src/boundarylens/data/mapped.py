"""Arrays that live in files: what is derived from one, and is as large, goes in a file too."""

import math
import mmap
import shutil
import tempfile
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array, chunks

_LARGE_BYTES = 256 << 20


def is_mapped(array: Any) -> bool:
    """Also for a view, which is what most operations make of an np.memmap."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def zeros_beside(source: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """In a temporary file without a name if it is large, `source` is mapped and there is room."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    wants_file = size > _LARGE_BYTES and is_mapped(source)
    if not wants_file or shutil.disk_usage(tempfile.gettempdir()).free < 2 * size:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def row_batches(array: Array) -> list[slice]:
    """Parts that are small enough to copy."""
    return chunks(len(array), math.prod(array.shape[1:]))


def as_float32(array: Array) -> Array:
    converted = zeros_beside(array, array.shape, np.float32)
    for rows in row_batches(array):
        converted[rows] = array[rows]
    return converted
