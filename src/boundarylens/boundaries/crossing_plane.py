"""The plane through a sample, its nearest boundary point, and a sample from beyond it."""

import numpy as np

from boundarylens.boundaries.nearest_result import NearestBoundary
from boundarylens.boundaries.space import Space
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples
from boundarylens.deadline import Limit
from boundarylens.planes.answers import answered
from boundarylens.planes.plane import blendable, chunk_size
from boundarylens.planes.refinement import evaluate_grid
from boundarylens.results.maps import BoundaryMap, at_threshold, noting_roughness


def crossing_plane(
    model: Classifier,
    boundary: NearestBoundary,
    train: Samples,
    row: int,
    resolution: int,
    limit: Limit | None,
) -> BoundaryMap | None:
    """Across, it runs from the sample to its boundary point. Up leads to the training sample."""
    assert boundary.frame is not None
    space = Space(model, blendable(boundary.samples, np.arange(1)), boundary.frame, None)
    ends = np.concatenate([boundary.points[:1], blendable(train, np.array([row]))])
    flip, other = space.moves_to(np.zeros(2, int), ends).astype(np.float64)
    near = float(np.linalg.norm(flip))
    if near < 0.999 * boundary.distance[0]:  # a category changed, and no plane runs that way
        return None
    along = float(other @ flip) / near
    upward = other - along * flip / near
    if (height := float(np.linalg.norm(upward))) <= 1e-5 * np.linalg.norm(other):
        return None
    left, right = min(0, along), max(near, along)
    room = max(near, (right - left) / 5)
    x, y = (
        np.linspace(left - room, right + room, resolution),
        height * np.linspace(-0.25, 1.25, resolution),
    )
    axes = np.array([flip / near, upward / height], dtype=space.unit.dtype)

    def ask(wanted: Array) -> Array:
        rows, columns = np.divmod(wanted, resolution)
        places = np.column_stack([x[columns], y[rows]]).astype(axes.dtype)
        parts = (places[part] for part in batches(len(places), chunk_size(train, 1)))
        return np.concatenate(
            [space.scores(np.zeros(len(each), int), each @ axes, valid=False) for each in parts]
        )

    with model.active(space.inputs, 2000):
        grid = answered(evaluate_grid(resolution, exact=False, limit=limit), ask)
    found = BoundaryMap(
        *(x, y, grid.labels, grid.confidence, grid.queries),
        *(model.names(), "plane", model.name),
        points=np.array([[0, 0], [near, 0], [along, height]]),
        point_labels=np.array([boundary.samples.labels[0], boundary.target[0], train.labels[row]]),
        audit=grid.audit,
        agreement=grid.agreement,
        engine=model.engine,
        binding=model.binding,
    )
    return at_threshold(noting_roughness(found), model.threshold)
