"""Asking a model about the places on a feature map's axes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from boundarylens.boundaries.feature_axes import FeatureAxis
from boundarylens.boundaries.stepped_grid import stepped_grid
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array, batches, chunks
from boundarylens.planes.answers import PlaneGrid, answered
from boundarylens.planes.refinement import evaluate_grid
from boundarylens.results.audit import Audit

_LEAST_REFINED = 64  # points a side
_MOST_STEPPED_VALUES, _MOST_STEPPED_CLASSES = 1 << 26, 100
_MOST_SEEDS = 2000
_PROBED, _LEVEL_SHARE = 100, 0.2


@dataclass(frozen=True, eq=False)
class FeatureSlice:
    """The rows that a feature map stands for: `held`, with each value along its `axes`."""

    held: Array
    axes: Sequence[FeatureAxis]

    def rows(self, places: Array) -> Iterator[Array]:
        """The rows at flat grid positions, a chunk at a time."""
        held, width = self.held, len(self.axes[0].ticks)
        if any(axis.is_continuous for axis in self.axes):
            held = held.astype(np.result_type(held.dtype, np.float32))
        for part in chunks(len(places), len(held)):
            rows = np.repeat(held[None], len(places[part]), axis=0)
            for axis, steps in zip(self.axes, np.divmod(places[part], width)[::-1]):
                rows[:, axis.column] = axis.values[steps]
            yield rows

    def coarse_places(self, side: int) -> Array:
        """The flat positions of a grid over the same area, with at most `side` steps on a range."""
        steps = [np.zeros(1, int)] * 2
        for number, axis in enumerate(self.axes):
            count = min(side, len(axis.ticks)) if axis.is_continuous else len(axis.ticks)
            steps[number] = ((np.arange(count) + 0.5) * len(axis.ticks) / count).astype(int)
        return steps[1][:, None] * len(self.axes[0].ticks) + steps[0]


class _Asker:
    """The model's scores at flat grid positions, and a count of them."""

    def __init__(self, model: Classifier, held: Array, axes: Sequence[FeatureAxis]) -> None:
        self._model, self._slice, self.queries = model, FeatureSlice(held, axes), 0

    def __call__(self, places: Array) -> Array:
        answers = [self._model.scores(rows) for rows in self._slice.rows(places)]
        self.queries += len(places)
        return np.concatenate(answers)


def grid_over(
    model: Classifier,
    held: Array,
    axes: Sequence[FeatureAxis],
    points: Array,
    scores: Array,
    exact: bool,
) -> PlaneGrid:
    """Two ranges are refined. Bands and whole numbers have so few places that all are asked.

    `points` are the samples' coordinates, and `scores` the model's scores for them.
    """
    ask, grid = _Asker(model, held, axes), None
    shape = len(axes[1].ticks) if axes[1:] else 1, len(axes[0].ticks)
    refined = not exact and min(shape) >= _LEAST_REFINED and all(a.is_continuous for a in axes)
    with model.active(held[None], 8 * shape[1] if refined else shape[0] * shape[1]):
        if refined and _changes_in_steps(model, ask, shape[0], scores):
            seeds = points[:: -(-len(points) // _MOST_SEEDS)]
            cells = [np.searchsorted(axis.ticks[1:-1], own) for axis, own in zip(axes, seeds.T)]
            asking = stepped_grid(shape[0], model.class_count or 0, np.column_stack(cells[::-1]))
            grid = answered(asking, ask)
        elif refined:
            grid = answered(evaluate_grid(shape[0], exact=False), ask)
        return replace(grid or _dense_grid(ask, shape), queries=ask.queries)


def _changes_in_steps(model: Classifier, ask: _Asker, resolution: int, scores: Array) -> bool:
    """Whether different points often have the very same scores, as no smooth model's do."""
    classes = model.class_count or 0
    too_many = classes > min(_MOST_STEPPED_CLASSES, _MOST_STEPPED_VALUES // resolution**2)
    if model.output == "labels" or too_many:
        return False
    if 2 * len(np.unique(scores[:, -1])) < len(scores):
        return True
    rows, columns = np.random.default_rng(0).integers(resolution - 1, size=(2, _PROBED))
    places = rows * resolution + columns
    here, beside = np.split(ask(np.concatenate([places, places + resolution + 1])), 2)
    return bool((here == beside).all(axis=1).mean() >= _LEVEL_SHARE)


def _dense_grid(ask: _Asker, shape: tuple[int, int]) -> PlaneGrid:
    labels, confidence = [], []
    for part in batches(shape[0] * shape[1], 1 << 15):
        scores = ask(np.arange(part.start, part.stop))
        labels.append(predictions(scores).astype(np.int32))
        confidence += [special.softmax(scores, axis=1).max(axis=1)] if scores.ndim == 2 else []
    sure = np.concatenate(confidence).reshape(shape) if confidence else None
    return PlaneGrid(np.concatenate(labels).reshape(shape), sure, ask.queries, Audit())
