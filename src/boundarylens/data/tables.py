"""Columns as samples: which is the label, which says the split, and what the rest is."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.classes import canonical, find_column
from boundarylens.data.delimited import is_missing, read_delimited
from boundarylens.data.samples import Dataset, Samples
from boundarylens.errors import BoundaryLensError, listing, unknown, warn

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing", "val", "valid", "validation", "dev", "eval", "evaluation")
_LABEL_NAMES = ("label", "labels", "class", "target", "fine label", "species", "category", "y")
_BOOKKEEPING = re.compile(r"id|idx|index|unnamed: \d+|index level \d+")
_WHOLE = re.compile(r"[-+\N{MINUS SIGN}]?\d+([.,]\d*)?")


def label_column(names: Sequence[str], label: str | None) -> str:
    spelled = {canonical(name): name for name in names}
    if label is not None:
        if (position := find_column(label, names)) is None:
            raise unknown("label column", label, names)
        return names[position]
    found = [spelled[name] for name in _LABEL_NAMES if name in spelled]
    found = [name for name in found if canonical(name) != "y"] or found  # often a coordinate
    if len(found) == 1 or (found and canonical(found[0]) == "label"):
        return found[0]
    raise BoundaryLensError(
        f"cannot tell which of the columns {listing(found or names)} holds the classes; "
        "name it with --label (label=)"
    )


def from_columns(
    names: Sequence[str],
    column: Callable[[str], Any],
    label: str,
    labels: Array,
    class_names: Sequence[str] | None = None,
    layout: str | None = None,
) -> Dataset:
    """Samples from a table whose columns `column` reads; a "split" column divides them."""
    split = next((name for name in names if canonical(name) == "split" and name != label), None)
    kept = [
        n for n in names if n not in (label, split) and not _BOOKKEEPING.fullmatch(canonical(n))
    ]
    if not kept:
        raise BoundaryLensError(f"the table has no column of inputs beside {label!r}; add one")
    values: list[Any] = [column(name) for name in kept]
    # A column of images or of whole vectors is the input, whatever stands beside it.
    whole = [each for each in values if len(each.shape) > 1]
    if len(whole) > 1:
        raise BoundaryLensError(f"several of the columns {listing(kept)} hold arrays; keep one")
    inputs: Any
    if whole:
        inputs = whole[0]
    elif len(values) == 1 and values[0].dtype.kind == "O" and values[0].dtype.name != "category":
        inputs = np.asarray(values[0], dtype=object)
    else:
        inputs = pd.DataFrame({name: _with_gaps(each) for name, each in zip(kept, values)})
    samples = Samples(inputs, labels, class_names, layout=layout, columns=None if whole else kept)
    if not whole:
        samples.set_aside = {name: column(name) for name in names if name not in (label, *kept)}
    if split is None:
        return Dataset(samples)
    parts = np.array([canonical(str(part)) for part in to_numpy(column(split))])
    for part in set(parts) - {*TRAIN_NAMES, *TEST_NAMES}:
        raise unknown("split", str(part), (*TRAIN_NAMES, *TEST_NAMES))
    held_out = next((name for name in TEST_NAMES if name in parts), None)
    masks = [mask for mask in (np.isin(parts, TRAIN_NAMES), parts == held_out) if mask.any()]
    return Dataset(*(samples.subset(mask) for mask in masks))


def _with_gaps(values: Any) -> Any:
    """In a file's column of text, an empty cell is a missing value."""
    is_text = isinstance(values, np.ndarray) and values.dtype == object
    return np.where(pd.isna(values) | (values == ""), np.nan, values) if is_text else values


def read_table(
    paths: Sequence[Path], label: str | None, class_names: Sequence[str] | None
) -> Dataset:
    """One file, or a training file and a test file."""
    first, *test = map(read_delimited, paths)
    table = first.above(*test) if test else first
    label = label_column(list(table.columns), label)
    cells = table.columns[label]
    is_number = all(_WHOLE.fullmatch(cell) for cell in cells if not is_missing(cell))
    is_number = is_number and not all(map(is_missing, cells))
    for row, cell in enumerate(cells):
        # Among words, "NA" or "none" may well be a class.
        if cell in ("", "#N/A") or (is_number and is_missing(cell)):
            found = f" ({cell!r} marks a missing value)" if cell else ""
            raise table.problem(
                row, label, f"there is no label{found}; fill it in, or delete notes and totals"
            )
    if "NA" in cells:
        warn(
            f"{table.place(cells.index('NA'))}: the label 'NA' is taken as a class; "
            "if it marks a missing label, delete those rows"
        )
    labels = table.values(label) if is_number else _one_spelling(cells)
    data = from_columns(list(table.columns), table.values, label, labels, class_names)
    for split in filter(None, (data.train, data.test)):
        split.files = np.array([table.place(row) for row in split.rows], dtype=object)
    if not test or data.test:
        return data
    count = len(first.lines)
    train, held_out = data.train.subset(slice(count)), data.train.subset(slice(count, None))
    held_out.rows = held_out.rows - count
    held_out.set_aside = {name: cells[count:] for name, cells in held_out.set_aside.items()}
    return Dataset(train, held_out)


def _one_spelling(cells: list[str]) -> Array:
    """ "Cat" and "cat " are one class, spelled as it is most often."""
    usual: dict[str, str] = {}
    for spelling, _ in Counter(cells).most_common():
        usual.setdefault(canonical(spelling), spelling)
    return np.array([usual[canonical(cell)] for cell in cells])


def from_frame(frame: Any, label: str | None, class_names: Sequence[str] | None) -> Dataset:
    """A pandas or polars data frame."""
    keys = {str(key): key for key in frame.columns}

    def column(name: str) -> Any:
        series = frame[keys[name]]
        values = np.asarray(series)
        if values.dtype == object and len(values) and np.ndim(values[0]):
            return to_numpy(list(values))
        return series.reset_index(drop=True) if isinstance(series, pd.Series) else values

    label = label_column(list(keys), label)
    return from_columns(list(keys), column, label, column(label), class_names)
