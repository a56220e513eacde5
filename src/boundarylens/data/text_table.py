"""A file's table as it is written: the header among its rows, and the cells under it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.classes import canonical
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.limits import MAX_TABLE_BYTES, MAX_TABLE_COLUMNS

ROWS_EXAMINED = 60
NUMBER = re.compile(r"[-+]?(\d[\d.,' ]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "?", "-"}
_TEXT_HEADINGS = ("text", "texts", "sentence", "review", "query", "message", "comment")
TABLE_NEEDS = "it needs a header and rows of at least two columns, or one column named text"
_UNNAMED = "Unnamed: "

Row = Sequence[str]


class NoTable(BoundaryLensError):
    """A file or a sheet has no header with rows under it."""


def is_missing(cell: str) -> bool:
    """Whether people write this for a missing number. Among words, it may be one of them."""
    return cell.strip().lower() in _MISSING


def check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise BoundaryLensError(
            f"{path} is past the limit of {MAX_TABLE_BYTES >> 20} MB for a table; "
            "take a sample of its rows, or save it as .npz or parquet"
        )


@dataclass(frozen=True)
class TextTable:
    """Cells as text, by column, with each row's file and line."""

    paths: list[Path]
    lines: list[int]
    columns: dict[str, Array]
    headings: dict[str, str]  # each column's name with the spaces that the file has around it
    typed: dict[str, pd.Series] = field(default_factory=dict)  # where the format has types
    # The rows from a file whose header has a space after each separator, so that it is no data.
    spaced: Array = field(default_factory=lambda: np.array(False))

    def problem(self, row: int, column: str, cause: str) -> BoundaryLensError:
        where = f"{self.paths[row]}, line {self.lines[row]}, column {column!r}"
        return BoundaryLensError(f"{where}: {cause}")

    def places(self) -> Array:
        return np.array([f"{path}:{line}" for path, line in zip(self.paths, self.lines)], object)

    def above(self, other: "TextTable") -> "TextTable":
        """The rows of both, under this table's column names."""
        own, theirs = ({canonical(name): name for name in each.columns} for each in (self, other))
        if any(not name.startswith(_UNNAMED.lower()) for name in own.keys() ^ theirs.keys()):
            raise BoundaryLensError(
                f"the columns of {self.paths[0]} ({listing(self.columns)}) are not those of "
                f"{other.paths[0]} ({listing(other.columns)}); name them alike, or pass one file"
            )
        pairs = [(name, theirs[key]) for key, name in own.items() if key in theirs]
        typed = {
            a: pd.concat([self.typed[a], other.typed[b]], ignore_index=True)
            for a, b in pairs
            if a in self.typed and b in other.typed
            if (self.typed[a].dtype.kind == "O") == (other.typed[b].dtype.kind == "O")
        }
        return replace(
            self,
            paths=self.paths + other.paths,
            lines=self.lines + other.lines,
            columns={a: np.concatenate([self.columns[a], other.columns[b]]) for a, b in pairs},
            typed=typed,
            spaced=np.concatenate(
                [np.broadcast_to(each.spaced, len(each.lines)) for each in (self, other)]
            ),
        )


def column_names(path: Path, header: Row) -> list[str]:
    """The names without spaces around them. A column without one gets pandas' name for it."""
    if len(header) > MAX_TABLE_COLUMNS:
        raise BoundaryLensError(
            f"{path} is past the limit of {MAX_TABLE_COLUMNS:,} columns; save it as .npz"
        )
    names = [cell.strip() or f"{_UNNAMED}{n}" for n, cell in enumerate(header)]
    if repeated := [name for name, n in Counter(map(canonical, names)).items() if n > 1]:
        raise BoundaryLensError(f"{path} has two columns named {repeated[0]!r}; rename one")
    return names


