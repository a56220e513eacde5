"""Planes on which a changed prediction can be seen as a boundary that moved."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.planes.columns import for_blending
from boundarylens.planes.comparison import compare
from boundarylens.planes.plane import Planes
from boundarylens.planes.plane_map import plane_maps
from boundarylens.questions.changes.compared import Compared
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.scores import Score

_HEAVY = 5e8  # multiplications an input


def _are_heavy(models: Sequence[Classifier]) -> bool:
    return max(model.multiplications for model in models) > _HEAVY


def planes_through_changes(
    models: Sequence[Classifier], samples: Samples, changes: Compared
) -> list[tuple[int, list[BoundaryMap]]]:
    """For the leading pairs: a regressed sample, and both models' maps of a plane through it.

    The other two anchors are samples of either class that both models put in it.
    """
    if samples.kind == "text":  # the changed texts say more, and a long one's plane takes minutes
        return []
    old, new = changes.old.predictions, changes.new.predictions
    moved = changes.regressed if changes.has_labels else changes.changed
    steady = (old == new) & (old == changes.labels if changes.has_labels else True)
    count, resolution = (1, 50) if _are_heavy(models) else (3, 100)
    rng, found = np.random.default_rng(0), list[tuple[int, list[BoundaryMap]]]()
    for shift in changes.shifts:
        crossing = moved[np.isin(old[moved], shift.classes) & np.isin(new[moved], shift.classes)]
        pools = [crossing, *(np.flatnonzero(steady & (old == c)) for c in shift.classes)]
        if len(found) < count and all(map(len, pools)):
            row, *others = (int(rng.choice(pool)) for pool in pools)
            with suppress(BoundaryLensError):  # three samples on a line
                plane = Planes(samples, [[*others, row]], padding=0.2)[0]
                plane.labeled = changes.has_labels
                found.append((row, plane_maps(models, plane, resolution, exact=False)))
    return found


def region_agreement(
    models: Sequence[Classifier], samples: Samples, changes: Compared
) -> Score | None:
    if samples.kind == "text":
        return None
    precision = 0.03 if _are_heavy(models) else 0.01
    groups = {each.name: [model] for each, model in zip((changes.old, changes.new), models)}
    try:
        samples = for_blending(models, samples)
        return compare(groups, samples, precision, "any", 0, changes.has_labels).score(0, 1)
    except BoundaryLensError:  # a model that takes only valid inputs
        return None
