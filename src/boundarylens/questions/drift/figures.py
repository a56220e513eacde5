"""The new samples on the reference's map, and what moved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas, regions
from boundarylens.questions.drift.comparing import Comparison
from boundarylens.questions.drift.differences import Move
from boundarylens.results.maps import BoundaryMap

MOST_DRAWN = 8
_SPREAD = 0.008  # of the map's width
_BEFORE, _AFTER = "0.55", "#c2410c"


def leading(moves: Sequence[Move]) -> list[Move]:
    """Those to draw: the inputs' first, with room kept for two of the answers'."""
    answers = [each for each in moves if each.kind in ("class", "margin")]
    inputs = [each for each in moves if each not in answers and not each.follows_shares]
    return [*inputs[: MOST_DRAWN - len(answers[:2])], *answers][:MOST_DRAWN]


def shifts(moves: Sequence[Move], names: tuple[str, str], ax: Axes | None = None) -> Axes:
    """A line for each move, from its share in the first set to that in the second."""
    ax = canvas.axes_or_new(ax, 7, 1.1 + 0.3 * len(moves))
    rows, before, after = range(len(moves)), [m.reference for m in moves], [m.new for m in moves]
    ax.hlines(rows, before, after, color="0.8", lw=2)
    ax.scatter(before, rows, facecolors="white", edgecolors=_BEFORE, label=names[0], zorder=3)
    ax.scatter(after, rows, color=_AFTER, label=names[1], zorder=3)
    ax.set_yticks(rows, [canvas.plain(each.title, 64) for each in moves], **canvas.font())
    ax.set(ylim=(len(moves) - 0.5, -0.5), xlim=(-0.02, min(1, max(*before, *after) * 1.1) + 0.02))
    ax.xaxis.set_major_formatter(PercentFormatter(1, symbol=" %"))
    ax.spines[["top", "right"]].set_visible(False)
    canvas.label_axes(ax, "share of the samples", "")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize=8)
    return ax


def overview(found: Comparison, known: BoundaryMap, places: Array) -> Figure:
    moves = leading(found.moves)
    heights = [3.9, *[0.9 + 0.26 * len(moves)] * bool(moves)]
    figure = canvas.new_figure(8.6, sum(heights))
    top, *bottom = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).ravel()
    left, right = top.subplots(1, 2)
    new = found.scene.new
    # Many go to the same few neighbours, and would hide each other there.
    places = places + np.random.default_rng(0).normal(0, _SPREAD * np.ptp(known.x), places.shape)
    placed = replace(known, points=places, point_labels=None, point_predictions=new.predictions)
    for ax, shown, title in (
        (left, replace(known, point_labels=None), f"reference ({len(known.points):,} drawn)"),
        (right, placed, f"new samples ({len(places):,} drawn)"),
    ):
        regions.draw(shown, ax)
        ax.set_title(title, **canvas.font(10))
    strange = places[found.novelty[new.indices] > found.familiar]
    if len(strange):
        size = float(np.clip(1500 / len(strange), 3, 22))
        style = {"marker": "x", "color": "black", "linewidths": 0.6, "zorder": 3}
        right.scatter(*strange.T, s=size, label="unfamiliar", **style)
        right.legend(loc="upper right", fontsize=8, handletextpad=0.2)
    if moves:
        shifts(moves, ("reference", "new"), bottom[0].subplots())
    return figure
