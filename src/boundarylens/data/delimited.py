"""The rows of a CSV or TSV file, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from boundarylens.data.text_table import ROWS_EXAMINED, TextTable, heads_texts, regularity, table_in
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import MAX_TABLE_BYTES

_SEPARATORS = ",;\t|"


def read_delimited(path: Path, text: str) -> TextTable:
    lines = io.StringIO(text, newline="").readlines()
    with _long_cells():
        dialect = _dialect(lines)
        # A quotation that is never closed takes in the empty line that is added here.
        reader = csv.reader([*lines, "\n"], **dialect)
        rows, ends = zip(*((row, reader.line_num) for row in reader))
        for start, end in zip((0, *ends), ends):
            if end - start > 1 and not _is_one_row(lines[start:end], dialect):
                raise BoundaryLensError(
                    f"{path}, line {start + 1}: a quotation mark opens a cell and none closes it; "
                    'put the whole cell in quotation marks, and write those inside it as ""'
                )
    return table_in(path, rows, ends)


@contextmanager
def _long_cells() -> Iterator[None]:
    before = csv.field_size_limit(MAX_TABLE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _dialect(lines: list[str]) -> dict[str, Any]:
    def top(separator: str, **options: Any) -> list[list[str]]:
        return list(islice(csv.reader(lines, delimiter=separator, **options), ROWS_EXAMINED))

    def fit(separator: str) -> tuple[int, int]:
        rows = top(separator, skipinitialspace=True)
        # With the wrong separator, or a mark that quotes nothing, the rows run into one.
        return max(regularity(rows), regularity(top(separator, quoting=csv.QUOTE_NONE)))

    separator = max(_SEPARATORS, key=fit)
    rows = [row for row in top(separator) if row]
    is_titled = fit(separator)[0] >= 0.9 * (len(rows) - 1)  # a table under a title such as "Review"
    if rows and heads_texts(rows[0]) and not is_titled and not any("\t" in each for each in lines):
        separator = "\t"  # which none of the texts holds, while any may hold a comma
    if separator == "\t" and _has_bare_quotes(lines):
        return {"delimiter": separator, "quoting": csv.QUOTE_NONE}
    quotes_late = any(re.match(' +"', cell) for row in top(separator) for cell in row[1:])
    return {"delimiter": separator, "skipinitialspace": quotes_late}


def _has_bare_quotes(lines: list[str]) -> bool:
    """Whether each line is a whole row of a TSV file although one opens a quotation and does not
    close it. Many such files quote nothing, and the mark would swallow the rows below."""
    unclosed = any(re.search(r'(^|\t) *"(""|[^"])*$', line) for line in lines if '"' in line)
    return unclosed and len({line.count("\t") for line in lines if line.strip()}) == 1


def _is_one_row(lines: list[str], dialect: dict[str, Any]) -> bool:
    """Whether the line breaks are inside a well-formed quotation, and not after a stray mark."""
    try:
        return bool(list(csv.reader(lines, strict=True, **dialect)))
    except csv.Error:
        return False
