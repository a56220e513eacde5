"""Rows of images, each under its title. They share one axes, since each more is slow to lay out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas
from boundarylens.plot.regions import displayable

_SIDE, _LINE, _GAP = 0.8, 0.15, 0.07  # inches


class Strip(NamedTuple):
    """`images` are as `Samples.take` gives them. `captions` has a short text for each, or none.

    `marked` has a mask of pixels for the images at some positions, whose rest is dimmed.
    """

    title: str
    images: Array
    captions: Sequence[str] = ()
    marked: Mapping[int, Array] = {}


def strips(rows: Sequence[Strip], panel: Any = None) -> Any:
    """It draws on `panel`, a figure or a part of one, or else on a new figure, and returns that."""
    count = max(len(row.images) for row in rows)
    lines = [1.8 + max((text.count("\n") + 1 for text in row.captions), default=0) for row in rows]
    tops = np.cumsum([0, *(_SIDE + _LINE * each for each in lines)])
    width = max(4.0, (_SIDE + _GAP) * count)
    panel = panel or canvas.new_figure(width + 0.1, tops[-1] + 0.1)
    ax = panel.add_subplot(anchor="NW")
    ax.set_axis_off()
    for row, top in zip(rows, tops + 1.3 * _LINE):
        title = canvas.plain(row.title, 14 * max(count, 5))
        ax.text(0, top - 0.04, title, va="bottom", **canvas.font(9))
        for place, image in enumerate(displayable(row.images) if len(row.images) else ()):
            _draw(ax, image, place * (_SIDE + _GAP), top, row.marked.get(place))
        for place, text in enumerate(row.captions[: len(row.images)]):
            fitted = "\n".join(canvas.plain(line, 16) for line in text.splitlines())
            middle = place * (_SIDE + _GAP) + _SIDE / 2
            ax.text(middle, top + _SIDE + 0.04, fitted, ha="center", va="top", **canvas.font(7))
    ax.set(xlim=(0, width), ylim=(tops[-1], 0))
    return panel


def _draw(ax: Any, image: Array, left: float, top: float, mask: Array | None) -> None:
    """In the middle of a square, with a frame that sets a white image off from the page."""
    pixel = _SIDE / max(image.shape[:2])
    height, width = pixel * np.array(image.shape[:2])
    left, top = left + (_SIDE - width) / 2, top + (_SIDE - height) / 2
    shown = image if mask is None else image * np.where(mask, 1, 0.55)[..., None]
    ax.imshow(
        np.round(255 * shown).astype(np.uint8),
        extent=(left, left + width, top + height, top),
        interpolation="nearest" if len(image) < 100 else "antialiased",
    )
    xs, ys = left + width * np.array([0, 1, 1, 0, 0]), top + height * np.array([0, 0, 1, 1, 0])
    ax.plot(xs, ys, color="0.5", linewidth=0.5, clip_on=False)
    if mask is None:
        return
    padded = np.pad(mask, 1)
    style = {"colors": "#ffe600", "linewidths": 1.3, "capstyle": "projecting", "clip_on": False}
    down, across = pixel * np.array(np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1]))
    ax.hlines(top + down, left + across, left + across + pixel, zorder=3, **style)
    down, across = pixel * np.array(np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1]))
    ax.vlines(left + across, top + down, top + down + pixel, zorder=3, **style)
