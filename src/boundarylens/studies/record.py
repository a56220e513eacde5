"""The file that says what a study's folder holds."""

from pathlib import Path
from typing import Any

from boundarylens.files import check_format, read_json, write_json

_FILE = "study.json"
_HEADER: dict[str, Any] = {"format": "boundarylens-study", "version": 1}


def is_study(folder: Path) -> bool:
    return (folder / _FILE).is_file()


def read_record(folder: Path) -> dict[str, Any]:
    record = read_json(folder / _FILE)
    check_format(record, folder, "study", _HEADER["version"])
    return record


def write_record(folder: Path, record: dict[str, Any]) -> dict[str, Any]:
    write_json(folder / _FILE, _HEADER | record)
    return read_record(folder)
