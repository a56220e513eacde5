"""One figure for one prediction."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas, regions
from boundarylens.plot.colors import class_color
from boundarylens.questions.explanation.evidence import Evidence
from boundarylens.questions.explanation.sample_panels import class_name, pictures, table, texts
from boundarylens.report import markup
from boundarylens.results.maps import BoundaryMap

_LINE = 0.19
_WORDS, _COLUMNS = 12, 6
_Drawing = Callable[[Evidence, Any], None]


def explanation(found: Evidence, sentences: Sequence[str] = ()) -> Figure:
    """The sample beside what carries it across, over the distance's rank and the history."""
    lines = [line for text in sentences for line in textwrap.wrap(canvas.plain(text, 400), 125)]
    is_table = found.samples.quantities is not None
    has_effects = is_table and found.swap is not None
    beside = _among((_plane, found.plane), (_flips, found.flip_map), (_word_effects, found.words))
    below = _among(
        (_column_effects, has_effects),
        (_rank, len(found.peer_distances)),
        (_history, found.history),
    )
    is_image = found.samples.kind == "image"
    heights = [_LINE * len(lines) + 0.01, 4.3 if is_image else 3.7, 1.6 if below else 0.01]
    figure = canvas.new_figure(10, sum(heights) + 0.2)
    top, middle, bottom = figure.subfigures(3, 1, height_ratios=heights)  # type: ignore[misc]
    top.text(0.01, 0.98, "\n".join(lines), va="top", linespacing=1.35, **canvas.font(9.5))
    widths = [1.7 if found.words else 1, 1][: 1 + len(beside)]
    left, *right = np.atleast_1d(middle.subfigures(1, len(widths), width_ratios=widths))
    (pictures if is_image else table if is_table else texts)(found, left)
    for draw, panel in zip(beside, right):
        draw(found, panel.add_subplot())
    for place, draw in enumerate(below, 1):
        draw(found, bottom.add_subplot(1, len(below), place))
    return figure


def _among(*options: tuple[_Drawing, object]) -> list[_Drawing]:
    return [draw for draw, is_there in options if is_there]


def _flips(found: Evidence, ax: Any) -> None:
    flips = found.flip_map
    assert flips is not None and found.aim is not None
    regions.draw(flips.map, ax, small=True)
    arrow = {"arrowstyle": "-|>", "color": "black", "shrinkA": 5, "shrinkB": 4}
    ax.annotate("", flips.ends[1], flips.ends[0], arrowprops=arrow, zorder=5)
    first = "the row" if flips.is_whole else "the row, after\nthe other changes"
    marks = ("o", first, found.prediction), ("D", "its flip", found.aim)
    _legend(ax, flips.map, [_mark(ax, end, *mark) for end, mark in zip(flips.ends, marks)])
    ax.set_title("The predicted class around the row", **canvas.font(10))


def _mark(ax: Any, point: Array, marker: str, text: str, class_index: int) -> Any:
    style = {"color": class_color(class_index), "edgecolors": "black", "s": 48, "zorder": 6}
    return ax.scatter(*point, marker=marker, label=text, **style)


def _legend(ax: Any, shown: BoundaryMap, marks: Sequence[Any]) -> None:
    classes = canvas.class_handles(np.unique(shown.labels).tolist()[:10], shown.class_names)
    handles = [*marks, *classes]
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
    names = [each.get_label() for each in handles]
    canvas.named_legend(ax, handles, names, prop=canvas.font(7.5), **place)


def _bars(ax: Any, names: Sequence[str], effects: Array, count: int, sides: Sequence[int]) -> None:
    """The largest effects. `sides` are the classes that a negative and a positive one speak for."""
    order = np.argsort(-np.abs(np.nan_to_num(effects)), kind="stable")[:count]
    values = np.nan_to_num(effects[order])
    ax.barh(range(len(order)), values, color=class_color(np.take(sides, 1 * (values > 0))))
    ax.set_yticks(range(len(order)), [canvas.plain(names[n], 18) for n in order], **canvas.font())
    ax.set_ylim(max(len(order), count // 2) - 0.4, -0.6)
    ax.axvline(0, color="0.4", linewidth=0.8)


def _unit(found: Evidence) -> str:
    return "share of trials that cross" if found.probabilities is None else "logits"


def _word_effects(found: Evidence, ax: Any) -> None:
    words = found.words
    assert words is not None
    rival = words.source if words.rival is None else words.rival
    _bars(ax, words.words, words.effects, _WORDS, (rival, words.source))
    across = f"{_unit(found)} for {class_name(found, words.source)}"
    canvas.label_axes(ax, across, "", "Each word's effect, by removing it")


def _column_effects(found: Evidence, ax: Any) -> None:
    swap = found.swap
    assert swap is not None and swap.effects is not None
    _bars(ax, swap.names, swap.effects, _COLUMNS, (found.prediction, swap.target))
    canvas.label_axes(ax, f"{_unit(found)} toward {class_name(found, swap.target)}", "")
    title = f"Each column, taken from near rows of {class_name(found, swap.target)}"
    ax.set_title(title, **canvas.font(9))


def _plane(found: Evidence, ax: Any) -> None:
    plane, boundary = found.plane, found.crossing
    assert plane is not None and boundary is not None
    regions.draw(replace(plane, points=np.empty((0, 2))), ax)
    ax.plot(*plane.points[:2].T, color="black", linewidth=1)
    marks = (
        ("o", "the sample"),
        ("D", "just across"),
        ("s", f"nearest {class_name(found, boundary.target[0])}"),
    )
    placed = zip(plane.points, marks, np.asarray(plane.point_labels))
    _legend(ax, plane, [_mark(ax, point, *mark, label) for point, mark, label in placed])
    ax.xaxis.set_major_locator(MaxNLocator(4))
    canvas.label_axes(
        ax,
        f"toward the boundary of {class_name(found, boundary.target[0])}",
        "toward the training sample (note the scale)",
        "The predicted class around the sample",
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
    title = f"This sample (the line) among others of {class_name(found, found.label, 24)}"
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
