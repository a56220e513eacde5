"""A picture of decision regions as numbers: what both papers produce."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.errors import explained
from boundarylens.files import PathLike, check_format, check_suffix, replacing
from boundarylens.results.audit import Audit

_FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class BoundaryMap:
    """The predicted class over a grid, `labels[row of y, column of x]`, and what lies on it.

    `points` are the samples of a pair map, or the three anchors of a plane. A field that does
    not apply to the `kind` of map is None.
    """

    x: Array
    y: Array
    labels: Array
    confidence: Array | None
    queries: int
    class_names: tuple[str, ...]
    kind: Literal["plane", "disagreement", "pair", "exact"]
    title: str
    points: Array
    point_labels: Array | None = None
    # Planes
    images: Array | None = None
    mislabeled: Array | None = None
    disputed: Array | None = None
    audit: Audit | None = None
    # Pairs
    classes: tuple[int, ...] | None = None
    point_rows: Array | None = None
    supported: Array | None = None
    fidelity: float | None = None
    accuracy: float | None = None
    recall: tuple[float, ...] | None = None
    engine: str | None = None  # "original" or "fused", where a model was queried
    notes: tuple[str, ...] = ()  # what was held fixed or left out, as sentences

    def __repr__(self) -> str:
        return f"<BoundaryMap {self.title!r}: {self.kind}, {len(self.x)} x {len(self.y)}>"

    def _repr_png_(self) -> bytes:
        from boundarylens.plot.saving import map_png

        return map_png(self)

    def save(self, path: PathLike) -> None:
        """Write the numbers as .npz. `plot.map` and `plot.save` make the picture."""
        check_suffix(path, [".npz"])
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: Any = {k: v for k, v in values.items() if isinstance(v, np.ndarray)}
        rest = {key: value for key, value in values.items() if key not in arrays}
        rest |= {"format": "boundarylens-map", "version": _FORMAT_VERSION}
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, description=json.dumps(rest, default=asdict), **arrays)

    @classmethod
    def load(cls, path: PathLike) -> "BoundaryMap":
        with explained(f"cannot read {path}", "pass a file that BoundaryMap.save wrote"):
            with np.load(Path(path).expanduser()) as file:
                values: dict[str, Any] = dict(file)
            rest = json.loads(str(values.pop("description")))
            check_format(rest, path, "map", _FORMAT_VERSION)
            del rest["format"], rest["version"]
            values |= {k: tuple(v) if isinstance(v, list) else v for k, v in rest.items()}
            values["audit"] = values["audit"] and Audit(**values["audit"])
            return cls(**values)
