"""The one place that turns a source into a Dataset."""

import os
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.arguments import checked, described
from boundarylens.data import arrow, downloads, folders, images, tables
from boundarylens.data.arrays import Array
from boundarylens.data.benchmarks import read_benchmark
from boundarylens.data.classes import find_name, name_index
from boundarylens.data.labels import encode_labels
from boundarylens.data.metadata import Wanted, with_metadata
from boundarylens.data.samples import Dataset, Samples
from boundarylens.data.table_files import table_suffix
from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.inputs import note_inputs
from boundarylens.limits import MAX_ARRAY_BYTES

_SUPPORTED = (
    "a .npz, .csv, .csv.gz, .tsv, .xlsx, .jsonl or .parquet file, an image folder, "
    "or a CIFAR or IDX folder"
)


@dataclass(frozen=True)
class _Options:
    label: str | None
    class_names: Sequence[str] | None
    layout: str | None
    image_size: int | None


@checked
def load_data(
    source: Any,
    *,
    label: str | None = None,
    class_names: Sequence[str] | None = None,
    layout: str | None = None,
    image_size: int | None = None,
    metadata: Any = None,
) -> Dataset:
    """Load labelled data from a name, a path, arrays, a data frame or another library's data set.

    Args:
        source: The data. It may be `(inputs, labels)`, a data frame, or a torch or Hugging Face
            data set. It may be the path of an .npz, .csv, .csv.gz, .tsv, .xlsx, .jsonl or .parquet
            file, or of a folder with a subfolder of images for each class. The names "cifar10",
            "cifar100", "mnist" and "fashion-mnist" are downloaded once, and "fashion-mnist-sample"
            is bundled.
            `(train, test)` and `{"train": ..., "test": ...}` give two splits.
        label: The name of a table's label column. By default it is the one named label, class,
            target or the like.
        class_names: The name of each class index.
        layout: Either "NCHW" or "NHWC" for images whose channel axis is ambiguous, or "raw" for
            arrays that are not images.
        image_size: The side, in pixels, of the square to which image files are scaled and cropped.
        metadata: What describes the samples, such as their site, so that reports can say for whom
            a model fails. It is a list of a table's columns, which a model then gets only if it
            was fitted on them by name, or if they are written with a plus, as "+age". Or it is a
            CSV file or a data frame, with a column `file` that names each image.

    Returns:
        A `Dataset`. With only one split, its `test` is None.

    Examples:
        >>> import boundarylens as bl
        >>> data = bl.load_data("fashion-mnist-sample")
        >>> len(data.train), len(data.test), data.train.shape
        (4000, 2000, (1, 28, 28))
    """
    note_inputs(source)
    class_names, wanted = _list(class_names), Wanted.of(metadata)
    data = with_metadata(_load(source, _Options(label, class_names, layout, image_size)), wanted)
    own = data.train.class_names if data.train.order_is_stated else None
    if class_names is None or own == tuple(class_names):
        return data
    # Folders and published layouts bring their own names: matched if they can be, else replaced.
    used, index = data.train.used_names(), name_index(class_names)
    by_name = all(find_name(name, index) is not None for name in used)
    targets, names = encode_labels(np.array(used) if by_name else data.train.label_set, class_names)
    splits = (split for split in (data.train, data.test) if split is not None)
    return Dataset(*(split.relabeled(targets, names or ()) for split in splits))


def _is_a(value: Any, package: str, *names: str) -> bool:
    """isinstance, without importing the package."""
    return any(
        base.__module__.partition(".")[0] == package and base.__name__ in names
        for base in type(value).__mro__
    )


def _load(source: Any, options: _Options) -> Dataset:
    if isinstance(source, Dataset | Samples):
        return source if isinstance(source, Dataset) else Dataset(source)
    if isinstance(source, str | os.PathLike):
        return _from_path(os.fspath(source), options)
    if _is_a(source, "datasets", "Dataset"):
        return arrow.from_hugging_face(source, **asdict(options))
    if _is_a(source, "torch", "Dataset", "DataLoader"):
        from boundarylens.data.torch_data import from_torch

        return Dataset(from_torch(source, options.label, options.class_names, options.layout))
    if type(source).__name__ == "DataFrame":
        return tables.from_frame(source, options.label, options.class_names)
    if isinstance(source, Mapping):
        return _from_splits(source, options) or _from_arrays(source, "the mapping", options)
    if isinstance(source, tuple | list) and len(source) == 2:
        if _is_split(source[1]):
            return _as_one_table(source, options) or _joined([_load(p, options) for p in source])
        return Dataset(Samples(source[0], source[1], options.class_names, layout=options.layout))
    raise BoundaryLensError(
        f"cannot use {described(source)} as labelled data; pass (inputs, labels), "
        f"Samples, a torch or Hugging Face data set, a data frame, or {_SUPPORTED}"
    )


def _is_split(value: Any) -> bool:
    """Whether the second half of a pair is a test split, rather than the first half's labels."""
    if isinstance(value, tuple):
        return len(value) == 2 and not np.isscalar(value[0])
    if type(value).__name__ == "DataFrame":
        return len(value.columns) > 1 and not np.isin(np.asarray(value), (0, 1)).all()
    return not isinstance(value, list) and not hasattr(value, "__array__")


def _joined(splits: list[Dataset]) -> Dataset:
    files = [s.train.inputs for s in splits if isinstance(s.train.inputs, images.ImageInputs)]
    if files:
        images.agree_on_shape(files)
    return splits[0] if len(splits) == 1 else Dataset(splits[0].train, splits[1].held_out)


