"""Turning what people call an array into inputs with one layout."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from boundarylens.arguments import described, is_ours
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.limits import MAX_IMAGE_SIDE
from boundarylens.threads import in_threads

Array = NDArray[Any]
T = TypeVar("T")

LAYOUTS = ("NCHW", "NHWC", "raw")
_CHANNELS = (1, 3, 4)
_CHECKED_AT_ONCE = 1 << 24
VALUES_AT_ONCE = 1 << 22


class LazyInputs(ABC):
    """Inputs that are read on demand. Images come out channels-first."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    has_originals = False  # whether these are scaled or cropped copies of image files
    are_decoded = False  # whether reading them is slow, and safe on several threads at once

    @abstractmethod
    def __getitem__(self, indices: Array) -> Array:
        """The inputs at an array of positions, stacked."""

    def original(self, index: int) -> Any:
        """An image at the size of its file, as Pillow holds it, where `has_originals`."""
        raise NotImplementedError

    def __len__(self) -> int:
        return self.shape[0]

    def each_of(self, read: Callable[[int], T], indices: Array) -> Iterator[T]:
        """`read` of each position in turn, on several threads where that is safe and pays."""
        is_worth = self.are_decoded and len(indices) > 2
        return (in_threads if is_worth else map)(read, indices.tolist())


class Selection(LazyInputs):
    """Some of another lazy source's inputs."""

    def __init__(self, source: LazyInputs, indices: Array) -> None:
        self._source, self._indices = source, indices
        self.shape, self.dtype = (len(indices), *source.shape[1:]), source.dtype
        self.has_originals, self.are_decoded = source.has_originals, source.are_decoded

    def __getitem__(self, indices: Array) -> Array:
        return self._source[self._indices[indices]]

    def original(self, index: int) -> Any:
        return self._source.original(int(self._indices[index]))


def batches(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def chunks(count: int, values_each: int) -> list[slice]:
    """Batches of a size that is quick to work on and small in memory."""
    return batches(count, max(1, VALUES_AT_ONCE // max(1, values_each)))


def to_numpy(values: Any) -> Array:
    """An array from a NumPy, torch, JAX or pandas value, or nested lists."""
    if is_ours(type(values)):
        raise BoundaryLensError(
            f"cannot use {described(values)} as an array; pass a NumPy array, a tensor or a list"
        )
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        return (values.float() if "bfloat16" in str(values.dtype) else values).numpy()
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [to_numpy(value) for value in values]
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise BoundaryLensError(
            "the values do not all have the same shape; resize or pad them to one"
        ) from error
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def channels_first(inputs: Array, layout: str | None) -> tuple[Array, bool]:
    """Return (N, C, H, W) and True for images, and anything else unchanged with False."""
    if layout is not None and layout not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    if layout == "raw" or inputs.ndim not in (3, 4):
        return inputs, False
    if max(inputs.shape[1:]) > MAX_IMAGE_SIDE:
        raise BoundaryLensError(
            f"images of shape {inputs.shape[1:]} are past the limit of {MAX_IMAGE_SIDE} pixels "
            "a side; resize them, or pass layout='raw' if they are not images"
        )
    if inputs.ndim == 3:
        return inputs[:, None], True
    if layout is None:
        first, last = inputs.shape[1] in _CHANNELS, inputs.shape[3] in _CHANNELS
        if first == last:
            raise BoundaryLensError(
                f"cannot tell which axis of inputs shaped {inputs.shape} holds the channels; "
                "pass layout='NCHW' or layout='NHWC'"
            )
        layout = "NCHW" if first else "NHWC"
    return (inputs if layout == "NCHW" else inputs.transpose(0, 3, 1, 2)), True


def in_data_space(inputs: Array, is_image: bool) -> Array:
    """Images become float32, with uint8 meaning pixels / 255. Other data keeps its values."""
    if not is_image:
        return inputs
    images = np.ascontiguousarray(inputs, dtype=np.float32)
    return np.divide(images, np.float32(255), out=images) if inputs.dtype == np.uint8 else images


def check_finite(
    values: Array, what: str, rows: Array | None = None, *, gaps: bool = False
) -> None:
    """Name the first row that holds NaN or infinity; `rows` gives the rows' own numbers.

    With `gaps`, NaN is allowed: in a table it is a missing value, which some models accept.
    """
    if values.dtype.kind != "f" or not values.size:
        return
    step = max(1, _CHECKED_AT_ONCE * len(values) // values.size)
    for start in range(0, len(values), step):
        part = values[start : start + step]
        wrong = np.isinf(part) if gaps else ~np.isfinite(part)
        if wrong.any():
            row = start + int(np.argwhere(wrong)[0, 0])
            raise BoundaryLensError(
                f"{what} hold {'' if gaps else 'NaN or '}infinite values, first in sample "
                f"{row if rows is None else rows[row]}; fill or drop those samples"
            )
