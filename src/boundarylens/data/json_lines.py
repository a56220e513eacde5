"""The table in a JSON Lines file: an object on each line, whose keys are the columns."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.text_table import NoTable, TextTable, column_names
from boundarylens.errors import BoundaryLensError, explained

_REMEDY = "a .jsonl file has one whole JSON object on each line"


def read_json_lines(path: Path, text: str) -> TextTable:
    lines = {n: line for n, line in enumerate(io.StringIO(text, None), 1) if line.strip()}
    records = [_record(f"{path}, line {n}", line) for n, line in lines.items()]
    keys = list({key: None for record in records for key in record})
    if not keys:
        raise NoTable(f"{path} holds no table; {_REMEDY}")
    names = dict(zip(column_names(path, keys), keys))
    with explained(f"cannot read {path}", _REMEDY):
        frame = pd.read_json(io.StringIO("".join(lines.values())), lines=True, precise_float=True)
    columns, typed = {}, {}
    for (name, key), (_, column) in zip(names.items(), frame.items()):
        cells = [record.get(key) for record in records]
        columns[name] = np.array(list(map(_text, cells)), dtype=object)
        # Numbers among texts such as "n/a" are typed as in a CSV file.
        if not pd.api.types.infer_dtype(column).startswith("mixed") or _is_nested(cells):
            typed[name] = column
    return TextTable([path] * len(lines), list(lines), columns, names, typed)


def _record(place: str, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise BoundaryLensError(f"{place}: this is not JSON ({error.msg}); {_REMEDY}") from error
    if not isinstance(record, dict):
        raise BoundaryLensError(f"{place}: this is not a JSON object; {_REMEDY}")
    return record


def _is_nested(cells: list[Any]) -> bool:
    return any(isinstance(cell, list | dict) for cell in cells)


def _text(cell: Any) -> str:
    return "null" if cell is None else str(cell)
