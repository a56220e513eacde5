"""The pictures of weak groups: their error rates, and for images their members."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas
from boundarylens.plot.curves import series_color
from boundarylens.plot.strips import Strip, strips
from boundarylens.questions.groups.group import Searched, kind_of

_WIDTH, _ROW, _STRIP = 7.4, 0.48, 1.4  # inches
_IN_A_STRIP = 9


def examples(found: Searched, number: int, count: int) -> tuple[Array, Array]:
    """Some of a group's errors at random, and typical samples of the same classes beside them."""
    rng, wrong = np.random.default_rng(0), found.labels != found.predictions
    own = rng.permutation(found.places[number])
    own = own[wrong[own]][:count]
    others = rng.permutation(np.setdiff1d(np.flatnonzero(~wrong), found.places[number]))
    typical: list[int] = []
    for label in found.labels[own]:
        fitting = others[found.labels[others] == label][: count + 1].tolist()
        typical += [each for each in fitting if each not in typical][:1]
    return own, np.array(typical, int)


def error_rates(found: Searched, panel: Any = None) -> Any:
    ax = (panel or canvas.new_figure(_WIDTH, _height(found))).subplots()
    for row, group in enumerate(found.groups):
        rate, kind = group.error_rate, kind_of(group)
        reach = [[rate.value - rate.low], [rate.high - rate.value]]
        color = series_color(int(group.failing))
        ax.barh(row, rate.value, 0.6, xerr=reach, color=color, ecolor="0.25", label=f"{kind} group")
        ax.plot(group.other_error_rate, row, "k|", ms=20, mew=1.5, label="the other samples")
    names = [canvas.wrapped(f"{n}. {g.description}", 48) for n, g in enumerate(found.groups, 1)]
    ax.set_yticks(range(len(names)), names, **canvas.font())
    ax.set(xlim=(0, 1), ylim=(max(len(names), 1) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1, symbol=" %"))
    canvas.label_axes(ax, "error rate", "")
    if not found.groups:
        ax.text(0.5, 0, "No group is clearly weaker than the rest.", ha="center", **canvas.font(9))
        return ax
    marks = dict(zip(*ax.get_legend_handles_labels()[::-1]))
    place: Any = {"loc": "lower right", "bbox_to_anchor": (1, 1), "markerscale": 0.5}
    ax.legend(marks.values(), marks, ncols=3, frameon=False, prop=canvas.font(), **place)
    return ax


def member_strips(found: Searched, number: int, panel: Any = None) -> Any:
    assert found.samples is not None
    (own, typical), names = examples(found, number, _IN_A_STRIP), found.class_names
    said = [f"{names[found.labels[n]]}\nas {names[found.predictions[n]]}" for n in own]
    title = f"{number + 1}. Errors in the group: {found.groups[number].description}"
    rows = [Strip(title, found.samples.take(own), said)]
    if len(typical):
        title, labels = "Typical samples of the same classes", found.labels[typical]
        rows.append(Strip(title, found.samples.take(typical), [names[n] for n in labels]))
    return strips(rows, panel)


def has_images(found: Searched) -> bool:
    return found.samples is not None and found.samples.kind == "image"


def whole_figure(found: Searched, title: str) -> Any:
    heights = [_height(found) + 0.3, *[2 * _STRIP] * len(found.groups) * has_images(found)]
    figure = canvas.new_figure(_WIDTH, sum(heights))
    first, *rest = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    first.suptitle(canvas.plain(title, 110), x=0.01, ha="left", **canvas.font(10))
    error_rates(found, first)
    for number, panel in enumerate(rest):
        member_strips(found, number, panel)
    return figure


def _height(found: Searched) -> float:
    return 0.9 + _ROW * max(len(found.groups), 1)
