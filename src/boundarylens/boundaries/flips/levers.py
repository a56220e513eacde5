"""What can be changed in a table, and to which values, as its real rows show.

A lever is one thing that a person changes: a number, a category, or a group of one-hot columns.
A row is coded as one float for each lever, which is the number or the position of the category.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.boundaries.flips.one_hot import one_hot_groups
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples

FEWEST_FOR_A_RANGE = 30
_FEWEST_FOR_A_PATTERN = 10  # fewer rows of a bare array may be whole or positive by chance
_MOST_DECIMALS = 6
_FINE_DIGITS = 6  # beyond the first of its spread, for a column that was never rounded
_FAR = 1e6  # times a column's largest value stands for no limit
_MOST_FLAGS = 1000  # more are a bag of words
_MOST_RARE_CATEGORIES, _LONGEST_CATEGORY = 50, 30


@dataclass(frozen=True, eq=False)
class Lever:
    """A number has `decimals`. A category has `options`, with a row of cells for each.

    It may be set to a value from `low` to `high`, and a category only to a `permitted` option.
    `direction` is 1 or -1 if it may only rise or only fall.
    """

    name: str
    columns: list[int]
    low: float
    high: float
    spread: float = 1
    decimals: int = 0
    is_rounded: bool = True
    is_single: bool = False  # held in float32
    options: Array | None = None
    permitted: Array | None = None
    is_ordered: bool = True
    direction: int = 0

    def coded(self, inputs: Array) -> Array:
        """NaN for a missing cell, and -1 for a category that is none of the options."""
        cells = inputs[:, self.columns]
        if self.options is None:
            return cells[:, 0].astype(np.float64)
        if self.columns[1:]:
            same = (cells.astype(float)[:, None] == self.options.astype(float)).all(axis=2)
            return np.where(same.any(axis=1), same.argmax(axis=1), -1.0)
        known = pd.Index(self.options[:, 0], dtype=object)
        found = known.get_indexer(pd.Index(cells[:, 0], dtype=object))
        return np.where(cells[:, 0] != cells[:, 0], np.nan, found)


class Levers:
    """A table's levers, with their properties as arrays. `unit` is a change that costs one."""

    def __init__(self, levers: list[Lever], units: str) -> None:
        self.each, self.units = levers, units
        self.is_category = np.array([each.options is not None for each in levers], bool)
        self.spread = np.array([each.spread or 1 for each in levers], float)
        self.unit = self.spread if units == "std" else np.ones(len(levers))
        self.can_vary = (self.of("spread") > 0) | (units != "std")  # else it has no deviations
        self.scale = 10.0 ** self.of("decimals")

    def __len__(self) -> int:
        return len(self.each)

    def of(self, attribute: str) -> Array:
        return np.array([getattr(each, attribute) for each in self.each])

    @cached_property
    def numbers(self) -> tuple[Array, Array]:
        """The levers that are numbers, and their columns."""
        which = np.flatnonzero(~self.is_category)
        return which, np.array([self.each[n].columns[0] for n in which], int)

    @cached_property
    def _is_single(self) -> Array:
        return self.of("is_single").astype(bool)

    def coded(self, inputs: Array) -> Array:
        coded = np.empty((len(inputs), len(self)))
        coded[:, self.numbers[0]] = inputs[:, self.numbers[1]]
        for n in np.flatnonzero(self.is_category):
            coded[:, n] = self.each[n].coded(inputs)
        return coded

    def written(self, inputs: Array, own: Array, coded: Array) -> Array:
        """The inputs, whose code is `own`, with the cells that differ in `coded` overwritten."""
        inputs, differs = inputs.copy(), changed(own, coded)
        for n in np.flatnonzero(differs.any(axis=0)):
            lever, rows = self.each[n], np.flatnonzero(differs[:, n])
            values = coded[rows, n]
            cells = values[:, None] if lever.options is None else lever.options[values.astype(int)]
            inputs[rows[:, None], lever.columns] = cells
        return inputs

    def at_steps(self, steps: Array, which: Any = slice(None)) -> Array:
        """The values at these multiples of the levers' precision, as their columns hold them."""
        values = steps / self.scale[which] + 0.0  # without negative zeros
        return np.where(self._is_single[which], values.astype(np.float32), values)

    def rounded(self, values: Array, way: Any = 0, which: Any = slice(None)) -> Array:
        """To the levers' precision: up where `way` is 1, down where -1, and else to the nearest."""
        steps = np.round(values * self.scale[which])
        is_short = (self.at_steps(steps, which) - values) * way < 0
        return self.at_steps(steps + is_short * way, which)

    def squared(self, own: Array, coded: Array, unit: Array | None = None) -> Array:
        """Each lever's part of the squared distance."""
        moves = np.nan_to_num(coded - own) / (self.unit if unit is None else unit)
        return np.where(self.is_category, moves != 0, moves**2)


def changed(own: Array, coded: Array) -> Array:
    return (coded != own) & (own == own)


