"""Inputs that may have no labels, for the questions that can be answered without them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.data import folders, images
from boundarylens.data.delimited import read_delimited
from boundarylens.data.load import load_data, read_npz
from boundarylens.data.samples import Samples
from boundarylens.data.tables import from_columns, label_column
from boundarylens.errors import BoundaryLensError, explained


def unlabelled(source: Any, **options: Any) -> Samples | None:
    """The inputs, all with the label 0, or None if `source` is for `load_data` to read.

    It takes an array, texts, a table without a label column, an .npz that has only x, or a
    folder of image files. `options` are `load_data`'s.
    """
    if options.get("label") is not None:
        return None
    if isinstance(source, str | os.PathLike):
        return _from_path(Path(source).expanduser(), options)
    if isinstance(source, pd.DataFrame):
        bare = not _has_labels([str(name) for name in source.columns])
        return load_data(source.assign(label=0)).train if bare else None
    if isinstance(source, Mapping) and [str(key).lower() for key in source] == ["x"]:
        source = next(iter(source.values()))
    is_texts = isinstance(source, list) and all(isinstance(each, str) for each in source)
    is_array = hasattr(source, "__array__") and type(source).__name__ != "DataFrame"
    if is_texts or is_array or sparse.issparse(source):
        count = len(source) if is_texts else source.shape[0]
        return Samples(source, np.zeros(count, int), layout=options.get("layout"))
    return None


def _has_labels(names: list[str]) -> bool:
    """Also where several columns could be the labels: then the user must choose."""
    for name in names:
        try:
            return bool(label_column([name], None))
        except BoundaryLensError:
            continue
    return False


def _from_path(path: Path, options: dict[str, Any]) -> Samples | None:
    suffix = path.suffix.lower() if path.is_file() else None
    if path.is_dir() and folders.holds_images(path):
        files = list(filter(folders.is_image, folders.visible(path.iterdir())))
        inputs = images.ImageInputs(
            files.__getitem__, list(map(str, files)), options.get("image_size")
        )
        return Samples(inputs, np.zeros(len(files), int))
    if suffix == ".npz":
        with explained(f"cannot read {path}", "check that it is whole"), np.load(path) as arrays:
            bare = len(arrays) == 1
        return unlabelled(read_npz(path), **options) if bare else None
    if suffix in (".csv", ".tsv") and not _has_labels(
        list((table := read_delimited(path)).columns)
    ):
        zeros = np.zeros(len(table.lines), int)
        samples = from_columns(list(table.columns), table.values, "", zeros).held_out
        samples.files = np.array([table.place(row) for row in samples.rows], object)
        return samples
    return None
