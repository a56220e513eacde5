"""Figures as files."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from boundarylens.arguments import checked
from boundarylens.characters import printable
from boundarylens.files import PathLike, check_suffix, write_bytes
from boundarylens.plot import canvas

FORMATS = (".png", ".pdf", ".svg")


@checked
def save(drawn: Axes | FigureBase, path: PathLike, *, dpi: int = 200) -> None:
    """Write a figure to a file, with fonts that journals accept.

    Args:
        drawn: A figure, or an axes whose whole figure is written, as the other `plot` functions
            return.
        path: The file to write, which ends in .png, .pdf or .svg.
        dpi: The number of pixels an inch.

    Examples:
        >>> import boundarylens as bl
        >>> plane = bl.Plane([-1, 0], [1, 0], [0, 1])
        >>> found = bl.plane_map(lambda x: x[:, 0] > 0, plane, resolution=9)
        >>> bl.plot.save(bl.plot.map(found), "plane.svg")
    """
    suffix = check_suffix(path, FORMATS)
    # Journals refuse matplotlib's default Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        # In memory, because the PDF writer hides a full disk behind an error of its own.
        drawn.figure.savefig(  # type: ignore[union-attr]
            content := io.BytesIO(),
            format=suffix[1:],
            dpi=dpi,
            bbox_inches="tight",
            metadata={"Software": "boundarylens"} if suffix == ".png" else None,
        )
    whole = content.getvalue()
    # matplotlib copies every text into an SVG as it is, and XML allows no control characters.
    write_bytes(path, printable(whole.decode()).encode() if suffix == ".svg" else whole)


@contextmanager
def offscreen() -> Iterator[None]:
    """Figures made here are not shown in a notebook, and pyplot does not keep them alive."""
    token = canvas.offscreen.set(True)
    try:
        yield
    finally:
        canvas.offscreen.reset(token)


def as_png(draw: Callable[[], Any]) -> bytes:
    buffer = io.BytesIO()
    with offscreen():
        draw().figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()
