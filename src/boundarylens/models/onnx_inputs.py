"""A batch in the form that an ONNX graph declares: its inputs, their layout and their types."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.classes import find_column
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.models.layouts import laid_out
from boundarylens.models.onnx_structure import Scale, Structure
from boundarylens.models.preprocessing import Preprocessing

_TYPES = {"float": np.float32, "double": np.float64, "string": object}


def element_type(declared: Any) -> np.dtype[Any]:
    element = declared.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(_TYPES.get(element, element))


def are_columns(inputs: Sequence[Any]) -> bool:
    """Whether there is an input for each column, as in an estimator converted from a data frame."""
    return len(inputs) > 1 and all(each.shape[1:] in ([], [1]) for each in inputs)


class GraphInputs:
    def __init__(
        self,
        name: str,
        inputs: Sequence[Any],
        structure: Structure,
        preprocessing: Preprocessing,
        samples: Samples,
    ) -> None:
        self._name, self._inputs, self._preprocessing = name, inputs, preprocessing
        first = inputs[0].shape[0] if inputs[0].shape else None
        self.fixed_batch = first if isinstance(first, int) else None
        self.columns: list[int] | None = None
        self.scale: Scale | None = None
        self.text: str | None = None
        if inputs[1:] and preprocessing.transform is None:
            self.columns = self._positions(samples)
        elif (dtype := element_type(inputs[0])).kind in "iu" and dtype.itemsize <= 2:
            self.scale = self._quantising(structure.input_scale(inputs[0].name), dtype, samples)
            self.text = self.scale and f"inputs quantised to {dtype.name}"

    def _positions(self, samples: Samples) -> list[int]:
        wanted = [each.name for each in self._inputs]
        # A converter puts an underscore for each character that an identifier cannot have.
        have = [re.sub(r"\W", "_", name) for name in samples.columns or ()]
        found = [find_column(re.sub(r"\W", "_", name), have) for name in wanted]
        if None in found or not are_columns(self._inputs):
            raise BoundaryLensError(
                f"{self._name} takes the inputs {listing(wanted)}; pass a table with those "
                "columns, or a transform that turns a batch into a dict of them"
            )
        return [place for place in found if place is not None]

    def _quantising(self, own: Scale | None, dtype: Any, samples: Samples) -> Scale | None:
        """Images that were not preprocessed run from 0 to 1, whatever range the graph has."""
        limits = np.iinfo(dtype)
        as_bytes = np.float32(1 / 255), np.float32(limits.min)
        if samples.kind != "image":
            return own
        if own is None and dtype != np.uint8:
            raise BoundaryLensError(
                f"{self._name} takes {dtype.name} images but states no scale for them; pass a "
                "function that quantises the images and runs the graph"
            )
        if own is None:
            return as_bytes  # type: ignore[return-value]
        values = samples.take(range(min(len(samples), 8)))
        if self._preprocessing != Preprocessing() or values.min() < 0 or values.max() > 1:
            return own
        low, high = ((end - float(own[1])) * float(own[0]) for end in (limits.min, limits.max))
        if low > -0.05 and high < 1.1:
            return own
        if dtype.itemsize == 1 and any(
            np.allclose((low, high), usual, atol=usual[1] / 50) for usual in ((0, 255), (-1, 1))
        ):
            return as_bytes  # type: ignore[return-value]
        raise BoundaryLensError(
            f"the {dtype.name} input of {self._name} runs from {low:.3g} to {high:.3g}, but the "
            "images from 0 to 1; pass the --mean and --std that it was calibrated with"
        )

    def __call__(self, batch: Array) -> dict[str, Array]:
        is_text = batch.dtype == object and batch.ndim == 1
        prepared = self._preprocessing(batch.tolist() if is_text else batch)
        if self.columns is not None:
            values = [prepared[:, column] for column in self.columns]
        elif isinstance(prepared, Mapping):
            values = [prepared[each.name] for each in self._inputs]
        else:
            values = [prepared]
        return {each.name: self._typed(to_numpy(v), each) for each, v in zip(self._inputs, values)}

    def _typed(self, values: Array, declared: Any) -> Array:
        dtype = element_type(declared)
        values = laid_out(values, declared.shape)
        values = values[:, None] if values.ndim == 1 and len(declared.shape) == 2 else values
        if self.fixed_batch:
            values = values[np.minimum(np.arange(self.fixed_batch), len(values) - 1)]
        if dtype.kind == "O":
            return np.vectorize(_as_text, otypes=[object])(values)
        if self.scale:
            limits = np.iinfo(dtype)
            values = np.round(values / self.scale[0]) + self.scale[1].astype(np.float32)
            values = np.clip(values, limits.min, limits.max)
        with np.errstate(invalid="ignore"):
            typed = np.ascontiguousarray(values, dtype)
        if dtype.kind != "f" and (typed != values).any():
            raise BoundaryLensError(
                f"the input {declared.name!r} of {self._name} is {dtype.name}, which cannot hold "
                f"the value {values[typed != values][0]}; check the data, or pass a transform"
            )
        return typed


def _as_text(cell: Any) -> str:
    """A converter stands an empty text for a missing one."""
    is_whole = isinstance(cell, float) and cell.is_integer()
    return "" if cell != cell else str(int(cell) if is_whole else cell)
