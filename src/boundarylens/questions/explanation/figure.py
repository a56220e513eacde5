"""One figure for one prediction."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from boundarylens.plot import canvas, regions
from boundarylens.plot.colors import class_color
from boundarylens.questions.explanation.evidence import Evidence
from boundarylens.questions.explanation.neighbors import NEIGHBORS
from boundarylens.report import markup
from boundarylens.results.wording import cell_text

_TABLE_ROWS, _LINE = 10, 0.19


def explanation(found: Evidence, sentences: Sequence[str] = ()) -> Figure:
    """The sample and its neighbours beside the plane, over the distance's rank and the history."""
    lines = [line for text in sentences for line in textwrap.wrap(canvas.plain(text, 400), 125)]
    below = [
        draw
        for draw, there in ((_rank, len(found.peer_distances)), (_history, found.history))
        if there
    ]
    heights = [_LINE * len(lines) + 0.01, 3.7, 1.5 if below else 0.01]
    figure = canvas.new_figure(10, sum(heights) + 0.2)
    top, middle, bottom = figure.subfigures(3, 1, height_ratios=heights)  # type: ignore[misc]
    top.text(0.01, 0.98, "\n".join(lines), va="top", linespacing=1.35, **canvas.font(9.5))
    left, *right = np.atleast_1d(middle.subfigures(1, 2 if found.plane else 1))
    table = found.samples.quantities is not None
    (_pictures if found.samples.kind == "image" else _table if table else _texts)(found, left)
    if right:
        _plane(found, right[0].add_subplot())
    for place, draw in enumerate(below, 1):
        draw(found, bottom.add_subplot(1, len(below), place))
    return figure


def _name(found: Evidence, index: int, limit: int = 14) -> str:
    return canvas.plain(found.class_names[index], limit)


def _pictures(found: Evidence, panel: Any) -> None:
    sample, boundary = found.samples.take([found.index]), found.boundary
    rows = [[(sample, f"the sample,\ntaken for\n{_name(found, found.prediction)}")]]
    if boundary and boundary.found[0]:
        change = boundary.points[:1] - sample
        gain = 0.5 / (3 * change.std() or 1)
        rows[0] += [
            (boundary.points[:1], f"just across,\ntaken for\n{_name(found, boundary.target[0])}"),
            (np.clip(0.5 + gain * change, 0, 1), f"the change,\ntimes {gain:.3g}"),
        ]
    for each in found.neighbors:
        rows.append(
            [
                (
                    found.train.take([r]),
                    f"{_name(found, each.class_index, 10)} #{found.train.ids.row[r]}",
                )
                for r in each.rows
            ]
        )
    for number, (row, axes) in enumerate(
        zip(rows, panel.subplots(len(rows), NEIGHBORS, squeeze=False))
    ):
        for ax in axes[len(row) :]:
            ax.set_axis_off()
        for (image, title), ax in zip(row, axes):
            ax.imshow(regions.displayable(image)[0], interpolation="nearest")
            ax.set(xticks=[], yticks=[])
            ax.set_title(title, pad=3, **canvas.font(7.5))
        axes[0].set_ylabel("nearest in training" if number else "", **canvas.font(7))


def _table(found: Evidence, panel: Any) -> None:
    names, boundary = found.samples.column_names(), found.boundary
    changes = boundary.changes(0) if boundary and boundary.found[0] else []
    places = {name: names.index(name) for name, *_ in changes} | found.samples.shown_columns()
    shown = list(places.values())[:_TABLE_ROWS]
    columns = [
        (
            f"the sample,\ntaken for\n{_name(found, found.prediction, 12)}",
            found.samples.take([found.index])[0],
        )
    ]
    if boundary and changes:
        columns.append(
            (f"just across,\ntaken for\n{_name(found, boundary.target[0], 12)}", boundary.points[0])
        )
    columns += [
        (f"nearest\n{_name(found, e.class_index, 12)}", found.train.take(e.rows[:1])[0])
        for e in found.neighbors
    ]

    def cell(value: Any) -> str:
        return canvas.plain(cell_text(value), 11)

    ax = panel.add_subplot(xlim=(0, len(columns) + 1.3), ylim=(_TABLE_ROWS + 0.6, -2))
    ax.set_axis_off()
    ax.axhline(-0.1, color="0.6", linewidth=0.8)
    for place, (title, values) in enumerate(columns):
        ax.text(
            place + 2.25, -0.3, title, ha="right", va="bottom", weight="bold", **canvas.font(7.5)
        )
        for line, column in enumerate(shown):
            moves = place == 1 and line < len(changes)
            style = {"weight": "bold" if moves else "normal", "ha": "right", "va": "center"}
            ax.text(place + 2.25, line + 0.5, cell(values[column]), **style, **canvas.font())
    rest = [f"and {len(places) - len(shown):,} more"] * (len(places) > len(shown))
    for line, name in enumerate([*(names[column] for column in shown), *rest]):
        ax.text(0, line + 0.5, canvas.plain(name, 20), va="center", **canvas.font())


