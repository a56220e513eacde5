"""Figures, legends and text, as every plot makes them."""

import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any
from weakref import WeakSet

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import Annotation
from matplotlib.ticker import ScalarFormatter

from boundarylens.characters import printable
from boundarylens.data.arrays import Array
from boundarylens.plot.colors import class_color
from boundarylens.results.maps import BoundaryMap

SMALL = 8
# A legend's entries that are not classes, and that stay when classes are left out.
MARKS = DISAGREE, MISLABELED, MISCLASSIFIED, FAR = (
    "models disagree",
    "mislabeled anchor",
    "misclassified",
    "far from the slice",
)
OUR_LEGEND = "_boundarylens"  # its label, since a legend that the user made is left alone
_LONGEST_NAME = 60
_own_figures: WeakSet[Figure] = WeakSet()
# Set by the library's own callers, whose figures only ever go to a file.
offscreen: ContextVar[bool] = ContextVar("offscreen", default=False)
# Set by a caller that can tell in full the names that a figure has to shorten.
shortened: ContextVar[dict[str, str] | None] = ContextVar("shortened", default=None)

_WIDE_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Source Han Sans", "WenQuanYi Zen Hei"),
    *("Hiragino Sans", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS", "Droid Sans Fallback"),
)


def new_figure(width: float, height: float) -> Figure:
    """Known to pyplot where the user may want it shown, so that plt.show() and notebooks work."""
    if offscreen.get() or not {"matplotlib.pyplot", "ipykernel"} & sys.modules.keys():
        figure = Figure(figsize=(width, height), layout="constrained")
    else:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(width, height), layout="constrained")
    _own_figures.add(figure)
    return figure


def is_own(figure: Any) -> bool:
    """Whether the library made the figure, and so may resize it and write in its margins."""
    return figure in _own_figures


def shared_by(panels: Sequence[Axes]) -> Any:
    """Where several panels' legend goes: on the figure or, if that is the user's, on the last."""
    return panels[0].figure if is_own(panels[0].figure) else panels[-1]


def axes_or_new(ax: Axes | None, width: float = 5.6, height: float = 4.2, **options: Any) -> Any:
    return new_figure(width, height).add_subplot(**options) if ax is None else ax


