"""The points of a grid that the model has been asked about, and the grid that results."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import special

from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.planes.lattices import lattice
from boundarylens.results.audit import Audit

T = TypeVar("T")
Asking = Generator[Array, Array, T]

_REQUEST = 8192
_KEPT_VALUES = 1 << 26


@dataclass(frozen=True, eq=False)
class PlaneGrid:
    labels: Array
    confidence: Array | None
    queries: int
    audit: Audit


class Answers:
    """Every point asked so far. Scores are kept only while refinement can still use them."""

    def __init__(self, resolution: int, show: Callable[[PlaneGrid], None] | None = None) -> None:
        self.resolution, self._show, self._finest = resolution, show, 0
        self.labels = np.full(resolution**2, -1, np.int32)
        self.confidence = np.zeros(resolution**2, np.float32)
        self.count, self.width = 0, 0
        self._slots = np.zeros(resolution**2, np.int32)
        self._scores: list[Array] = []

    @property
    def too_many(self) -> bool:
        return self.count * self.width > _KEPT_VALUES

    def ask(self, points: Array, *, keep: bool = True) -> Asking[None]:
        new = points[self.labels[points] < 0]
        for start in range(0, len(new), _REQUEST):
            part = new[start : start + _REQUEST]
            scores = yield part
            self.labels[part] = predictions(scores)
            if scores.ndim == 2:
                self.width = scores.shape[1]
                self.confidence[part] = special.softmax(scores, axis=1).max(axis=1)
                if keep and not self.too_many:
                    self._slots[part] = self.count + np.arange(len(part))
                    self._scores.append(scores)
            self.count += len(part)
        if keep and self.too_many:
            raise GiveUp

    def scores(self, points: Array | None = None) -> Array:
        self._scores = [np.concatenate(self._scores)] if self._scores[1:] else self._scores
        return self._scores[0] if points is None else self._scores[0][self._slots[points]]

    def some_scores(self, points: Array, classes: Array) -> Array:
        """Shaped (rows, points, classes), for arguments with a row of points and of classes."""
        return self.scores()[self._slots[points][..., None], classes[:, None]]

    def nodes(self, size: int) -> Array:
        """The flat positions of the lattice of `size`."""
        line = lattice(self.resolution, size)
        return line[:, None] * self.resolution + line

    def audit(
        self, guess: Array, size: int, rng: np.random.Generator, beside: Array | None = None
    ) -> Asking[tuple[Array, int]]:
        """Check a grid of labels at random unasked points. Returns those, and how many were wrong.

        The points `beside` are asked in the same call, and are no part of the check.
        """
        beside = np.zeros(0, int) if beside is None else beside
        is_open = self.labels < 0
        is_open[beside] = False
        unasked = np.flatnonzero(is_open)
        points = rng.choice(unasked, min(len(unasked), size), replace=False)
        yield from self.ask(np.concatenate([beside, points]))
        return points, int(np.sum(self.labels[points] != guess.ravel()[points]))

    def sketch(self, labels: Array) -> None:
        """Show a lattice's labels as a whole grid, unless a finer one has been shown."""
        if self._show and len(labels) >= self._finest:
            self._finest, line = len(labels), lattice(self.resolution, len(labels))
            asked = self.labels[self.nodes(len(labels))]
            labels = np.where(asked >= 0, asked, labels)
            nearest = np.searchsorted((line[1:] + line[:-1]) / 2, np.arange(self.resolution))
            self._show(PlaneGrid(labels[np.ix_(nearest, nearest)], None, self.count, Audit()))

    def finish(self, labels: Array, confidence: Array | None, audit: Audit) -> PlaneGrid:
        shape, asked = (self.resolution,) * 2, self.labels >= 0
        labels = np.where(asked, self.labels, labels.ravel()).reshape(shape)
        if confidence is not None:
            confidence = np.where(asked, self.confidence, confidence.ravel()).reshape(shape)
        return PlaneGrid(labels.astype(np.int32), confidence, self.count, audit)


def answered(asking: Asking[T], ask: Callable[[Array], Array]) -> T:
    """Drive one grid by itself. `ask` gives the scores at places that are numbered row by row."""
    try:
        places = next(asking)
        while True:
            places = asking.send(ask(places))
    except StopIteration as finished:
        return finished.value


def audit_size_for_scores(resolution: int) -> int:
    return 20 + resolution // 5


class GiveUp(Exception):
    """Refinement would have to keep more scores than is worth it."""
