"""Parquet files and Hugging Face data sets, which are both Arrow tables."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array, LazyInputs, to_numpy
from boundarylens.data.images import ImageInputs
from boundarylens.data.samples import Dataset
from boundarylens.data.table_labels import label_column
from boundarylens.data.tables import from_columns
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.extras import require
from boundarylens.limits import MAX_ARRAY_BYTES

_REMEDY = "check that it is a whole parquet file"


class Unlabelled(BoundaryLensError):
    """A split whose labels are withheld, as in many benchmarks' test sets."""


def _parquet() -> Any:
    return require("pyarrow.parquet", extra="parquet", purpose="reading parquet")


def parquet_columns(file: Path) -> list[str]:
    with explained(f"cannot read {file}", _REMEDY):
        return _parquet().read_schema(file).names


def read_parquet(files: Sequence[Path], **options: Any) -> Dataset:
    parquet = _parquet()
    with explained(f"cannot read {files[0]}", _REMEDY):
        footers = [parquet.read_metadata(file) for file in files]
        size = sum(f.row_group(n).total_byte_size for f in footers for n in range(f.num_row_groups))
        if size > MAX_ARRAY_BYTES:
            raise BoundaryLensError(
                f"{files[0]} and its shards are past the limit of {MAX_ARRAY_BYTES >> 30} GB; "
                "pass fewer shards, or a datasets.Dataset, which stays on disk"
            )
        table = parquet.read_table([str(file) for file in files])
    info = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    return _from_table(table, info.get("features", {}), **options)


def from_hugging_face(dataset: Any, **options: Any) -> Dataset:
    return _from_table(dataset.with_format("arrow")[:], dataset.features.to_dict(), **options)


def _from_table(
    table: Any,
    features: dict[str, Any],
    *,
    label: str | None = None,
    class_names: Sequence[str] | None = None,
    layout: str | None = None,
    image_size: int | None = None,
    labelled: bool = True,
) -> Dataset:
    def column(name: str) -> Array | LazyInputs | pd.Series:
        cells = table[name]
        if str(cells.type).startswith("struct<bytes"):
            places = [f"in row {row}" for row in range(len(cells))]
            return ImageInputs(partial(_image_at, cells), places, image_size)
        nested = "list<" in str(cells.type) or "extension<" in str(cells.type)
        return to_numpy(cells.to_pylist()) if nested else cells.to_pandas()

    if not labelled:
        zeros = np.zeros(len(table), int)
        return from_columns(table.column_names, column, None, zeros, layout=layout)
    label = label_column(table.column_names, label)
    labels = to_numpy(column(label))
    described = features.get(label)
    names = described.get("names") if isinstance(described, dict) else None
    if names and (labels < 0).any():
        raise Unlabelled(f"the column {label!r} marks samples as unlabelled (-1); drop them")
    return from_columns(table.column_names, column, label, labels, class_names or names, layout)


def _image_at(cells: Any, row: int) -> Path | bytes:
    image = cells[row].as_py()
    return image["bytes"] or Path(image["path"])
