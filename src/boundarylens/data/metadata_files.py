"""A second table of metadata, joined to the samples on their files, their ids or their rows."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.cell_types import typed_columns
from boundarylens.data.classes import canonical, find_column
from boundarylens.data.folders import split_word
from boundarylens.data.samples import Samples
from boundarylens.data.table_files import table_suffix, tables_in
from boundarylens.data.table_labels import has_labels
from boundarylens.data.tables import TEST_NAMES, TRAIN_NAMES
from boundarylens.errors import BoundaryLensError, listing, unknown, warn

_FILE_COLUMNS = ("file", "file name", "filename", "file path", "filepath", "path", "image")

Key = tuple[str, ...]
# For each sample of each split, the rows of the table that speak of it.
Matches = list[list[list[int]]]


class _Table:
    """The cells, and what a message calls the table and each of its rows."""

    def __init__(self, source: Path | pd.DataFrame) -> None:
        if isinstance(source, pd.DataFrame):
            self.name, self.folder, self.frame = "the metadata", Path(), source
            self.texts = {name: source[name].astype(str).fillna("").to_numpy() for name in source}
            self.places = [f"row {n}" for n in range(len(source))]
            return
        if not (source.is_file() and table_suffix(source)):
            raise BoundaryLensError(f"there is no table of metadata at {source}; name a CSV file")
        table, *others = tables_in(source).values()
        if others:
            raise BoundaryLensError(f"{source} has tables on several sheets; keep one of them")
        self.name, self.folder, self.texts = str(source), source.parent, table.columns
        self.places = [f"line {line}" for line in table.lines]
        columns = typed_columns(table, list(table.columns))
        for name, column in columns.items():
            # Among words, "NA" and "None" may well be groups.
            if pd.api.types.infer_dtype(column, skipna=True) == "string":
                columns[name] = pd.Series([cell.strip() or np.nan for cell in self.texts[name]])
        self.frame = pd.DataFrame(columns)

    def column(self, *names: str) -> str | None:
        own = list(self.frame.columns)
        return next((own[n] for name in names if (n := find_column(name, own)) is not None), None)


def joined(
    source: Path | pd.DataFrame, names: Sequence[str], splits: Sequence[Samples]
) -> list[pd.DataFrame | None]:
    """Each split's metadata, or None for a split of which the table says nothing."""
    table = _Table(source)
    key, matches = _matched(table, splits, in_order=isinstance(source, pd.DataFrame))
    frame = table.frame[_chosen(table, names, key)]
    rows = [_one_row_each(table, frame, *each) for each in zip(splits, matches)]
    found = [frame.reindex(each).reset_index(drop=True) for each in rows]
    for split, each in zip(splits, rows):
        if 0 < len(lacking := np.flatnonzero(each < 0)) < len(each):
            warn(
                f"{table.name} has no row for {len(lacking):,} of {len(each):,} samples, such as "
                f"{split.ids.place(lacking[0])}, so their metadata counts as missing"
            )
    labels = np.concatenate([split.labels for split in splits])
    # A column that repeats the labels would only make each class a group.
    repeats = [
        name
        for name in frame
        if not names and has_labels([name])
        if _is_same_division(pd.concat([each[name] for each in found]), labels)
    ]
    return [
        own.drop(columns=repeats) if (each >= 0).any() and frame.shape[1] > len(repeats) else None
        for own, each in zip(found, rows)
    ]


def _is_same_division(column: pd.Series, labels: Array) -> bool:
    pairs = pd.DataFrame({"value": column.to_numpy(), "label": labels}).dropna().drop_duplicates()
    return pairs["value"].is_unique and pairs["label"].is_unique


def _chosen(table: _Table, names: Sequence[str], key: str | None) -> list[str]:
    for name in names:
        if table.column(name) is None:
            raise unknown(f"column of {table.name}", name, table.frame.columns)
    others = [
        name
        for name in table.frame
        if name not in (key, table.column("split")) and not name.startswith("Unnamed: ")
    ]
    if not (chosen := list(dict.fromkeys(str(table.column(name)) for name in names)) or others):
        raise BoundaryLensError(f"{table.name} has no column beside {key!r}; add one")
    return chosen