def filled_width(row: Row) -> int:
    """The number of cells up to the last one that holds anything."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def heads_texts(row: Row) -> bool:
    """Whether it is the header of a lone column of texts. Any other lone cell may be a title."""
    return filled_width(row) == 1 and canonical(row[0]) in _TEXT_HEADINGS


def regularity(rows: Sequence[Row]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = Counter(map(filled_width, rows))
    return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))


def table_in(path: Path, rows: Sequence[Row], lines: Sequence[int]) -> TextTable:
    """The table among a file's rows. Only titles, comments, empty rows and repeats of the header
    are passed over; any other row that does not fit the header is refused."""
    used = [(line, row) for line, row in zip(lines, rows) if any(map(str.strip, row))]
    top = [row for _, row in used[:ROWS_EXAMINED]]
    is_lone = bool(top) and heads_texts(top[0]) and not regularity(top)[0]
    start = 0 if is_lone else _header_position(top)
    header_line, header = (0, []) if start is None else used[start]
    body = [
        (line, row)
        for line, row in used
        if header and line > header_line and row != header
        if not (len(row) < len(header) and row[0].startswith("# "))
    ]
    if not body:
        raise NoTable(f"{path} holds no table; {TABLE_NEEDS}")
    _check_lengths(path, header, body)
    width = min(len(header), *{len(row) for _, row in body})
    cells = np.array([row[:width] for _, row in body], dtype=object)
    _check_header(path, header[:width], cells[:ROWS_EXAMINED], (header_line, body[0][0]))
    names = column_names(path, header[:width])
    return TextTable(
        [path] * len(body),
        [line for line, _ in body],
        dict(zip(names, cells.T)),
        dict(zip(names, header)),
        spaced=np.array(all(cell.startswith(" ") for cell in header[1 : filled_width(header)])),
    )


def _header_position(rows: Sequence[Row]) -> int | None:
    """The header is the first row about as full as the data; titles above it are not."""
    counts = [sum(map(bool, map(str.strip, row))) for row in rows]
    width, usual = regularity(rows)[1], np.median(counts) if rows else 0
    length = max(Counter(map(len, rows)).items(), key=lambda each: each[::-1], default=(0,))[0]
    for position, (row, count) in enumerate(zip(rows, counts)):
        is_comment = row[0].startswith("#") and filled_width(row) != width
        is_wide = filled_width(row) >= width or (len(row) == length and count >= max(3, width - 1))
        if is_wide and count >= max(2, usual - 1) and not is_comment:
            return position
    return None


def _check_lengths(path: Path, header: Row, body: Sequence[tuple[int, Row]]) -> None:
    """Every row may end in the same spare separators. A single one that does has shifted cells."""
    named = filled_width(header)
    usual = Counter(len(row) for _, row in body).most_common(1)[0][0]
    length = usual if usual >= named else len(header)
    for line, row in body:
        is_padded_alike = len(row) == length and not any(map(str.strip, row[len(header) :]))
        if not (is_padded_alike or len(row) == filled_width(row) == named):
            remedy = (
                "put cells that contain the separator in quotation marks"
                if len(row) > len(header)
                else "give it a cell for each column, or delete it if it is a note or was cut off"
            )
            raise BoundaryLensError(
                f"{path}, line {line}: {len(row)} cell{'s' * (len(row) > 1)} under a header of "
                f"{len(header)}; {remedy}"
            )


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip()))


def _all_numbers(cells: Array) -> bool:
    return any(map(_is_number, cells)) and all(_is_number(c) or is_missing(c) for c in cells)


def _check_header(path: Path, header: Row, top: Array, lines: tuple[int, int]) -> None:
    if _is_data(header, top):
        raise BoundaryLensError(
            f"{path}, line {lines[0]}: this looks like data, not a header; "
            "add a first row that names the columns"
        )
    over_numbers = [column[0] for column in top.T if _all_numbers(column[1:])]
    if sum(not is_missing(c) for c in over_numbers) > 1 and not any(map(_is_number, over_numbers)):
        raise BoundaryLensError(
            f"{path}, line {lines[1]}: this looks like a second header or a row of units, as it "
            "has words where the other rows have numbers; keep one row of column names"
        )


def _is_data(header: Row, top: Array) -> bool:
    """Names may be numbers, as pandas' 0, 1, 2, years or wavelengths are, but those ascend."""
    words = [(c, below) for c, below in zip(header, top.T) if not (_is_number(c) or is_missing(c))]
    if any(_all_numbers(below) for _, below in words):
        return False
    if 2 * sum(cell in below for cell, below in words) >= len(words):
        return True
    numbers = pd.to_numeric([c for c in header if _is_number(c)], errors="coerce")
    is_series = len(numbers) > 2 or (numbers % 1 == 0).all()
    return not (is_series and all(a < b for a, b in pairwise(numbers)))
