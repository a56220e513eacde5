"""The real rows from which a table's ranges, categories and scales are read."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.classes import find_column
from boundarylens.data.frames import shared_type
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.planes.plane import blendable

_MOST_CELLS, _FEWEST_ROWS = 1 << 24, 256


def evenly(count: int, most: int) -> Any:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def with_reference(samples: Samples, reference: Samples | None) -> tuple[Samples, Samples]:
    """The samples and the real rows, in the samples' columns and with types that suit both."""
    source = reference or samples
    rows = evenly(len(source), max(_FEWEST_ROWS, _MOST_CELLS // samples.shape[0]))
    if reference is None:
        return samples, samples if len(rows) == len(samples) else samples.subset(rows)
    order = _order(samples, reference := reference.with_columns(samples.columns or ()))
    assert samples.quantities is not None and reference.quantities is not None
    samples, cells = copy.copy(samples), blendable(reference, rows)[:, order]
    samples.quantities = samples.quantities & reference.quantities[order]
    if reference.columns and not samples.columns:
        samples.columns = reference.columns
    if reference.dtypes:
        own = samples.dtypes or [None] * len(order)
        samples.dtypes = tuple(_shared(reference.dtypes[n], each) for n, each in zip(order, own))
    if object in (cells.dtype, samples.inputs.dtype):
        samples.inputs = samples.take(range(len(samples))).astype(object)
        samples.kind, cells = "records", cells.astype(object)
    real = samples.subset(np.zeros(len(rows), int))
    real.inputs = cells
    return samples, real


def _order(samples: Samples, reference: Samples) -> list[int]:
    if reference.quantities is None:
        raise BoundaryLensError("the reference is not a table; pass rows such as the training data")
    if not (samples.columns and reference.columns):
        if samples.shape != reference.shape:
            raise BoundaryLensError(
                f"the rows have {samples.shape[0]} columns and the reference has "
                f"{reference.shape[0]}; give both the same columns"
            )
        return list(range(samples.shape[0]))
    places = [find_column(name, reference.columns) for name in samples.columns]
    if lacking := [name for name, place in zip(samples.columns, places) if place is None]:
        raise BoundaryLensError(
            f"the reference lacks the columns {listing(lacking)}; add them to it, or drop them "
            "from the rows"
        )
    return [place for place in places if place is not None]


def _shared(real: Any, own: Any) -> Any:
    """A row that was typed in has integers for floats, and one category or none."""
    if isinstance(real, pd.CategoricalDtype) and isinstance(own, pd.CategoricalDtype):
        return own if real.categories.isin(own.categories).all() else shared_type(real, own)
    is_narrower = own is None or (own.kind in "iuf" and real.kind == "O")
    return real if is_narrower or isinstance(real, pd.CategoricalDtype) else own
