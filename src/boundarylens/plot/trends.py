"""Drawing measures, with their intervals, along an axis of a study."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas
from boundarylens.plot.curves import panel_grid, series_color


def trends(axis: str, levels: Sequence[str], panels: Mapping[str, Mapping[str, Array]]) -> Figure:
    """`panels[measure][series]` has a row (value, low, high) for each level."""
    numeric = all(level.replace(".", "", 1).isdecimal() for level in levels)
    axes = panel_grid(len(panels), None)
    handles: list[Any] = []
    for ax, (measure, curves) in zip(axes, panels.items()):
        handles = []
        for number, (name, rows) in enumerate(curves.items()):
            value, low, high = rows.T
            # Side by side, so that one series' bars do not hide another's.
            places = np.arange(len(levels)) + (number - (len(curves) - 1) / 2) * min(
                0.12, 0.7 / len(curves)
            )
            style: Any = {
                "color": series_color(number),
                "ms": 4,
                "elinewidth": 1,
                "label": canvas.plain(name, 40),
            }
            handles.append(
                ax.errorbar(
                    places,
                    value,
                    [value - low, high - value],
                    fmt="o-" if numeric else "o",
                    **style,
                )
            )
        canvas.label_axes(ax, canvas.plain(axis.replace("_", " ")), measure.replace("_", " "))
        crowded = sum(map(len, levels)) > 30
        ticks = [canvas.plain(level, 16) for level in levels]
        ax.set_xticks(range(len(levels)), ticks, rotation=90 if crowded else 0, **canvas.font())
    if len(handles) > 1:
        canvas.side_legend(axes[0].figure, handles)
    return axes[0].figure
