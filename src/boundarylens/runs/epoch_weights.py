"""How much each checkpoint of a run counts in judging its labels."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np
from scipy import special

from boundarylens.data.arrays import Array

# Each pair is for a run that does not memorise, and for one that does.
_FINAL_GAP = (0.05, 0.2)
_ACCURACY_SCALE = (0.01, 0.03)  # a checkpoint that is this much better counts e times as much
# Without test samples, the training accuracy tells which it is, and where the weight peaks.
_FINAL_FIT, _PEAK_FIT = (0.9, 0.97), (0.95, 0.75)


class Measured(Protocol):
    @property
    def train_accuracy(self) -> float: ...
    @property
    def test_accuracy(self) -> float | None: ...


M = TypeVar("M", bound=Measured)


def _gaps(checkpoints: Sequence[Measured]) -> Array:
    """Training minus test accuracy. Wrong labels make that negative until they are memorised,
    so it is counted from its lowest value so far."""
    gaps = np.array([each.train_accuracy - (each.test_accuracy or 0) for each in checkpoints])
    return gaps - np.minimum(np.minimum.accumulate(gaps), 0)


def memorising(checkpoints: Sequence[Measured]) -> float:
    """From 0 for a run that does not to 1 for one that does."""
    if checkpoints[0].test_accuracy is None:
        return float(np.interp(checkpoints[-1].train_accuracy, _FINAL_FIT, (0, 1)))
    return float(np.interp(_gaps(checkpoints)[-1], _FINAL_GAP, (0, 1)))


def epoch_weights(checkpoints: Sequence[Measured]) -> Array:
    """A checkpoint counts while it generalises and has not fitted every label. They sum to one."""
    fitted = np.array([each.train_accuracy for each in checkpoints])
    unfitted = np.log(1 - fitted + 1e-4)
    degree = memorising(checkpoints)
    if checkpoints[0].test_accuracy is None:
        peak = np.interp(degree, (0, 1), _PEAK_FIT)
        return special.softmax(unfitted + peak / (1 - peak) * np.log(fitted + 1e-4))
    merit = np.array([each.test_accuracy for each in checkpoints]) - degree * _gaps(checkpoints)
    return special.softmax(merit / np.interp(degree, (0, 1), _ACCURACY_SCALE) + unfitted)


def most_telling(checkpoints: Sequence[M], count: int) -> list[M]:
    """In order, those that count most and, given room, the last, which shows what is memorised."""
    if len(checkpoints) <= count:
        return list(checkpoints)
    weights = epoch_weights(checkpoints)
    if count > 2:
        weights[-1] = np.inf
    return [checkpoints[place] for place in np.sort(np.argsort(-weights, kind="stable")[:count])]
