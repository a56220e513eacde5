"""Finding the table in a CSV or TSV file, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from boundarylens.classes import canonical
from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.limits import MAX_TABLE_BYTES, MAX_TABLE_COLUMNS

_SEPARATORS = ",;\t|"
_LINES_EXAMINED = 60
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
_NUMBER = re.compile(r"[-+]?(\d[\d.,' ]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?(e[-+]?\d+)?", re.IGNORECASE),
}
_SPELLING = str.maketrans({"\N{MINUS SIGN}": "-", "\xa0": " ", "\u202f": " ", "\u2019": "'"})

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class TextTable:
    """Cells as text, by column, with each row's line in the file."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]

    def problem(self, row: int, column: str, cause: str) -> BoundaryLensError:
        return BoundaryLensError(f"{self.path}, line {self.lines[row]}, column {column!r}: {cause}")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some number in the table can only mean as its decimal one."""
        marks = set()
        for cells in self.columns.values():
            if _NUMBER.fullmatch(cells[0].translate(_SPELLING)):
                fitting = (
                    _fitting_marks([cell])
                    for cell in cells[:_LINES_EXAMINED]
                    if not cell.isdecimal()
                )
                marks |= {found[0] for found in fitting if len(found) == 1}
        return marks

    def values(self, column: str) -> Array:
        """A column as numbers if most of it is, and otherwise as text."""
        cells = self.columns[column]
        try:
            numbers = np.array(cells, dtype=np.float64)
            # Beside decimal commas, 1.500 is fifteen hundred.
            if np.isfinite(numbers).all() and self._decimal_marks != {","}:
                return numbers
        except ValueError:
            pass
        if {cell.lower() for cell in cells} <= {"true", "false"}:
            return np.array([cell.lower() == "true" for cell in cells], dtype=np.float64)
        cells = [cell.translate(_SPELLING) for cell in cells]
        numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        present = sum(cell.lower() not in _MISSING for cell in cells)
        if 2 * sum(numeric) <= present:
            return np.array(self.columns[column], dtype=object)
        for row, cell in enumerate(cells):
            if not numeric[row] or "inf" in cell.lower():
                cause = "is missing" if cell.lower() in _MISSING else "is not a finite number"
                raise self.problem(row, column, f"{cell!r} {cause}; fill it in or delete the row")
        return self._localised(column, cells)

    def _localised(self, column: str, cells: list[str]) -> Array:
        marks = _fitting_marks(cells)
        marks = list(self._decimal_marks) if marks[1:] and len(self._decimal_marks) == 1 else marks
        doubtful = next((row for row, cell in enumerate(cells) if "," in cell), None)
        if not marks or (len(marks) == 2 and doubtful is not None):
            row = doubtful or 0
            raise self.problem(
                row,
                column,
                f"cannot tell which mark in {cells[row]!r} is the decimal one; "
                "save the numbers with a decimal point and no thousands separator",
            )
        grouping = str.maketrans("", "", "' ,.".replace(marks[0], ""))
        return np.array([c.translate(grouping).replace(",", ".") for c in cells], dtype=np.float64)


def _fitting_marks(cells: list[str]) -> list[str]:
    return [mark for mark, form in _GROUPED.items() if all(form.fullmatch(cell) for cell in cells)]


def read_delimited(path: Path) -> TextTable:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise BoundaryLensError(
            f"{path} is past the limit of {MAX_TABLE_BYTES >> 20} MB for a text table; "
            "take a sample of its rows, or save it as .npz or parquet"
        )
    with explained(f"cannot read {path} as UTF-8 text", "save it as 'CSV UTF-8'"):
        text = path.read_text("utf-8-sig")
    with explained(f"cannot read {path} as a table", "check its quotation marks"):
        separator = max(
            _SEPARATORS, key=lambda each: _regularity(_rows(text, each, _LINES_EXAMINED))
        )
        rows = _rows(text, separator, None)
    header, body = _header_and_body(path, rows)
    if len(header) > MAX_TABLE_COLUMNS:
        raise BoundaryLensError(
            f"{path} is past the limit of {MAX_TABLE_COLUMNS:,} columns; save it as .npz"
        )
    for line, cells in body:
        if any(cells[len(header) :]):
            raise BoundaryLensError(
                f"{path}, line {line}: {len(cells)} cells under a header of {len(header)}; "
                f"put cells that contain {separator!r} in quotation marks"
            )
        cells += [""] * (len(header) - len(cells))
    # A column without a name is a margin, or the row numbers that pandas and R write.
    columns = {name: [cells[n] for _, cells in body] for n, name in enumerate(header) if name}
    repeated = [name for name, n in Counter(map(canonical, header)).items() if name and n > 1]
    if repeated:
        raise BoundaryLensError(f"{path} has two columns named {repeated[0]!r}; rename one")
    return TextTable(path, columns, [line for line, _ in body])


def _rows(text: str, separator: str, limit: int | None) -> list[Row]:
    """The rows that hold anything, without trailing empty cells."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    for raw in islice(reader, limit):
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((reader.line_num, cells))
    return rows


def _regularity(rows: list[Row]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header_and_body(path: Path, rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The header is the first row about as full as the data; titles above it are not."""

    def filled(cells: list[str]) -> int:
        return sum(map(bool, cells))

    _, width = _regularity(rows[:_LINES_EXAMINED])
    usual = np.median([filled(cells) for _, cells in rows[:_LINES_EXAMINED]] or [0])
    for position, (line, cells) in enumerate(rows[:-1]):
        is_comment = cells[0].startswith("#") and len(cells) != width
        if len(cells) < width or filled(cells) < max(2, usual - 1) or is_comment:
            continue
        if sum(bool(re.fullmatch(r"-?\d*[.,]\d+", cell)) for cell in cells) or all(
            _NUMBER.fullmatch(cell) for cell in cells
        ):
            raise BoundaryLensError(
                f"{path}, line {line}: this looks like data, not a header; "
                "add a first row that names the columns"
            )
        body = [row for row in rows[position + 1 :] if row[1] != cells]
        comments = [row for row in body if len(row[1]) < width and row[1][0].startswith("#")]
        if body := [row for row in body if row not in comments]:
            return cells, body
    raise BoundaryLensError(
        f"{path} holds no table; it needs a header and rows of at least two columns, "
        "separated by commas, semicolons or tabs"
    )
