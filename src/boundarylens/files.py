"""Writing a file so that a failure leaves the earlier one whole."""

import csv
import io
import json
import math
import os
import re
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.inputs import refuse_input
from boundarylens.interrupts import uninterrupted

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"
_FORMULA = frozenset("=+-@\t\r")  # how one starts


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a path beside `path` to write to, and rename it over `path` on success.

    A failure or Ctrl-C leaves nothing behind, not even the folders that were made for it.
    """
    target = Path(path).expanduser()
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        refuse_input(target, in_folders=False)  # a run's writer does replace the run's own files
        made = [folder for folder in target.parents if not folder.exists()]
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(target)
        finally:
            with uninterrupted(), suppress(OSError):  # a folder that holds a file stays
                partial.unlink(missing_ok=True)
                for folder in made:
                    folder.rmdir()
    except OSError as error:
        raise BoundaryLensError(
            f"cannot write {target} ({error.strerror or error}); "
            "check the path, its permissions and the free space"
        ) from error


def write_bytes(path: PathLike, content: bytes) -> None:
    with uninterrupted(), replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))  # a file's name may not be Unicode


def json_ready(value: Any) -> Any:
    """Plain lists, dicts and numbers, with null where JSON has no NaN or infinity."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: json_ready(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: PathLike, value: Any) -> None:
    write_text(path, json.dumps(json_ready(value), indent=1, ensure_ascii=False) + "\n")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [_inert(cell) if isinstance(cell, str) and cell[:1] in _FORMULA else cell for cell in row]
        for row in (header, *rows)
    )
    return f"\ufeff{text.getvalue()}"  # the byte-order mark makes spreadsheets read it as UTF-8


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_text(path, csv_text(header, rows))


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula. The class -1 is none."""
    return cell if re.fullmatch(r"[-+]\d+(\.\d+)?", cell) else f"'{cell}"


def check_suffix(path: PathLike, allowed: Collection[str]) -> str:
    """Return the lower-case suffix of an output path, which must be one of `allowed`.

    Every path that a user names for a result comes through here, so it also refuses an input.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        raise BoundaryLensError(f"cannot write {path}: end its name with one of {listing(allowed)}")
    refuse_input(Path(path).expanduser(), in_folders=True)
    return suffix


def check_destination(path: PathLike, allowed: Collection[str]) -> str:
    """`check_suffix`, and that the file could be written: worth knowing before long work."""
    suffix, target = check_suffix(path, allowed), Path(path).expanduser().absolute()
    folder = next(parent for parent in target.parents if parent.exists())
    if target.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise BoundaryLensError(
            f"cannot write {path}; name a file in a folder that you can write to"
        )
    return suffix


def read_json(path: PathLike) -> Any:
    with explained(f"cannot read {path}", "check that it exists and is whole"):
        return json.loads(Path(path).expanduser().read_bytes())


def check_format(record: Any, path: PathLike, name: str, version: int) -> None:
    """Refuse a stored record of another kind, or from a later release."""
    if not isinstance(record, dict) or record.get("format") != f"boundarylens-{name}":
        raise BoundaryLensError(f"{path} is not a boundarylens {name}; check the path")
    if not isinstance(record.get("version"), int) or record["version"] > version:
        raise BoundaryLensError(
            f"{path} has {name} format {record.get('version')}, newer than the format {version} "
            "that this release reads; upgrade boundarylens"
        )
