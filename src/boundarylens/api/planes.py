"""The public functions that map a plane through three inputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from boundarylens.api.naming import named_groups
from boundarylens.arguments import checked
from boundarylens.deadline import Limit
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import check_budget, check_count
from boundarylens.models.load import load_model
from boundarylens.planes import plane_map as maps
from boundarylens.planes.plane import Plane
from boundarylens.planes.refinement import FIRST_LOOK
from boundarylens.progress import progress_bar
from boundarylens.results.maps import BoundaryMap, Maps


@checked
def plane_map(
    model: Any,
    plane: Plane,
    *,
    resolution: int = 500,
    exact: bool = False,
    budget: float | None = None,
    max_queries: int | None = None,
) -> BoundaryMap:
    """Map the class that a model predicts at each point of a plane through three inputs.

    Args:
        model: The model, as anything that `load_model` takes.
        plane: One plane, such as `sample_planes(samples, 1)[0]` or `Plane(x1, x2, x3)`.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.
        budget: The seconds after which to stop with the best picture so far. Its `agreement`
            then estimates the share of the points that are right. The first 49 are always asked.
        max_queries: The number of queries after which to stop likewise, from 49.

    Returns:
        A `BoundaryMap`, for `plot.map`.

    Examples:
        >>> import boundarylens as bl
        >>> plane = bl.Plane([-1, -1], [1, -1], [0, 1])
        >>> found = bl.plane_map(lambda x: x[:, 0] > 0, plane, resolution=4)
        >>> found.labels[0].tolist()
        [0, 0, 1, 1]
    """
    limits: dict[str, Any] = {"budget": budget, "max_queries": max_queries}
    return plane_maps([model], plane, resolution=resolution, exact=exact, **limits)[0]


@checked
def plane_maps(
    models: Sequence[Any] | Mapping[str, Any],
    plane: Plane,
    *,
    resolution: int = 500,
    exact: bool = False,
    budget: float | None = None,
    max_queries: int | None = None,
) -> Maps:
    """Map one plane for several models, with their classes numbered and coloured alike.

    Args:
        models: The models as a list, or as a dict from names to models. Each is anything that
            `load_model` takes.
        plane: One plane, such as `sample_planes(samples, 1)[0]` or `Plane(x1, x2, x3)`.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.
        budget: The seconds after which to stop with the best picture so far, which the
            models share. A map's `agreement` then estimates the share of its points that are
            right. The first 49 are always asked.
        max_queries: The number of queries of each model after which to stop likewise, from 49.

    Returns:
        A list with one map for each model. `plot.maps` draws them side by side.

    Examples:
        >>> import boundarylens as bl
        >>> models = {"upright": lambda x: x[:, 0] > 0, "tilted": lambda x: x[:, 0] > x[:, 1]}
        >>> print(bl.plane_maps(models, bl.Plane([-1, -1], [1, -1], [0, 1]), resolution=20))
        <BoundaryMap 'upright': plane, 20 x 20>
        <BoundaryMap 'tilted': plane, 20 x 20>
    """
    named = named_groups(models, groups=False)
    if (limit := _limit(budget, max_queries, len(named))) and exact:
        raise BoundaryLensError(
            "an exact map asks about every point, and cannot stop early; leave out either --exact "
            "(exact=) or the limit"
        )
    found = maps.plane_maps([group[0] for group in named.values()], plane, resolution, exact, limit)
    return Maps(replace(each, title=name) for each, name in zip(found, named))


def _limit(budget: float | None, queries: int | None, models: int) -> Limit | None:
    if budget is None and queries is None:
        return None
    return Limit(
        math.inf if budget is None else check_budget(budget) / models,
        math.inf if queries is None else check_count("max_queries", queries, FIRST_LOOK**2, 10**9),
    )


@checked
def plane_evolution(run: Any, plane: Plane, *, resolution: int = 200, exact: bool = False) -> Maps:
    """Map one plane at each checkpoint of a run that has weights.

    Args:
        run: A run or its folder. For an architecture of your own, pass
            `load_model(net, weights=run)`.
        plane: One plane, such as `sample_planes(samples, 1)[0]` or `Plane(x1, x2, x3)`.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.

    Returns:
        A list of maps in order of epoch, for `plot.animate` or `plot.maps`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn.datasets import load_iris
        >>> data = load_iris(return_X_y=True)
        >>> net = bl.build_network("fc", (4,), classes=3, width=64)
        >>> recorder = bl.Recorder("runs/iris", data, train_samples=30)
        >>> for epoch in (1, 2):  # a real loop would train the network here
        ...     checkpoint = recorder.record(net, epoch)
        >>> plane = bl.sample_planes(data, 1)[0]
        >>> len(bl.plane_evolution("runs/iris", plane, resolution=10))
        2
    """
    model = load_model(run)
    if model.origin is None:
        raise BoundaryLensError(f"{model.name} is not from a run, so it has no earlier checkpoints")
    opened, last = model.origin
    if plane.source is not None:
        model = model.bind(plane.source.drawn_from)
    kept = opened.until(last)
    found = Maps()
    with progress_bar("Following the plane", len(kept), "checkpoints") as bar:
        for checkpoint in filter(opened.has_weights, kept):
            earlier = model.with_weights(opened.weights_file(checkpoint))
            own = plane_map(earlier, plane, resolution=resolution, exact=exact)
            found.append(replace(own, title=checkpoint.label))
            bar.update()
    return found
