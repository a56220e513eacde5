"""The reader's verdicts on labels, in a CSV file of their own."""

import csv
import hashlib
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.files import PathLike, check_destination, csv_text, write_text

COLUMNS = ("split", "index", "row", "file", "label", "mark", "sample")
DEFAULT_FILE = "marks.csv"

Key = tuple[str, str, str]


def sample_code(label: str, file: str | None, value: Array | None) -> str:
    """It tells a sample from another in the same row, as of other data or after a correction.

    It starts with a letter, so that a spreadsheet does not take it for a number.
    """
    content = file.encode(errors="backslashreplace") if file else b""
    if value is not None and not file:
        is_text = value.dtype == object
        content = ascii(list(map(str, value.flat))).encode() if is_text else value.tobytes()
    return "s" + hashlib.sha256(ascii(label).encode() + content).hexdigest()[:12]


def key_of(record: Mapping[str, Any]) -> Key:
    return record["split"], str(record["row"]), record["sample"]


class Marks:
    """The file is read before each change, so what others have written to it stays."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._lock = Path(path).expanduser().absolute(), threading.Lock()
        if self.path.suffix.lower() != ".csv" or self.path.is_dir():
            check_destination(path, [".csv"])
        self._read()

    def _read(self) -> tuple[list[str], list[list[str]]]:
        if not self.path.exists():
            return list(COLUMNS), []
        remedy = "name another file with --marks (marks=)"
        with (
            explained(f"cannot read the marks in {self.path}", remedy),
            self.path.open(encoding="utf-8-sig", newline="") as file,
        ):
            lines = filter(None, csv.reader(file))
            header = next(lines, list(COLUMNS))
            if tuple(header[: len(COLUMNS)]) != COLUMNS:
                raise BoundaryLensError(f"{self.path} is not a file of marks; {remedy}")
            return header, [row + [""] * (len(header) - len(row)) for row in lines]

    def all(self) -> dict[Key, str]:
        records = (dict(zip(COLUMNS, row)) for row in self._read()[1])
        return {key_of(each): each["mark"] for each in records if each["mark"]}

    def text(self) -> str:
        return csv_text(*self._read())

    def set(self, record: Mapping[str, Any]) -> None:
        """`record` has the `COLUMNS`. An empty mark removes its row, unless that has a comment."""
        with self._lock:
            check_destination(self.path, [".csv"])
            header, rows = self._read()
            keys = [key_of(dict(zip(COLUMNS, row))) for row in rows]
            place = keys.index(key_of(record)) if key_of(record) in keys else len(rows)
            added = rows[place][len(COLUMNS) :] if place < len(rows) else []
            row = [*(record[name] for name in COLUMNS), *added]
            rows = [each for n, each in enumerate(rows) if n == place or keys[n] != key_of(record)]
            rows[place : place + 1] = [row] * bool(record["mark"] or any(added))
            write_text(self.path, csv_text(header, rows))
