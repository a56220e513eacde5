"""Which files are tables, and which reader takes each."""

import gzip
from pathlib import Path

from boundarylens.data.delimited import read_delimited
from boundarylens.data.json_lines import read_json_lines
from boundarylens.data.text_table import TextTable, check_size
from boundarylens.data.workbooks import sheet_tables
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.limits import MAX_TABLE_BYTES

_JSON_LINES = (".jsonl", ".ndjson")
_TEXTS = (".csv", ".tsv", ".tab", ".txt", *_JSON_LINES)
_SUFFIXES = (".xlsx", *_TEXTS, *(f"{suffix}.gz" for suffix in _TEXTS))


def table_suffix(path: Path) -> str | None:
    """
    >>> table_suffix(Path("v1.2.CSV.gz")), table_suffix(Path("images.tar.gz"))
    ('.csv.gz', None)
    """
    return next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)


def tables_in(path: Path) -> dict[str, TextTable]:
    """A file's one table, or those of a workbook by the names of their sheets."""
    suffix = table_suffix(path) or ""
    if suffix == ".xlsx":
        return sheet_tables(path)
    read = read_json_lines if suffix.startswith(_JSON_LINES) else read_delimited
    return {path.name: read(path, _text(path, is_packed=suffix.endswith(".gz")))}


def _text(path: Path, is_packed: bool) -> str:
    check_size(path, path.stat().st_size)
    with (
        explained(f"cannot read {path}", "check that the file is whole"),
        gzip.open(path) if is_packed else path.open("rb") as file,
    ):
        content = file.read(MAX_TABLE_BYTES + 1 if is_packed else -1)
    check_size(path, len(content))
    with explained(f"cannot read {path} as UTF-8 text", "save it as UTF-8 ('CSV UTF-8' in Excel)"):
        text = content.decode("utf-8-sig")
    if (position := text.find("\0")) >= 0:  # pandas would end the cell there
        line = text.count("\n", 0, position) + 1
        raise BoundaryLensError(
            f"{path}, line {line}: there is a NUL character; remove it, or save the file as UTF-8"
        )
    return text
