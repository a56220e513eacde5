"""Two classes' boundary in the plane of their first two principal components (Yao, Fig. 1)."""

from typing import Any

import numpy as np
from scipy import special
from scipy.spatial import cKDTree

from boundarylens.arguments import checked
from boundarylens.classifier.heads import LinearHead
from boundarylens.data.arrays import Array
from boundarylens.data.classes import ClassRef
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.projection import principal_projection
from boundarylens.limits import check_count, check_resolution
from boundarylens.results.fidelity import one_color_fidelity
from boundarylens.results.maps import BoundaryMap, at_threshold
from boundarylens.threads import thread_count

SUPPORT_NEIGHBOR = 10
_MARGIN = 0.05
_NEIGHBORS_AT_ONCE = 1 << 21

Ticks = tuple[Array, Array]


@checked
def pair_map(
    embedding: Embedding,
    a: ClassRef,
    b: ClassRef,
    *,
    neighbors: int = 10,
    resolution: int = 200,
    axes: Embedding | None = None,
) -> BoundaryMap:
    """Map two classes' boundary on the first two principal components of their features.

    Each cell shows which of the two classes the model's final layer prefers for the mean features
    of the nearest samples. The map is a projection: where it bends, two components could not
    separate the samples. Its `fidelity` is the share of samples for which it agrees with the model.

    Args:
        embedding: An embedding from `embed(model, samples)` or `Run.embedding`.
        a: The first class, as a name or as a model output index.
        b: The second class.
        neighbors: The number of nearest samples to average at each cell.
        resolution: The number of grid points along each side.
        axes: The embedding whose principal components to use, from `embed`. Pass the training
            embedding to see test samples on the training axes.

    Returns:
        A `BoundaryMap`, for `plot.map` or `complexity`. The class `a` is on the left.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> found = bl.pair_map(embedding, 0, 1, resolution=20)
        >>> found.labels[10, [0, -1]].tolist(), found.fidelity
        ([0, 1], 1.0)
    """
    check_resolution(resolution)
    classes = embedding.resolve(a, b)
    fitted = embedding if axes is None else axes
    projection = principal_projection(fitted, fitted.resolve(*classes), 2)
    points = projection.scores(embedding, embedding.rows(classes))
    return neighbor_map(embedding, classes, points, covering_grid(points, resolution), neighbors)


def covering_grid(points: Array, resolution: int) -> Ticks:
    low, high = points.min(axis=0), points.max(axis=0)
    span = high - low
    # An axis without spread, as for an embedding of width 1, still needs some height.
    margin = _MARGIN * np.where(span > 1e-9 * span.max(), span, span.max() or 1.0)
    x, y = np.linspace(low - margin, high + margin, resolution).T
    return x, y


def cells(grid: Ticks) -> Array:
    return np.stack(np.meshgrid(*grid), axis=-1).reshape(-1, 2)


def logit_gap(embedding: Embedding, classes: tuple[int, ...], rows: Array) -> Array:
    """Positive where the model prefers the second class to the first."""
    logits = embedding.logits[rows[:, None], list(classes)].astype(np.float64)
    return logits[:, 1] - logits[:, 0]


def neighbor_map(
    embedding: Embedding, classes: tuple[int, ...], points: Array, grid: Ticks, neighbors: int = 10
) -> BoundaryMap:
    """The map of samples already projected to `points`."""
    rows = embedding.rows(classes)
    count = min(check_count("neighbors", neighbors, 1, 1000), len(rows))
    gaps, tree, head = logit_gap(embedding, classes, rows), cKDTree(points), embedding.head

    def mean_gap(nearest: Array) -> Array:
        if head is None or isinstance(head, LinearHead):  # an affine head commutes with the mean
            return gaps[nearest].mean(axis=1)
        logits = head(embedding.require_features()[rows[nearest]].mean(axis=1))
        return np.asarray(logits[:, classes[1]] - logits[:, classes[0]])

    def survey(places: Array, beyond: int = 0) -> tuple[Array, Array]:
        """The averaged gap at each place, and the distance to its sample of rank `beyond`."""
        parts, asked = [], max(count, beyond + 1)
        width = 1 if head is None or isinstance(head, LinearHead) else 512
        step = max(1, _NEIGHBORS_AT_ONCE // (asked * width))
        for start in range(0, len(places), step):
            found = tree.query(
                places[start : start + step], asked, workers=thread_count(len(places))
            )
            distances, nearest = (each.reshape(-1, asked) for each in found)
            parts.append((mean_gap(nearest[:, :count]), distances[:, beyond]))
        return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])

    gap, distance = survey(cells(grid))
    own_gap, reach = survey(points, min(SUPPORT_NEIGHBOR, len(rows) - 1))
    fidelity = float(np.mean((own_gap > 0) == (gaps > 0)))
    supported = distance <= support_radius(reach, grid)
    return two_class_map(embedding, classes, points, grid, gap, supported, fidelity, "pair")


def support_radius(reach: Array, grid: Ticks) -> float:
    """The 99th percentile of the samples' 10th-neighbour distances, or at least half a cell."""
    half_cell = np.hypot(grid[0][1] - grid[0][0], grid[1][1] - grid[1][0]) / 2
    return float(max(np.percentile(reach, 99), half_cell))


def two_class_map(
    embedding: Embedding,
    classes: tuple[int, ...],
    points: Array,
    grid: Ticks,
    gap: Array,
    supported: Array,
    fidelity: float,
    kind: Any,
) -> BoundaryMap:
    rows, shape = embedding.rows(classes), (len(grid[1]), len(grid[0]))
    recall = (np.mean(embedding.predictions[embedding.rows([c])] == c) for c in classes)
    found = BoundaryMap(
        x=grid[0],
        y=grid[1],
        labels=np.where(gap > 0, classes[1], classes[0]).astype(np.int32).reshape(shape),
        confidence=special.expit(np.abs(gap)).astype(np.float32).reshape(shape),
        queries=0,
        class_names=embedding.class_names,
        kind=kind,
        title=" / ".join(embedding.class_names[index] for index in classes),
        points=points,
        point_labels=embedding.labels[rows],
        classes=classes,
        point_rows=rows,
        supported=supported.reshape(shape),
        fidelity=fidelity,
        one_color_fidelity=one_color_fidelity(logit_gap(embedding, classes, rows) > 0),
        accuracy=embedding.accuracy,
        recall=tuple(map(float, recall)),
    )
    return at_threshold(found, embedding.threshold if 1 in classes else None)
