"""A quick model of our own on the inputs, which judges each sample without having seen its label.

It is kernel ridge regression on landmarks, whose leave-one-out answers have a closed form.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples
from boundarylens.extras import imported

_LANDMARKS, _TEXT_LANDMARKS = 400, 1000
_MOST_CELLS, _MOST_SAMPLES, _MOST_CLASSES = 60_000_000, 100_000, 300
_FEWEST_SAMPLES = 50
_RIDGES = (0.03, 0.1, 0.3, 1, 3, 10)
_CATEGORIES, _LONGEST_TEXT, _TEXT_SAMPLES = 30, 300, 20_000
_ROWS_AT_ONCE = 1024


def suits(samples: Samples, count: int, classes: int) -> bool:
    """Whether `count` of these are neither too many to be quick, nor too few."""
    most = _TEXT_SAMPLES if samples.kind == "text" else _MOST_SAMPLES
    is_large = count * np.prod(samples.shape) > _MOST_CELLS or classes > _MOST_CLASSES
    return _FEWEST_SAMPLES <= count <= most and not is_large


def left_out_scores(
    samples: Samples, labels: Array, classes: int, read: Array | None
) -> Array | None:
    """A score for each sample and class, of data that `suits`, or None if no column counts.

    `read` says which of a table's columns count.
    """
    points = _points(samples, read)
    if not points.shape[1]:
        return None
    basis = _basis(points)
    targets = np.eye(classes, dtype=np.float32)[labels]
    targets -= targets.mean(axis=0)
    strengths, axes = np.linalg.eigh((basis.T @ basis).astype(np.float64))
    shrunk = (1 / (np.maximum(strengths, 0)[:, None] + _RIDGES)).astype(np.float32)
    axes, leverages = axes.astype(np.float32), np.empty((len(basis), len(_RIDGES)), np.float32)
    loadings = axes.T @ (basis.T @ targets)
    for rows in batches(len(basis), _ROWS_AT_ONCE):
        leverages[rows] = np.square(basis[rows] @ axes) @ shrunk

    def left_out(ridge: int) -> Array:
        fitted, leverage = basis @ (axes @ (shrunk[:, [ridge]] * loadings)), leverages[:, [ridge]]
        return (fitted - leverage * targets) / (1 - leverage)

    return min(map(left_out, range(len(_RIDGES))), key=lambda own: np.mean((own - targets) ** 2))


def _basis(points: Any) -> Array:
    """Nyström features of a Gaussian kernel that is as wide as the usual distance."""
    count, is_sparse = points.shape[0], sparse.issparse(points)
    chosen = np.random.default_rng(0).permutation(count)
    chosen = chosen[: _TEXT_LANDMARKS if is_sparse else _LANDMARKS]
    landmarks = points[chosen].T
    norms = np.asarray(
        points.power(2).sum(axis=1) if is_sparse else np.vecdot(points, points)
    ).ravel()

    def distances(rows: Any) -> Array:
        products = points[rows] @ landmarks
        products = products.toarray() if is_sparse else products
        products *= -2
        products += norms[rows, None]
        products += norms[chosen]
        return np.maximum(products, 0, out=products)

    among = distances(chosen)
    width = np.float32(among.mean() or 1)
    strengths, axes = np.linalg.eigh(np.exp(-among / width))
    kept = strengths > 1e-5 * strengths[-1]
    whitening = axes[:, kept] / np.sqrt(strengths[kept])
    basis = np.empty((count, whitening.shape[1]), np.float32)
    for rows in batches(count, _ROWS_AT_ONCE):
        basis[rows] = np.exp(distances(rows) / -width) @ whitening
    basis -= basis.mean(axis=0)
    return basis


def _points(samples: Samples, read: Array | None) -> Any:
    cells = samples.take(range(len(samples)))
    if samples.kind == "text":
        return _letter_groups(cells.ravel())
    cells = cells.reshape(len(cells), -1)
    if samples.kind == "image":
        cells -= cells.mean(axis=0)
        return cells
    cells = cells if read is None else cells[:, read]
    if cells.dtype != object:
        return _standardised(cells)
    columns = [_column(each) for each in cells.T]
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


def _column(cells: Array) -> Array:
    places, distinct = pd.factorize(cells, use_na_sentinel=False)
    values = pd.Series(distinct, dtype=object)
    numbers = pd.to_numeric(values.mask(values.map(lambda v: isinstance(v, str))), errors="coerce")
    if numbers.count() == values.count():
        return _standardised(numbers.to_numpy(np.float32, na_value=np.nan)[places, None])
    return places[:, None] == np.argsort(-np.bincount(places), kind="stable")[:_CATEGORIES]
