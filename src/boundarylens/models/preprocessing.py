"""The steps between data space and a model's own input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boundarylens.data.arrays import to_numpy
from boundarylens.errors import BoundaryLensError, explained

Channels = float | Sequence[float] | None


def per_channel(name: str, values: Channels) -> tuple[float, ...] | None:
    if values is None:
        return None
    with explained(f"cannot read {name}={values!r}", "give one number for each channel"):
        numbers = to_numpy(values).astype(np.float64).reshape(-1)
    if not numbers.size or not np.isfinite(numbers).all() or (name == "std" and numbers.min() <= 0):
        raise BoundaryLensError(
            f"{name}={numbers.tolist()} is not usable; give one finite number for each channel"
            + (", above zero" if name == "std" else "")
        )
    return tuple(numbers.tolist())


@dataclass(frozen=True)
class Preprocessing:
    """The user's `transform`, then an affine `resize`, then (x - mean) / std by channel.

    It works on NumPy arrays and on torch tensors alike.
    """

    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    transform: Callable[[Any], Any] | None = None
    resize: Callable[[Any], Any] | None = None

    @property
    def is_affine(self) -> bool:
        return self.transform is None

    @property
    def before_scaling(self) -> Callable[[Any], Any] | None:
        """`transform` and `resize` as one function."""
        if self.resize is None or self.transform is None:
            return self.transform or self.resize
        return Preprocessing(transform=self.transform, resize=self.resize)

    def __call__(self, batch: Any) -> Any:
        for step in (self.transform, self.resize):
            batch = batch if step is None else step(batch)
        if self.mean is not None:
            batch = batch - _along_channels("mean", self.mean, batch)
        if self.std is not None:
            batch = batch / _along_channels("std", self.std, batch)
        return batch


def _along_channels(name: str, values: tuple[float, ...], batch: Any) -> Any:
    if len(values) not in (1, batch.shape[1]):
        raise BoundaryLensError(
            f"{name} has {len(values)} values but the inputs, of shape {tuple(batch.shape[1:])}, "
            f"have {batch.shape[1]} channel(s); give one value for each channel"
        )
    shape = (-1, *[1] * (batch.ndim - 2))
    if hasattr(batch, "new_tensor"):
        return batch.new_tensor(values).reshape(shape)
    return np.array(values, dtype=np.result_type(batch.dtype, np.float32)).reshape(shape)
