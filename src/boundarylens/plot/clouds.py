"""Drawing the decision space and class triples."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.embedding.clouds import Cloud
from boundarylens.errors import BoundaryLensError
from boundarylens.plot import canvas
from boundarylens.plot.fitting import fitted
from boundarylens.plot.regions import sample_handles, scatter_classes, thinning_note


def lanes(is_second: Array, rows: Array) -> Array:
    """Heights from 0 to 1 for samples that lie on a line: the second class has the upper half."""
    scattered = rows.astype(np.uint64) * 2654435761 % 2**32 * 40503 % 65521 / 65521
    return 0.05 + 0.4 * scattered + 0.5 * is_second


@checked
def decision_space(cloud: Cloud, *, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Draw the samples of two classes by their two probabilities. The line is the boundary.

    If the model has only these two classes, one probability says all. It then goes across, and
    each label has a lane.

    Args:
        cloud: The result of `decision_space(embedding, a, b)`.
        ax: The matplotlib axes to draw on. By default a new figure is made.
        legend: Whether to add a legend of the classes.

    Returns:
        The axes.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> ax = bl.plot.decision_space(bl.decision_space(embedding, 1, 2))
    """
    _require_kind(cloud, "decision", "decision_space")
    ax = canvas.axes_or_new(ax)
    x, y = (f"P({canvas.plain(cloud.class_names[index])})" for index in cloud.classes)
    points, line = cloud.points, [(0.0, 0.0), cloud.boundary]
    if len(cloud.class_names) == 2:
        heights = lanes(cloud.labels == cloud.classes[1], cloud.rows)
        points = np.column_stack([points[:, 1], heights])
        x, y, line = y, "label", [(cloud.boundary[1], end) for end in (0, 1)]
        names = [canvas.plain(cloud.class_names[index]) for index in cloud.classes]
        ax.set_yticks([0.25, 0.75], names, rotation=90, va="center", **canvas.font())
    ax.plot(*zip(*line), color="0.4", linewidth=0.8, linestyle="--")
    scatter_classes(ax, points, cloud.labels, cloud.classes)
    canvas.label_axes(ax, x, y, canvas.plain(cloud.title, 44))
    canvas.caption(ax, thinning_note(cloud.points))
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    if legend:
        canvas.side_legend(ax, sample_handles(cloud.classes, cloud.class_names))
    return fitted(ax)


@checked
def triple(cloud: Cloud, *, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Draw the samples of three classes in three dimensions.

    Args:
        cloud: The result of `class_triple(embedding, a, b, c)`.
        ax: The axes to draw on, made with `projection="3d"`. By default a new figure is made.
        legend: Whether to add a legend of the classes.

    Returns:
        The axes.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> ax = bl.plot.triple(bl.class_triple(embedding, 0, 1, 2))
    """
    _require_kind(cloud, "triple", "class_triple")
    if ax is not None and ax.name != "3d":
        raise BoundaryLensError('a triple needs 3-D axes; pass figure.add_subplot(projection="3d")')
    return _triple(cloud, canvas.axes_or_new(ax, 6, 4.6, projection="3d"), legend)


def _require_kind(cloud: Cloud, kind: str, maker: str) -> None:
    if cloud.kind != kind:
        raise BoundaryLensError(f"this plot is not for a {cloud.kind} cloud; pass {maker}'s result")


def _triple(cloud: Cloud, ax: Any, legend: bool) -> Axes:
    scatter_classes(ax, cloud.points, cloud.labels, cloud.classes)
    title = "\n".join([canvas.plain(cloud.title, 50), *thinning_note(cloud.points)])
    canvas.label_axes(ax, "first component", "second", title)
    ax.set_zlabel("third", **canvas.font(9))
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_major_locator(MaxNLocator(4))
    ax.set_box_aspect(None, zoom=0.85)
    if legend:
        canvas.side_legend(ax, sample_handles(cloud.classes, cloud.class_names))
    return fitted(ax)
