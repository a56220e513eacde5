"""Planes on which a changed prediction can be seen as a boundary that moved."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.samples import Samples
from boundarylens.diagnosis.changes import Changes
from boundarylens.diagnosis.shifts import Shift
from boundarylens.errors import BoundaryLensError
from boundarylens.planes.plane import Planes
from boundarylens.planes.plane_map import plane_maps
from boundarylens.results.maps import BoundaryMap

_HEAVY = 5e8  # multiplications an input


def are_heavy(models: Sequence[Classifier]) -> bool:
    return max(model.multiplications for model in models) > _HEAVY


def planes_through_changes(
    models: Sequence[Classifier], samples: Samples, changes: Changes, shifts: Sequence[Shift]
) -> list[tuple[int, list[BoundaryMap]]]:
    """For the leading pairs: a regressed sample, and both models' maps of a plane through it.

    The other two anchors are samples of either class that both models put in it.
    """
    old, new = changes.old.predictions, changes.new.predictions
    moved = changes.regressed if changes.has_labels else changes.changed
    steady = (old == new) & (old == changes.labels if changes.has_labels else True)
    count, resolution = (1, 50) if are_heavy(models) else (3, 100)
    rng, found = np.random.default_rng(0), list[tuple[int, list[BoundaryMap]]]()
    for shift in shifts:
        crossing = moved[np.isin(old[moved], shift.classes) & np.isin(new[moved], shift.classes)]
        pools = [crossing, *(np.flatnonzero(steady & (old == c)) for c in shift.classes)]
        if len(found) < count and all(map(len, pools)):
            row, *others = (int(rng.choice(pool)) for pool in pools)
            with suppress(BoundaryLensError):  # three samples on a line
                plane = Planes(samples, [[*others, row]], padding=0.2)[0]
                plane.labeled = changes.has_labels
                found.append((row, plane_maps(models, plane, resolution, exact=False)))
    return found
