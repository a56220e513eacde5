"""The feature map of the columns that a row's flip changes, with the row and the flip on it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boundarylens.boundaries.feature_map import FeatureSpace
from boundarylens.boundaries.nearest_result import NearestBoundary
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.planes.plane import blendable
from boundarylens.results.maps import BoundaryMap

_FEWEST, _AROUND, _RESOLUTION = 30, 300, 120
_ROOM, _LEAST_ROOM = 3, 0.5  # to each side, in lengths of the change and in standard deviations


@dataclass(frozen=True, eq=False)
class FlipMap:
    """The other columns are held as in the flip. It `is_whole` if it shows all that change."""

    map: BoundaryMap
    ends: Array
    is_whole: bool


def flip_map(
    model: Classifier, crossing: NearestBoundary, train: Samples, weights: Array | None
) -> FlipMap | None:
    """Beside a lone changed column it shows the one with the largest of `weights`.

    It is None if the row or its flip has no place on the map, as a rare category has not.
    """
    row, flip = blendable(crossing.samples, np.arange(1)), crossing.points[:1]
    names, is_present = train.column_names(), (row == row)[0]
    leading = [names.index(name) for name, *_ in crossing.changes(0) if name in names]
    changed = list(dict.fromkeys([*leading, *np.flatnonzero((row != flip)[0] & is_present)]))
    further: Any = () if weights is None else np.argsort(-weights * is_present, kind="stable")[:2]
    shown = list(dict.fromkeys([*changed, *(n for n in further if is_present[n])]))[:2]
    others = _around(train, shown, row[0], flip[0])
    table = train.subset(np.r_[0, 0, others])
    table.inputs = np.concatenate([row, flip, blendable(train, others)])
    found = FeatureSpace([model], table, labeled=True).maps(shown, 1, _RESOLUTION, exact=False)[0]
    if found.point_rows is None or found.point_rows[:2].tolist() != [0, 1]:
        return None
    per_point = ("points", "point_labels", "point_rows", "point_predictions", "point_nearness")
    rest = {key: each[2:] for key in per_point if (each := getattr(found, key)) is not None}
    return FlipMap(replace(found, **rest, _placer=None), found.points[:2], len(changed) <= 2)


def _around(train: Samples, shown: list[int], row: Array, flip: Array) -> Array:
    """Rows that lie so near in the shown columns that the change fills some of the map."""
    assert train.quantities is not None
    away = np.zeros(len(train))
    for column in (each for each in shown if train.quantities[each]):
        values = train.column(column).astype(float)
        reach = max(_ROOM * abs(flip[column] - row[column]), _LEAST_ROOM * np.nanstd(values))
        away = np.maximum(away, np.abs(values - row[column]) / (reach or 1))
    order = np.random.default_rng(0).permutation(len(train))
    count = int(np.clip(np.sum(away <= 1), _FEWEST, _AROUND))
    return order[np.argsort(np.maximum(away[order], 1), kind="stable")[:count]]
