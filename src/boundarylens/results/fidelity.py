"""How much of a model's predictions a feature map or a data map shows, and what it loses."""

from dataclasses import replace
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.results.maps import BoundaryMap

_FEWEST_LOST, _NAMED = 3, 3


def one_color_fidelity(predictions: Array) -> float:
    """The fidelity of a map that shows the commonest prediction everywhere.

    >>> one_color_fidelity(np.array([0, 0, 0, 2]))
    0.75
    """
    return float(np.bincount(predictions).max() / len(predictions))


def lost_classes(found: BoundaryMap) -> dict[int, tuple[int, int]]:
    """Those of whose predictions the map shows at most half: how many it shows, and of how many."""
    predicted: Any = found.point_predictions
    counts = np.bincount(predicted)
    shown = np.bincount(predicted[found.classes_at(found.points) == predicted], None, len(counts))
    lost = np.flatnonzero((counts >= _FEWEST_LOST) & (2 * shown <= counts))
    ranked = lost[np.argsort(shown[lost] / counts[lost], kind="stable")]
    return {int(index): (int(shown[index]), int(counts[index])) for index in ranked}


def loss_note(found: BoundaryMap) -> list[str]:
    lost = list(lost_classes(found).items())
    each = [
        f"{shown:,} of the {count:,} samples predicted as {found.class_names[index]}"
        for index, (shown, count) in lost[:_NAMED]
    ]
    what = "a class" if len(lost) == 1 else f"{len(lost):,} classes"
    return [f"The map loses {what}: it shows {', and '.join(each)}."] if lost else []


def with_fidelity(found: BoundaryMap) -> BoundaryMap:
    """Measured on the picture itself, so that a grid too coarse for the samples counts too."""
    predicted: Any = found.point_predictions
    return replace(
        found,
        fidelity=float(np.mean(found.classes_at(found.points) == predicted)),
        one_color_fidelity=one_color_fidelity(predicted),
        notes=(*found.notes, *loss_note(found)),
    )
