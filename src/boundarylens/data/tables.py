"""Columns as samples: which says the split, which are bookkeeping, and what the rest is."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.cell_types import typed_columns
from boundarylens.data.classes import canonical, find_column
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Dataset, Samples
from boundarylens.data.side_inputs import SIDE_INPUTS, check_dispensable
from boundarylens.data.spellings import Spelling, mark_gaps
from boundarylens.data.table_files import tables_in
from boundarylens.data.table_labels import has_labels, label_column, labels_in
from boundarylens.data.text_table import TextTable
from boundarylens.errors import BoundaryLensError, listing, unknown

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing", "val", "valid", "validation", "dev", "eval", "evaluation")
_BOOKKEEPING = re.compile(r"id|idx|index|unnamed: \d+|index level \d+")
_LARGEST_EXACT_FLOAT = 2**53


def from_columns(
    names: Sequence[str],
    column: Callable[[str], Any],
    label: str | None,
    labels: Array,
    class_names: Sequence[str] | None = None,
    layout: str | None = None,
) -> Dataset:
    """Samples from a table whose columns `column` reads; a "split" column divides them."""
    return _divided(_samples(names, column, label, labels, class_names, layout))


def _split_column(names: Sequence[str]) -> str | None:
    return next((name for name in names if canonical(name) == "split"), None)


def _samples(
    names: Sequence[str],
    column: Callable[[str], Any],
    label: str | None,
    labels: Array,
    class_names: Sequence[str] | None,
    layout: str | None = None,
) -> Samples:
    others = [name for name in names if name != label]
    split = _split_column(others)
    kept = {n: column(n) for n in others if n != split and not _BOOKKEEPING.fullmatch(canonical(n))}
    if not kept:
        raise BoundaryLensError(f"none of the columns {listing(names)} holds inputs; add one")
    # A column of images or of whole vectors is the input, whatever stands beside it.
    whole = [name for name, values in kept.items() if len(values.shape) > 1]
    if len(whole) > 1:
        for name in sorted(SIDE_INPUTS.intersection(whole)):
            check_dispensable(name, kept[name])
            whole.remove(name)
    if len(whole) > 1:
        raise BoundaryLensError(f"several of the columns {listing(whole)} hold arrays; keep one")
    first = next(iter(kept.values()))
    inputs: Any
    if whole:
        inputs = kept[whole[0]]
    elif len(kept) == 1 and first.dtype.kind == "O" and first.dtype.name != "category":
        inputs = np.array(first, dtype=object)
    else:
        inputs = pd.DataFrame(kept)
    columns = None if whole else list(kept)
    samples = Samples(inputs, labels, class_names, layout=layout, columns=columns)
    samples.label_column = label
    aside = [n for n in others if (n != whole[0] if whole else n not in kept)]
    samples.set_aside = {name: kept[name] if name in kept else column(name) for name in aside}
    return samples


def _divided(samples: Samples) -> Dataset:
    if (split := _split_column(list(samples.set_aside))) is None:
        return Dataset(samples)
    parts = np.array([canonical(str(part)) for part in to_numpy(samples.set_aside[split])])
    for part in set(parts) - {*TRAIN_NAMES, *TEST_NAMES}:
        raise unknown("split", str(part), (*TRAIN_NAMES, *TEST_NAMES))
    held_out = next((name for name in TEST_NAMES if name in parts), None)
    masks = [mask for mask in (np.isin(parts, TRAIN_NAMES), parts == held_out) if mask.any()]
    return Dataset(*(samples.subset(mask) for mask in masks))


def splits_in(path: Path, label: str | None) -> list[TextTable]:
    """A file's table. Of a workbook's, those named as splits, or else the one with labels."""
    tables = tables_in(path)
    named = {canonical(name): table for name, table in tables.items()}
    splits = [[named[n] for n in names if n in named] for names in (TRAIN_NAMES, TEST_NAMES)]
    if all(splits):
        return [each[0] for each in splits]
    labelled = [
        table
        for table in tables.values()
        if (
            find_column(label, [*table.columns]) is not None if label else has_labels(table.columns)
        )
    ]
    if len(found := labelled or list(tables.values())) > 1:
        raise BoundaryLensError(
            f"{path} has tables on the sheets {listing(tables)}; keep one of them, name two of "
            "them train and test, or pass the data frame of pandas.read_excel(path, sheet_name)"
        )
    return found


def read_table(
    paths: Sequence[Path], label: str | None, class_names: Sequence[str] | None
) -> Dataset:
    """One file, or a training file and a test file."""
    found = [splits_in(path, label) for path in paths]
    first, last = found[0][0], found[-1][-1]
    table, count = first if first is last else first.above(last), len(first.lines)
    label = label_column(list(table.columns), label)
    data = from_text_table(table, label, labels_in(table, label, class_names, count), class_names)
    if first is last or data.test:
        return data
    train, held_out = data.train.subset(slice(count)), data.train.subset(slice(count, None))
    held_out.ids = replace(held_out.ids, row=held_out.ids.row - count)
    held_out.set_aside = {name: cells[count:] for name, cells in held_out.set_aside.items()}
    return Dataset(train, held_out)


def from_text_table(
    table: TextTable, label: str | None, labels: Array, class_names: Sequence[str] | None = None
) -> Dataset:
    typed = typed_columns(table, [name for name in table.columns if name != label])
    names = list(table.columns)
    samples = _samples(names, lambda name: _cells(typed[name]), label, labels, class_names)
    samples.ids, inputs = (
        Identities.counted(len(samples), places := table.places()),
        np.asarray(samples.inputs),
    )
    if samples.columns is None:
        return _divided(samples)
    if samples.kind == "text":  # alone, "NA" and "" are texts like any other
        written = table.columns[samples.columns[0]]
        inputs[:] = np.where([isinstance(cell, str) for cell in inputs], inputs, written)
    elif samples.kind == "records":
        for position, name in enumerate(samples.columns):
            if typed[name].hasnans:
                mark_gaps(inputs[:, position], table.columns[name])
    else:
        samples.inputs = as_floats(inputs)
    values = {name: column.to_numpy() for name, column in typed.items()}
    values |= dict(zip(samples.columns, inputs.reshape(len(inputs), -1).T))
    samples.spellings = {
        name: Spelling(table.headings[name], table.columns[name], values[name], places)
        for name in typed
    }
    return _divided(samples)


def as_floats(cells: Array) -> Array:
    """A file's numbers are floats, unless that would round some."""
    floats = cells.astype(np.float64, copy=False)
    return floats if np.abs(floats).max() < _LARGEST_EXACT_FLOAT else cells


def _cells(series: Any) -> Any:
    """A pandas or polars column, as one array if each of its cells is one."""
    values = np.asarray(series)
    if values.dtype == object and len(values) and np.ndim(values[0]):
        return to_numpy(list(values))
    return series.reset_index(drop=True) if isinstance(series, pd.Series) else values


def from_frame(
    frame: Any, label: str | None, class_names: Sequence[str] | None, *, labelled: bool = True
) -> Dataset:
    """A pandas or polars data frame. Unless it is `labelled`, every label is 0."""
    keys = {str(key): key for key in frame.columns}

    def column(name: str) -> Any:
        return _cells(frame[keys[name]])

    if not labelled:
        return from_columns(list(keys), column, None, np.zeros(len(frame), int))
    label = label_column(list(keys), label)
    return from_columns(list(keys), column, label, column(label), class_names)
