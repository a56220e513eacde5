"""A pair's boundary as it really is: a hyperplane, seen edge on."""

import numpy as np
from scipy.spatial import cKDTree

from boundarylens.data.classes import ClassRef
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.pair_map import (
    SUPPORT_NEIGHBOR,
    cells,
    covering_grid,
    logit_gap,
    support_radius,
    two_class_map,
)
from boundarylens.embedding.projection import principal_projection
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import check_resolution
from boundarylens.results.maps import BoundaryMap


def exact_view(
    embedding: Embedding,
    a: ClassRef,
    b: ClassRef,
    *,
    resolution: int = 200,
    axes: Embedding | None = None,
) -> BoundaryMap:
    """Across: the signed distance (z_b - z_a) / |w_b - w_a|. Up: the leading remaining component.

    Every sample lies on the side that the model predicts. `axes` is as for `pair_map`.
    """
    check_resolution(resolution)
    classes = embedding.resolve(a, b)
    fitted = embedding if axes is None else axes
    fitted.require_features()
    if fitted.head_weight is None:
        raise BoundaryLensError(
            "the exact view needs a linear head, and none is known or fits these logits; "
            "pass head=(weight, bias), or use pair_map"
        )
    normal = fitted.head_weight[classes[1]] - fitted.head_weight[classes[0]]
    steepness = float(np.linalg.norm(normal)) or 1.0
    rows = embedding.rows(classes)
    remaining = principal_projection(
        fitted, fitted.resolve(*classes), 1, without=normal / steepness
    )
    across = logit_gap(embedding, classes, rows) / steepness
    points = np.column_stack([across, remaining.scores(embedding, rows)])
    grid, tree = covering_grid(points, resolution), cKDTree(points)
    places = cells(grid)
    reach = tree.query(points, [min(SUPPORT_NEIGHBOR + 1, len(points))], workers=-1)[0]
    supported = tree.query(places, workers=-1)[0] <= support_radius(reach, grid)
    gap = places[:, 0] * steepness
    return two_class_map(embedding, classes, points, grid, gap, supported, 1.0, "exact")
