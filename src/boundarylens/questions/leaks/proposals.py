"""Where there is no time to read every image again, the model's features say which to read."""

import numpy as np

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.copies import numbered
from boundarylens.questions.leaks.hashing import Index, unit
from boundarylens.questions.leaks.images import image_twins
from boundarylens.questions.leaks.twins import Pool, Twins, firsts

_WIDTH = 64
_ALIKE = 0.9  # a cosine
_SPARE_BITS = -2  # features differ more between twins than sketches do


def likest(train: Array, test: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` test samples with the likest features in training, and those samples."""
    directions = np.random.default_rng(0).standard_normal((train.shape[1], _WIDTH), np.float32)
    own, asked = (
        np.concatenate([each[part] @ directions for part in chunks(*each.shape)])
        for each in (train, test)
    )
    centre = own.mean(axis=0)
    index = Index(unit(own - centre), _SPARE_BITS)
    found, cosines = index.nearest(unit(asked - centre), np.full(len(asked), -1))
    best = np.argsort(-cosines)[: min(count, np.count_nonzero(cosines > _ALIKE))]
    return np.unique(found[best]), np.sort(best)


def twins_among(pool: Pool, rows: tuple[Array, Array]) -> Twins:
    """Every other image counts as one of a kind."""
    part = image_twins(Pool([s.subset(own) for s, own in zip(pool.splits, rows)], pool.check))
    read = np.concatenate([rows[0], len(pool.train) + rows[1]])
    leaders, keys = read[firsts(part.inputs)], np.arange(len(pool))
    keys[read] = leaders[part.inputs]
    inputs = numbered(keys.tolist())
    distinctive = np.zeros(inputs.max() + 1, bool)
    distinctive[inputs[leaders]] = part.distinctive
    return Twins(inputs, distinctive, inputs[leaders][part.near])
