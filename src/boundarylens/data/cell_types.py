"""The types and gaps of a file's columns: pandas' own, and numbers in local spellings besides."""

import io
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.text_table import NUMBER, ROWS_EXAMINED, TextTable, is_missing
from boundarylens.errors import warn

_GROUPED = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?(e[-+]?\d+)?", re.IGNORECASE),
}
_SPELLING = str.maketrans({"\N{MINUS SIGN}": "-", "\xa0": " ", "\u202f": " ", "\u2019": "'"})


def typed_columns(table: TextTable, names: Sequence[str]) -> dict[str, pd.Series]:
    """These columns as `pandas.read_csv` types them, unless their format has types of its own."""
    untyped = [name for name in names if name not in table.typed]
    marks = {mark for name in untyped for mark in _evident_marks(table.columns[name])}
    columns = dict(table.typed)
    for name, column in zip(untyped, _by_pandas(table, untyped)):
        # Beside decimal commas, 1.500 is fifteen hundred.
        if column.dtype.kind == "O" or (column.dtype.kind == "f" and marks == {","}):
            numbers = _local_numbers(table, name, marks)
            column = column if numbers is None else numbers
        columns[name] = column
    for name in names:
        if columns[name].dtype.kind == "f" and (infinite := np.isinf(columns[name])).any():
            cell = table.columns[name][row := int(infinite.argmax())]
            raise table.problem(
                row, name, f"{cell!r} is not a finite number; correct it or delete the row"
            )
    return {name: columns[name] for name in names}


def _by_pandas(table: TextTable, names: Sequence[str]) -> list[pd.Series]:
    if not names:
        return []
    cells = np.column_stack([table.columns[name] for name in names])
    if (spaced := np.broadcast_to(table.spaced, len(cells))).any():
        cells[spaced] = np.frompyfunc(str.lstrip, 1, 1)(cells[spaced])
    text = io.BytesIO("".join(map(_line, cells.tolist())).encode(errors="replace"))
    frame = pd.read_csv(text, header=None, skip_blank_lines=False, low_memory=False)
    return [column for _, column in frame.items()]


def _line(cells: list[str]) -> str:
    """Every cell in quotation marks, several times as fast as `csv.writer` does it."""
    if '"' in "".join(cells):
        cells = [cell.replace('"', '""') for cell in cells]
    return '"' + '","'.join(cells) + '"\n'


def _plain(cell: str) -> str:
    return cell.translate(_SPELLING).strip()


def _fitting_marks(cells: Sequence[str]) -> list[str]:
    return [mark for mark, form in _GROUPED.items() if all(map(form.fullmatch, cells))]


def _evident_marks(cells: Array) -> list[str]:
    """The mark that this column's numbers can only mean as their decimal one, if there is one."""
    ends = {*cells[:ROWS_EXAMINED], *cells[-ROWS_EXAMINED:]}
    marks = _fitting_marks([_plain(c) for c in ends if not (c.isdecimal() or is_missing(c))])
    return marks if len(marks) == 1 else []


def _local_numbers(table: TextTable, name: str, evident: set[str]) -> pd.Series | None:
    """The column as numbers, if that is all it holds beside marks for a gap such as "?"."""
    codes, distinct = pd.factorize(table.columns[name])
    cells = [_plain(cell) for cell in distinct]
    present = np.array([not is_missing(cell) for cell in cells])
    words = present & np.array([not NUMBER.fullmatch(cell) for cell in cells])
    if words.any():
        _note_few_words(table, name, words[codes], present[codes].sum())
        return None
    numbers = [cell for cell, known in zip(cells, present) if known]
    marks = _fitting_marks(numbers)
    if not (numbers and marks):  # dates such as 01.02.2020, or versions
        return None
    marks = list(evident) if marks[1:] and len(evident) == 1 else marks
    if marks[1:] and (doubtful := np.array(["," in cell for cell in cells])[codes]).any():
        row = int(doubtful.argmax())
        raise table.problem(
            row,
            name,
            f"cannot tell which mark in {cells[codes[row]]!r} is the decimal one; "
            "save the numbers with a decimal point and no thousands separator",
        )
    grouping = str.maketrans("", "", "' ,.".replace(marks[0], ""))
    numbers = [cell.translate(grouping).replace(",", ".") for cell in numbers]
    values = np.full(len(cells), np.nan)
    values[present] = list(map(float, numbers))
    is_whole = present.all() and all(re.fullmatch(r"[-+]?\d{1,15}", cell) for cell in numbers)
    return pd.Series(values[codes], dtype=np.int64 if is_whole else np.float64)


def _note_few_words(table: TextTable, name: str, words: Array, present: int) -> None:
    if words.sum() <= max(1, present // 100) < present / 2:
        cell = table.columns[name][row := int(words.argmax())]
        cause = f"{cell!r} is not a number, so the whole column is read as text, as pandas reads it"
        warn(str(table.problem(row, name, cause)))
