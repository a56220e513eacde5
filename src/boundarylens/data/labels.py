"""Labels in any of their usual forms, as class indices."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array, check_finite, to_numpy
from boundarylens.data.classes import find_name, name_index
from boundarylens.errors import BoundaryLensError, listing, unknown
from boundarylens.limits import MAX_CLASSES

Names = tuple[str, ...]


def natural_key(text: str) -> list[int | str]:
    """A sort key that puts "epoch2" before "epoch10"."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", text))]


def plain_labels(labels: Any) -> Array:
    """One label a sample: whole numbers, or text. One-hot rows become their positions."""
    values = to_numpy(labels)
    if values.dtype == object:
        missing = [n for n, label in enumerate(values.flat) if label is None or label != label]
        if missing:
            raise BoundaryLensError(f"sample {missing[0]} has no label; label or drop it")
        for record in (each for each in values.flat if isinstance(each, Mapping | Set)):
            raise BoundaryLensError(f"{record!r} is not a label; give one class for each sample")
        values = np.array(values.tolist())
    check_finite(values, "the labels")
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif values.ndim == 2 and values.dtype.kind in "biuf":
        if not (np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all()):
            raise BoundaryLensError(
                f"labels shaped {values.shape} are not one-hot; give one class for each sample"
            )
        values = values.argmax(axis=1)
    if values.ndim != 1:
        raise BoundaryLensError(f"labels shaped {values.shape}: give one class for each sample")
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        raise BoundaryLensError(
            f"the label {values[values != np.round(values)][0]} is not a whole number; "
            "labels must be classes, not measurements"
        )
    return values.astype(np.int64) if values.dtype.kind in "iuf" else values.astype(str)


def encode_labels(values: Array, class_names: Sequence[str] | None) -> tuple[Array, Names | None]:
    """Indices for plain labels, with the classes' names.

    Non-negative numbers without names are kept, because only a model can tell whether 99 and
    100 are output indices or just two classes.
    """
    distinct, positions = np.unique(values, return_inverse=True)
    if len(distinct) > MAX_CLASSES:
        raise BoundaryLensError(
            f"{len(distinct):,} distinct labels are past the limit of {MAX_CLASSES:,} classes; "
            "check that these are the labels"
        )
    is_number = values.dtype.kind == "i"
    if class_names is None:
        if is_number and distinct[0] >= 0:
            return values, None
        texts = [str(label) for label in distinct]
        class_names = texts if is_number else sorted(texts, key=natural_key)
    names = tuple(str(name) for name in class_names)
    if is_number and distinct[0] >= 0 and distinct[-1] < len(names):
        return values, names
    index = name_index(names)
    found = [find_name(str(label), index) for label in distinct]
    if None not in found:
        return np.array(found, dtype=np.int64)[positions], names
    if not is_number:
        raise unknown("label", str(distinct[found.index(None)]), names)
    if len(distinct) != len(names):
        raise BoundaryLensError(
            f"the labels {listing(distinct)} do not fit {len(names)} class names; "
            "give one name for each class, in order"
        )
    return positions.astype(np.int64), names
