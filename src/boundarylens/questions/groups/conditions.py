"""Conditions on samples, such as "hours over 42": their bins, their words and their cost.

A condition's cost is minus the logarithm of its share of a column's chance to show a group by luck.
The shares of all the conditions on one column add up to 1 at most.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.data.arrays import Array
from boundarylens.results.wording import cell_text

FINE = 128  # bins of a quantity
_COARSE = 12  # edges from which a first search makes the ranges that have two ends
_MOST_CATEGORIES, _RAREST_CATEGORY = 1000, 3
_MOST_LISTED = 4
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ][\d:.]+)?"
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Condition:
    """A sample meets it if it is in one of the column's `bins` or, if `negated`, in none."""

    column: "Column"
    bins: tuple[int, ...]
    negated: bool = False

    @cached_property
    def members(self) -> Array:
        """Whether each sample meets it."""
        return self.column.holds(self.bins) != self.negated

    @property
    def text(self) -> str:
        return self.column.text(self.bins, self.negated)

    @property
    def cost(self) -> float:
        return self.column.cost(self.bins)


@dataclass(frozen=True, eq=False)
class Column(ABC):
    """Something known of every sample, in bins."""

    name: str

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of bins."""

    @abstractmethod
    def holds(self, bins: tuple[int, ...]) -> Array:
        """Whether each sample is in one of these bins."""

    @abstractmethod
    def sums(self, rows: Array, weights: Sequence[Array]) -> list[Array]:
        """For each array of weights, which has one for each of `rows`, its sum in each bin."""

    @abstractmethod
    def text(self, bins: tuple[int, ...], negated: bool) -> str: ...

    def cost(self, bins: tuple[int, ...]) -> float:
        return math.log(math.comb(self.size, len(bins)) * 2 ** (len(bins) + 1))

    def first_tries(self) -> Array:
        """Simple conditions, as rows of: the first bin, the bin after the last, negated, cost."""
        bins, both = np.tile(np.arange(self.size), 2), np.repeat([0, 1], self.size)
        return np.column_stack([bins, bins + 1, both, np.full(len(bins), self.cost((0,)))])

    @abstractmethod
    def best(self, rows: Array, gains: Array) -> Condition:
        """The condition whose members among `rows` have the highest sum of gains, less its cost."""


@dataclass(frozen=True, eq=False)
class Coded(Column):
    """Each sample is in one bin. Those whose code is `size` are in a rest that has no name."""

    codes: Array

    def holds(self, bins: tuple[int, ...]) -> Array:
        wanted = np.zeros(self.size + 1, bool)
        wanted[list(bins)] = True
        return wanted.take(self.codes)

    def sums(self, rows: Array, weights: Sequence[Array]) -> list[Array]:
        codes = self.codes.take(rows).astype(np.intp)
        return [np.bincount(codes, each, self.size + 1)[:-1] for each in weights]

    def each_bin(self) -> list[Condition]:
        return [Condition(self, (number,)) for number in range(self.size)]


@dataclass(frozen=True, eq=False)
class Ranges(Coded):
    """A quantity. Bin n holds what is over `cuts[n - 1]` and at most `cuts[n]`.

    One more bin follows if it `has_gaps`. Where a bin holds one value only, `values` has it.
    """

    cuts: Array
    values: Array
    has_gaps: bool
    written: Callable[[Any], str]

    @property
    def size(self) -> int:
        return len(self.cuts) + 1 + self.has_gaps

    def text(self, bins: tuple[int, ...], negated: bool) -> str:
        first, last, top = bins[0], bins[-1], len(self.cuts)
        if first > top or len(bins) > top:
            return f"{self.name} is {'' if first else 'not '}missing"
        if first == last and not np.isnan(self.values[first]):
            return f"{self.name} is {self.written(self.values[first])}"
        ends = [f"over {self.written(self.cuts[first - 1])}"] if first else []
        ends += [f"at most {self.written(self.cuts[last])}"] if last < top else []
        return f"{self.name} {' but '.join(ends)}"

    def cost(self, bins: tuple[int, ...]) -> float:
        return self._costs[0 < bins[0] <= bins[-1] < len(self.cuts)]

    @cached_property
    def _costs(self) -> tuple[float, float]:
        """Of a range with one end, which all together get two thirds, and of one with two."""
        return math.log(3 * self.size), math.log(1.5 * self.size**2)

    def first_tries(self) -> Array:
        top = len(self.cuts) + 1
        inner = np.arange(1, top)
        edges = inner[:: 1 + top // (2 * _COARSE) * 2]
        low, high = np.triu_indices(len(edges), 1)
        gaps = np.array([[0, top], [top, top + 1]] * self.has_gaps, int).reshape(-1, 2)
        starts = np.concatenate([edges[low], 0 * inner, inner, gaps[:, 0]])
        stops = np.concatenate([edges[high], inner, 0 * inner + top, gaps[:, 1]])
        costs = np.where(np.arange(len(starts)) < len(low), *self._costs[::-1])
        return np.column_stack([starts, stops, 0 * starts, costs])

    def best(self, rows: Array, gains: Array) -> Condition:
        top = len(self.cuts) + 1
        upto = np.concatenate([[0], self.sums(rows, [gains])[0].cumsum()])
        spans = [(0, top), (top, top + 1)] * self.has_gaps
        if top > 1:
            inner = upto[1:top]
            spans += [(0, 1 + int(inner.argmax())), (1 + int(inner.argmin()), top)]
        if top > 2:
            stop = 2 + int((inner[1:] - np.minimum.accumulate(inner[:-1])).argmax())
            spans.append((1 + int(upto[1:stop].argmin()), stop))
        start, stop = max(
            spans, key=lambda s: upto[s[1]] - upto[s[0]] - self.cost((s[0], s[1] - 1))
        )
        return Condition(self, tuple(range(start, stop)))


@dataclass(frozen=True, eq=False)
class Categories(Coded):
    levels: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.levels)

    def text(self, bins: tuple[int, ...], negated: bool) -> str:
        if negated and self.size - len(bins) <= len(bins) and self.codes.max() < self.size:
            bins, negated = tuple(n for n in range(self.size) if n not in bins), False
        return f"{self.name} is {_listed([self.levels[n] for n in bins], negated)}"

    def best(self, rows: Array, gains: Array) -> Condition:
        (sums,), total = self.sums(rows, [gains]), gains.sum()
        order = np.argsort(-sums, kind="stable")
        tried = [
            (Condition(self, tuple(sorted(bins)), negated), sums[bins].sum())
            for count in range(1, min(_MOST_LISTED, max(1, self.size - 1)) + 1)
            for bins, negated in ((order[:count].tolist(), False), (order[-count:].tolist(), True))
        ]
        return max(tried, key=lambda t: (total - t[1] if t[0].negated else t[1]) - t[0].cost)[0]


@dataclass(frozen=True, eq=False)
class Terms(Column):
    """Words and phrases, of which a sample may hold any number. `held` has a column for each."""

    held: sparse.csc_array
    terms: Sequence[str]

    @property
    def size(self) -> int:
        return len(self.terms)

    def holds(self, bins: tuple[int, ...]) -> Array:
        members, ends = np.zeros(self.held.shape[0], bool), self.held.indptr
        for term in bins:
            members[self.held.indices[ends[term] : ends[term + 1]]] = True
        return members

    def sums(self, rows: Array, weights: Sequence[Array]) -> list[Array]:
        return [self._by_term @ np.bincount(rows, each, self.held.shape[0]) for each in weights]

    @cached_property
    def _by_term(self) -> sparse.csr_array:
        return self.held.T.astype(np.float64)

    def text(self, bins: tuple[int, ...], negated: bool) -> str:
        terms = [f'"{self.terms[n]}"' for n in bins]
        if negated and len(bins) == 1:
            return f"{self.name} lacks {terms[0]}"
        return f"{self.name} has {_listed(terms, negated)}"

    def best(self, rows: Array, gains: Array) -> Condition:
        """Terms are added one at a time, each for what it gains beyond the earlier ones."""
        tried = []
        for sign, negated in ((1, False), (-1, True)):
            bins: tuple[int, ...] = ()
            left, gain = sign * gains, gains.sum() * negated
            for _ in range(min(_MOST_LISTED, self.size)):
                sums = self.sums(rows, [left])[0] * self._may_join(bins)
                if bins and sums.max() <= 0:
                    break
                bins, gain = (*bins, int(sums.argmax())), gain + sums.max()
                tried.append((gain - self.cost(bins), Condition(self, bins, negated)))
                left = left * ~self.holds(bins[-1:])[rows]
        return max(tried, key=lambda each: each[0])[1]

    def _may_join(self, bins: tuple[int, ...]) -> Array | bool:
        return True


def _listed(names: Sequence[str], negated: bool) -> str:
    """
    >>> _listed(["a", "b", "c"], False), _listed(["a", "b"], True), _listed(["a"], True)
    ('a, b or c', 'neither a nor b', 'not a')
    """
    if len(names) == 1:
        return "not " * negated + names[0]
    return f"{'neither ' * negated}{', '.join(names[:-1])} {'n' * negated}or {names[-1]}"


def columns_of(frame: pd.DataFrame, bins: int = FINE) -> list[Coded]:
    """Each column that tells any samples apart. A quantity gets up to `bins` of about equal size.

    >>> frame = pd.DataFrame({"age": [21.5, 33, 48, 61, 70, None], "sex": list("fmfmfm"), "one": 1})
    >>> [[each.text for each in column.each_bin()] for column in columns_of(frame, bins=2)]
    [['age at most 50', 'age over 50', 'age is missing'], ['sex is f', 'sex is m']]
    """
    columns = (_column(str(name), cells, bins) for name, cells in frame.items())
    return [each for each in columns if len(each.codes) and np.ptp(each.codes)]


def _column(name: str, cells: pd.Series, bins: int) -> Coded:
    cells = cells.infer_objects()
    if _are_dates(cells):
        times = pd.to_datetime(cells, format="ISO8601", errors="coerce")
        if times.count() == cells.count():
            days = (times.dt.tz_localize(None).dt.normalize() - pd.Timestamp(0)) / _DAY
            return _ranges(name, days.to_numpy(np.float64, na_value=np.nan), bins, _date)
    if cells.dtype.kind in "iuf":
        kind = np.float32 if cells.dtype == np.float32 else np.float64
        return _ranges(name, cells.to_numpy(kind, na_value=np.nan), bins, _number)
    return _categories(name, cells)


def _are_dates(cells: pd.Series) -> bool:
    if cells.dtype.kind != "O" or cells.dtype == "category":
        return cells.dtype.kind == "M"
    some = cells.head(50).dropna().astype(str)
    return len(some) > 0 and bool(some.str.fullmatch(_ISO_DATE).all())


def _number(value: Any) -> str:
    return np.format_float_positional(value + 0, trim="-")


def _date(days: Any) -> str:
    return str((pd.Timestamp(0) + int(days) * _DAY).date())


def _ranges(name: str, values: Array, bins: int, written: Callable[[Any], str]) -> Ranges:
    gaps = np.isnan(values)
    known = np.sort(values[~gaps])
    ends = np.flatnonzero(known[:-1] < known[1:])  # the places after which a cut can go
    if len(ends) >= bins:
        wanted = np.arange(1, bins) * len(known) / bins - 0.5
        ends = ends[np.unique(np.interp(wanted, ends, np.arange(len(ends))).round().astype(int))]
        reach = len(known) // (4 * bins)  # a rounder cut may move a few samples
    else:
        reach = 0
    lows, highs = (
        known[np.maximum(ends - reach, 0)],
        known[np.minimum(ends + 1 + reach, len(known) - 1)],
    )
    cuts = np.unique(_roundest(lows, highs))
    edges = np.concatenate([[0], np.searchsorted(known, cuts, "right"), [len(known)]])
    filled = np.append(known, known.dtype.type(np.nan))
    single = np.where(filled[edges[:-1]] == filled[edges[1:] - 1], filled[edges[:-1]], np.nan)
    codes = np.where(gaps, len(cuts) + 1, np.searchsorted(cuts, values))
    small = codes.astype(np.min_scalar_type(bins + 1))
    return Ranges(name, small, cuts, single, bool(gaps.any()), written)


def _roundest(lows: Array, highs: Array) -> Array:
    """For each pair, the number with the fewest digits from the low one up to below the high one.

    >>> _roundest(np.array([41.3, 0.123, 42, -3]), np.array([47.9, 0.129, 43, 5])).tolist()
    [42.0, 0.123, 42.0, 0.0]
    """
    found, low = lows.copy(), lows.astype(np.float64)
    with np.errstate(all="ignore"):
        fitting = np.floor(np.log10(highs - low))
        for digits in (-np.clip(fitting + step, -22, 22) for step in (0, 1, 2)):
            up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
            nearest = np.round(low * up / down)
            for whole in (nearest + 1, nearest):
                cut = (whole * down / up + 0).astype(lows.dtype)  # + 0 turns -0 into 0
                found = np.where((lows <= cut) & (cut < highs), cut, found)
    return found


def _categories(name: str, cells: pd.Series) -> Categories:
    """The rarest go unnamed: they are too few for a group, and may identify a person."""
    codes, levels = pd.factorize(cells, use_na_sentinel=False)
    names = ["missing" if pd.isna(each) is True else cell_text(each) for each in levels]
    counts = np.bincount(codes, minlength=len(levels))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    kept = sorted(commonest[counts[commonest] >= _RAREST_CATEGORY], key=names.__getitem__)
    renumbered = np.full(len(levels), len(kept), np.min_scalar_type(len(kept)))
    renumbered[kept] = np.arange(len(kept))
    return Categories(name, renumbered[codes], tuple(names[n] for n in kept))
