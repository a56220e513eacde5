"""Finding the table in a CSV or TSV file, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.classes import canonical
from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.limits import MAX_TABLE_BYTES, MAX_TABLE_COLUMNS

_SEPARATORS = ",;\t|"
_LINES_EXAMINED, _SPARE_COLUMNS = 60, 8
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
_NUMBER = re.compile(r"[-+]?(\d[\d.,' ]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?(e[-+]?\d+)?", re.IGNORECASE),
}
_SPELLING = str.maketrans({"\N{MINUS SIGN}": "-", "\xa0": " ", "\u202f": " ", "\u2019": "'"})


@dataclass(frozen=True)
class TextTable:
    """Cells as text, by column, with each row's file and line."""

    paths: list[Path]
    columns: dict[str, list[str]]
    lines: list[int]

    def problem(self, row: int, column: str, cause: str) -> BoundaryLensError:
        where = f"{self.paths[row]}, line {self.lines[row]}, column {column!r}"
        return BoundaryLensError(f"{where}: {cause}")

    def place(self, row: int) -> str:
        return f"{self.paths[row]}:{self.lines[row]}"

    def above(self, other: "TextTable") -> "TextTable":
        """The rows of both, under this table's column names."""
        theirs = {canonical(name): cells for name, cells in other.columns.items()}
        if theirs.keys() != set(map(canonical, self.columns)):
            raise BoundaryLensError(
                f"the columns of {self.paths[0]} ({listing(self.columns)}) are not those of "
                f"{other.paths[0]} ({listing(other.columns)}); name them alike, or pass one file"
            )
        columns = {name: cells + theirs[canonical(name)] for name, cells in self.columns.items()}
        return TextTable(self.paths + other.paths, columns, self.lines + other.lines)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some number in the table can only mean as its decimal one."""
        marks = set()
        for cells in self.columns.values():
            first = next((cell for cell in cells if not is_missing(cell)), "")
            if _NUMBER.fullmatch(first.translate(_SPELLING)):
                fitting = (
                    _fitting_marks([cell])
                    for cell in cells[:_LINES_EXAMINED] + cells[-_LINES_EXAMINED:]
                    if not (cell.isdecimal() or is_missing(cell))
                )
                marks |= {found[0] for found in fitting if len(found) == 1}
        return marks

    def values(self, column: str) -> Array:
        """A column as numbers if most of it is, with NaN in its gaps, and otherwise as text."""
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
        present = np.array([not is_missing(cell) for cell in cells])
        if 2 * sum(numeric) <= present.sum() and any(cells):
            return np.array(self.columns[column], dtype=object)
        for row, cell in enumerate(cells):
            if present[row] and (not numeric[row] or "inf" in cell.lower()):
                cause = f"{cell!r} is not a finite number; correct it or delete the row"
                raise self.problem(row, column, cause)
        filled = [cell if known else "0" for cell, known in zip(cells, present)]
        return np.where(present, self._localised(column, filled), np.nan)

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


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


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
    top = text.split("\n", _LINES_EXAMINED)[:_LINES_EXAMINED]
    separator = max(_SEPARATORS, key=lambda each: _regularity(_widths(top, each)))
    width = _regularity(_widths(top, separator))[1]
    if width > MAX_TABLE_COLUMNS:
        raise BoundaryLensError(
            f"{path} is past the limit of {MAX_TABLE_COLUMNS:,} columns; save it as .npz"
        )
    with explained(f"cannot read {path} as a table", "check its quotation marks"):
        cells, lines = _cells(text, separator, max(_widths(top, separator)) + _SPARE_COLUMNS)
    header, body = _header_and_body(path, cells, lines, width)
    for row in np.flatnonzero(body & (cells[:, len(header) :] != "").any(axis=1)):
        raise BoundaryLensError(
            f"{path}, line {lines[row]}: {np.flatnonzero(cells[row])[-1] + 1} cells under a header "
            f"of {len(header)}; put cells that contain {separator!r} in quotation marks"
        )
    repeated = [name for name, n in Counter(map(canonical, header)).items() if name and n > 1]
    if repeated:
        raise BoundaryLensError(f"{path} has two columns named {repeated[0]!r}; rename one")
    # A column without a name is a margin, or the row numbers that pandas and R write.
    columns = {name: cells[body, n].tolist() for n, name in enumerate(header) if name}
    return TextTable([path] * int(body.sum()), columns, lines[body].tolist())


def _cells(text: str, separator: str, width: int) -> tuple[Array, Array]:
    """The rows that hold anything, as `width` texts each, and the line on which each ends."""
    numbered = io.StringIO(f"{separator.join(map(str, range(width)))}\n{text}")
    options: Any = {"dtype": object, "na_filter": False, "skip_blank_lines": False}
    options |= {"usecols": range(width), "index_col": False, "skipinitialspace": True}
    if separator == "\t" and _has_bare_quotes(text):
        options["quoting"] = csv.QUOTE_NONE
    raw = pd.read_csv(numbered, sep=separator, **options).to_numpy()
    lines = np.cumsum([1 + "".join(row).count("\n") for row in raw], dtype=int)
    cells = np.frompyfunc(str.strip, 1, 1)(raw)
    used = (cells != "").any(axis=1)
    return cells[used], lines[used]


def _has_bare_quotes(text: str) -> bool:
    """Whether each line is a whole row of a TSV file although one opens a quotation and does not
    close it. Many such files quote nothing, and the mark would swallow the rows below."""
    unclosed = re.search(r'(^|\t) *"(""|[^"\n])*$', text, flags=re.MULTILINE)
    return bool(unclosed) and len({line.count("\t") for line in text.split("\n") if line}) == 1


def _widths(lines: list[str], separator: str) -> list[int]:
    """Without quoted texts, and without the empty cells at a row's end."""
    bare = re.sub(r'(^|[,;\t|]) *"[^"]*"', r"\1x", "\n".join(lines), flags=re.MULTILINE)
    return [line.rstrip(f"{separator} ").count(separator) + 1 for line in bare.split("\n")]


def _regularity(widths: list[int]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    return max(((n, width) for width, n in Counter(widths).items() if width > 1), default=(0, 0))


def _header_and_body(path: Path, cells: Array, lines: Array, width: int) -> tuple[list[str], Array]:
    """The header is the first row about as full as the data; titles above it are not."""
    filled = cells != ""
    counts, widths = filled.sum(axis=1), filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    remarks = np.array([first.startswith("#") for first in cells[:, 0]], bool) & (widths != width)
    usual = np.median(counts[:_LINES_EXAMINED]) if len(counts) else 0
    for row in np.flatnonzero((widths >= width) & (counts >= max(2, usual - 1)) & ~remarks)[:1]:
        header = cells[row, : widths[row]].tolist()
        if any(re.fullmatch(r"-?\d*[.,]\d+", c) for c in header) or all(
            map(_NUMBER.fullmatch, header)
        ):
            raise BoundaryLensError(
                f"{path}, line {lines[row]}: this looks like data, not a header; "
                "add a first row that names the columns"
            )
        body = (lines > lines[row]) & (cells != cells[row]).any(axis=1)
        if (body := body & ~(remarks & (widths < width))).any():
            return header, body
    raise BoundaryLensError(
        f"{path} holds no table; it needs a header and rows of at least two columns, "
        "separated by commas, semicolons or tabs"
    )
