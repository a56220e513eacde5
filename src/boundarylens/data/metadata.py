"""Columns that say who or what each sample is, such as its site, and that are no inputs."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.arguments import described
from boundarylens.data.arrays import Array, LazyInputs
from boundarylens.data.classes import find_column
from boundarylens.data.frames import Withheld, as_frame, cells_of
from boundarylens.data.identities import metadata_frame
from boundarylens.data.metadata_files import joined
from boundarylens.data.samples import Dataset, Samples
from boundarylens.data.spellings import Spelling
from boundarylens.data.table_files import table_suffix
from boundarylens.data.tables import as_floats
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.inputs import note_inputs

_ALSO_INPUT = "+"  # before a column's name, for a model that takes its columns by position


@dataclass(frozen=True)
class Wanted:
    """What `metadata=` asks for: columns of the data itself, or of a second table."""

    names: tuple[str, ...] = ()
    table: Path | pd.DataFrame | None = None

    @classmethod
    def of(cls, value: Any) -> "Wanted":
        """
        >>> Wanted.of("site").names, Wanted.of(["photos.csv", "site"]).table.name
        (('site',), 'photos.csv')
        """
        if value is None:
            return cls()
        if isinstance(value, Mapping | pd.Series) or type(value).__name__ == "DataFrame":
            return cls(table=metadata_frame(value))
        words = list(value) if isinstance(value, Sequence | pd.Index | np.ndarray) else [value]
        words = [value] if isinstance(value, str) else words
        if not all(isinstance(word, str | os.PathLike) for word in words):
            raise BoundaryLensError(
                "metadata is a list of column names, the path of a CSV file or a data frame, "
                f"not {described(value)}"
            )
        files = [w for w in words if not isinstance(w, str) or table_suffix(Path(w))]
        if files[1:]:
            raise BoundaryLensError("metadata names several files; put their rows in one file")
        note_inputs(*files)
        names = tuple(dict.fromkeys(word for word in words if word not in files))
        return cls(names, Path(files[0]).expanduser() if files else None)

    @property
    def own(self) -> tuple[str, ...]:
        """The names that are looked for in the data itself."""
        return self.names if self.table is None else ()


def with_metadata(data: Dataset, wanted: Wanted) -> Dataset:
    if wanted.table is None and not wanted.names:
        return data
    splits = [split for split in (data.train, data.test) if split is not None]
    if wanted.table is None:
        return Dataset(*(_from_own_columns(split, wanted.names) for split in splits))
    return Dataset(*map(_described, splits, joined(wanted.table, wanted.names, splits)))


def _described(samples: Samples, frame: pd.DataFrame | None) -> Samples:
    other = copy.copy(samples)
    other.ids = replace(samples.ids, metadata=frame)
    return other


def _from_own_columns(samples: Samples, names: Sequence[str]) -> Samples:
    inputs = list(samples.columns or ())
    earlier = pd.DataFrame() if samples.metadata is None else samples.metadata
    known = list(dict.fromkeys([*inputs, *samples.set_aside, *earlier.columns]))
    stays = {
        _own_name(samples, name[is_kept:], known): is_kept
        for name in names
        for is_kept in [name.startswith(_ALSO_INPUT) and name not in known]
    }
    columns = {
        name: _column(samples, name) if name in (*inputs, *samples.set_aside) else earlier[name]
        for name in stays
    }
    if leaving := [name for name in inputs if name in stays and not stays[name]]:
        samples = _withholding(samples, leaving)
    return _described(samples, metadata_frame(columns, len(samples)))


def _own_name(samples: Samples, name: str, known: list[str]) -> str:
    if (position := find_column(name, known)) is not None:
        return known[position]
    if samples.label_column and find_column(name, [samples.label_column]) is not None:
        raise BoundaryLensError(
            f"the column {samples.label_column!r} holds the labels, so it cannot be metadata; "
            "leave it out, or name another column of labels with --label (label=)"
        )
    if not known:
        raise BoundaryLensError(
            f"the data has no named columns, so {name!r} cannot be its metadata; give a CSV file "
            f"with the columns {'row' if samples.ids.file is None else 'file'} and {name}"
        )
    raise unknown("metadata column", name, known)


def _column(samples: Samples, name: str) -> Any:
    """A file's words are as it writes them, since "NA" and "None" may well be groups."""
    aside, rows = samples.set_aside.get(name), samples.ids.row
    if aside is None:
        if samples.quantities is None:
            raise BoundaryLensError(
                f"the column {name!r} holds the texts; leave it out of metadata"
            )
        position = samples.column_names().index(name)
        cells = samples.column(position)
        column = as_frame(cells[:, None], [name], samples.dtypes and [samples.dtypes[position]])[
            name
        ]
    elif isinstance(aside, Withheld):
        cells = aside.cells[rows]
        column = as_frame(cells[:, None], [name], [aside.dtype])[name]
    elif isinstance(aside, LazyInputs) or np.ndim(aside) > 1:
        raise BoundaryLensError(f"the metadata {name!r} must have one value for each sample")
    else:
        column = pd.Series(aside).iloc[rows].reset_index(drop=True)
        cells = column.to_numpy()
    if (spelling := samples.spellings.get(name)) is None or not spelling.has_words:
        return column
    return [str(cell).strip() or np.nan for cell in _as_written(cells, spelling)]


