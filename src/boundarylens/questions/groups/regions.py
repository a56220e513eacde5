"""Regions of an embedding, found without a look at any label."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from boundarylens.data.arrays import Array
from boundarylens.data.mapped import row_batches
from boundarylens.extras import imported
from boundarylens.questions.groups.conditions import Terms

_AXES = 64
_FITTED_ROWS, _FITTED_VALUES = 10_000, 4_000_000
_CLUSTERS = (6, 12, 18, 24, 32, 48)
_SMALLEST = 20  # samples in an average cluster
_ROUNDS = 15
_NEAR = 0.2  # a cosine


@dataclass(frozen=True, eq=False)
class Regions(Terms):
    """The clusters of several clusterings, so a sample is in several.

    A region is a few clusters that lie in about the same direction, as `near` says for each two.
    """

    near: Array

    def text(self, bins: tuple[int, ...], negated: bool) -> str:
        return "a region of the embedding"

    def _may_join(self, bins: tuple[int, ...]) -> Array | bool:
        return self.near[bins[0]] if bins else True


def regions_of(features: Array, seed: int) -> Regions | None:
    """By k-means, after giving every direction the same spread.

    An embedding's widest directions tell the classes apart. What a kind of input has in common
    across the classes, such as a blur or a style, lies in the narrow ones.
    """
    count, rng = len(features), np.random.default_rng(seed)
    sizes = [each for each in _CLUSTERS if each * _SMALLEST <= count]
    if not sizes:
        return None
    points = _whitened(features, rng)
    fitted = points[rng.permutation(count)[:_FITTED_ROWS]]
    centres = [_centres(fitted, size, rng) for size in sizes]
    clusters = [_nearest(points, each) for each in centres]
    held = sparse.hstack([_one_hot(*each) for each in zip(clusters, sizes)], "csc")
    every = np.concatenate(centres)
    lengths = np.linalg.norm(every, axis=1)
    near = every @ every.T > _NEAR * np.outer(lengths, lengths)
    return Regions("embedding", held, [""] * len(every), near)


def _whitened(features: Array, rng: np.random.Generator) -> Array:
    most = int(np.clip(_FITTED_VALUES // features.shape[1], 4 * _AXES, _FITTED_ROWS))
    some = features[np.sort(rng.permutation(len(features))[:most])].astype(np.float32)
    centre, svd = some.mean(axis=0), imported("sklearn.utils.extmath").randomized_svd
    # A direction that few samples define is noise, which whitening would blow up.
    axes = min(_AXES, features.shape[1], len(features) // _SMALLEST)
    # Without QR, rounding would lose the narrow directions.
    settings = {"n_iter": 2, "power_iteration_normalizer": "QR", "random_state": 0}
    _, spreads, directions = svd(some - centre, axes, **settings)
    scaled = directions.T / (np.hypot(spreads, 0.01 * spreads[0]) + 1e-30)
    return np.concatenate([(features[rows] - centre) @ scaled for rows in row_batches(features)])


def _centres(points: Array, count: int, rng: np.random.Generator) -> Array:
    centres = points[rng.choice(len(points), count, replace=False)]
    for _ in range(_ROUNDS):
        members = _one_hot(_nearest(points, centres), count).T.astype(points.dtype)
        centres = members @ points / np.maximum(members.sum(axis=1), 1)[:, None]
    return centres


def _nearest(points: Array, centres: Array) -> Array:
    return (points @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)


def _one_hot(clusters: Array, count: int) -> sparse.csr_array:
    ends = np.arange(len(clusters) + 1)
    return sparse.csr_array((np.ones(len(clusters), bool), clusters, ends), (len(clusters), count))
