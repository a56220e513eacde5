"""The public functions that map a plane through three inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from boundarylens.api.naming import named_groups
from boundarylens.arguments import checked
from boundarylens.errors import BoundaryLensError
from boundarylens.models.load import load_model
from boundarylens.planes import plane_map as maps
from boundarylens.planes.plane import Plane
from boundarylens.progress import progress_bar
from boundarylens.results.maps import BoundaryMap, Maps


@checked
def plane_map(
    model: Any, plane: Plane, *, resolution: int = 500, exact: bool = False
) -> BoundaryMap:
    """Map the class that a model predicts at each point of a plane through three inputs.

    Args:
        model: The model, as anything that `load_model` takes.
        plane: One plane, such as `sample_planes(samples, 1)[0]` or `Plane(x1, x2, x3)`.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.

    Returns:
        A `BoundaryMap`, for `plot.map`.

    Examples:
        >>> import boundarylens as bl
        >>> plane = bl.Plane([-1, -1], [1, -1], [0, 1])
        >>> found = bl.plane_map(lambda x: x[:, 0] > 0, plane, resolution=4)
        >>> found.labels[0].tolist()
        [0, 0, 1, 1]
    """
    return plane_maps([model], plane, resolution=resolution, exact=exact)[0]


@checked
def plane_maps(
    models: Sequence[Any] | Mapping[str, Any],
    plane: Plane,
    *,
    resolution: int = 500,
    exact: bool = False,
) -> Maps:
    """Map one plane for several models, with their classes numbered and coloured alike.

    Args:
        models: The models as a list, or as a dict from names to models. Each is anything that
            `load_model` takes.
        plane: One plane, such as `sample_planes(samples, 1)[0]` or `Plane(x1, x2, x3)`.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.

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
    found = maps.plane_maps([group[0] for group in named.values()], plane, resolution, exact)
    return Maps(replace(each, title=name) for each, name in zip(found, named))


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
