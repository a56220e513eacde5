"""Quick models of several families, which show how well the inputs can be classified at least."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import linalg

from boundarylens.boundaries.vectors import InputVectors
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, batches, chunks
from boundarylens.data.samples import Samples
from boundarylens.extras import imported
from boundarylens.planes.columns import column_roles
from boundarylens.threads import thread_count

_SIDE = 16  # to which images are averaged down
_TEXT_LENGTH = 2000
_TREES = 50
_WIDEST_FOR_TREES, _MOST_CLASSES_FOR_TREES = 300, 100
_RIDGE, _ROWS_AT_ONCE = 0.3, 64


def vectors_of(train: Samples, test: Samples, model: Classifier | None) -> tuple[Any, Any]:
    """Of a table, only the columns that the model reads. Texts give sparse rows of length one."""
    if train.kind == "image":
        return _pooled(train), _pooled(test)
    if train.kind == "text":
        text = imported("sklearn.feature_extraction.text")
        hashing = text.HashingVectorizer(alternate_sign=False, norm=None, n_features=1 << 18)
        counts = [
            hashing.transform(str(each)[:_TEXT_LENGTH] for each in part.take(range(len(part))))
            for part in (train, test)
        ]
        weights = text.TfidfTransformer(sublinear_tf=True).fit(counts[0])
        return weights.transform(counts[0]), weights.transform(counts[1])
    roles: Any = (None, None)
    if train.quantities is not None and model is None:
        roles = np.isin(train.column_names(), list(train.shown_columns())), train.quantities
    elif train.quantities is not None and model is not None:
        train, test = model.complete(train), model.complete(test)
        roles = column_roles(model, train)
    encoded = InputVectors(train, *roles)
    return encoded(train), encoded(test)


def _pooled(samples: Samples) -> Array:
    def averaged(batch: Array) -> Array:
        for axis in (2, 3):
            starts = np.unique(np.arange(_SIDE) * batch.shape[axis] // _SIDE)
            sums = np.add.reduceat(batch.swapaxes(axis, 3), starts, axis=3)
            batch = (sums / np.diff(starts, append=batch.shape[axis])).swapaxes(axis, 3)
        return batch.reshape(len(batch), -1).astype(np.float32)

    parts = chunks(len(samples), int(np.prod(samples.shape)))
    return np.concatenate([averaged(samples.take(range(len(samples))[part])) for part in parts])


def scores_of(train: Any, labels: Array, test: Any, seed: int) -> Iterator[tuple[str, Array]]:
    """Each learner's name, and its estimates of the probabilities of the labels 0, 1 and so on."""
    targets = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    if not isinstance(train, np.ndarray):
        within, words = ((each @ train.T).toarray().astype(np.float32) for each in (train, test))
        yield "a linear model of word counts", _ridge(within, [words], targets)
        return
    centre = train.mean(axis=0)
    train, test = train - centre, test - centre
    if not (spread := np.sqrt(np.mean(np.sum(train**2, axis=1)))):
        return
    train, test = train / spread, test / spread
    yield "a linear discriminant", _discriminant(train, targets, test)
    known, new = train.astype(np.float32, copy=False), test.astype(np.float32, copy=False)
    across = (_gaussian(new[rows], known) for rows in batches(len(new), _ROWS_AT_ONCE))
    yield "a kernel model", _ridge(_gaussian(known, known), across, targets)
    if train.shape[1] <= _WIDEST_FOR_TREES and targets.shape[1] <= _classes_for_trees(len(labels)):
        forest = imported("sklearn.ensemble").RandomForestClassifier
        fitted = forest(
            _TREES, min_samples_leaf=3, n_jobs=thread_count(), random_state=seed % 2**32
        )
        # Threads would add up the trees' votes in any order.
        yield "a random forest", fitted.fit(train, labels).set_params(n_jobs=1).predict_proba(test)


def _classes_for_trees(samples: int) -> int:
    """With more, a forest is slow, and has too few samples of a class to fill a leaf."""
    return min(_MOST_CLASSES_FOR_TREES, samples // 4)


def _gaussian(rows: Array, columns: Array) -> Array:
    kernel = (2 * rows) @ columns.T
    kernel -= np.sum(rows**2, axis=1)[:, None]
    kernel -= np.sum(columns**2, axis=1)
    return np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)


def _ridge(within: Array, across: Iterable[Array], targets: Array) -> Array:
    """`across` has the kernel of the test samples, some rows at a time."""
    within[np.diag_indices_from(within)] += _RIDGE
    factor = linalg.cho_factor(within.T, lower=True, overwrite_a=True, check_finite=False)
    shares = targets.mean(axis=0)
    weights = linalg.cho_solve(factor, targets - shares, check_finite=False)
    return np.concatenate([each @ weights for each in across]) + shares


def _discriminant(train: Array, targets: Array, test: Array) -> Array:
    """The covariance is shrunk toward a sphere, the more the fewer samples there are a column."""
    count, width = train.shape
    means = (targets.T @ train / targets.sum(axis=0)[:, None]).astype(np.float64)
    residuals = train - targets @ means
    covariance = residuals.T @ residuals / count
    covariance += np.eye(width) * (np.trace(covariance) / count + 1e-9)
    weights = np.linalg.solve(covariance, means.T)
    logits = test @ weights - np.sum(means.T * weights, axis=0) / 2 + np.log(targets.mean(axis=0))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
