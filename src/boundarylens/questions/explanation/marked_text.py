"""A text with each word in the colour of the class that it speaks for, and its changes marked."""

import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.patches import Rectangle

from boundarylens.boundaries.nearest_text import WordChanges
from boundarylens.plot import canvas
from boundarylens.plot.colors import class_color

_MOST_LINES, _LINE_HEIGHT = 6, 1.25
_LONGEST_PIECE = 40
_STRONGEST = 0.55  # opacity


class _Piece(NamedTuple):
    """A word at `position`, the word that replaces it if `is_new`, or what stands between words."""

    text: str
    position: int | None = None
    is_new: bool = False

    @property
    def width(self) -> int:
        return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in self.text)


def _pieces(found: WordChanges) -> Iterator[_Piece]:
    def gap(text: str) -> _Piece:
        return _Piece(" ".join(f"|{text}|".split())[1:-1][:_LONGEST_PIECE])

    done = 0
    for position, (start, end) in enumerate(found.spans):
        yield gap(found.text[done:start])
        yield _Piece(found.text[start:end][:_LONGEST_PIECE], position)
        if found.edits.get(position):
            yield from (_Piece(" "), _Piece(found.edits[position], position, is_new=True))
        done = end
    yield gap(found.text[done:])


def _lines(found: WordChanges, width: int) -> list[list[_Piece]]:
    """Of a long text, the lines with changes come first, and a line counts those left out."""
    lines, used = [list[_Piece]()], 0
    for piece in _pieces(found):
        if piece.position is not None and used + piece.width > width - 2:
            lines, used = [*lines, []], 0
        lines[-1].append(piece)
        used += piece.width
    if len(lines) <= _MOST_LINES:
        return lines
    are_plain = [not any(each.position in found.edits for each in line) for line in lines]
    kept = np.sort(np.argsort(are_plain, kind="stable")[: _MOST_LINES - 1])
    rest = _Piece(f"[{len(lines) - len(kept):,} other lines are not shown]")
    return [*(lines[number] for number in kept), [rest]]


def draw_marked(ax: Any, found: WordChanges, top: float, width: int) -> float:
    """On axes that count letters across and lines down. It returns the height that it took."""
    effects, lines = np.nan_to_num(found.effects), _lines(found, width)
    strengths = _STRONGEST * np.abs(effects) / (np.abs(effects).max(initial=0) or 1)
    style = canvas.font(9)
    style["family"] = ["DejaVu Sans Mono", *style["family"]]
    for number, line in enumerate(lines):
        x, y = 0, top + _LINE_HEIGHT * number
        for piece in line:
            n, end = piece.position, x + piece.width
            middle = (
                x + piece.width / 2 + (piece.text[:1] == " ") / 2 - (piece.text[-1:] == " ") / 2
            )
            ax.text(middle, y, canvas.plain(piece.text, 80), ha="center", va="center", **style)
            if n is not None:
                side = found.source if effects[n] > 0 or found.rival is None else found.rival
                fill = (*class_color(side), 0 if piece.is_new else strengths[n])
                rim = "black" if n in found.edits else "none"
                corner, size = (x - 0.2, y - 0.5), (piece.width + 0.4, 1)
                ax.add_patch(Rectangle(corner, *size, facecolor=fill, edgecolor=rim, clip_on=False))
            if n in found.edits and not piece.is_new:
                ax.plot([x, end], [y, y], color="black", linewidth=0.9, zorder=4)
            x = end
    return _LINE_HEIGHT * len(lines)
