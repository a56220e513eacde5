"""Texts that make way for each other when a figure is drawn, since only then is its size known."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text

_NUMBER_SIZES = (7, 6)  # points
_LAST_RESORT = 5


class _BeforeDrawing(Artist):
    """Draws nothing, but is drawn first, so it can still change the axes' other artists."""

    zorder = -1e9

    def __init__(self, call: Callable[[Any], None]) -> None:
        super().__init__()
        self._call = call
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        self._call(renderer)


def fit_numbers(ax: Axes, cells: Sequence[tuple[Text, Sequence[str]]]) -> None:
    """Give a matrix's cells the longest of their forms that fits them all, or leave them blank."""
    for text, _ in cells:
        text.set_in_layout(False)
    ax.add_artist(_BeforeDrawing(partial(_fit_numbers, ax, cells)))


def _fit_numbers(ax: Axes, cells: Sequence[tuple[Text, Sequence[str]]], renderer: Any) -> None:
    origin, corner = ax.transData.transform([(0, 0), (0.92, 0.92)])
    width, height = abs(corner - origin)
    for form, size in [*product(range(len(cells[0][1])), _NUMBER_SIZES), (-1, _LAST_RESORT)]:
        for text, forms in cells:
            text.set(text=forms[form], size=size, visible=True)
        boxes = (text.get_window_extent(renderer) for text, _ in cells)
        if all(box.width <= width and box.height <= height for box in boxes):
            return
    for text, _ in cells:
        text.set_visible(False)


def thin_names(ax: Axes, names: Sequence[Text]) -> None:
    """Hide each name on a map that would cover an earlier one or reach out of the axes."""
    for text in names:
        text.set_in_layout(False)
    ax.add_artist(_BeforeDrawing(partial(_thin, names, inside=ax)))


def thin_ticks(ax: Axes) -> None:
    """Hide each tick label that would cover an earlier one."""
    ax.add_artist(_BeforeDrawing(partial(_thin_ticks, ax, set())))


def _thin_ticks(ax: Axes, hidden: set[Text], renderer: Any) -> None:
    # Only those hidden here come back: shared axes and the user hide labels too.
    while hidden:
        hidden.pop().set_visible(True)
    for axis in (ax.xaxis, ax.yaxis):
        labels = axis.get_ticklabels(which="major") + axis.get_ticklabels(minor=True)
        _thin(labels, renderer)
        hidden.update(label for label in labels if not label.get_visible())


def _thin(texts: Sequence[Text], renderer: Any, inside: Axes | None = None) -> None:
    kept: list[Any] = []
    for text in filter(Text.get_text, texts):
        text.set_visible(True)
        box = text.get_window_extent(renderer).padded(-0.5)
        sticks_out = inside and not (inside.bbox.x0 <= box.x0 and box.x1 <= inside.bbox.x1)
        if sticks_out or box.count_overlaps(kept):
            text.set_visible(False)
        else:
            kept.append(box)
