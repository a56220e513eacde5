"""Finding nearly equal unit vectors in about linear time, by the signs of random projections."""

import numpy as np

from boundarylens.data.arrays import Array, chunks

_TABLES = 5
_MOST_BITS = 22
_COMPARISONS, _FEWEST_COMPARED = 200_000, 6


def unit(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-12)[..., None]


class Index:
    """Vectors that are close have the same signs in at least one of a few tables.

    A query is compared with a limited number in each, so that a crowd costs no more time.
    """

    def __init__(self, vectors: Array, spare_bits: int = 5) -> None:
        self._vectors, self._centre = vectors, vectors.mean(axis=0)
        self._bits = max(1, min(_MOST_BITS, len(vectors).bit_length() + spare_bits))
        self._compared = max(_FEWEST_COMPARED, _COMPARISONS // len(vectors))
        shape = vectors.shape[1], _TABLES * 32
        self._directions = np.random.default_rng(0).standard_normal(shape, np.float32)
        self._tables = []
        codes = np.concatenate([self._codes(vectors[p]) for p in chunks(len(vectors), shape[1])])
        for own in codes.T:
            starts = np.zeros((1 << self._bits) + 1, np.int32)
            np.cumsum(np.bincount(own, minlength=1 << self._bits), out=starts[1:])
            self._tables.append((np.argsort(own), starts))

    def _codes(self, vectors: Array) -> Array:
        signs = vectors @ self._directions > self._centre @ self._directions
        return np.packbits(signs).view(np.int32).reshape(-1, _TABLES) & ((1 << self._bits) - 1)

    def nearest(self, queries: Array, barred: Array) -> tuple[Array, Array]:
        """The likest vector found for each query, other than its `barred` one, and their cosine."""
        best, cosines = np.zeros(len(queries), np.int64), np.full(len(queries), -1, np.float32)
        for codes, (order, starts) in zip(self._codes(queries).T, self._tables):
            begins = starts[codes]
            sizes = starts[codes + 1] - begins
            asking = np.flatnonzero(sizes)
            for turn in range(min(self._compared, sizes.max())):
                asking = asking[sizes[asking] > turn]
                found = order[begins[asking] + turn]
                own = np.einsum("ij,ij->i", queries[asking], self._vectors[found])
                is_better = (own > cosines[asking]) & (found != barred[asking])
                best[asking[is_better]] = found[is_better]
                cosines[asking[is_better]] = own[is_better]
        return best, cosines
