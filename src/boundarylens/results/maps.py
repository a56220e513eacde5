"""A picture of decision regions as numbers: what both papers produce."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.files import PathLike, check_format, check_suffix, replacing
from boundarylens.results.audit import Audit

_FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class BoundaryMap:
    """The predicted class over a grid, `labels[row of y, column of x]`, and what lies on it.

    `points` are the samples, or the three anchors of a plane. `fidelity` is the share of samples
    whose prediction the map shows. A field that does not apply to the `kind` of map is None.
    """

    x: Array
    y: Array
    labels: Array
    confidence: Array | None
    queries: int
    class_names: tuple[str, ...]
    kind: Literal["plane", "disagreement", "pair", "exact", "feature", "data"]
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
    # Feature maps and data maps
    point_predictions: Array | None = None
    point_nearness: Array | None = None  # to the slice: 1 on it, and toward 0 far from it
    features: tuple[str, ...] | None = None  # the axes' names
    x_categories: tuple[str, ...] | None = None  # the category at x = 0, 1, 2, ...
    y_categories: tuple[str, ...] | None = None
    held: dict[str, Any] | None = None  # each other feature's value; None is a missing one
    _placer: Callable[[Any], Array] | None = None

    def __repr__(self) -> str:
        return f"<BoundaryMap {self.title!r}: {self.kind}, {len(self.x)} x {len(self.y)}>"

    def _repr_png_(self) -> bytes:
        from boundarylens.plot.saving import map_png

        return map_png(self)

    def classes_at(self, points: Array) -> Array:
        """The class that the map shows at each (x, y), which is that of the nearest grid point."""
        column, row = (
            np.searchsorted((ticks[1:] + ticks[:-1]) / 2, along)
            for ticks, along in zip((self.x, self.y), np.asarray(points).T)
        )
        return self.labels[row, column]

    def place(self, samples: Any) -> Array:
        """The (n, 2) coordinates of any samples on a data map or a feature map, with no refit."""
        if self._placer is None:
            raise BoundaryLensError(
                "only a data map or a feature map can place samples, and not after it was loaded "
                "from a file, which does not hold the model; make the map again"
            )
        return self._placer(samples)

    def save(self, path: PathLike) -> None:
        """Write the numbers as .npz. `plot.map` and `plot.save` make the picture."""
        check_suffix(path, [".npz"])
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["_placer"]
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
