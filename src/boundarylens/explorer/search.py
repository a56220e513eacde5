"""Finding samples by number, class, file, words or cells."""

import operator
import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_column
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.explorer.jobs import may_stop
from boundarylens.explorer.shelves import Shelf

_TERM = re.compile(r'(?:[^\s"]|"[^"]*")+')
_CONDITION = re.compile(r'("[^"]+"|[^"<>=]+)(<=|>=|=|<|>)(.+)')
_COMPARE = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


def found_in(shelf: Shelf, query: str) -> Array:
    """The members that meet every term of the query, in the shelf's order."""
    order, fields = shelf.order, _fields(shelf)
    for term in _TERM.findall(re.sub(r"\s*([<>]=?|=)\s*", r"\1", query)):
        may_stop()
        if condition := _CONDITION.fullmatch(term):
            name, relation, value = (each.strip('"') for each in condition.groups())
            if (place := find_column(name, list(fields))) is None:
                raise unknown("field", name, fields)
            order = order[_meets(list(fields.values())[place]()[order], relation, value)]
        elif re.fullmatch(r"#?[0-9]{1,18}", term):
            order = order[shelf.ids.index[order] == int(term.lstrip("#"))]
        else:
            holding = (_holds(cells()[order], term.strip('"')) for cells in _worded(shelf, fields))
            order = order[np.any([np.zeros(len(order), bool), *holding], axis=0)]
    return order


def _fields(shelf: Shelf) -> dict[str, Callable[[], Array]]:
    """Whatever can be searched, each as a way to get its column."""
    ids, samples = shelf.ids, shelf.samples
    known = {"index": ids.index, "row": ids.row, "file": ids.file, **shelf.said}
    known["predicted"] = shelf.said["prediction"]
    fields: dict[str, Callable[[], Array]]
    fields = {name: own.view for name, own in known.items() if own is not None}
    for name, column in () if ids.metadata is None else ids.metadata.items():
        fields.setdefault(str(name), column.to_numpy)

    def input_column(position: int | None) -> Callable[[], Array]:
        def cells() -> Array:
            assert samples is not None
            own = (
                samples.take(range(len(samples))) if position is None else samples.column(position)
            )
            return np.where(shelf.places < 0, np.nan, own[shelf.places])

        return cells

    if samples is not None and samples.kind == "text":
        fields["text"] = input_column(None)
    elif samples is not None and samples.quantities is not None:
        fields |= {name: input_column(n) for name, n in samples.shown_columns().items()}
    return fields


def _worded(shelf: Shelf, fields: dict[str, Callable[[], Array]]) -> list[Callable[[], Array]]:
    """A bare word is looked for in the label, the file, the text and the categories."""
    samples, metadata = shelf.samples, shelf.ids.metadata
    names = ["label" if "label" in fields else "prediction", "file", "text"]
    names += [] if metadata is None else list(metadata.select_dtypes(exclude="number"))
    if samples is not None and samples.kind == "records" and samples.quantities is not None:
        names += [name for name, n in samples.shown_columns().items() if not samples.quantities[n]]
    return [fields[name] for name in names if name in fields]


def _texts(cells: Array) -> pd.Series:
    return pd.Series(cells, dtype=object).fillna("").map(str).astype(object).str.casefold()


def _holds(cells: Array, word: str) -> Array:
    return _texts(cells).str.contains(word.casefold(), regex=False).to_numpy(bool)


def _meets(cells: Array, relation: str, value: str) -> Array:
    numbers = pd.to_numeric(pd.Series(cells), errors="coerce").to_numpy(np.float64)
    wanted = float(pd.to_numeric(value, errors="coerce"))
    if cells.dtype == np.float32:
        wanted = float(np.float32(wanted))
    if relation == "=":
        return (numbers == wanted) | (_texts(cells) == value.casefold()).to_numpy(bool)
    if wanted != wanted:
        raise BoundaryLensError(f"{relation} compares numbers, and {value!r} is not one")
    return _COMPARE[relation](numbers, wanted)
