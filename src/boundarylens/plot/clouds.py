"""Drawing the decision space and class triples."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from boundarylens.embedding.clouds import Cloud
from boundarylens.plot import canvas
from boundarylens.plot.regions import sample_handles, scatter_classes, thinning_note


def decision_space(cloud: Cloud, *, ax: Axes | None = None, legend: bool = True) -> Axes:
    """The pair's samples by their two probabilities. The diagonal is the boundary."""
    ax = canvas.axes_or_new(ax)
    ax.plot([0, 0.5], [0, 0.5], color="0.4", linewidth=0.8, linestyle="--")
    scatter_classes(ax, cloud.points, cloud.labels, cloud.classes)
    x, y = (f"P({canvas.plain(cloud.class_names[index])})" for index in cloud.classes)
    canvas.label_axes(ax, x, y, canvas.plain(cloud.title, 44))
    canvas.caption(ax, thinning_note(cloud.points))
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    if legend:
        canvas.side_legend(ax, sample_handles(cloud.classes, cloud.class_names))
    return ax


def triple(cloud: Cloud, *, ax: Any = None, legend: bool = True) -> Axes:
    """Three classes in three dimensions. `ax` must have projection="3d"."""
    ax = canvas.axes_or_new(ax, 6, 4.6, projection="3d")
    scatter_classes(ax, cloud.points, cloud.labels, cloud.classes)
    title = "\n".join([canvas.plain(cloud.title, 50), *thinning_note(cloud.points)])
    canvas.label_axes(ax, "first component", "second", title)
    ax.set_zlabel("third", **canvas.font(9))
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_major_locator(MaxNLocator(4))
    ax.set_box_aspect(None, zoom=0.85)
    if legend:
        canvas.side_legend(ax, sample_handles(cloud.classes, cloud.class_names))
    return ax