def plain(text: str, limit: int = 50) -> str:
    """A user's text, cut to a length that fits, and safe from being read as mathematics."""
    text = printable(" ".join(text.split()))
    names = text.split(" / ")  # a pair's or a triple's title keeps some of each name
    if len(text) > limit and 1 < len(names) <= 3 and 8 * len(names) <= limit <= _LONGEST_NAME:
        return " / ".join(plain(name, (limit + 3) // len(names) - 3) for name in names)
    if len(text) > limit:
        # Names that start alike often differ at the end, as seeds and subclasses do.
        tail = limit // 3 if limit <= _LONGEST_NAME else 0
        whole = text
        text = f"{text[: limit - tail - 1]}\N{HORIZONTAL ELLIPSIS}{text[len(text) - tail :]}"
        if tail and (noted := shortened.get()) is not None:
            noted[whole] = text
    return text.replace("$", r"\$")


def inches(labels: Iterable[str], least: float) -> float:
    """About the width that these take in the small font."""
    return max([least, *(0.064 * len(each) for each in labels)])


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(plain(text, 3 * width), width)


def _listed_wide_fonts() -> list[str]:
    listed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in _WIDE_FONTS if name in listed][:1]


@cache
def _installed_wide_fonts() -> list[str]:
    if listed := _listed_wide_fonts():
        return listed
    manager = font_manager.fontManager
    # matplotlib lists the fonts once and for good, so it misses one that was installed later.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(Exception):  # as matplotlib does for a font that it cannot read
            manager.addfont(path)
    return _listed_wide_fonts()


def font(size: float = SMALL) -> dict[str, Any]:
    """Text options that add an installed font with Chinese and Japanese glyphs."""
    return {"size": size, "family": [*matplotlib.rcParams["font.family"], *_installed_wide_fonts()]}


def label_axes(ax: Axes, x: str, y: str, title: str = "") -> None:
    ax.set_xlabel(x, **font(9))
    ax.set_ylabel(y, **font(9))
    ax.set_title(title, **font(10))
    ax.tick_params(labelsize=SMALL)
    write_numbers_out(ax)


def write_numbers_out(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(ticks := axis.get_major_formatter(), ScalarFormatter):
            ticks.set_powerlimits((-7, 15))
            ticks.set_useOffset(False)


class Caption(Annotation):
    """The small print under an axes. Where room is short, the facts stay and the notes may go."""

    facts: Sequence[str]
    notes: Sequence[str]
    quotes: Sequence[str]


def small_print(quotes: Sequence[str], sentences: Sequence[str], letters: int) -> str:
    """Each quote has up to two lines of its own, and the sentences follow."""
    parts = [
        *(plain(each, max(2 * letters - 10, 61)) for each in quotes),
        plain(" ".join(sentences), 600),
    ]
    return "\n".join(textwrap.fill(each, letters) for each in parts if each)


def caption(
    target: Any, facts: Sequence[str], notes: Sequence[str] = (), quotes: Sequence[str] = ()
) -> None:
    """Small print under an axes or a figure, where no title that the user sets can cover it."""
    if not (facts or notes or quotes):
        return
    is_figure = isinstance(target, Figure)
    inches = target.get_figwidth() if is_figure else target.bbox.width / target.figure.dpi
    lines = small_print(quotes, [*facts, *notes], max(30, int(16 * inches)))
    style = {"color": "0.3", **font(7.5)}
    if is_figure:
        target.supxlabel(lines, x=0.02, ha="left", **style)
    else:
        place: Any = {
            "xycoords": ("axes fraction", target.xaxis.label),
            "textcoords": "offset points",
        }
        place |= {"va": "top", "annotation_clip": False, "clip_on": False}
        text = Caption(lines, (0, 0), (0, -5), **place, **style)
        text.facts, text.notes, text.quotes = facts, notes, quotes
        target.add_artist(text)


def extent(result: BoundaryMap) -> tuple[float, float, float, float]:
    """The grid's outer edges: its points are the centres of the cells."""
    x, y = cell_edges(result.x), cell_edges(result.y)
    return x[0], x[-1], y[0], y[-1]


def cell_edges(ticks: Array) -> Array:
    steps = np.diff(ticks) if len(ticks) > 1 else np.ones(1)
    return np.r_[ticks[0] - steps[0] / 2, (ticks[1:] + ticks[:-1]) / 2, ticks[-1] + steps[-1] / 2]


def class_handles(classes: Iterable[int], names: Sequence[str]) -> list[Any]:
    return [Patch(color=tuple(class_color(c)), label=plain(names[c])) for c in sorted(classes)]


def more(count: int) -> str:
    """The legend's entry for the classes that it leaves out."""
    return f"and {count:,} more"


def classes_in(label: str) -> int:
    """The number of classes that an entry of a legend stands for."""
    found = re.fullmatch(r"and ([\d,]+) more", label)
    return int(found[1].replace(",", "")) if found else 1


def named_legend(target: Any, handles: Sequence[Any], names: Sequence[str], **options: Any) -> Any:
    """The names are set afterwards, since older releases of matplotlib drop one like "_x"."""
    legend = target.legend(handles, [" "] * len(handles), **options)
    for text, name in zip(legend.texts, names):
        text.set_text(name)
    return legend


def side_legend(target: Any, handles: Sequence[Any]) -> None:
    """A legend to the right of an axes or a figure, in as many columns as its height needs."""
    is_figure = isinstance(target, Figure)
    height = target.get_figheight() if is_figure else target.bbox.height / target.figure.dpi
    place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1.01, 0.5)}
    columns = -(-len(handles) // max(4, int(5 * height)))
    legend = named_legend(
        target,
        handles,
        [handle.get_label() for handle in handles],
        prop=font(),
        frameon=False,
        ncols=columns,
        **({"loc": "outside right center"} if is_figure else place),
    )
    legend.set_label(OUR_LEGEND)
    figure = target if is_figure else target.figure
    if is_figure or (is_own(figure) and len(figure.axes) == 1):
        # The picture keeps its size however long the names are.
        needed = legend.get_window_extent().width / figure.dpi - (0 if is_figure else 1)
        figure.set_figwidth(figure.get_figwidth() + max(0, needed))
