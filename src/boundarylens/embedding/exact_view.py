"""A pair's boundary as it really is: a hyperplane, seen edge on."""

import numpy as np
from scipy.spatial import cKDTree

from boundarylens.arguments import checked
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
from boundarylens.threads import thread_count


@checked
def exact_view(
    embedding: Embedding,
    a: ClassRef,
    b: ClassRef,
    *,
    resolution: int = 200,
    axes: Embedding | None = None,
) -> BoundaryMap:
    """Show two classes' boundary edge on, so that each sample lies on the side that is predicted.

    With a linear final layer, the boundary between two classes is a hyperplane among the features.
    The horizontal axis is the signed distance to it, positive toward `b`. The vertical axis is the
    first principal component of what remains. Only these two classes' logits are compared, so a
    sample may still be predicted as a third class.

    Args:
        embedding: An embedding from `embed(model, samples)` or `Run.embedding`.
        a: The first class, as a name or as a model output index.
        b: The second class.
        resolution: The number of grid points along each side.
        axes: The embedding whose principal components to use, from `embed`. Pass the training
            embedding to see test samples on the training axes.

    Returns:
        A `BoundaryMap`, for `plot.map`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> bl.exact_view(embedding, 1, 2, resolution=20).fidelity
        1.0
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
    rank = min(SUPPORT_NEIGHBOR + 1, len(points))
    reach = tree.query(points, [rank], workers=thread_count(len(points)))[0]
    radius = support_radius(reach, grid)
    supported = tree.query(places, distance_upper_bound=2 * radius)[0] <= radius
    gap = places[:, 0] * steepness
    return two_class_map(embedding, classes, points, grid, gap, supported, 1.0, "exact")
