"""The search through numbers that may take any value in their range, by the best method at hand."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from boundarylens.boundaries import by_gradients, by_queries, exact
from boundarylens.boundaries.space import Space, length
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.limits import check_count, check_seed

BY_QUERIES = "a search by queries"
# A point just across could fall back with the rounding of another batch size or device.
_OVERSHOOTS = (1.0005, 1.002, 1.0, 1.01, 1.05)
_STEPS_A_ROUND = 8  # of the search by queries


class Search:
    """Tries the methods in turn, each on the samples for which the model has confirmed no point."""

    def __init__(self, model: Classifier, samples: Samples, steps: int | None, seed: int) -> None:
        self._steps = None if steps is None else check_count("steps", steps, 1, 10**6)
        self.rng = np.random.default_rng(check_seed(seed))
        self._tree = exact.lone_tree(model, samples)
        self.used: dict[str, None] = {}

    def _methods(self, space: Space) -> Iterator[tuple[str, Callable[[Array], Array | None]]]:
        if tree := self._tree:
            yield "the tree's own leaves", lambda rows: exact.across_a_tree(space, rows, *tree)
        elif (slopes := exact.linear_slopes(space)) is not None:
            yield (
                "the closed form of a linear model",
                partial(exact.across_a_linear_boundary, space, slopes=slopes),
            )
        else:
            yield (
                "gradients",
                partial(by_gradients.by_gradients, space, steps=self._steps or by_gradients.STEPS),
            )
        rounds = -(-(self._steps or by_gradients.STEPS) // _STEPS_A_ROUND)
        yield BY_QUERIES, partial(by_queries.by_queries, space, rounds=rounds, rng=self.rng)

    def __call__(self, space: Space) -> tuple[Array, Array, Array]:
        """The distance to each point, the point, and its class."""
        there = space.source == space.toward
        points, target = np.full_like(space.inputs, np.nan), np.where(there, space.source, -1)
        points[there] = space.inputs[there]
        for method, find in self._methods(space):
            if not len(rows := np.flatnonzero(target < 0)) or (moves := find(rows)) is None:
                continue
            for overshoot in _OVERSHOOTS:
                left = np.isfinite(length(moves)) & (target[rows] < 0)
                tried, stretched = rows[left], overshoot * moves[left]
                classes = predictions(space.scores(tried, stretched))
                if (across := space.is_across(tried, classes)).any():
                    points[tried[across]] = space.points(tried[across], stretched[across])
                    target[tried[across]], self.used[method] = classes[across], None
        distance = length(space.moves_to(np.arange(len(target)), points).astype(np.float64))
        return np.where(target >= 0, distance, np.nan), points, target
