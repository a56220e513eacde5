"""Samples laid out in a plane by t-SNE, so that those which a model treats alike are neighbours."""

from typing import Any

import numpy as np
from scipy import linalg, sparse, special

from boundarylens.data.arrays import Array
from boundarylens.extras import imported
from boundarylens.interrupts import uninterrupted
from boundarylens.threads import thread_count

_COMPONENTS = 64
_ANSWER_WEIGHT = 2.0  # beside features whose root mean square length is one
_SOFTNESS = 0.125  # the softmax's temperature, as a share of the median lead
_PERPLEXITY = 20
_BRIDGES, _BRIDGE_WEIGHT, _LEAST_DOUBT = 10, 1.0, 0.02
_EARLY_STEPS, _STEPS, _FOLLOWING_STEPS = 30, 70, 100
_SETTLED, _MOST_STEPS = 2500, 3  # samples that those steps settle; more get up to 3 times as many
_FEWEST = 8  # samples for t-SNE; fewer stay on their principal components
_THREADED = 1000
_PLACING_NEIGHBORS, _SAME_CLUSTER = 5, 0.02


class _Components:
    """The leading principal components of the vectors that it is made with."""

    def __init__(self, vectors: Array, count: int) -> None:
        self._mean, self._axes = vectors.mean(axis=0), None
        if vectors.shape[1] > count:
            svd = imported("sklearn.utils.extmath").randomized_svd
            self._axes = svd(vectors - self._mean, count, random_state=0)[2].T

    def __call__(self, vectors: Array) -> Array:
        centred = vectors - self._mean
        return centred if self._axes is None else centred @ self._axes


class Layout:
    """`points` has a place for each sample. With `following`, an earlier layout of the same
    samples, they move from their places there, and only as far as their neighbours demand.

    A sample is described by its features and by its class probabilities. The features alone would
    mix the predicted classes. The probabilities are softened, because sharp ones would pull a
    sample near a boundary into its class's cluster instead of leaving it between the two.
    """

    def __init__(
        self, features: Array, logits: Array, seed: int, following: Array | None = None
    ) -> None:
        self._features = _Components(features, _COMPONENTS)
        self._scale = float(np.sqrt((self._features(features) ** 2).sum(axis=1).mean())) or 1.0
        leads = np.ptp(np.sort(logits, axis=1)[:, -2:], axis=1)
        # A forest's zero probabilities give huge leads, which must not blur the others.
        self._temperature = float(np.clip(_SOFTNESS * np.median(leads), 1e-6, 1.5))
        self._answers = _Components(self._softened(logits), _COMPONENTS)
        self._vectors = self._described(features, logits)
        bridges = _bridges(self._vectors, self._softened(logits))
        self.points = _embedded(self._vectors, bridges, seed, following)

    def _softened(self, logits: Array) -> Array:
        return special.softmax(logits / self._temperature, axis=1)

    def _described(self, features: Array, logits: Array) -> Array:
        answers = _ANSWER_WEIGHT * self._answers(self._softened(logits))
        return np.hstack([self._features(features) / self._scale, answers]).astype(np.float64)

    def place(self, features: Array, logits: Array) -> Array:
        """Each new sample goes among its nearest fitted ones, and a fitted one to its own place."""
        described = self._described(features, logits)
        distances, nearest = _nearest(self._vectors, described, _PLACING_NEIGHBORS)
        places = self.points[nearest]
        # The mean of neighbours in two clusters would be a place where nothing is like it.
        apart = np.linalg.norm(places - places[:, :1], axis=2)
        weights = (apart <= _SAME_CLUSTER * np.ptp(self.points)) / (distances + 1e-9) ** 2
        return np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), places)


def _bridges(vectors: Array, softened: Array) -> sparse.csr_matrix:
    """Extra affinities from each doubtful sample to the nearest ones of its runner-up class.

    Without them t-SNE may leave such a sample on the side of its cluster that faces away.
    """
    count = len(vectors)
    order = np.argsort(-softened, axis=1, kind="stable")[:, :2]
    predicted, rival = order[:, 0], order[:, -1]
    doubt = softened[np.arange(count), rival] * (rival != predicted)
    bridges = sparse.lil_matrix((count, count))
    for index in np.intersect1d(rival[doubt > _LEAST_DOUBT], predicted):
        own, others = (
            np.flatnonzero((rival == index) & (doubt > _LEAST_DOUBT)),
            np.flatnonzero(predicted == index),
        )
        nearest = _nearest(vectors[others], vectors[own], _BRIDGES)[1]
        bridges[own[:, None], others[nearest]] = (
            _BRIDGE_WEIGHT * doubt[own, None] / nearest.shape[1]
        )
    return bridges.tocsr()


def _nearest(among: Array, vectors: Array, count: int) -> tuple[Array, Array]:
    search = imported("sklearn.neighbors").NearestNeighbors(n_neighbors=min(count, len(among)))
    return search.fit(among).kneighbors(vectors)


def _embedded(
    vectors: Array, bridges: sparse.csr_matrix, seed: int, following: Array | None
) -> Array:
    tsne = imported("openTSNE")
    count, rng = len(vectors), np.random.default_rng(seed)
    start = np.zeros((count, 2))
    leading = _Components(vectors, 2)(vectors)
    start[:, : leading.shape[1]] = leading / (leading.std() or 1)
    start += 0.01 * rng.standard_normal(start.shape)
    if count < _FEWEST:
        return start if following is None else _turned_onto(start, following)
    threads = thread_count() if count > _THREADED else 1
    affinities = tsne.affinity.PerplexityBasedNN(
        vectors, min(_PERPLEXITY, (count - 1) // 3), method="exact", n_jobs=threads
    )
    affinities.P = affinities.P + (bridges + bridges.T) / (2 * count)
    affinities.P /= affinities.P.sum()
    moving = tsne.TSNEEmbedding(
        1e-4 * start if following is None else following.copy(),
        affinities,
        negative_gradient_method="bh",
        theta=0.7,
        n_jobs=threads,
        random_state=seed % 2**32,
    )
    if following is not None:
        return _turned_onto(np.array(_optimized(moving, _FOLLOWING_STEPS)), following)
    early, late = (
        round(n * np.clip(count / _SETTLED, 1, _MOST_STEPS)) for n in (_EARLY_STEPS, _STEPS)
    )
    points = np.array(_optimized(_optimized(moving, early, exaggeration=12), late))
    return points if np.isfinite(points).all() else start


def _optimized(moving: Any, steps: int, **options: float) -> Any:
    """Ctrl-C waits for the end of a step: openTSNE crashes if it is raised inside its quadtree."""
    with uninterrupted() as is_waiting:
        stop = {"callbacks": lambda *_: is_waiting(), "callbacks_every_iters": 25}
        return moving.optimize(steps, **stop, **options)


def _turned_onto(points: Array, target: Array) -> Array:
    """The points moved, turned and scaled as a whole, to lie as near to `target` as they can."""
    own, theirs = points - points.mean(axis=0), target - target.mean(axis=0)
    turned = own @ linalg.orthogonal_procrustes(own, theirs)[0]
    return target.mean(axis=0) + turned * (theirs.std() / (own.std() or 1))
