"""A figure as a picture for a light page, and as one for a dark page."""

import io
from collections.abc import Iterator
from functools import cache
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
from matplotlib.transforms import Bbox
from PIL import Image

from boundarylens.data.arrays import Array
from boundarylens.plot.colors import oklab
from boundarylens.threads import one_ahead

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

    def pictures() -> Iterator[Image.Image]:
        yield _drawn(figure, box)
        _darken(figure)
        yield _drawn(figure, box)

    return dict(zip(("light", "dark"), list(one_ahead(_as_webp, pictures()))))


def _drawn(figure: Figure, box: Bbox) -> Image.Image:
    figure.savefig(buffer := io.BytesIO(), format="rgba", bbox_inches=box)
    renderer = figure.canvas.renderer  # type: ignore[attr-defined]
    size = int(renderer.width), int(renderer.height)
    return Image.frombuffer("RGBX", size, buffer.getvalue(), "raw", "RGBX", 0, 1)


def _as_webp(picture: Image.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "WEBP", quality=86, method=1)
    return buffer.getvalue()


def _darken(figure: Figure) -> None:
    # All are read before any is set, since a marker's colour may follow its line's.
    on_dark = cache(lambda colors: _on_dark(np.frombuffer(colors).reshape(-1, 4)))
    changes = [
        (artist, name, on_dark(own.astype(float).tobytes()))
        for artist in dict.fromkeys(_off_pictures(figure))
        for kind, names in _COLORS.items()
        if isinstance(artist, kind) and artist.get_visible()
        for name in names
        if len(own := to_rgba_array(getattr(artist, f"get_{name}")()))
    ]
    for artist, name, colors in changes:
        color: Any = colors if isinstance(artist, Collection) else tuple(colors[0])
        getattr(artist, f"set_{name}")(color)


def _off_pictures(artist: Artist) -> Iterator[Artist]:
    """Samples and maps keep their colours, and so does whatever is drawn on them."""
    yield artist
    kept: set[Any] = set()
    if isinstance(artist, Axes):
        meshes = [each for each in artist.collections if isinstance(each, QuadMesh)]
        if artist.images or meshes:
            inside = [each for each in artist.texts if _is_inside(each, artist)]
            kept = {*artist.collections, *artist.lines, *artist.patches, *inside}
    for child in artist.get_children() if artist.get_visible() else ():
        if child not in kept:
            yield from _off_pictures(child)
    if isinstance(artist, Text) and (background := artist.get_bbox_patch()):
        yield background


def _is_inside(text: Text, ax: Axes) -> bool:
    middle = text.get_window_extent().get_points().mean(axis=0)
    boxes = [each.get_window_extent() for each in ax.images] or [ax.bbox]
    return ax.bbox.contains(*middle) and any(box.contains(*middle) for box in boxes)


def _on_dark(colors: Array) -> Array:
    """Greys swap the paper for the ink. A colour keeps its hue, and is lightened if it is dark."""
    rgb = colors[:, :3]
    greys = _INK + (_CARD - _INK) * rgb.mean(axis=1, keepdims=True)
    lift = np.clip(_DARKEST - oklab(rgb)[:, :1], 0, 1)
    is_grey = np.ptp(rgb, axis=1, keepdims=True) <= _GREY
    return np.column_stack([np.where(is_grey, greys, rgb + lift * (1 - rgb)), colors[:, 3]])
