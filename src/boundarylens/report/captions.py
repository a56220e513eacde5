"""A sample in words: an image's file, a text, or a row's cells."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.report.privacy import shown
from boundarylens.results.wording import cell_text

_START, _LONGEST = 240, 4000  # characters
_FIRST_COLUMNS, MOST_COLUMNS = 12, 200
_shown_ids: WeakKeyDictionary[Samples, Identities] = WeakKeyDictionary()


class Caption(NamedTuple):
    """A card shows its `start`, and unfolds to the `rest`, which `more` counts."""

    start: str
    more: str = ""
    rest: str = ""

    @property
    def whole(self) -> str:
        return self.start + self.rest

    def __str__(self) -> str:
        return f"{self.start} ... and {self.more}" if self.more else self.start


def counted(count: int, unit: str) -> str:
    return f"{count:,} more {unit}{'s' * (count != 1)}"


def beyond(count: int, unit: str) -> str:
    """The end of an input that is too long for a page."""
    return f" ... and {counted(count, unit)}, which only your data has" if count > 0 else ""


def shown_columns(samples: Samples) -> dict[str, int]:
    """Those that the model reads, with their positions in a flattened input."""
    if samples.columns:
        return samples.shown_columns()
    return {f"x{n}": n for n in range(math.prod(samples.shape))}


def captions(samples: Samples, rows: list[int], values: Any) -> list[Caption]:
    """`values` are the inputs at these `rows`."""
    if samples.kind == "image":
        if samples not in _shown_ids:
            _shown_ids[samples] = shown(samples.ids)
        return [Caption((_shown_ids[samples].record(n)["file"] or "")[-_START:]) for n in rows]
    if samples.kind == "text":
        return [_of_text(str(each)) for each in values]
    columns = len(shown_columns(samples))
    return [_of_row(each, columns) for each in _rows_of_cells(samples, values)]


def whole_inputs(samples: Samples, rows: list[int], values: Any) -> list[str]:
    """The `whole` of each caption, which for a table's many rows is made without one."""
    if samples.kind in ("image", "text") or (columns := len(shown_columns(samples))) < 2:
        return [each.whole for each in captions(samples, rows, values)]
    end = beyond(columns - MOST_COLUMNS, "column")
    return [", ".join(each) + end for each in _rows_of_cells(samples, values)]


def _rows_of_cells(samples: Samples, values: Any) -> Iterable[Sequence[str]]:
    columns = list(shown_columns(samples).items())[:MOST_COLUMNS]
    if not (len(values) and columns):
        return [()] * len(values)
    table = np.asarray(values).reshape(len(values), -1)
    return zip(*(_cells(name, table[:, place]) for name, place in columns))


def caption_of(samples: Samples, row: int, value: Any) -> Caption:
    return captions(samples, [row], [value])[0]


def _of_text(text: str) -> Caption:
    """
    >>> str(_of_text("word " * 100))[-32:]
    'word ... and 261 more characters'
    """
    if len(text) <= _START:
        return Caption(text)
    cut = max(text.rfind(" ", _START // 2, _START), 0) or _START
    rest = text[cut:_LONGEST] + beyond(len(text) - _LONGEST, "character")
    return Caption(text[:cut], counted(len(text) - cut, "character"), rest)


def _cells(name: str, column: Array) -> list[str]:
    """Each distinct value is put in words once."""

    @lru_cache(maxsize=None, typed=True)
    def worded(cell: Any) -> str:
        text = f"{name} = {cell_text(cell)}"
        return text[:_LONGEST] + beyond(len(text) - _LONGEST, "character")

    try:
        return list(map(worded, column.tolist()))
    except TypeError:  # a cell such as a list has no hash
        return list(map(worded.__wrapped__, column.tolist()))


def _of_row(cells: Sequence[str], columns: int) -> Caption:
    """`cells` are the first of so many `columns`."""
    first = list(cells[:_FIRST_COLUMNS])
    while first[1:] and sum(map(len, first)) > _START:
        first.pop()
    rest = ", ".join(["", *cells[len(first) :]]) + beyond(columns - len(cells), "column")
    opening = _of_text(first[0]) if len(first) == 1 else Caption(", ".join(first))
    more = [opening.more, counted(columns - len(first), "column") * bool(rest)]
    return Caption(opening.start, " and ".join(filter(None, more)), opening.rest + rest)
