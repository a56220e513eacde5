"""CIFAR and MNIST-style data sets, in the layouts in which they are published."""

import gzip
import io
import lzma
import math
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.samples import Dataset, Samples
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.threads import in_threads

CIFAR10_CLASSES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
FASHION_CLASSES = (
    *("T-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
_PIXELS = 3 * 32 * 32
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}
_REDOWNLOAD = "it may be cut short, so download it again"


def read_benchmark(folder: Path) -> Dataset | None:
    """The data set in `folder`, or None if it holds none of these layouts."""
    for suffix, read in ((".bin", _binary_batch), ("", _python_batch)):
        if (folder / f"data_batch_1{suffix}").is_file():
            train = [folder / f"data_batch_{number}{suffix}" for number in range(1, 6)]
            splits = train, [folder / f"test_batch{suffix}"]
            return _cifar([[read(file, 1) for file in s] for s in splits], _cifar_names(folder))
        if all((folder / f"{split}{suffix}").is_file() for split in ("train", "test")):
            batches = [[read(folder / f"{split}{suffix}", 2)] for split in ("train", "test")]
            return _cifar(batches, _cifar_names(folder))
    return _idx_dataset(folder)


def _cifar(splits: list[list[tuple[Array, Array]]], names: Any) -> Dataset:
    def joined(batches: list[tuple[Array, Array]]) -> Samples:
        parts, labels = [each[0] for each in batches], np.concatenate([each[1] for each in batches])
        images = np.empty((len(labels), _PIXELS), np.uint8)
        places = np.split(images, np.cumsum([len(each) for each in parts])[:-1])
        list(in_threads(lambda pair: np.copyto(*pair), zip(places, parts)))
        return Samples(images.reshape(-1, 3, 32, 32), labels, names, layout="NCHW")

    return Dataset(*map(joined, splits))


def _cifar_names(folder: Path) -> Any:
    for file in (folder / "batches.meta.txt", folder / "fine_label_names.txt"):
        if file.is_file():
            with explained(f"cannot read {file}", "save it as UTF-8"):
                lines = file.read_text("utf-8-sig").splitlines()
            return [line.strip() for line in lines if line.strip()]
    for name, key in (("batches.meta", "label_names"), ("meta", "fine_label_names")):
        if (folder / name).is_file():
            with explained(f"cannot read {folder / name}", _REDOWNLOAD):
                return [_text(each) for each in _unpickle(folder / name)[key]]
    return CIFAR10_CLASSES if any(folder.glob("data_batch_1*")) else None


def _binary_batch(file: Path, label_bytes: int) -> tuple[Array, Array]:
    """Records of label bytes (for CIFAR-100: coarse, then fine) and channel-first pixels."""
    with explained(f"cannot read {file} as CIFAR records", _REDOWNLOAD):
        records = np.memmap(file, np.uint8, "r").reshape(-1, label_bytes + _PIXELS)
    return records[:, label_bytes:], records[:, label_bytes - 1]


def _python_batch(file: Path, label_bytes: int) -> tuple[Array, Array]:
    with explained(f"cannot read {file} as a CIFAR batch", _REDOWNLOAD):
        batch = _unpickle(file)
        labels = batch["labels" if label_bytes == 1 else "fine_labels"]
        return np.asarray(batch["data"], np.uint8).reshape(-1, _PIXELS), np.asarray(labels)


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) not in {
            ("numpy", "ndarray"),
            ("numpy", "dtype"),
            ("numpy._core.multiarray", "_reconstruct"),
            ("numpy._core.multiarray", "scalar"),
            ("numpy._core.numeric", "_frombuffer"),
            ("_codecs", "encode"),
        }:
            raise BoundaryLensError(
                f"a CIFAR batch holds plain arrays, but this one asks for {module}.{name}, "
                "which was not run; download the data set again from its publisher"
            )
        return super().find_class(module, name)


def _unpickle(file: Path) -> dict[str, Any]:
    content = _ArraysOnly(io.BytesIO(file.read_bytes()), encoding="latin1").load()
    return {_text(key): value for key, value in content.items()}


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def _idx_dataset(folder: Path) -> Dataset | None:
    names = FASHION_CLASSES if "fashion" in "/".join(folder.resolve().parts[-2:]).lower() else None
    splits = []
    for prefixes in (("train",), ("t10k", "test")):
        found = (f for p in prefixes for f in sorted(folder.glob(f"*{p}-images?idx3-ubyte*")))
        if images := next((file for file in found if file.is_file()), None):
            name = images.name.replace("images", "labels").replace("idx3", "idx1")
            splits.append(Samples(read_idx(images), read_idx(images.with_name(name)), names))
    return Dataset(*splits) if splits else None


def read_idx(file: Path) -> Array:
    with explained(f"cannot read {file} as an IDX file", _REDOWNLOAD):
        with _OPENERS.get(file.suffix, open)(file, "rb") as stream:
            content = stream.read()
        if content[:2] != b"\0\0" or content[2] not in _IDX_TYPES:
            raise ValueError("it does not start like one")
        shape = np.frombuffer(content, ">u4", content[3], offset=4).tolist()
        values = np.frombuffer(
            content, _IDX_TYPES[content[2]], math.prod(shape), 4 + 4 * len(shape)
        )
        return values.astype(values.dtype.newbyteorder("=")).reshape(shape)
