"""A quick model of our own on the inputs, which judges each sample without having seen its label.

It is kernel ridge regression on landmarks, whose leave-one-out answers have a closed form.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples
from boundarylens.extras import imported

_LANDMARKS, _TEXT_LANDMARKS = 400, 1000
_MOST_CELLS, _MOST_SAMPLES, _MOST_CLASSES = 60_000_000, 100_000, 300
_FEWEST_SAMPLES = 50
_RIDGES = (0.03, 0.1, 0.3, 1, 3, 10)
_CATEGORIES, _LONGEST_TEXT, _TEXT_SAMPLES = 30, 300, 20_000
_ROWS_AT_ONCE = 4096


def left_out_scores(
    samples: Samples, labels: Array, classes: int, read: Array | None
) -> Array | None:
    """A score for each sample and class, or None if the data is too large to be quick, or tiny.

    `read` says which of a table's columns count.
    """
    is_large = len(samples) * np.prod(samples.shape) > _MOST_CELLS or classes > _MOST_CLASSES
    if is_large or len(samples) > (_TEXT_SAMPLES if samples.kind == "text" else _MOST_SAMPLES):
        return None
    if len(samples) < _FEWEST_SAMPLES:
        return None
    points = _points(samples, read)
    if not points.shape[1]:
        return None
    basis = _basis(points)
    targets = np.eye(classes, dtype=np.float32)[labels]
    targets -= targets.mean(axis=0)
    strengths, axes = linalg.eigh((basis.T @ basis).astype(np.float64))
    basis = basis @ axes.astype(np.float32)
    loadings, squares = basis.T @ targets, basis**2

    def left_out(ridge: float) -> Array:
        shrunk = (1 / (np.maximum(strengths, 0) + ridge)).astype(np.float32)
        leverage = (squares @ shrunk)[:, None]
        return (basis @ (shrunk[:, None] * loadings) - leverage * targets) / (1 - leverage)

    return min(map(left_out, _RIDGES), key=lambda found: np.mean((found - targets) ** 2))


def _basis(points: Any) -> Array:
    """Nyström features of a Gaussian kernel that is as wide as the usual distance."""
    count, is_sparse = points.shape[0], sparse.issparse(points)
    chosen = np.random.default_rng(0).permutation(count)
    chosen = chosen[: _TEXT_LANDMARKS if is_sparse else _LANDMARKS]
    landmarks = points[chosen].T
    norms = np.asarray((points.power(2) if is_sparse else points**2).sum(axis=1)).ravel()

    def distances(rows: Any) -> Array:
        products = points[rows] @ landmarks
        products = products.toarray() if is_sparse else products
        return np.maximum(norms[rows, None] + norms[chosen] - 2 * products, 0)

    among = distances(chosen)
    width = np.float32(among.mean() or 1)
    strengths, axes = linalg.eigh(np.exp(-among / width))
    kept = strengths > 1e-5 * strengths[-1]
    whitening = axes[:, kept] / np.sqrt(strengths[kept])
    parts = (np.exp(-distances(rows) / width) @ whitening for rows in batches(count, _ROWS_AT_ONCE))
    basis = np.concatenate(list(parts), dtype=np.float32)
    return basis - basis.mean(axis=0)


def _points(samples: Samples, read: Array | None) -> Any:
    cells = samples.take(range(len(samples)))
    if samples.kind == "text":
        return _letter_groups(cells.ravel())
    cells = cells.reshape(len(cells), -1)
    if samples.kind == "image":
        return (cells - cells.mean(axis=0)).astype(np.float32)
    cells = cells if read is None else cells[:, read]
    if cells.dtype != object:
        return _standardised(cells)
    columns = [_column(pd.Series(each)) for each in cells.T]
    return np.hstack([np.zeros((len(cells), 0)), *columns], dtype=np.float32)


def _letter_groups(texts: Array) -> Any:
    words = imported("sklearn.feature_extraction.text")
    groups = words.HashingVectorizer(
        analyzer="char_wb", ngram_range=(4, 4), alternate_sign=False, norm=None, dtype=np.float32
    ).transform([str(text)[:_LONGEST_TEXT] for text in texts])
    return sparse.csr_array(words.TfidfTransformer(sublinear_tf=True).fit_transform(groups))


def _standardised(values: Array) -> Array:
    """A gap counts as the mean, and long tails are drawn in."""
    values = np.ma.masked_invalid(values.astype(np.float32))
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    return np.arcsinh(scaled.filled(0)).astype(np.float32)


def _column(cells: pd.Series) -> Array:
    is_word = cells.map(lambda cell: isinstance(cell, str))
    numbers = pd.to_numeric(cells.mask(is_word), errors="coerce")
    if numbers.count() == cells.count():
        return _standardised(numbers.to_numpy(np.float32, na_value=np.nan)[:, None])
    words = cells.map(str)
    return words.to_numpy()[:, None] == words.value_counts().index[:_CATEGORIES].to_numpy()
