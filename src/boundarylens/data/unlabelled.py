"""Inputs that may have no labels, for the questions that can be answered without them."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from boundarylens.data import arrow, folders, images, tables
from boundarylens.data.classes import find_column
from boundarylens.data.load import arrays_beside, load_data, read_npz
from boundarylens.data.metadata import Wanted, with_metadata
from boundarylens.data.samples import Dataset, Samples
from boundarylens.data.table_files import table_suffix
from boundarylens.data.table_labels import has_labels
from boundarylens.errors import explained
from boundarylens.inputs import note_inputs


def samples_for(named: Collection[str] | None, source: Any, **options: Any) -> tuple[Samples, bool]:
    """The samples, and whether they came with labels. Of two splits, the held-out one.

    `named` are the columns that the model takes by name. `options` are `load_data`'s.
    Bind a model to them with `labelled=` set to the second value.
    """
    _, held_out, labelled = splits_for(named, source, **options)
    return held_out.with_columns(named or ()), labelled


def splits_for(
    named: Collection[str] | None, source: Any, **options: Any
) -> tuple[Samples | None, Samples, bool]:
    """The training split if there are two, the held-out one, and whether they have labels."""
    if bare := unlabelled(source, inputs=named or (), **options):
        return None, bare, False
    data = load_data(source, **options)
    return data.train if data.test else None, data.held_out, True


def unlabelled(source: Any, *, inputs: Collection[str] = (), **options: Any) -> Samples | None:
    """The inputs, all with the label 0, or None if `source` is for `load_data` to read.

    It takes an array, texts, a table without a label column, an .npz that has only x, or a
    folder of image files. A column among `inputs` is not the labels, whatever it is called.
    `options` are `load_data`'s.
    """
    if options.get("label") is not None:
        return None
    wanted = Wanted.of(options.get("metadata"))
    bare = _bare(source, [*inputs, *wanted.own], options)
    return None if bare is None else with_metadata(Dataset(bare), wanted).train


def _bare(source: Any, inputs: Collection[str], options: dict[str, Any]) -> Samples | None:
    if isinstance(source, str | os.PathLike):
        note_inputs(source)
        return _from_path(Path(source).expanduser(), inputs, options)
    if type(source).__name__ == "DataFrame":
        bare = not has_labels(map(str, source.columns), inputs)
        return tables.from_frame(source, None, None, labelled=False).train if bare else None
    if isinstance(source, Mapping) and (key := _lone_inputs(source, options)):
        if (samples := _bare(source[key], inputs, options)) is not None:
            samples.set_aside |= arrays_beside(source, "", len(samples))
        return samples
    is_texts = isinstance(source, list) and all(isinstance(each, str) for each in source)
    if is_texts or hasattr(source, "__array__") or sparse.issparse(source):
        count = len(source) if is_texts else source.shape[0]
        return Samples(source, np.zeros(count, int), layout=options.get("layout"))
    return None


def _lone_inputs(keys: Iterable[Any], options: dict[str, Any]) -> str | None:
    """The key x, if nothing but metadata stands beside it."""
    named = Wanted.of(options.get("metadata")).own
    others = [key for key in keys if find_column(str(key), named) is None]
    return others[0] if [str(key).lower() for key in others] == ["x"] else None


def _from_path(path: Path, inputs: Collection[str], options: dict[str, Any]) -> Samples | None:
    suffix = path.suffix.lower() if path.is_file() else None
    if path.is_dir() and folders.holds_images(path):
        files = list(filter(folders.is_image, folders.visible(path.iterdir())))
        pictures = images.ImageInputs(
            files.__getitem__, list(map(str, files)), options.get("image_size")
        )
        return Samples(pictures, np.zeros(len(files), int))
    if suffix == ".npz":
        with explained(f"cannot read {path}", "check that it is whole"), np.load(path) as arrays:
            bare = _lone_inputs(arrays, options)
        return _bare(read_npz(path), inputs, options) if bare else None
    if suffix == ".parquet" and not has_labels(arrow.parquet_columns(path), inputs):
        return arrow.read_parquet(
            [path],
            layout=options.get("layout"),
            image_size=options.get("image_size"),
            labelled=False,
        ).held_out
    if suffix and table_suffix(path):
        table = tables.splits_in(path, None)[-1]
        if not has_labels(table.columns, inputs):
            return tables.from_text_table(table, None, np.zeros(len(table.lines), int)).held_out
    return None
