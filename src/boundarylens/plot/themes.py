"""A figure as a picture for a light page, and as one for a dark page."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import Collection, QuadMesh
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

from boundarylens.data.arrays import Array
from boundarylens.plot.colors import oklab

_CARD, _INK = np.array(to_rgb("#1d2026")), np.array(to_rgb("#e9eaec"))  # as in theme.css
_GREY = 0.06  # the most by which the channels of a grey differ
_DARKEST = 0.6
_DPI, _PADDING = 150, 0.1
_COLORS = {
    Text: ("color",),
    Line2D: ("color", "markerfacecolor", "markeredgecolor"),
    Patch: ("facecolor", "edgecolor"),
    Collection: ("facecolor", "edgecolor"),
}


def in_both_themes(figure: Figure) -> dict[str, bytes]:
    """As WebP. The figure is left dark."""
    figure.set_dpi(_DPI)
    FigureCanvasAgg(figure)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # laying it out is most of the work, and once serves for both
    box = figure.get_tightbbox().padded(_PADDING)

    def picture() -> bytes:
        options = {"quality": 86, "method": 2}
        figure.savefig(buffer := io.BytesIO(), format="webp", bbox_inches=box, pil_kwargs=options)
        return buffer.getvalue()

    light = picture()
    _darken(figure)
    return {"light": light, "dark": picture()}


def _darken(figure: Figure) -> None:
    # All are read before any is set, since a marker's colour may follow its line's.
    changes = [
        (artist, name, _on_dark(own))
        for artist in dict.fromkeys(_off_pictures(figure))
        for kind, names in _COLORS.items()
        if isinstance(artist, kind)
        for name in names
        if len(own := to_rgba_array(getattr(artist, f"get_{name}")()))
    ]
    for artist, name, colors in changes:
        color: Any = colors if isinstance(artist, Collection) else tuple(colors[0])
        artist.set(**{name: color})


def _off_pictures(artist: Artist) -> Iterator[Artist]:
    """Samples and maps keep their colours, and so does whatever is drawn on them."""
    yield artist
    kept: list[Any] = []
    if isinstance(artist, Axes):
        meshes = [each for each in artist.collections if isinstance(each, QuadMesh)]
        if artist.images or meshes:
            inside = [each for each in artist.texts if _is_inside(each, artist)]
            kept = [*artist.collections, *artist.lines, *artist.patches, *inside]
    for child in artist.get_children():
        if child not in kept:
            yield from _off_pictures(child)
    if isinstance(artist, Text) and (background := artist.get_bbox_patch()):
        yield background


def _is_inside(text: Text, ax: Axes) -> bool:
    return bool(ax.bbox.contains(*text.get_window_extent().get_points().mean(axis=0)))


def _on_dark(colors: Array) -> Array:
    """Greys swap the paper for the ink. A colour keeps its hue, and is lightened if it is dark."""
    rgb = colors[:, :3]
    greys = _INK + (_CARD - _INK) * rgb.mean(axis=1, keepdims=True)
    lift = np.clip(_DARKEST - oklab(rgb)[:, :1], 0, 1)
    is_grey = np.ptp(rgb, axis=1, keepdims=True) <= _GREY
    return np.column_stack([np.where(is_grey, greys, rgb + lift * (1 - rgb)), colors[:, 3]])
