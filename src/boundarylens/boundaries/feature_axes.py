"""One column of a table as an axis of a map: a range, whole numbers, or a band a category."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_column
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.results.wording import cell_text

MOST_BANDS = 24
_MOST_STEPS = 100
_REPEATS = 5  # samples a value, from which whole numbers are counts rather than a coincidence
_MARGIN = 0.06
_CRAMPED = 0.15  # of the range, within which four fifths of a long-tailed column's values lie


@dataclass(frozen=True, eq=False)
class FeatureAxis:
    """At the coordinate `ticks[i]`, the model is given `values[i]`."""

    column: int
    ticks: Array
    values: Array
    is_continuous: bool = False
    categories: tuple[str, ...] | None = None
    is_stretched: bool = False

    def coordinates(self, cells: Array) -> Array:
        """Where these cells lie along the axis; NaN for those that have no place on it."""
        if self.categories is None:
            return cells.astype(np.float64)
        bands = pd.Index(self.values, dtype=object).get_indexer(pd.Index(cells, dtype=object))
        return np.where(bands < 0, np.nan, bands)


def column_position(feature: Any, samples: Samples) -> int:
    """An int is a position and a string is a name."""
    names = samples.column_names()
    if isinstance(feature, str):
        if (position := find_column(feature, names)) is None:
            raise unknown("feature", feature, names)
        return position
    if not isinstance(feature, Integral) or not 0 <= int(feature) < len(names):
        raise BoundaryLensError(
            f"there is no feature {feature!r}; pass a column's name, or its position from 0 to "
            f"{len(names) - 1}"
        )
    return int(feature)


def feature_axis(samples: Samples, column: int, is_quantity: bool, resolution: int) -> FeatureAxis:
    cells = samples.column(column)
    if not is_quantity:
        return _bands(column, cells, samples.dtypes and samples.dtypes[column])
    known: Any = cells[cells == cells].astype(np.float64)
    if not len(known):
        name = samples.column_names()[column]
        raise BoundaryLensError(f"the feature {name!r} is missing in every row; name another")
    low, high = float(known.min()), float(known.max())
    are_counts = (known == known.round()).all() and len(known) >= _REPEATS * len(np.unique(known))
    if are_counts and 0 < high - low < min(resolution, _MOST_STEPS):
        steps = np.arange(int(low), int(high) + 1)
        return FeatureAxis(column, steps.astype(np.float64), steps)
    if not _is_toy(known) and (ticks := _stretched(np.unique(known), resolution)) is not None:
        return FeatureAxis(column, ticks, ticks, is_continuous=True, is_stretched=True)
    margin = _MARGIN * (high - low or abs(high) or 1)
    # A model of a positive quantity may take its logarithm, so the margin does not cross zero.
    start = low / 2 if 0 <= low <= margin and low < high and not _is_toy(known) else low - margin
    ticks = np.linspace(start, high + margin, resolution)
    return FeatureAxis(column, ticks, ticks, is_continuous=True)


def _stretched(values: Array, resolution: int) -> Array | None:
    """For a long tail: even steps in asinh, which is linear among the bulk and logarithmic beyond.

    `values` are distinct and ascending, so that a heap of zeros does not count as the bulk.
    """
    low, high = values[0], values[-1]
    first, middle, last = np.quantile(values, [0.1, 0.5, 0.9], method="nearest")
    bulk = last - first
    if not 0 < bulk < _CRAMPED * (high - low):
        return None
    if first - low < bulk / 4 and first > low:  # it crowds at its lower end, as amounts do
        centre, unit = low, first - low
    else:
        centre, unit = middle, bulk / 8
    start, end = np.arcsinh((np.array([low, high]) - centre) / unit)
    margin = _MARGIN / 2 * (end - start)
    start = start - margin
    if low >= 0:  # a model of a positive quantity may take its logarithm
        start = max(start, np.arcsinh((low / 2 - centre) / unit))
    ticks = centre + unit * np.sinh(np.linspace(start, end + margin, resolution))
    return np.maximum(ticks, low / 2) if low >= 0 else ticks


def _is_toy(values: Array) -> bool:
    """A handful of points, such as the corners of XOR, says nothing of the feature's range."""
    return len(values) < 20


def _bands(column: int, cells: Array, dtype: Any) -> FeatureAxis:
    """The commonest categories, in the order that their type gives them, or else sorted."""
    common = pd.Series(cells).value_counts().index[:MOST_BANDS].tolist()
    declared = [value for value in getattr(dtype, "categories", ()) if value in common]
    values = declared if len(declared) == len(common) else sorted(common, key=_numbers_first)
    values += [np.nan] if (cells != cells).any() else []
    shown = map(bool, values) if dtype is not None and dtype == np.bool_ else values
    ticks = np.arange(len(values), dtype=np.float64)
    return FeatureAxis(
        column, ticks, np.array(values, cells.dtype), False, (*map(cell_text, shown),)
    )


def _numbers_first(value: Any) -> tuple[bool, Any]:
    is_number = isinstance(value, int | float)
    return not is_number, value if is_number else str(value)
