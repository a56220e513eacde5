"""Fitting a plot into one of the user's subplots.

The library's own figures grow to suit their contents. A user's figure keeps its size, so here the
legend, the caption and the labels are each cut down to a share of the subplot's room. Spacing
the subplots is left to matplotlib's layout engines.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import ScaledTranslation

from boundarylens.plot import canvas, crowding

# Shares of the room's width or height. A row or a column of subplots takes the largest margin of
# any of its members, so opposite margins must leave space for the picture between them.
_NAMES, _LEGEND, _UNDER, _CAPTION = 0.2, 0.36, 0.64, 0.2
_SMALLEST = 6.5  # points
_NAME_LENGTHS = (60, 24, 18, 15, 13)


def room(ax: Axes) -> tuple[float, float]:
    """The inches that fall to an axes with its labels, whichever layout the figure has."""
    figure: Any = ax.figure
    if (place := ax.get_subplotspec()) is None:
        return 1.3 * ax.bbox.width / figure.dpi, 1.3 * ax.bbox.height / figure.dpi
    box, grid = place.get_position(figure), place.get_topmost_subplotspec().get_gridspec()
    bottoms, tops, lefts, rights = grid.get_grid_positions(figure)
    across, up = box.width / (rights - lefts).sum(), box.height / (tops - bottoms).sum()
    width, height = figure.bbox.size / figure.dpi
    return min(across, 1) * width, min(up, 1) * height


def fitted(*panels: Axes) -> Any:
    """Fit each panel into its room, if the figure is the user's. Returns the first."""
    if canvas.is_own(panels[0].figure):
        return panels[0]
    for ax in panels:
        width, height = room(ax)
        _shrink(ax.title, 0.4 * width + 0.6)
        if ax.name != "3d":
            _shrink(ax.xaxis.label, 0.4 * width + 0.2)
            _shrink(ax.yaxis.label, 0.45 * height + 0.2)
            _fit_ticks(ax, width, height)
        caption = _fit_caption(ax, width, height)
        if (legend := ax.get_legend()) and legend.get_label() == canvas.OUR_LEGEND:
            _fit_legend(ax, width, height, caption)
    return panels[0]


def _inches(artist: Any) -> tuple[float, float]:
    return tuple(artist.get_window_extent().size / artist.figure.dpi)


def _length(text: Text) -> float:
    return _inches(text)[text.get_rotation() == 90]


def _cut(text: str, limit: int) -> str:
    return canvas.plain(text.replace(r"\$", "$"), limit)


def _shrink(text: Text, inches: float) -> None:
    """Make a text smaller, then break it into two lines, and only then cut it."""
    if _length(text) <= inches:
        return
    text.set_fontsize(max(7.5, float(text.get_fontsize()) * inches / _length(text) - 0.2))
    lines = text.get_text().split("\n")
    for limit in range(max(map(len, lines)) - 1, 7, -1):
        if _length(text) <= inches:
            return
        broken = textwrap.wrap(lines[0], limit, break_long_words=False)
        if len(lines) > 1 or len(broken) > 2 or max(map(len, broken), default=0) > limit:
            broken = [_cut(lines[0], limit)]
        text.set_text("\n".join([*broken, *lines[1:]]))


def _fit_ticks(ax: Axes, width: float, height: float) -> None:
    """Names along an axis are cut to their share, and stand upright if they are crowded."""
    for axis, along, across in ((ax.xaxis, width, height), (ax.yaxis, height, width)):
        names = [label.get_text() for label in axis.get_majorticklabels()]
        if not (isinstance(axis.get_major_locator(), FixedLocator) and names):
            continue
        size = min(canvas.SMALL, max(5.5, 0.4 * 72 * along / len(names)))
        letter = 0.58 * size / 72
        is_crowded = len(names) * max(map(len, names)) * letter > 0.36 * along
        style: dict[str, Any] = canvas.font(size)
        if axis is ax.xaxis:
            style |= {"rotation": 90 * is_crowded, "ha": "center", "rotation_mode": "default"}
        limit = max(10, int(_NAMES * across / letter))
        axis.set_ticks(axis.get_majorticklocs(), [_cut(name, limit) for name in names], **style)
    crowding.thin_ticks(ax)