def _as_one_table(parts: Sequence[Any], options: _Options) -> Dataset | None:
    """Two tables are read together, so that a spelling or a number means one thing in both."""
    paths = [part[0] if isinstance(part, list) and len(part) == 1 else part for part in parts]
    files = [Path(path).expanduser() for path in paths if isinstance(path, str | os.PathLike)]
    if len(files) == 2 and all(table_suffix(f) and f.is_file() for f in files):
        return tables.read_table(files, options.label, options.class_names)
    return None


def _from_splits(parts: Mapping[Any, Any], options: _Options) -> Dataset | None:
    """The training split and the first labelled held-out one, from parts named like them."""
    named = {str(name).lower(): part for name, part in parts.items()}
    firsts = (
        next((named[n] for n in ns if n in named), None)
        for ns in (tables.TRAIN_NAMES, tables.TEST_NAMES)
    )
    if data := _as_one_table(list(firsts), options):
        return data
    splits = []
    for names in (tables.TRAIN_NAMES, tables.TEST_NAMES):
        for part in (named[name] for name in names if name in named):
            with suppress(arrow.Unlabelled):
                are_shards = isinstance(part, list) and isinstance(part[0], Path)
                splits.append(_from_files(part, options) if are_shards else _load(part, options))
                break
    return _joined(splits) if splits else None


def _from_arrays(arrays: Mapping[str, Any], source: object, options: _Options) -> Dataset:
    named = {str(key).lower(): value for key, value in arrays.items()}
    names = options.class_names or named.get("class_names")
    suffixes = [s for s in ("_train", "_test", "") if {f"x{s}", f"y{s}"} <= named.keys()][:2]
    lone = [key for key in ("x_train", "y_train", "x_test", "y_test") if key in named]
    if not suffixes or len(lone) % 2:
        raise BoundaryLensError(
            f"{source} holds {listing(arrays) or 'nothing'}; it needs x_train, y_train, x_test "
            "and y_test, or x and y"
        )
    splits = [
        Samples(named[f"x{s}"], named[f"y{s}"], _list(names), layout=options.layout)
        for s in suffixes
    ]
    for suffix, split in zip(suffixes, splits):
        split.set_aside = arrays_beside(arrays, suffix, len(split))
    return Dataset(*splits)


def arrays_beside(arrays: Mapping[str, Any], suffix: str, count: int) -> dict[str, Any]:
    """The other arrays with a value for each sample, such as site_test, which may be metadata."""
    return {
        name: values
        for key, values in arrays.items()
        if str(key).lower().endswith(suffix) and getattr(values, "shape", ()) == (count,)
        if (name := str(key)[: -len(suffix) or None]).lower() not in ("x", "y", "class_names")
    }


def _list(names: Iterable[Any] | None) -> list[str] | None:
    return None if names is None else [str(name) for name in names]


def read_npz(path: Path) -> dict[str, Array]:
    with explained(f"cannot read {path}", "check that it is a whole .npz file of plain arrays"):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
                raise BoundaryLensError(
                    f"{path} unpacks past the limit of {MAX_ARRAY_BYTES >> 30} GB; "
                    "pass Samples over memory-mapped arrays instead"
                )
        with np.load(path) as arrays:
            return dict(arrays)


def _from_path(text: str, options: _Options) -> Dataset:
    path = Path(text).expanduser()
    if text == downloads.SAMPLE:
        path = downloads.SAMPLE_FOLDER
    elif text.lower() in downloads.SOURCES and not path.exists():
        path = downloads.fetch(text.lower())
    if not path.exists():
        raise BoundaryLensError(
            f"there is no data at {text}; pass {_SUPPORTED}, or one of the names "
            f"{listing([*downloads.SOURCES, downloads.SAMPLE])}"
        )
    data = _from_folder(path, options) if path.is_dir() else _from_files([path], options)
    if data is None and folders.holds_images(path):
        raise BoundaryLensError(
            f"the images in {path} have no labels, which this needs; put them in one subfolder "
            "for each class"
        )
    if data is None:
        raise BoundaryLensError(
            f"found no data in {path}; an image folder has one subfolder of images for each class, "
            "and a folder of tables has files named train and test"
        )
    return data


def _from_files(files: list[Path], options: _Options) -> Dataset:
    suffix = files[0].suffix.lower()
    if suffix == ".parquet":
        return arrow.read_parquet(files, **asdict(options))
    if len(files) > 1:
        raise BoundaryLensError(f"{listing(files)} are named as one split; keep one of them")
    if table_suffix(files[0]):
        return tables.read_table(files, options.label, options.class_names)
    if suffix == ".npz":
        return _from_arrays(read_npz(files[0]), files[0], options)
    raise BoundaryLensError(f"cannot read {files[0]} as data; pass {_SUPPORTED}")


def _from_folder(folder: Path, options: _Options) -> Dataset | None:
    children = folders.visible(folder.iterdir())
    inner = [path for path in children if path.is_dir()]
    shards: dict[str, list[Path]] = {}
    for file in children:
        # A .txt file named after a split is nearly always a list of image files.
        if file.suffix.lower() == ".parquet" or table_suffix(file) not in (None, ".txt"):
            start = re.split(r"[-_.]", file.name)[0]
            shards.setdefault(
                folders.split_word(start) or folders.split_word(file.stem) or start, []
            ).append(file)
    parquet = [file for file in children if file.suffix.lower() == ".parquet"]
    data = (
        read_benchmark(folder)
        or _from_splits(shards | folders.split_folders(inner, options.class_names), options)
        or (_from_files(parquet, options) if parquet else None)
    )
    if data is None and len(inner) == 1:  # the folder that an archive was unpacked in
        data = _from_folder(inner[0], options)
    if data is None:
        samples = folders.read_image_folder(folder, options.image_size, options.class_names)
        data = None if samples is None else Dataset(samples)
    return data
