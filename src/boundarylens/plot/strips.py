"""Rows of images, each under its title."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas
from boundarylens.plot.regions import displayable

_SIDE, _LINE = 0.8, 0.16  # inches


class Strip(NamedTuple):
    """`images` are as `Samples.take` gives them. `captions` has a short text for each, or none."""

    title: str
    images: Array
    captions: Sequence[str] = ()


def strips(rows: Sequence[Strip], panel: Any = None) -> Any:
    """It draws on `panel`, a figure or a part of one, or else on a new figure, and returns that."""
    count = max(len(row.images) for row in rows)
    lines = [1.8 + max((text.count("\n") + 1 for text in row.captions), default=0) for row in rows]
    heights = [_SIDE + _LINE * each for each in lines]
    panel = panel or canvas.new_figure(max(4.0, _SIDE * count), sum(heights))
    parts = panel.subfigures(len(rows), 1, height_ratios=heights, squeeze=False)[:, 0]
    for row, part in zip(rows, parts):
        title = canvas.plain(row.title, 14 * max(count, 5))
        part.suptitle(title, x=0.01, ha="left", **canvas.font(9))
        axes = part.subplots(1, count, squeeze=False)[0]
        for ax in axes[len(row.images) :]:
            ax.set_axis_off()
        for ax, image in zip(axes, displayable(row.images) if len(row.images) else ()):
            ax.imshow(image, interpolation="nearest" if len(image) < 100 else "antialiased")
            ax.set(xticks=[], yticks=[])
        for ax, text in zip(axes, row.captions):
            fitted = "\n".join(canvas.plain(line, 16) for line in text.splitlines())
            ax.set_xlabel(fitted, labelpad=2, **canvas.font(7))
    return panel
