"""A second opinion on each label, from where the sample lies among the others' features.

A network can bend to fit one wrong label. A linear discriminant on its features hardly can, and
less so once the labels that it doubts have been taken out of its class means.
"""

import numpy as np
from scipy import linalg, sparse, special

from boundarylens.data.arrays import Array
from boundarylens.embedding.embedding import Embedding

MOST_FITTED = 20_000
_WIDEST = 512
_ROUNDS = 2
_SHRINKAGE = 0.1
_HEIGHT = 0.3
_LEAST_TRUST = 1e-3
_NEGLIGIBLE = 30.0  # a logit this far below the top one says nothing more by being lower


class Discriminant:
    """Gaussian classes with one covariance, fitted with each label weighted by its own credence.

    `own` has the log-probabilities of the fitted samples, each left out of its class's mean.
    A model without features is judged by its logits.
    """

    def __init__(self, fitted: Embedding) -> None:
        values = _described(fitted)
        self._projection = None
        if values.shape[1] > _WIDEST:
            shape = values.shape[1], _WIDEST
            self._projection = np.random.default_rng(0).standard_normal(shape, np.float32)
            values = values @ self._projection
        self._centre = values.mean(axis=0)
        self._radius = float(np.sqrt(values.var(axis=0).sum())) or 1.0
        points, labels = self._on_sphere(values), fitted.labels
        trust = np.ones(len(labels), np.float32)
        for _ in range(_ROUNDS):
            self.own = self._fit(points, labels, trust, len(fitted.class_names))
            lead = self.own[np.arange(len(labels)), labels] - self.own.max(axis=1)
            trust = np.exp(lead) + np.float32(_LEAST_TRUST)

    def __call__(self, others: Embedding) -> Array:
        """Log-probabilities of samples that it was not fitted on."""
        values = _described(others)
        points = self._on_sphere(values if self._projection is None else values @ self._projection)
        return special.log_softmax(points @ self._weight + self._bias, axis=1)

    def _on_sphere(self, values: Array) -> Array:
        """Directions count for more than lengths. One constant coordinate keeps the lengths."""
        height = np.full((len(values), 1), _HEIGHT, np.float32)
        lifted = np.hstack([(values - self._centre) / np.float32(self._radius), height])
        return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)

    def _fit(self, points: Array, labels: Array, trust: Array, classes: int) -> Array:
        count, width = points.shape
        rows = np.arange(count)
        sizes = np.bincount(labels, trust, classes).astype(np.float32)
        members = sparse.csr_array((trust / sizes[labels], (labels, rows)), (classes, count))
        means = members @ points
        offsets = points - means[labels]
        scaled = offsets * np.sqrt(trust / trust.sum())[:, None]
        covariance = (scaled.T @ scaled).astype(np.float64)
        ridge = (_SHRINKAGE + width / count) * np.trace(covariance) / width + 1e-8
        precision = linalg.inv(covariance + ridge * np.eye(width)).astype(np.float32)
        self._weight = precision @ means.T
        self._bias = np.log(sizes + 1e-30) - (means * self._weight.T).sum(axis=1) / 2
        self._bias[sizes == 0] = -1e30
        scores = points @ self._weight + self._bias
        # Without the sample, its class's mean lies farther off by this factor.
        rest = np.where(np.bincount(labels)[labels] > 1, sizes[labels] - trust, sizes[labels])
        distance = (offsets @ precision * offsets).sum(axis=1)
        scores[rows, labels] -= distance * ((sizes[labels] / rest) ** 2 - 1) / 2
        return special.log_softmax(scores, axis=1)


def _described(embedding: Embedding) -> Array:
    if embedding.features is not None:
        return embedding.features.astype(np.float32, copy=False)
    logits = embedding.logits - embedding.logits.max(axis=1, keepdims=True)
    logits = np.maximum(logits, -_NEGLIGIBLE).astype(np.float32)
    return logits - logits.mean(axis=1, keepdims=True)
