"""For each sample, the nearest input that the model puts in another class."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from boundarylens.boundaries import by_gradients, by_queries, exact
from boundarylens.boundaries.nearest_result import NearestBoundary
from boundarylens.boundaries.space import Frame, Space, length
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array, batches
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import MAX_ARRAY_BYTES, check_count, check_seed
from boundarylens.planes.plane import blendable
from boundarylens.progress import progress_bar
from boundarylens.recomputing import recomputed

_VALUES_AT_ONCE, _SAMPLES_AT_ONCE = 1 << 18, 256
# A point just across could fall back with the rounding of another batch size or device.
_OVERSHOOTS = (1.0005, 1.002, 1.0, 1.01, 1.05)
_STEPS_A_ROUND = 8  # of the search by queries
_BY_QUERIES = "a search by queries"
USUAL_WORK = 5e7  # multiplications an input, above which fewer samples are looked at


@recomputed
def nearest_boundary(
    model: Classifier,
    samples: Samples,
    toward: ClassRef | None = None,
    steps: int | None = None,
    seed: int = 0,
    units: str = "data",
    bounds: Any = None,
    rows: Array | None = None,
) -> NearestBoundary:
    """Of `rows`, or of all the samples. The valid range and the units come from all of them."""
    model = model.bind(samples)
    whole = model.match(samples)
    samples, names = whole if rows is None else whole.subset(rows), whole.class_names or ()
    if len(samples) * 4 * np.prod(samples.shape) > MAX_ARRAY_BYTES:
        raise BoundaryLensError(
            f"the points would take over {MAX_ARRAY_BYTES >> 30} GB; pass fewer samples"
        )
    goal = None if toward is None else class_index(toward, names)
    search = _Search(
        model, whole, None if steps is None else check_count("steps", steps, 1, 10**6), seed
    )
    frame, parts = Frame.of(model, whole, units, bounds), []
    size = int(np.clip(_VALUES_AT_ONCE // max(len(frame.columns), 1024), 1, _SAMPLES_AT_ONCE))
    with (
        model.active(frame.examples, 100 * len(samples)),
        progress_bar(f"Nearest boundaries of {model.name}", len(samples), "samples") as bar,
    ):
        for part in batches(len(samples), size):
            space = Space(model, blendable(samples, np.r_[part]), frame, goal)
            parts.append((*search(space), space.source, [space.queries], [space.gradients]))
            bar.update(len(space.inputs))
    distance, points, target, source, queries, gradients = map(np.concatenate, zip(*parts))
    return NearestBoundary(
        *(distance, points, source, target, target >= 0, int(queries.sum()), int(gradients.sum())),
        method=" and ".join(search.used) or _BY_QUERIES,
        units=units,
        class_names=model.names(),
        samples=samples,
        indices=np.arange(len(whole)) if rows is None else rows,
        fingerprint=whole.fingerprint(),
        frame=frame,
        model=model.name,
        engine=model.engine,
        seed=seed,
        binding=model.binding,
    )


class _Search:
    """Tries the methods in turn, each on the samples for which the model has confirmed no point."""

    def __init__(self, model: Classifier, samples: Samples, steps: int | None, seed: int) -> None:
        self._steps, self._rng = steps, np.random.default_rng(check_seed(seed))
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
        yield _BY_QUERIES, partial(by_queries.by_queries, space, rounds=rounds, rng=self._rng)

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


def affordable(
    model: Classifier, samples: Samples, count: int, fewest: int, *, weigh: bool = True
) -> int:
    """How many samples to search from. Without gradients, a wide input costs tenfold.

    `weigh` is False for a count that already allows for a heavy model.
    """
    share = (
        min(1, USUAL_WORK / max(model.multiplications, 1)) if weigh and model.device == "cpu" else 1
    )
    if np.prod(samples.shape) > 256 and samples.kind != "text":
        pairs = np.array([[0, 1]])
        share /= 1 if model.gradients(blendable(samples, np.arange(1)), pairs) else 10
    return max(fewest, int(share * count))