def read_levers(
    samples: Samples, rows: Array, real: Array, roles: tuple[Array, Array], *, has_range: bool
) -> list[Lever]:
    """From the `real` rows. `rows` are those to be changed, and `roles` say which columns the model
    reads and which are quantities. Without `has_range`, the real rows show only a column's sign.
    """
    names, dtypes = samples.column_names(), samples.dtypes or (samples.inputs.dtype,) * len(real.T)
    is_telling = bool(samples.columns) or len(real) >= _FEWEST_FOR_A_PATTERN
    (read, quantities), every = roles, np.concatenate([real, rows])
    flags = np.flatnonzero(read & ((every == 0) | (every == 1)).all(axis=0) & is_telling)
    flags = flags if len(flags) <= _MOST_FLAGS and not samples.is_sparse else flags[:0]
    labels = [names[n] for n in flags] if samples.columns else None
    levers, grouped = [], set()
    for name, places in one_hot_groups(every[:, flags].astype(bool), labels).items():
        columns = flags[places].tolist()
        options, first = np.unique(every[:, columns].astype(float), axis=0, return_index=True)
        seen = {"options": options, "permitted": first < len(real), "is_ordered": False}
        levers.append(Lever(name, columns, 0, len(options) - 1, **seen))  # type: ignore[arg-type]
        grouped.update(columns)
    flagged = {n for n in flags.tolist() if 0 < every[:, n].astype(float).mean() < 1}
    for n in sorted(set(np.flatnonzero(read).tolist()) - grouped):
        if quantities[n] and n not in flagged:
            kind = getattr(dtypes[n], "numpy_dtype", dtypes[n])
            is_single = np.float32 in (kind, rows.dtype)
            lever = _number(names[n], n, real[:, n], kind, is_single, is_telling, has_range)
        else:
            lever = _category(names[n], n, every[:, n], len(real), dtypes[n])
        levers += [lever] if lever else []
    return sorted(levers, key=lambda each: each.columns[0])


def _number(
    name: str, column: int, cells: Array, kind: Any, single: bool, telling: bool, has_range: bool
) -> Lever | None:
    values = cells.astype(np.float64)
    if not len(values := values[values == values]):
        return None
    low, high, spread = values.min(), values.max(), float(values.std())
    size, is_whole = max(-low, high) or 1, getattr(kind, "kind", "f") in "iu"
    decimals = _decimals(np.unique(values), single) if telling or is_whole else None
    is_rounded = decimals is not None
    if decimals is None:
        digits = _FINE_DIGITS - np.floor(np.log10(spread or size))
        decimals = int(max(0, min(digits, 14 - np.floor(np.log10(size)))))
    if not has_range:
        far = min(_FAR * size, 2.0**52 / 10**decimals)
        is_share = low >= 0 and high <= 1 and len(values) >= FEWEST_FOR_A_RANGE
        # What is always positive stays so, since the model may take its logarithm.
        low = min(low, 10.0**-decimals) if low >= 0 and telling else -far
        high = 1 if is_share else far
        if is_whole:
            low, high = max(low, np.iinfo(kind).min), min(high, np.iinfo(kind).max)
    return Lever(name, [column], low, high, spread, decimals, is_rounded, single)


def _decimals(distinct: Array, is_single: bool) -> int | None:
    """The fewest that the values need, but for a stray one such as an imputed mean.

    >>> _decimals(np.array([1.5, 2.25]), False), _decimals(np.array([np.pi, 2]), False)
    (2, None)
    """
    tolerance = np.abs(distinct) * (6e-8 if is_single else 1e-15)
    misfits = [
        np.sum(np.abs(distinct.round(decimals) - distinct) > tolerance)
        for decimals in range(_MOST_DECIMALS + 1)
    ]
    is_rounded = misfits[-1] <= (len(distinct) >= 5) + len(distinct) // 100
    return misfits.index(misfits[-1]) if is_rounded else None


def _category(name: str, column: int, cells: Array, real: int, dtype: Any) -> Lever | None:
    """The first `real` of the cells are those of the real rows."""
    present = cells == cells
    values, seen = pd.unique(cells[present]).tolist(), set(cells[:real][present[:real]].tolist())
    is_long = np.mean([len(str(each)) for each in seen] or [0]) > _LONGEST_CATEGORY
    is_text = len(seen) > real / 2 and (is_long or len(seen) > _MOST_RARE_CATEGORIES)
    if is_text or not seen:
        return None
    is_ordered = bool(getattr(dtype, "ordered", False))
    if is_ordered:
        values.sort(key=lambda each: dtype.categories.get_indexer([each])[0])
    else:
        is_ordered = not any(isinstance(each, str) for each in values)
        values.sort(key=None if is_ordered else str)
    return Lever(
        *(name, [column], 0, len(values) - 1),
        options=np.array(values, dtype=object)[:, None],
        permitted=np.array([each in seen for each in values]),
        is_ordered=is_ordered,
    )
