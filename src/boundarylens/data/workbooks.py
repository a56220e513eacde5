"""The tables in an Excel workbook."""

import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.text_table import TABLE_NEEDS, NoTable, TextTable, check_size, table_in
from boundarylens.errors import explained


def sheet_tables(path: Path) -> dict[str, TextTable]:
    """The table of each sheet that has one. A line is a row's number in its sheet."""
    tables = {}
    for name, sheet in _sheets(path).items():
        with suppress(NoTable):
            tables[name] = _table(path, sheet)
    if not tables:
        raise NoTable(f"{path} holds no table; {TABLE_NEEDS}")
    return tables


def _sheets(path: Path) -> dict[str, pd.DataFrame]:
    """The cells of each sheet, by its name."""
    with explained(f"cannot read {path}", "check that it is a whole .xlsx file, with no password"):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        return pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )


def _text(cell: Any) -> str:
    """As a CSV file would have it. pandas gives NaN for an error such as #DIV/0!."""
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "#N/A" if cell != cell else str(cell)


def _table(path: Path, sheet: pd.DataFrame) -> TextTable:
    cells = sheet.to_numpy(object)
    texts = [list(map(_text, row)) for row in cells]
    table = table_in(path, texts, range(1, len(texts) + 1))
    body = cells[np.array(table.lines) - 1]
    columns = (pd.Series(np.where(each == "", np.nan, each)).infer_objects() for each in body.T)
    # A column with any text is typed as in a CSV file, as pandas does.
    typed = {name: each for name, each in zip(table.columns, columns) if each.dtype.kind != "O"}
    return replace(table, typed=typed)
