"""A row or a text that the reader changes: what the models then say, and where it then lies."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.boundaries.feature_queries import grid_over
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.explorer import limits
from boundarylens.explorer.bench import Chosen, Desk, packed
from boundarylens.explorer.choosing import feature_map
from boundarylens.explorer.requests import Edit
from boundarylens.planes.columns import column_roles
from boundarylens.plot.whole_maps import cell_strength
from boundarylens.questions.overview.payload import as_drawn
from boundarylens.report.packing import Packer
from boundarylens.results.maps import BoundaryMap, at_threshold

_MOST_OFFERED = 200  # categories; a column of more is typed


def _text(cell: Any) -> str:
    """Unlike a caption's, it has every digit."""
    if cell != cell:
        return ""
    return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)


def _kinds(desk: Desk) -> dict[str, tuple[int, type | dict[str, Any]]]:
    """For each column, its position and what it takes: a float, a str, or one of some values."""
    if "kinds" not in desk.kept:
        train = desk.splits["train"].samples
        assert train is not None
        splits = [desk.model.complete(e.samples) for e in desk.splits.values() if e.samples]
        quantities = column_roles(desk.model, train)[1]

        def kind(column: int) -> type | dict[str, Any]:
            if quantities[column]:
                return float
            cells = pd.unique(np.concatenate([each.column(column) for each in splits]))
            if len(cells) > _MOST_OFFERED:
                return str if any(isinstance(cell, str) for cell in cells) else float
            return dict(sorted({_text(cell): cell for cell in cells}.items()))

        columns = islice(splits[0].shown_columns().items(), limits.COLUMNS)
        desk.kept["kinds"] = {name: (n, kind(n)) for name, n in columns}
    return desk.kept["kinds"]


def form(desk: Desk, chosen: Chosen) -> dict[str, Any] | None:
    """What can be edited, with its present values."""
    alone = desk.model.complete(chosen.alone)
    value = alone.take([0])[0]
    if alone.kind == "text":
        return {"text": str(value)}
    if alone.quantities is None:
        return None
    fields = [
        {"name": name, "value": _text(value[n]), "options": None if k in (float, str) else list(k)}  # type: ignore[arg-type]
        for name, (n, k) in _kinds(desk).items()
    ]
    return {"fields": fields, "leftOut": len(alone.shown_columns()) - len(fields)}


def _cell(name: str, text: str, kind: type | Mapping[str, Any]) -> Any:
    if isinstance(kind, Mapping):
        if text not in kind:
            raise unknown(f"category of {name}", text, kind)
        return kind[text]
    if kind is str or not text.strip():
        return text if text.strip() else np.nan
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise BoundaryLensError(f"{name} takes a number, or nothing if it is missing, not {text!r}")


def _edited(desk: Desk, chosen: Chosen, request: Edit) -> Samples:
    alone = desk.model.complete(chosen.alone)
    inputs = alone.take([0]).copy()
    if alone.kind == "text" and request.text is not None:
        inputs[0] = request.text
    elif request.text is not None or (request.cells and alone.quantities is None):
        raise BoundaryLensError("only a text has a text to edit, and only a table's row has cells")
    for name, text in request.cells.items():
        if name not in (kinds := _kinds(desk)):
            raise unknown("column", name, kinds)
        cell = _cell(name, text, kinds[name][1])
        if inputs.dtype.kind in "biu" and not _fits(cell, inputs.dtype):
            inputs = inputs.astype(np.float64)
        inputs[0, kinds[name][0]] = cell
    alone.inputs = inputs  # a subset is a copy
    return alone


def _fits(number: float, dtype: np.dtype) -> bool:
    with np.errstate(invalid="ignore"):
        return bool(np.array(number).astype(dtype) == number)


def edit(desk: Desk, request: Edit) -> Iterator[str]:
    """The models' answers come first, then the place on the map, with its regions for this row."""
    chosen = desk.chosen(request.sample)
    edited, packer = _edited(desk, chosen, request), Packer()
    found: dict[str, Any] = {"answers": desk.panel.answers(edited)}
    found["edits"] = request.model_dump(include={"text", "cells", "columns"})
    yield packed(found)
    both = _edited(desk, chosen, Edit(sample=request.sample)), edited
    if request.columns is None:
        place = desk.inquiry.placers[desk.number]
        key = "place", request.sample
        start = desk.kept[key] if key in desk.kept else place(both[0])[0]
        is_same = not request.cells and request.text is None
        desk.kept[key], found["places"] = start, [start, start if is_same else place(edited)[0]]
    else:
        shown = feature_map(desk, request.columns)
        rows = np.concatenate([each.take([0]) for each in both])
        along = [axis.coordinates(rows[:, axis.column]) for axis in shown._slice.axes]
        found["places"] = as_drawn(shown, np.column_stack([*along, np.zeros(2)][:2]))[0]
        found["regions"] = _regions(desk, shown, rows[1], packer)
    yield packed(found, packer)


def _regions(desk: Desk, shown: BoundaryMap, row: Array, packer: Packer) -> dict[str, Any]:
    """The map with the other columns as in this row, so that its point lies in its own class."""
    model, scores = desk.model, desk.subject.held_out.logits[shown.point_rows]
    grid = grid_over(model, row, shown._slice.axes, shown.points, scores, exact=False)
    own = replace(shown, labels=grid.labels, confidence=grid.confidence, threshold=None)
    strength = cell_strength(at_threshold(own, model.threshold))
    return {
        "labels": packer.array(grid.labels, "uint16"),
        "strength": packer.array(np.round(100 * strength), "uint8"),
    }
