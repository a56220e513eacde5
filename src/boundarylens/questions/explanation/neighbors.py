"""The training samples of a class that are nearest to one sample."""

from dataclasses import dataclass

import numpy as np

from boundarylens.boundaries.nearest import USUAL_WORK
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples
from boundarylens.data.words import words_of
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.planes.plane import chunk_size

NEIGHBORS = 4
_NEAR = 24  # from which parts are taken
_CANDIDATES = 5000  # of each class


@dataclass(frozen=True, eq=False)
class Neighbors:
    """The training samples of one class that are nearest to the sample, the nearest first.

    `near` starts with the `rows`, and goes on further.
    """

    class_index: int
    rows: Array
    distances: Array
    near: Array


class NeighborFinder:
    """Nearness is that of the embedding or, without one, of the inputs themselves."""

    def __init__(
        self,
        model: Classifier,
        sample: Array,
        features: Array | None,
        train: Samples,
        embedding: Embedding | None,
        own: list[int],
    ) -> None:
        self._model, self._sample, self._features = model, sample, features
        self._train, self._embedding, self._own = train, embedding, own
        self._basis, self._among = "in the model's embedding", ""
        if features is None:
            self._basis = "in standard deviations" if train.columns else "in data space"
            self._basis = "by shared words" if train.kind == "text" else self._basis

    @property
    def nearness(self) -> str:
        return self._basis + self._among

    def nearest(self, class_index: int) -> Neighbors:
        rows = np.setdiff1d(np.flatnonzero(self._train.labels == class_index), self._own)
        if self._embedding is None or self._features is None:
            most = max(
                100, int(_CANDIDATES * min(1, USUAL_WORK / max(self._model.multiplications, 1)))
            )
            if len(rows) > most:
                rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
                self._among = f", among {most:,} of each class"
        distances = self._distances(rows) if len(rows) else np.empty(0)
        order = np.argsort(distances, kind="stable")[:_NEAR]
        shown = order[:NEIGHBORS]
        return Neighbors(class_index, rows[shown], distances[shown], rows[order])

    def _distances(self, rows: Array) -> Array:
        train, sample = self._train, self._sample
        if self._features is not None:
            if self._embedding is None:
                theirs = embed(self._model, train.subset(rows)).require_features()
            else:
                theirs = self._embedding.require_features()[rows]
            return np.linalg.norm(theirs - self._features, axis=1)
        if train.kind == "text":
            own, *others = (set(words_of(str(text))) for text in (*sample, *train.take(rows)))
            return np.array([1 - len(own & words) / max(1, len(own | words)) for words in others])
        parts = (train.take(rows[part]) for part in batches(len(rows), chunk_size(train, 1)))
        if train.quantities is None or not train.columns:
            return np.concatenate(
                [
                    np.sqrt(np.nansum((p - sample.astype(float)).reshape(len(p), -1) ** 2, axis=1))
                    for p in parts
                ]
            )
        # In a table, a number counts in standard deviations, and another category or a gap as one.
        read = np.isin(train.column_names(), list(train.unread), invert=True)
        numbers, spread = (
            train.quantities & read,
            train.take(np.linspace(0, len(train) - 1, min(len(train), 2048))),
        )
        spread = np.ma.masked_invalid(spread[:, numbers].astype(float)).std(axis=0).filled(0)
        table = np.concatenate(list(parts))
        gaps = (table[:, numbers] - sample[:, numbers]).astype(float) / np.where(
            spread > 0, spread, 1
        )
        return np.sqrt(
            (np.nan_to_num(gaps, nan=1) ** 2).sum(axis=1)
            + (table != sample)[:, read & ~numbers].sum(axis=1)
        )
