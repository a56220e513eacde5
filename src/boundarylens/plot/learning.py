"""Drawing a run over its epochs: accuracy and loss, and the margins of suspect labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from boundarylens.data.arrays import Array
from boundarylens.diagnosis.run_health import Curves
from boundarylens.diagnosis.suspects import Ranking
from boundarylens.plot import canvas
from boundarylens.plot.curves import panel_grid, series_color
from boundarylens.results.wording import SPLIT_WORDS


@dataclass(frozen=True)
class PairCurve:
    """A pair's overlap among the training samples, by epoch."""

    title: str
    overlaps: Mapping[float, float]


def learning(
    epochs: Array, curves: Mapping[str, Curves], pair: PairCurve | None, marks: Mapping[str, float]
) -> Figure:
    """`marks` are named epochs. The untrained network is left out, as it would flatten the rest."""
    panels = panel_grid(3 if pair else 2, None)
    shown = epochs >= min([*marks.values(), *epochs[epochs > 0]])
    for number, (split, each) in enumerate(curves.items()):
        style: Any = {"color": series_color(number), "label": SPLIT_WORDS[split]}
        panels[0].plot(epochs[shown], 100 * each.accuracy[shown], **style)
        panels[1].plot(epochs[shown], each.loss[shown], **style)
    labels = ["accuracy (%)", "cross-entropy loss", "overlap in training (%)"]
    if pair:
        at, overlap = np.array([*pair.overlaps.items()]).T
        later = at >= epochs[shown][0]
        panels[2].plot(at[later], 100 * overlap[later], color=series_color(0))
        panels[2].set_ylim(bottom=0)
    for ax, label, title in zip(panels, labels, ("", "", pair.title if pair else "")):
        for (name, epoch), dashes in zip(marks.items(), ("--", ":")):
            ax.axvline(epoch, color="0.4", ls=dashes, lw=1, label=f"{name}: epoch {epoch:g}")
        canvas.label_axes(ax, "epoch", label, canvas.plain(title, 36))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.side_legend(panels[0].figure, list(panels[0].lines))
    return panels[0].figure


def suspect_margins(ranking: Ranking) -> Axes:
    """The quartiles of the margin, for the likely wrong labels and for the rest."""
    figure = canvas.new_figure(5.6, 3.4)
    ax, bars = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    groups = np.split(ranking.margins, [ranking.estimated_count])
    for name, margins, number in zip(("likely wrong", "the rest"), groups, (1, 0)):
        low, middle, high = np.percentile(margins, (25, 50, 75), axis=0)
        ax.plot(ranking.epochs, middle, color=series_color(number), label=name)
        ax.fill_between(ranking.epochs, low, high, color=series_color(number), alpha=0.2, lw=0)
    ax.legend(prop=canvas.font(), frameon=False)
    ax.axhline(0, color="0.4", ls=":", lw=1)
    bars.bar(ranking.epochs, ranking.weights, 0.8 * np.diff(ranking.epochs).min(), color="0.5")
    bars.xaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.label_axes(ax, "", "margin")
    canvas.label_axes(bars, "epoch", "weight")
    return ax
