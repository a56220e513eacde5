"""A table's candidates: the columns, and the values in them, that are typical of each class."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.errors import listing
from boundarylens.questions.cues.candidates import Candidate, Carrier, Drawn, telling_cut
from boundarylens.results.wording import cell_text

_TRIED = 8  # columns for each class
_WIDE = 32  # beyond so many quantities, their means choose those that are looked at
_BANDS = 12
_PRIOR = 2  # samples' worth of doubt about a value's class
_SIMPLER = 0.08  # by so much merit must a set of values beat "above" or "below"
_FEW_COLUMNS = 3


class Column(Carrier):
    def __init__(self, position: int, name: str, among: int) -> None:
        self.position, self.name, self.phrase = position, name, f"the column {name}"
        self.is_narrow = among > _FEW_COLUMNS

    def put(self, donors: Array, hosts: Array) -> Array:
        rows = _flat(hosts).astype(np.result_type(donors, hosts))
        rows[:, self.position] = _flat(donors)[:, self.position]
        return rows.reshape(hosts.shape)


@dataclass(frozen=True, eq=False)
class _Levels:
    """A column's values, or its bands between `edges`. The last level is for all that is new."""

    known: pd.Index
    edges: Array | None = None

    @classmethod
    def of(cls, cells: Array, is_quantity: bool) -> "_Levels":
        known = pd.Index(pd.unique(cells), dtype=cells.dtype)
        if not is_quantity or len(known) <= _BANDS:
            return cls(known)
        edges = np.unique(np.quantile(cells[cells == cells], np.arange(1, _BANDS) / _BANDS))
        return cls(pd.Index(np.arange(len(edges) + 2)), edges)

    def codes(self, cells: Array) -> Array:
        if self.edges is None:
            return self.known.get_indexer(cells) % (len(self.known) + 1)
        numbers = _numbers(cells)
        return np.where(np.isnan(numbers), len(self.edges) + 1, self.edges.searchsorted(numbers))

    def text(self, chosen: Array) -> str:
        if self.edges is None:
            return listing([cell_text(each) for each in self.known[chosen[:-1]]])
        if chosen[:-2].all():
            return "not missing"
        ends = ["the lowest", *map(cell_text, self.edges), "the highest"]
        changes = np.flatnonzero(np.diff(np.r_[False, chosen[:-2], False])).reshape(-1, 2)
        spans = [f"{ends[start]} to {ends[stop]}" for start, stop in changes]
        return listing([*spans, *["missing"] * int(chosen[-2])])


def _flat(inputs: Array) -> Array:
    return inputs.reshape(len(inputs), -1)


def _numbers(cells: Array) -> Array:
    return np.asarray(pd.to_numeric(cells, errors="coerce"), float)


def _signed(position: int, sign: int, inputs: Array) -> Array:
    numbers = sign * _numbers(_flat(inputs)[:, position])
    return np.where(np.isnan(numbers), -np.inf, numbers)


def _by_level(position: int, levels: _Levels, shares: Array, inputs: Array) -> Array:
    return shares[levels.codes(_flat(inputs)[:, position])]


def column_candidates(splits: Sequence[Drawn], classes: Array) -> Iterator[Candidate]:
    samples, labels = splits[0].samples, splits[0].labels
    tables = [_flat(each.take(slice(None))) for each in splits]
    width = tables[0].shape[1]
    names = samples.column_names() if len(samples.shape) == 1 else [f"x{n}" for n in range(width)]
    quantities = samples.quantities
    quantities = np.full(width, tables[0].dtype != object) if quantities is None else quantities
    read = np.array([name not in samples.unread for name in names])
    counted, size = {}, labels.max() + 1
    halves = np.random.default_rng(0).permutation(len(labels)) % 2
    for position in _looked_at(tables[0], labels, quantities & read, ~quantities & read):
        cells = tables[0][:, position]
        cells = _numbers(cells) if quantities[position] else cells
        levels = _Levels.of(cells, quantities[position])
        codes, count = levels.codes(cells), len(levels.known) + 1
        counts = np.bincount((halves * count + codes) * size + labels, minlength=2 * count * size)
        counted[position] = levels, codes, counts.reshape(2, count, size)
    telling = np.array([_telling(counts.sum(0)) for _, _, counts in counted.values()])
    for label in classes if counted else ():
        is_own = labels == label
        for position in np.array(list(counted))[np.argsort(-telling[:, label])[:_TRIED]].tolist():
            levels, codes, counts = counted[position]
            shares = _shares(np.r_[counts, [counts.sum(0)]], label, is_own.mean())
            own = shares[1 - halves, codes]  # each half is read by the other one's counts
            cut = telling_cut(shares[2, codes], is_own)[0]
            merit = telling_cut((own > cut) * 1.0, is_own)[1]
            meter: Callable[[Array], Array] = partial(_by_level, position, levels, shares[2])
            values, merit = levels.text(shares[2] > cut), merit - _SIMPLER
            for sign, side in [(1, "above"), (-1, "below")] if quantities[position] else ():
                signed = _signed(position, sign, tables[0])
                limit, simple = telling_cut(signed, is_own)
                if simple > merit and np.isfinite(limit):
                    own, cut, merit, meter = signed, limit, simple, partial(_signed, position, sign)
                    values = f"{side} {cell_text(sign * limit + 0.0)}"
            if np.isfinite(cut) and values:
                carrier = Column(position, names[position], int(read.sum()))
                yield Candidate(label, carrier, meter, cut, [own, *map(meter, tables[1:])], values)


def _looked_at(table: Array, labels: Array, quantities: Array, categories: Array) -> list[int]:
    chosen = np.flatnonzero(quantities)
    if len(chosen) > _WIDE:
        numbers = np.nan_to_num(table[:, chosen].astype(np.float32))
        numbers -= numbers.mean(axis=0)
        sums = (labels == np.unique(labels)[:, None]).astype(np.float32) @ numbers
        gaps = np.abs(sums) / (numbers.std(axis=0) + 1e-12)
        chosen = chosen[np.unique(np.argsort(-gaps)[:, : _WIDE // 2])]
    return [*chosen.tolist(), *np.flatnonzero(categories).tolist()]


def _telling(counts: Array) -> Array:
    """For each class, the chi-squared of its counts by level, beyond what chance gives."""
    counts = counts[counts.any(axis=1)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return np.sum((counts - expected) ** 2 / (expected + 1e-9), axis=0) - len(counts)


def _shares(counts: Array, label: int, usual: float) -> Array:
    return (counts[..., label] + _PRIOR * usual) / (counts.sum(axis=-1) + _PRIOR)
