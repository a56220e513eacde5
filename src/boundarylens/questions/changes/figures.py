"""Drawing what changed between two models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas, regions
from boundarylens.plot.colors import class_color
from boundarylens.plot.curves import panel_grid
from boundarylens.results.maps import BoundaryMap

MOST_CLASSES = 20
_OLD: dict[str, Any] = {"colors": "black", "linestyles": "solid", "linewidths": 1}
_NEW: dict[str, Any] = {"colors": "black", "linestyles": "dashed", "linewidths": 1.3}


def recall_changes(table: Any, limit: float | None) -> Any:
    """`table` has a row for each class. With many, those that lost most are shown."""
    shown = table.dropna(subset="recall_change").sort_values("recall_change")[:MOST_CLASSES]
    names = [canvas.plain(name) for name in shown["class"]]
    ax = canvas.axes_or_new(None, 3.8 + canvas.inches(names, 1.4), 1.2 + 0.22 * len(shown))
    places, (change, low, high) = (
        np.arange(len(shown)),
        (100 * shown[f"recall_{key}"].to_numpy() for key in ("change", "low", "high")),
    )
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.hlines(places, low, high, color=class_color(shown.index.to_numpy()), linewidth=1.6)
    ax.scatter(change, places, color=class_color(shown.index.to_numpy()), s=22, zorder=3)
    if limit is not None:
        ax.axvline(-100 * limit, color="#b3401b", linestyle="--", linewidth=1)
    ax.set_yticks(places, names, **canvas.font())
    ax.set_ylim(len(shown) - 0.5, -0.5)
    canvas.label_axes(ax, "change in recall (points)", "")
    return ax


def group_changes(rows: Sequence[tuple[str, float, float, float]], limit: float | None) -> Any:
    """Each row has a group's name, and its change with the two ends of the interval."""
    names, *numbers = zip(*rows)
    labels = [canvas.wrapped(name, 46) for name in names]
    lines = max(label.count("\n") + 1 for label in labels)
    ax = canvas.axes_or_new(None, 7, 0.9 + (0.12 + 0.17 * lines) * len(rows))
    places, (change, low, high) = np.arange(len(rows)), 100 * np.array(numbers)
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.hlines(places, low, high, color="0.25", linewidth=1.6)
    ax.scatter(change, places, color="0.25", s=22, zorder=3)
    if limit is not None:
        ax.axvline(-100 * limit, color="#b3401b", linestyle="--", linewidth=1)
    ax.set_yticks(places, labels, **canvas.font())
    ax.set_ylim(len(rows) - 0.4, -0.6)
    canvas.label_axes(ax, "change (points)", "")
    return ax


def gap_panels(shifts: Sequence[Any], names: Sequence[str], classes: Array) -> Figure:
    """The old logit gap against the new one, coloured by `classes`, around the boundary."""
    axes = panel_grid(len(shifts), None)
    for shift, ax in zip(shifts, axes):
        (a, b), (old, new) = shift.classes, shift.gaps
        crossed = (old > 0) != (new > 0)
        # Far enough out to show every crossing, and the band that the other samples form.
        reach = (
            1.25
            * max(np.abs(shift.gaps[:, crossed]).max(initial=0), np.percentile(np.abs(old), 12))
            or 1
        )
        for corner in (-reach, reach):
            ax.fill_between([0, corner], 0, -corner, color="0.92", linewidth=0)
        ax.axline((0, 0), slope=1, color="0.5", linewidth=0.8)
        own = classes[shift.rows]
        colors = np.where(np.isin(own, (a, b))[:, None], class_color(own), 0.6)
        ax.scatter(old, new, c=colors, s=np.where(crossed, 14, 6), linewidths=0, alpha=0.85)
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
        first, second = (canvas.plain(names[c], 13) for c in (a, b))
        verdicts = {"shift": f"shift toward {second}", "unclear": "no clear pattern"}
        verdict = verdicts.get(shift.kind, shift.kind)
        canvas.label_axes(
            ax, f"old: {second} minus {first}", "new", f"{first} / {second}: {verdict}"
        )
    shown = {index for shift in shifts for index in shift.classes}
    canvas.side_legend(axes[0].figure, canvas.class_handles(shown, names))
    return axes[0].figure


def moved_boundaries(planes: Sequence[tuple[str, Sequence[BoundaryMap]]]) -> Figure:
    """The old model's regions and boundary, with the new model's boundary over them."""
    axes = panel_grid(len(planes), None)
    for (title, (old, new)), ax in zip(planes, axes):
        regions.draw(old, ax, small=True)
        ax.contourf(old.x, old.y, old.labels != new.labels, [0.5, 1], colors="white", alpha=0.55)
        for result, style in ((old, _OLD), (new, _NEW)):
            classes = np.unique(result.labels)
            # Each boundary is drawn once, from its lower class, so that dashes stay dashes.
            for index in classes[:-1]:
                side = np.ma.masked_where(result.labels < index, result.labels == index)
                lines = ax.contour(result.x, result.y, side.astype(float), [0.5], **style)
                if style is _NEW:
                    lines.set_path_effects([withStroke(linewidth=2.8, foreground="white")])
        ax.scatter(
            *old.points[2], s=190, facecolors="none", edgecolors="black", linewidths=1.4, zorder=6
        )
        ax.set_title(canvas.wrapped(title, 40), **canvas.font(9))
        ax.set(xticks=[], yticks=[])
    keys = [
        Line2D([], [], color="black", linestyle=style["linestyles"], label=f"{name} boundary")
        for name, style in (("old", _OLD), ("new", _NEW))
    ]
    handles = regions.legend_handles([maps[0] for _, maps in planes])
    canvas.side_legend(axes[0].figure, [*keys, *handles])
    return axes[0].figure