def _as_written(cells: Array, spelling: Spelling) -> Array:
    """The cells, with the file's text for each that was read as a missing value."""
    if not (gaps := pd.isna(cells)).any():
        return cells
    usual = next((text for text, value, _ in spelling.cells if pd.isna(value)), "")
    written = cells.astype(object)
    written[gaps] = [getattr(cell, "text", usual) for cell in cells[gaps]]
    return written


def _withholding(samples: Samples, names: list[str]) -> Samples:
    """The samples as they would be from a table without these columns, which are set aside."""
    columns = samples.column_names()
    kept = [n for n, name in enumerate(columns) if name not in names]
    assert samples.quantities is not None
    if not kept:
        raise BoundaryLensError(
            "every column of inputs is named as metadata; write + before those that the model "
            f"takes too, as in +{names[0]}"
        )
    if isinstance(cells := samples.inputs, LazyInputs):
        raise BoundaryLensError(
            "columns cannot be taken out of sparse or lazily read inputs; write + before "
            f"their names to leave them in, as in +{names[0]}"
        )
    dtypes = samples.dtypes or (None,) * len(columns)
    by_row = np.zeros(samples.ids.row.max() + 1, int)
    by_row[samples.ids.row] = np.arange(len(samples))
    rest = copy.copy(samples)
    rest.set_aside = samples.set_aside | {
        name: Withheld(cells[by_row, n], dtypes[n], bool(samples.quantities[n]))
        for n, name in enumerate(columns)
        if name in names
    }
    rest.columns, rest.quantities = tuple(columns[n] for n in kept), samples.quantities[kept]
    rest.dtypes = samples.dtypes and tuple(dtypes[n] for n in kept)
    rest.inputs = cells[:, kept]
    plain, _ = cells_of(as_frame(rest.inputs, rest.columns, rest.dtypes))
    if plain.dtype != object:
        rest.inputs, rest.kind = as_floats(plain) if samples.spellings else plain, "numbers"
    elif len(kept) == 1 and _holds_texts(plain[:, 0], dtypes[kept[0]]):
        spelling, texts = samples.spellings.get(rest.columns[0]), rest.inputs[:, 0]
        rest.inputs = _as_written(texts, spelling) if spelling else texts
        rest.kind, rest.quantities, rest.dtypes = "text", None, None
    return rest


def _holds_texts(cells: Array, dtype: Any) -> bool:
    is_words = pd.api.types.infer_dtype(cells, skipna=True) == "string"
    return is_words and not isinstance(dtype, pd.CategoricalDtype)