def _matched(
    table: _Table, splits: Sequence[Samples], in_order: bool
) -> tuple[str | None, Matches]:
    """The column to join on, and what it joins. Only a data frame may go by the rows' order."""
    are_files = splits[0].kind == "image" and splits[0].ids.file is not None
    ids = [find_column("id", list(split.set_aside)) for split in splits]
    if are_files and (key := table.column(*_FILE_COLUMNS)):
        files = [[_parts(os.path.abspath(f)) for f in map(str, s.ids.file)] for s in splits]  # type: ignore[arg-type]  # noqa: PTH100
        own = [[_endings(file) for file in split] for split in files]
        readings = _readings(table.texts[key], table.folder)
        found = max((_looked_up(table, keys, own) for keys in readings), key=_rows_used)
        remedy = "write each file with its folders, such as test/cat/1.png"
    elif None not in ids and (key := table.column("id")):
        values = [
            pd.Series(list(split.set_aside.values())[n or 0]).iloc[split.ids.row]
            for split, n in zip(splits, ids)
        ]
        own = [[[_value(each)] for each in split] for split in values]
        found = _looked_up(table, list(map(_value, table.frame[key])), own)
        remedy = ""
    elif key := table.column("row"):
        own = [[[_value(row)] for row in split.ids.row] for split in splits]
        found = _looked_up(table, list(map(_value, table.frame[key])), own)
        remedy = "add a column split that says train or test"
    elif in_order and len(splits) == 1 and len(table.frame) == len(splits[0]):
        return None, [[[row] for row in range(len(table.frame))]]
    else:
        needed = "file" if are_files else "row" if None in ids else "id"
        counted = " (counted from 0)" if needed == "row" else ""
        raise BoundaryLensError(
            f"cannot tell which sample each row of {table.name} describes; it has the columns "
            f"{listing(table.frame.columns)}, and needs one named {needed}{counted}"
        )
    if not _rows_used(found):
        raise BoundaryLensError(
            f"the column {key!r} of {table.name} names none of the samples: it has "
            f"{table.texts[key][0]!r}, and the data has {splits[-1].ids.place(0)}"
        )
    if remedy:  # samples may share an id, as the visits of one patient do
        _check_one_sample_each(table, key, splits, found, remedy)
    return key, found


def _value(cell: object) -> Key:
    return (str(cell).strip().removesuffix(".0"),)


def _parts(path: str) -> Key:
    r"""
    >>> _parts("..\\pets\\.\\cat//1.png ")
    ('pets', 'cat', '1.png')
    """
    plain = posixpath.normpath(unicodedata.normalize("NFC", path.strip()).replace("\\", "/"))
    return tuple(part for part in plain.split("/") if part not in ("", ".", ".."))


def _endings(file: Key) -> list[Key]:
    """Each way to write a file: with any number of its folders, with or without its suffix."""
    names = dict.fromkeys([file[-1], posixpath.splitext(file[-1])[0]])
    return [(*file[start:-1], name) for start in range(len(file)) for name in names]


def _readings(cells: Array, folder: Path) -> Iterator[list[Key]]:
    """The table's paths from its own folder, as they are, and then without more and more of the
    folders that they all start with, as those from another machine need."""
    start = os.path.abspath(folder)  # noqa: PTH100
    yield [_parts(posixpath.join(start, cell.strip().replace("\\", "/"))) for cell in cells]
    paths = list(map(_parts, cells))
    yield paths
    shared = os.path.commonprefix([path[:-1] for path in paths if path])  # noqa: RUF071
    for count, name in enumerate(shared, 1):
        if count == len(shared) and split_word(name):  # train/cat/1.png is not test/cat/1.png
            return
        yield [path[count:] for path in paths]


def _looked_up(table: _Table, keys: list[Key], own: list[list[list[Key]]]) -> Matches:
    found = []
    for is_its, samples in zip(_rows_of_splits(table, len(own)), own):
        rows = defaultdict(list)
        for row in np.flatnonzero(is_its).tolist():
            rows[keys[row]].append(row)
        found.append([[row for key in each for row in rows.get(key, ())] for each in samples])
    return found


def _rows_of_splits(table: _Table, count: int) -> list[Array]:
    if count == 1 or (split := table.column("split")) is None:
        return [np.ones(len(table.frame), bool)] * count
    words = [canonical(cell) for cell in table.texts[split]]
    return [~np.isin(words, others) for others in (TEST_NAMES, TRAIN_NAMES)]


def _rows_used(matches: Matches) -> int:
    return len({row for split in matches for rows in split for row in rows})


def _check_one_sample_each(
    table: _Table, key: str, splits: Sequence[Samples], matches: Matches, remedy: str
) -> None:
    owners: dict[int, tuple[int, int, int]] = {}
    for number, (split, found) in enumerate(zip(splits, matches)):
        for position, rows in enumerate(found):
            own = number, int(split.ids.row[position]), position
            for row in rows:
                if (first := owners.setdefault(row, own))[:2] != own[:2]:
                    both = splits[first[0]].ids.place(first[2]), split.ids.place(position)
                    which = " or ".join(both) if both[0] != both[1] else "a sample of either split"
                    raise BoundaryLensError(
                        f"{table.name}, {table.places[row]}: {table.texts[key][row]!r} may be "
                        f"{which}; {remedy}"
                    )


def _one_row_each(
    table: _Table, frame: pd.DataFrame, split: Samples, matches: list[list[int]]
) -> Array:
    """Each sample's row, or -1. Several rows will do if they say the same."""
    for position, rows in enumerate(matches):
        if rows[1:] and len(distinct := frame.iloc[sorted(rows)].drop_duplicates()) > 1:
            first, second = (table.places[row] for row in distinct.index[:2])
            raise BoundaryLensError(
                f"{table.name} describes {split.ids.place(position)} in two ways, in {first} and "
                f"{second}; keep one of them"
            )
    return np.array([rows[0] if rows else -1 for rows in matches])
