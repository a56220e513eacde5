"""Figures as files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib

from boundarylens.files import PathLike, check_suffix, write_bytes
from boundarylens.plot import canvas, regions
from boundarylens.results.maps import BoundaryMap

FORMATS = (".png", ".pdf", ".svg")


def save(drawn: Any, path: PathLike, *, dpi: int = 200) -> None:
    """Write a figure, or the figure of an axes, as .png, .pdf or .svg."""
    suffix = check_suffix(path, FORMATS)
    # Journals refuse matplotlib's default Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        # In memory, because the PDF writer hides a full disk behind an error of its own.
        drawn.figure.savefig(
            content := io.BytesIO(), format=suffix[1:], dpi=dpi, bbox_inches="tight"
        )
    write_bytes(path, content.getvalue())


@contextmanager
def offscreen() -> Iterator[None]:
    """Figures made here are not shown in a notebook, and pyplot does not keep them alive."""
    token = canvas.offscreen.set(True)
    try:
        yield
    finally:
        canvas.offscreen.reset(token)


def map_png(result: BoundaryMap) -> bytes:
    buffer = io.BytesIO()
    with offscreen():
        regions.map(result).figure.savefig(buffer, format="png", dpi=100)  # type: ignore[union-attr]
    return buffer.getvalue()
