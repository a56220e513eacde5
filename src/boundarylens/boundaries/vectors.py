"""Inputs of any kind as short vectors, for the data map of a model without an embedding."""

import math

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.samples import Samples
from boundarylens.extras import imported

_WIDTH = 512
_WIDEST_TABLE = 1000  # a wider one is pixels or word counts, whose columns share their units
_MOST_CATEGORIES = 50
_TEXT_LENGTH = 2000
_FARTHEST = 4.0  # standard deviations


def _text_vectors(texts: Array) -> Array:
    """Hashed counts of character triples, which need no vocabulary and no spaces between words."""
    vectorizer = imported("sklearn.feature_extraction.text").HashingVectorizer
    hashing = vectorizer(analyzer="char_wb", ngram_range=(3, 3), n_features=_WIDTH)
    return hashing.transform(str(text)[:_TEXT_LENGTH] for text in texts).toarray()


class InputVectors:
    """A function from samples to vectors, with its scales taken from `samples`.

    `read` and `quantities` say which of a table's columns count, and which hold numbers.
    """

    def __init__(self, samples: Samples, read: Array | None, quantities: Array | None) -> None:
        self._size = math.prod(samples.shape)
        self._scales: dict[int, tuple[float, float]] = {}
        self._categories: dict[int, pd.Index | None] = {}
        if read is None or quantities is None or (self._size > _WIDEST_TABLE and quantities.all()):
            return
        for column in np.flatnonzero(read).tolist():
            cells = pd.Series(samples.column(column)).infer_objects()
            if quantities[column]:
                self._scales[column] = cells.mean(), cells.std(ddof=0) or 1.0
                continue
            common = cells.value_counts(dropna=False).index.astype(object)
            is_text = len(common) > _MOST_CATEGORIES and isinstance(common.dropna()[0], str)
            self._categories[column] = None if is_text else common[:_MOST_CATEGORIES]

    def __call__(self, samples: Samples) -> Array:
        parts = chunks(len(samples), max(self._size, _WIDTH))
        rows = (samples.take(range(len(samples))[part]) for part in parts)
        return np.concatenate([_narrowed(self._encoded(each)).astype(np.float32) for each in rows])

    def _encoded(self, batch: Array) -> Array:
        if not (self._scales or self._categories):
            if batch.dtype == object:
                return _text_vectors(batch)
            return np.nan_to_num(batch.reshape(len(batch), -1))
        blocks = []
        for column, (mean, spread) in self._scales.items():
            standard = (batch[:, column].astype(np.float64) - mean) / spread
            blocks.append(np.nan_to_num(standard).clip(-_FARTHEST, _FARTHEST))
        for column, common in self._categories.items():
            if common is None:
                blocks.append(_text_vectors(batch[:, column]))
            else:
                codes = common.get_indexer(pd.Index(batch[:, column], dtype=object))
                blocks.append(codes[:, None] == np.arange(len(common)))
        return np.column_stack(blocks)


def _narrowed(vectors: Array) -> Array:
    """Sums of the columns with random signs, which keep distances about as they are."""
    width = vectors.shape[1]
    if width <= 2 * _WIDTH:
        return vectors
    rng = np.random.default_rng(0)
    places = np.arange(width), rng.integers(_WIDTH, size=width)
    return vectors @ sparse.csr_array((rng.choice([-1.0, 1.0], width), places), (width, _WIDTH))
