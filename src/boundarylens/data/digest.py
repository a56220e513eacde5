"""A digest of a data set's content, by which stored work knows that its data has changed."""

import hashlib
import math
from contextlib import suppress
from pathlib import Path

import numpy as np

from boundarylens.data.arrays import LazyInputs, chunks
from boundarylens.data.samples import Dataset

_MOST_VALUES = 1 << 28


def content_digest(data: Dataset) -> str:
    """Of every label, and of every input in memory, or of an even spread past a gigabyte.

    Inputs that are read on demand count by their files' sizes and by a few of them.
    """
    digest = hashlib.sha256()
    for split in filter(None, (data.train, data.test)):
        digest.update(split.fingerprint().encode() + split.labels.astype("<i8").tobytes())
        if isinstance(split.inputs, LazyInputs):
            with suppress(OSError):  # images inside a parquet file have none
                files = () if split.ids.file is None else split.ids.file
                digest.update(repr([Path(file).stat().st_size for file in files]).encode())
            continue
        size = math.prod(split.shape)
        rows = np.arange(0, len(split), math.ceil(len(split) * size / _MOST_VALUES))
        for part in chunks(len(rows), size):
            values = split.take(rows[part])
            digest.update(
                repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
            )
    return digest.hexdigest()[:16]
