"""Rebuild the bundled Fashion-MNIST sample from Debian's dataset-fashion-mnist package."""

import lzma
from pathlib import Path

import numpy as np

from boundarylens.data.benchmarks import read_idx
from boundarylens.data.downloads import SAMPLE_FOLDER

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
PER_CLASS = {"train": 400, "t10k": 200}


def write_idx(file: Path, values: np.ndarray) -> None:
    header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
    file.write_bytes(lzma.compress(header + values.tobytes(), preset=9 | lzma.PRESET_EXTREME))


def main() -> None:
    for split, count in PER_CLASS.items():
        names = f"{split}-images-idx3-ubyte", f"{split}-labels-idx1-ubyte"
        images, labels = (read_idx(DEBIAN_FOLDER / f"{name}.gz") for name in names)
        first = np.sort(np.concatenate([np.flatnonzero(labels == c)[:count] for c in range(10)]))
        for name, values in zip(names, (images, labels)):
            write_idx(SAMPLE_FOLDER / f"{name}.xz", values[first])


if __name__ == "__main__":
    main()
