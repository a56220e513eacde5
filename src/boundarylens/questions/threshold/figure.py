"""The curves of one class as a picture."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from boundarylens.plot import canvas
from boundarylens.plot.curves import series_color

_LINEAR_FROM = 0.005  # a lower threshold would be lost at the edge of a linear axis


def curves(table: pd.DataFrame, bins: pd.DataFrame, name: str, chosen: float) -> Figure:
    figure, name = canvas.new_figure(10.5, 3.4), canvas.plain(name)
    rates, errors, calibration = figure.subplots(1, 3)
    _along(rates, table, {"recall": "recall", "precision": "precision"}, 100, chosen)
    kinds = {"false_negatives": "missed", "false_positives": "wrongly included"}
    _along(errors, table, kinds, 1, chosen)
    errors.set_yscale("symlog", linthresh=10)
    errors.set_ylim(bottom=0)
    errors.yaxis.set_major_formatter("{x:,.0f}")
    canvas.label_axes(rates, f"threshold on P({name})", "%", "Recall and precision")
    canvas.label_axes(errors, f"threshold on P({name})", "samples", "Errors of each kind")
    calibration.plot([0, 1], [0, 100], color="0.4", lw=1, ls=":")
    color, at = series_color(2), bins["probability"]
    calibration.vlines(at, 100 * bins["share_low"], 100 * bins["share_high"], color=color, lw=1)
    calibration.plot(at, 100 * bins["share"], "o-", color=color, ms=4)
    canvas.label_axes(calibration, f"mean P({name})", "% in that class", "Calibration")
    return figure


def _along(ax: Axes, table: pd.DataFrame, lines: dict[str, str], scale: int, chosen: float) -> None:
    at = table["threshold"]
    for number, (key, label) in enumerate(lines.items()):
        value, low, high = (scale * table[key + end] for end in ("", "_low", "_high"))
        ax.fill_between(at, low, high, color=series_color(number), alpha=0.2, lw=0)
        ax.plot(at, value, ("-", "--")[number], color=series_color(number), label=label)
    ax.axvline(chosen, color="0.4", lw=1, label=f"suggested: {chosen:g}")
    ax.set_xscale("log" if chosen < _LINEAR_FROM else "linear")
    ax.legend(prop=canvas.font(), frameon=False)
