"""Evaluating planes' grids, with batches filled from many planes at once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.deadline import Limit
from boundarylens.limits import check_resolution
from boundarylens.planes.answers import PlaneGrid
from boundarylens.planes.plane import Plane, Planes, anchors_at, blend_weights
from boundarylens.planes.refinement import evaluate_grid, expected_queries
from boundarylens.progress import progress_bar

_POINTS_AT_ONCE = 1 << 17
_COSTLY = 1e9  # multiplications an input, from which a query on a CPU takes milliseconds


def _is_costly(model: Classifier) -> bool:
    return model.device == "cpu" and model.multiplications > _COSTLY


def sharpening(
    model: Classifier, ask: Callable[[Array], Array], resolution: int
) -> Iterator[PlaneGrid]:
    """A whole picture after each round of refinement, and last the audited grid.

    `ask` gives the model's scores at flat grid positions. The model is free between its calls.
    """
    shown: list[PlaneGrid] = []
    asking = evaluate_grid(resolution, exact=False, costly=_is_costly(model), show=shown.append)
    try:
        places = next(asking)
        while True:
            places = asking.send(ask(places))
            yield from shown[-1:]
            shown.clear()
    except StopIteration as finished:
        yield finished.value


def _in_step(
    model: Classifier,
    anchors: Array,
    shapes: Array,
    padding: float,
    resolution: int,
    exact: bool,
    seeds: Sequence[int],
    limit: Limit | None = None,
) -> list[PlaneGrid]:
    """Run one refinement a plane, answering all their requests together."""
    refined = partial(evaluate_grid, resolution, exact=exact, costly=_is_costly(model), limit=limit)
    running = [refined(seed=seed) for seed in seeds]
    requests = {plane: next(each) for plane, each in enumerate(running)}
    grids: dict[int, PlaneGrid] = {}
    total = len(running) * resolution**2 if exact else None
    with progress_bar(f"Querying {model.name}", total, "points") as bar:
        while requests:
            counts = [len(points) for points in requests.values()]
            groups = np.repeat(list(requests), counts)
            up, across = np.divmod(np.concatenate(list(requests.values())), resolution)
            fractions = across / (resolution - 1), up / (resolution - 1)
            weights = blend_weights(shapes[groups], padding, *fractions)
            scores = model.blend_scores(anchors, groups, weights)
            bar.update(len(groups))
            for plane, answer in zip(list(requests), np.split(scores, np.cumsum(counts)[:-1])):
                try:
                    requests[plane] = running[plane].send(answer)
                except StopIteration as finished:
                    grids[plane] = finished.value
                    del requests[plane]
    return [grids[plane] for plane in range(len(running))]


def _for_a_faster_copy(samples: Samples, resolution: int, exact: bool) -> int:
    return 0 if samples.kind == "text" else expected_queries(resolution, exact)


def grids_together(
    model: Classifier, planes: Sequence[Plane], resolution: int, exact: bool, limit: Limit | None
) -> list[PlaneGrid]:
    """For a few planes with the same padding."""
    check_resolution(resolution)
    anchors = np.stack([anchors_at(model.view(each.samples), np.arange(3)) for each in planes])
    queries = len(planes) * _for_a_faster_copy(planes[0].samples, resolution, exact)
    with model.active(anchors[0], queries):
        layout = anchors, np.stack([each.shape for each in planes]), planes[0].padding
        return _in_step(model, *layout, resolution, exact, [0] * len(planes), limit)


def grids_of(
    model: Classifier, planes: Planes, resolution: int, exact: bool
) -> Iterator[PlaneGrid]:
    """Each plane's grid, in order. The model is given back between chunks."""
    check_resolution(resolution)
    most = max(1, _POINTS_AT_ONCE // resolution**2 * 10 // max(10, (model.class_count or 0) // 4))
    remaining = len(planes)
    for rows, anchors in planes.chunks(most, model):
        queries = remaining * _for_a_faster_copy(planes.samples, resolution, exact)
        with model.active(anchors[0], queries):
            seeds = range(len(planes))[rows]
            layout = anchors, planes.shapes[rows], planes.padding
            grids = _in_step(model, *layout, resolution, exact, seeds)
        remaining -= len(grids)
        yield from grids