def _texts(found: Evidence, panel: Any) -> None:
    groups = [("The sample", found.samples.take([found.index]))]
    groups += [
        (
            f"The nearest training samples of {_name(found, e.class_index, 40)}",
            found.train.take(e.rows),
        )
        for e in found.neighbors
    ]
    ax, line, width = panel.add_subplot(ylim=(20, 0)), 0.0, 60 if found.plane else 140
    ax.set_axis_off()
    for number, (title, values) in enumerate(groups):
        ax.text(0, line, title, va="top", weight="bold", **canvas.font(9))
        texts = [canvas.plain(str(value), width * (1 if number else 4)) for value in values]
        for line_text in texts if number else textwrap.wrap(texts[0], width):
            ax.text(0.01, line := line + 1.1, line_text, va="top", **canvas.font(8.5))
        line += 1.7


def _plane(found: Evidence, ax: Any) -> None:
    plane, boundary = found.plane, found.boundary
    assert plane is not None and boundary is not None
    regions.draw(replace(plane, points=np.empty((0, 2))), ax)
    ax.plot(*plane.points[:2].T, color="black", linewidth=1)
    marks = (
        ("o", "the sample"),
        ("D", "just across"),
        ("s", f"nearest {_name(found, boundary.target[0])}"),
    )
    handles = [
        ax.scatter(
            *point,
            marker=marker,
            color=class_color(label),
            edgecolors="black",
            s=42,
            label=text,
            zorder=4,
        )
        for point, label, (marker, text) in zip(plane.points, np.asarray(plane.point_labels), marks)
    ]
    ax.xaxis.set_major_locator(MaxNLocator(4))
    unit = " (standard deviations)" * (boundary.units == "std")
    canvas.label_axes(
        ax,
        f"toward the nearest boundary{unit}",
        "toward the training sample (note the scale)",
        "The predicted class around the sample",
    )
    classes = canvas.class_handles(np.unique(plane.labels).tolist()[:10], plane.class_names)
    ax.legend(
        handles=[*handles, *classes],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        prop=canvas.font(7.5),
    )


def _rank(found: Evidence, ax: Any) -> None:
    assert found.boundary is not None
    peers, own = found.peer_distances, found.boundary.distance[0]
    ax.scatter(
        peers,
        np.arange(len(peers)) % 5,
        color=class_color(found.label),
        s=16,
        alpha=0.8,
        linewidths=0,
    )
    ax.axvline(own, color="black", linewidth=1.3)
    ax.set(yticks=[], ylim=(-1, 5), xlim=(0, None))
    title = f"This sample (the line) among others of {_name(found, found.label, 24)}"
    canvas.label_axes(ax, "distance to the nearest boundary", "")
    ax.set_title(title, **canvas.font(9))


def _history(found: Evidence, ax: Any) -> None:
    history = found.history
    assert history is not None
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.plot(history.epochs, history.leads, color="0.5", linewidth=1)
    ax.scatter(
        history.epochs, history.leads, color=class_color(history.predictions), s=16, zorder=3
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.label_axes(ax, "epoch", "label's lead")
    ax.set_title("Over training: right above zero, coloured by prediction", **canvas.font(9))


def captioned(found: Evidence, title: str) -> markup.Html:
    caption = f"{title}, with the training samples nearest to it."
    caption += " The plane's two axes have scales of their own." if found.plane else ""
    return markup.figure(lambda: explanation(found), " ".join([caption, *found.notes]))
