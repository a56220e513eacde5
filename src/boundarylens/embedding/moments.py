"""One mean and one Gram matrix a class, from which any pair's spectrum and PCA follow.

Symmetric matrices hold their lower triangle only. The large products go through SciPy's BLAS
alone, because NumPy's has a thread pool of its own and the two slow each other down.
"""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import blas
from scipy.sparse.linalg import LinearOperator, eigsh

from boundarylens.data.arrays import Array, batches
from boundarylens.embedding.tridiagonal import both_spectra, sandwiched
from boundarylens.locks import held

_KEPT_BYTES = 256 << 20  # for the Gram matrices, and again for a copy of the features
_COPIED_BYTES = 1 << 30
_ROWS_AT_ONCE = 1024
_DENSE_WIDTH = 128  # below this, a full eigendecomposition beats Lanczos iteration
_WIDE = 1500  # from here on, iterating over the features beats forming their Gram matrix
_CACHED_VALUES = 1 << 17  # of a block that is read twice in a row
_KEPT_AXES = 32


class ClassMoments:
    """Computes each class's moments when first asked, and keeps the most recently used."""

    def __init__(self, features: Array, members: Sequence[Array]) -> None:
        self._features, self._members = features, members
        self._kept: OrderedDict[int, tuple[Array, Array]] = OrderedDict()
        self._means: dict[int, Array] = {}
        self._axes: dict[tuple[object, ...], tuple[Array, Array, Array]] = {}
        self._gathered: dict[int, Array] = {}
        self._room = max(2, _KEPT_BYTES // (8 * features.shape[1] ** 2))

    def mean(self, index: int) -> Array:
        if index not in self._means:
            sums = (chunk.sum(axis=0, dtype=np.float64) for chunk in self._chunks(index))
            self._means[index] = np.sum(list(sums), axis=0) / len(self._members[index])
        return self._means[index]

    def _chunks(self, index: int) -> Iterator[Array]:
        """The class's features. Scattered rows are slow to read, so a copy is kept if it fits."""
        rows = self._members[index]
        if self._features.nbytes <= _KEPT_BYTES and index not in self._gathered:
            self._gathered[index] = self._features.take(rows, axis=0)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            yield (
                self._gathered[index][part]
                if index in self._gathered
                else self._features[rows[part]]
            )

    def along(self, classes: Sequence[int], direction: Array) -> Array:
        """The samples' products with `direction`, class by class, in the finer of their types."""
        times = blas.get_blas_funcs("gemv", (self._features, direction))
        chunks = (chunk for index in classes for chunk in self._chunks(index))
        return np.concatenate([times(1.0, chunk.T, direction, trans=1) for chunk in chunks])

    def _of(self, index: int) -> tuple[Array, Array]:
        """The mean, and the Gram matrix about it: centring first keeps small variances exact."""
        with held(self):
            return self._kept_moments(index)

    def _kept_moments(self, index: int) -> tuple[Array, Array]:
        if index not in self._kept:
            mean = self.mean(index)
            gram = np.zeros((len(mean), len(mean)), order="F")
            for chunk in self._chunks(index):
                exact, ones = chunk.astype(np.float64).T, np.ones(len(chunk))
                centred = blas.dger(-1.0, mean, ones, a=exact, overwrite_a=1)  # on all the cores
                gram = blas.dsyrk(1.0, centred, 1.0, gram, lower=1, overwrite_c=1)
            self._kept[index] = mean, gram
            if len(self._kept) > self._room:
                self._kept.popitem(last=False)
        self._kept.move_to_end(index)
        return self._kept[index]

    def _few(self, classes: Sequence[int]) -> Array | None:
        """The classes' features, if there are fewer of them than they are wide."""
        rows = np.concatenate([self._members[index] for index in classes])
        few = len(rows) < self._features.shape[1]
        return self._features[rows].astype(np.float64) if few else None

    def _joint(self, classes: Sequence[int]) -> tuple[int, Array, Array]:
        counts = np.array([len(self._members[index]) for index in classes])
        means, grams = zip(*(self._of(index) for index in classes))
        mean = counts @ np.array(means) / counts.sum()
        offsets = (np.array(means) - mean) * np.sqrt(counts)[:, None]
        scatter = blas.dsyrk(1.0, offsets.T, 1.0, grams[0], lower=1)
        for gram in grams[1:]:
            scatter += gram
        return int(counts.sum()), mean, scatter

    def spectra(self, classes: Sequence[int]) -> tuple[Array, Array, Array]:
        """The eigenvalues of F'F and of the covariance, descending, and the first component."""
        if (few := self._few(classes)) is not None:
            count, centred = len(few), few - few.mean(axis=0)
            # FF' has the same non-zero eigenvalues, and is the smaller matrix.
            whole, about_mean = (np.linalg.eigvalsh(f @ f.T) for f in (few, centred))
            first = self.principal_axes(classes, 1)[1][0]
        else:
            count, mean, scatter = self._joint(classes)
            whole, about_mean, first = both_spectra(count, mean, scatter)
        absent = (0, self._features.shape[1] - len(whole))
        whole, about_mean = (np.pad(np.maximum(v[::-1], 0), absent) for v in (whole, about_mean))
        return whole, about_mean / max(count - 1, 1), first

    def principal_axes(
        self, classes: Sequence[int], count: int, *, without: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """The mean, `count` components as rows, and their variances (n - 1 in the denominator).

        `without` is a unit direction to project out first. Components that the data does not
        have are zero.
        """
        key = (*classes, count, None if without is None else without.tobytes())
        if (found := self._axes.get(key)) is None:  # each split's map asks for the same ones
            found = self._principal_axes(classes, count, without)
            self._axes = dict([*list(self._axes.items())[1 - _KEPT_AXES :], (key, found)])
        return found

    def _principal_axes(
        self, classes: Sequence[int], count: int, without: Array | None
    ) -> tuple[Array, Array, Array]:
        size = sum(len(self._members[index]) for index in classes)
        is_wide = min(size, self._features.shape[1]) >= _WIDE
        if is_wide and not all(index in self._kept for index in classes):
            mean = np.sum([len(self._members[c]) * self.mean(c) for c in classes], axis=0) / size
            if found := self._by_iteration(classes, mean, count, without):
                return mean, found[1], found[0] / (size - 1)
        if (few := self._few(classes)) is not None:
            size, mean = len(few), few.mean(axis=0)
            centred = few - mean
            if without is not None:
                centred -= np.outer(centred @ without, without)
            values, vectors = _leading(centred @ centred.T, count)
            vectors = vectors @ centred
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
        else:
            size, mean, scatter = self._joint(classes)
            if without is not None:
                scatter = sandwiched(scatter, without, 1)
            values, vectors = _leading(scatter, count)
        real = values > 1e-13 * values[0]
        return mean, vectors * real[:, None], values * real / max(size - 1, 1)

    def _by_iteration(
        self, classes: Sequence[int], mean: Array, count: int, without: Array | None
    ) -> tuple[Array, Array] | None:
        """Lanczos steps that each read the centred features once, so the work is linear in width.

        None where their type is too coarse for the last component, or their copy too large.
        """
        rows = np.concatenate([self._members[index] for index in classes])
        if len(rows) * self._features[0].nbytes > _COPIED_BYTES:
            return None
        blocks = []
        for part in batches(len(rows), max(1, _CACHED_VALUES // len(mean))):
            block = self._features[rows[part]]
            block -= mean  # in double precision, and rounded afterwards
            blocks.append(block.T)
        times = blas.get_blas_funcs("gemv", blocks[:1])

        def flattened(vector: Array) -> Array:
            return vector if without is None else vector - (vector @ without) * without

        def scatter_times(vector: Array) -> Array:
            vector, total = flattened(vector).astype(times.dtype), np.zeros(len(mean))
            for block in blocks:
                total += times(1.0, block, times(1.0, block, vector, trans=1))
            return flattened(total)

        start = np.random.default_rng(0).standard_normal(len(mean))
        if not 1e-20 < np.abs(scatter_times(start)).max() < 1e30:
            return None
        operator = LinearOperator((len(mean),) * 2, scatter_times, dtype=np.float64)
        values, vectors = eigsh(operator, count, which="LA", v0=start, ncv=40, tol=1e-6)
        return (values[::-1], vectors.T[::-1]) if values[0] > 1e-4 * values[-1] else None


def _leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """The largest eigenvalues of a symmetric matrix, and their vectors as rows."""
    size = len(matrix)
    if size > _DENSE_WIDTH and matrix.any():
        start = np.random.default_rng(0).standard_normal(size)
        times = partial(blas.dsymv, 1.0, np.asfortranarray(matrix), lower=1)
        operator = LinearOperator(matrix.shape, times, dtype=np.float64)
        values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-10)
    else:
        values, vectors = linalg.eigh(matrix, subset_by_index=(max(0, size - count), size - 1))
    absent = count - len(values)
    values = np.pad(np.maximum(values[::-1], 0), (0, absent))
    return values, np.pad(vectors.T[::-1], ((0, absent), (0, 0)))
