"""The points of a grid that the model has been asked about, and the grid that results."""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import special

from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.deadline import Limit
from boundarylens.planes.lattices import lattice
from boundarylens.results.audit import Audit

T = TypeVar("T")
Asking = Generator[Array, Array, T]

_REQUEST = 8192
_KEPT_VALUES = 1 << 26


@dataclass(frozen=True, eq=False)
class PlaneGrid:
    """A finished grid has an `audit`. A rough one has the estimated share of its right points."""

    labels: Array
    confidence: Array | None
    queries: int
    audit: Audit | None
    agreement: float | None = None


class Answers:
    """Every point asked so far. Scores are kept only while refinement can still use them.

    With `show` or a `limit`, `latest` is the best whole picture so far.
    """

    def __init__(
        self,
        resolution: int,
        show: Callable[[PlaneGrid], None] | None = None,
        limit: Limit | None = None,
    ) -> None:
        self.resolution, self._show, self._finest = resolution, show, 0
        self.is_watched, self._left = bool(show or limit), (limit or Limit()).started()
        self.latest: PlaneGrid | None = None
        self.labels = np.full(resolution**2, -1, np.int32)
        self.confidence = np.zeros(resolution**2, np.float32)
        self.count, self.width = 0, 0
        self._slots = np.zeros(resolution**2, np.int32)
        self._scores: list[Array] = []

    @property
    def too_many(self) -> bool:
        return self.count * self.width > _KEPT_VALUES

    @property
    def allowed(self) -> float:
        """How many more points the limit has room for. It holds once there is a picture."""
        return self._left(self.count) if self.latest else math.inf

    def ask(self, points: Array, *, keep: bool = True) -> Asking[None]:
        new = points[self.labels[points] < 0]
        while len(new):
            if (allowed := self.allowed) < 1:
                raise Stopped
            part, new = np.split(new, [int(min(allowed, _REQUEST))])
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

    def sketch(self, labels: Array, confidence: Array | None = None, wrong: float = 0) -> None:
        """A lattice's labels as a whole grid, unless there has been a finer one.

        `wrong` is the share of its nodes that are expected to be wrong.
        """
        if not self.is_watched or len(labels) < self._finest:
            return
        size, nodes = len(labels), self.nodes(len(labels))
        labels = np.where(self.labels[nodes] >= 0, self.labels[nodes], labels)
        line = lattice(self.resolution, size)
        nearest = np.searchsorted((line[1:] + line[:-1]) / 2, np.arange(self.resolution))
        cells = np.ix_(nearest, nearest)
        # A boundary between two nodes is drawn halfway, which is off by a quarter of a step.
        changes = sum(np.mean(np.diff(labels, axis=axis) != 0) for axis in (0, 1))
        wrong += changes / 4 * (1 - size / self.resolution)
        sure = None if confidence is None else confidence[cells]
        self._finest = size
        self.latest = PlaneGrid(labels[cells], sure, self.count, None, float(max(0, 1 - wrong)))
        if self._show:
            self._show(self.latest)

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


class Stopped(Exception):
    """The limit is reached."""
