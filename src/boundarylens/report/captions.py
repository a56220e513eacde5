"""A sample in words: an image's file, a text, or a row's cells."""

import math
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.report.privacy import shown
from boundarylens.results.wording import cell_text

_START, _LONGEST = 240, 4000  # characters
_FIRST_COLUMNS, MOST_COLUMNS = 12, 200
_shown_ids: WeakKeyDictionary[Samples, Identities] = WeakKeyDictionary()


@dataclass(frozen=True)
class Caption:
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
    return f" ... and {counted(count, unit)}, which only your data has" * (count > 0)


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
    columns = list(shown_columns(samples).items())
    return [_of_row(each.ravel(), columns) for each in values]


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


def _of_row(row: Any, columns: list[tuple[str, int]]) -> Caption:
    names, places = zip(*columns[:MOST_COLUMNS]) if columns else ((), ())
    cells = [f"{name} = {cell_text(c)}" for name, c in zip(names, row[list(places)].tolist())]
    cells = [each[:_LONGEST] + beyond(len(each) - _LONGEST, "character") for each in cells]
    first = cells[:_FIRST_COLUMNS]
    while first[1:] and sum(map(len, first)) > _START:
        first.pop()
    rest = "".join(f", {each}" for each in cells[len(first) :])
    rest += beyond(len(columns) - len(cells), "column")
    opening = _of_text(first[0]) if len(first) == 1 else Caption(", ".join(first))
    more = [opening.more, counted(len(columns) - len(first), "column") * bool(rest)]
    return Caption(opening.start, " and ".join(filter(None, more)), opening.rest + rest)
