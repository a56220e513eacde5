"""A report on a million memory-mapped embeddings. It writes 8 GB to the temporary folder."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

import boundarylens as bl
from benchmarks.timing import timed

SAMPLES, WIDTH, CLASSES = 1_000_000, 1024, 1000
_AT_ONCE = 10_000


def write(folder: Path) -> None:
    rng, labels = np.random.default_rng(0), np.arange(SAMPLES) % CLASSES
    centres = rng.standard_normal((CLASSES, WIDTH), np.float32) * np.float32(4 / WIDTH**0.5)
    np.save(folder / "y.npy", labels)
    features = open_memmap(folder / "features.npy", "w+", np.float32, (SAMPLES, WIDTH))
    logits = open_memmap(folder / "logits.npy", "w+", np.float32, (SAMPLES, CLASSES))
    for start in range(0, SAMPLES, _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        features[rows] = centres[labels[rows]] + rng.standard_normal((_AT_ONCE, WIDTH), np.float32)
        logits[rows] = features[rows] @ centres.T


def measure(folder: Path) -> None:
    tracemalloc.start()
    seconds, _ = timed(lambda: bl.analyze(folder).save(folder / "report.html"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{SAMPLES:,} x {WIDTH:,}, {CLASSES:,} classes: {peak / 1e9:.2f} GB, {seconds:.0f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        measure(Path(scratch))