def _fit_caption(ax: Axes, width: float, height: float) -> float:
    """Leave out the notes that there is no room for, and say so. Returns the height in inches."""
    caption = next((text for text in ax.texts if isinstance(text, canvas.Caption)), None)
    if caption is None:
        return 0
    caption.set_fontsize(7.5 if width > 4 else _SMALLEST)
    letters = int(_UNDER * width * 72 / (0.54 * float(caption.get_fontsize())))
    for count in range(len(caption.notes), -1, -1):
        more = ["The result's notes say more."] * (count < len(caption.notes))
        sentences = [*caption.facts, *caption.notes[:count], *more]
        caption.set_text(canvas.small_print(caption.quotes, sentences, max(20, letters)))
        if _inches(caption)[1] <= _CAPTION * height:
            break
    return _inches(caption)[1] + 0.07


def _fit_legend(ax: Any, width: float, height: float, caption: float) -> None:
    """Beside a wide subplot and under a tall one, with shorter names, or else fewer of them."""
    handles, labels = ax.get_legend().legend_handles, [t.get_text() for t in ax.get_legend().texts]
    if height > 1.1 * width:
        axis = ax.xaxis.get_tightbbox()
        drop = caption + 0.05 + (max(0, ax.bbox.y0 - axis.y0) / ax.figure.dpi if axis else 0)
        under = ax.transAxes + ScaledTranslation(0, -drop, ax.figure.dpi_scale_trans)
        place = {"bbox_to_anchor": (0, 0), "bbox_transform": under}
        space = _UNDER * width, 0.3 * height
    else:
        # Clear of the last tick label, which reaches past the corner.
        beside = ax.transAxes + ScaledTranslation(0.12, 0, ax.figure.dpi_scale_trans)
        place = {"bbox_to_anchor": (1, 1), "bbox_transform": beside}
        space = _LEGEND * width, height - (0.8 + max(caption, 0.25 * height) if caption else 0.75)
    place |= {"loc": "upper left", "frameon": False, "borderpad": 0, "borderaxespad": 0.2}
    place |= {"handlelength": 1, "handletextpad": 0.4, "labelspacing": 0.25, "columnspacing": 0.8}

    def fits(entries: Sequence[tuple[Any, str]], size: float, limit: int) -> bool:
        lines = 1 + max(label.count("\n") for label in labels)
        rows = max(1, int(space[1] * 72 / (size * (1.15 * lines + 0.25))))
        # A second line holds numbers, which are never cut.
        parts = [label.partition("\n") for _, label in entries]
        texts = [_cut(name, limit) + end + numbers for name, end, numbers in parts]
        marks, columns = [handle for handle, _ in entries], -(-len(entries) // rows)
        legend = canvas.named_legend(
            ax, marks, texts, ncols=columns, prop=canvas.font(size), **place
        )
        return _inches(legend)[0] <= space[0] or (columns == 1 and limit == _NAME_LENGTHS[-1])

    entries = list(zip(handles, labels))
    sizes = [(canvas.SMALL, _NAME_LENGTHS[0]), *((_SMALLEST, limit) for limit in _NAME_LENGTHS)]
    if any(fits(entries, *each) for each in sizes):
        return
    classes = [entry for entry in entries if entry[1] not in canvas.MARKS]
    marks = [entry for entry in entries if entry[1] in canvas.MARKS]
    count = len(classes)
    while count := int(0.85 * count):
        left_out = sum(canvas.classes_in(label) for _, label in classes[count:])
        rest = Line2D([], [], ls=""), canvas.more(left_out)
        if any(fits([*classes[:count], rest, *marks], _SMALLEST, n) for n in _NAME_LENGTHS[-2:]):
            return
