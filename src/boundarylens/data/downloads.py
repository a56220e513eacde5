"""Data sets by name, downloaded once into a cache."""

import logging
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from boundarylens.errors import explained
from boundarylens.progress import QUIET_VARIABLE

CACHE_VARIABLE = "BOUNDARYLENS_CACHE"
MIRROR_VARIABLE = "BOUNDARYLENS_MIRROR"
SAMPLE = "fashion-mnist-sample"
SAMPLE_FOLDER = Path(__file__).parent / "bundled" / SAMPLE


@dataclass(frozen=True)
class Source:
    """Where a data set is published, its files' checksums, and what it holds."""

    url: str
    md5: dict[str, str]
    folder: str  # what to pass instead of the name
    shape: tuple[int, int, int]
    classes: int
    sizes: tuple[int, int]


def _idx_files(*sums: str) -> dict[str, str]:
    parts = ("images-idx3", "labels-idx1")
    names = [f"{split}-{part}-ubyte.gz" for split in ("train", "t10k") for part in parts]
    return dict(zip(names, sums))


SOURCES = {
    "cifar10": Source(
        "https://www.cs.toronto.edu/~kriz",
        {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        "cifar-10-batches-bin or cifar-10-batches-py",
        (3, 32, 32),
        10,
        (50_000, 10_000),
    ),
    "cifar100": Source(
        "https://www.cs.toronto.edu/~kriz",
        {"cifar-100-binary.tar.gz": "03b5dce01913d631647c71ecec9e9cb8"},
        "cifar-100-binary or cifar-100-python",
        (3, 32, 32),
        100,
        (50_000, 10_000),
    ),
    "mnist": Source(
        "https://ossci-datasets.s3.amazonaws.com/mnist",
        _idx_files(
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
        "that holds train-images-idx3-ubyte.gz and its three companions",
        (1, 28, 28),
        10,
        (60_000, 10_000),
    ),
    "fashion-mnist": Source(
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
        _idx_files(
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
        "that holds train-images-idx3-ubyte.gz and its three companions "
        "(Debian's dataset-fashion-mnist puts them in /usr/share/datasets/fashion-mnist)",
        (1, 28, 28),
        10,
        (60_000, 10_000),
    ),
}


def fetch(name: str) -> Path:
    """The cache folder that holds a named data set, downloading what is not there yet."""
    import pooch

    source = SOURCES[name]
    folder = Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("boundarylens")) / name
    mirror = os.environ.get(MIRROR_VARIABLE)
    base = f"{mirror.rstrip('/')}/{name}" if mirror else source.url
    remedy = f"if you have a copy, pass the folder {source.folder} instead of {name!r}"
    with explained(f"cannot download {name} from {base}", remedy), ExitStack() as stack:
        log = pooch.get_logger()
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.WARNING)
        for file, md5 in source.md5.items():
            pooch.retrieve(
                f"{base}/{file}",
                f"md5:{md5}",
                fname=file,
                path=folder,
                processor=pooch.Untar(extract_dir=".") if file.endswith(".tar.gz") else None,
                progressbar=not os.environ.get(QUIET_VARIABLE),
            )
    return folder
