"""How much each checkpoint counts, and what their evidence says of each label together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.diagnosis.evidence import Evidence
from boundarylens.diagnosis.label_noise import fit_noise

# Each pair is for a run that does not memorise, and for one that does.
_FINAL_GAP = (0.05, 0.2)
_ACCURACY_SCALE = (0.01, 0.03)  # a checkpoint that is this much better counts e times as much
_FEATURES = (0.06, 0.3)  # how much the discriminant's log-probability counts
# Without test samples, the training accuracy tells which it is, and where the weight peaks.
_FINAL_FIT, _PEAK_FIT = (0.9, 0.97), (0.95, 0.75)
_MODEL, _FLIPS = 1.5, 0.3
_RAREST_FLIP = 0.01
# The discriminant is at most ten times too sure. Without that bound, classes that lie far apart
# would give every sample one score, and wrong labels would pass for overconfidence.
_LEAST_SCALE = 0.1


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


class Pool:
    """A weighted mean of evidence, on the classes of the first that is added."""

    def __init__(self, weighted: Iterable[tuple[float, Evidence]]) -> None:
        total = 0.0
        for weight, evidence in weighted:
            if not total:
                self.classes = evidence.classes.astype(np.int64)
                sums = np.zeros((2, *self.classes.shape), np.float32)
            sums += np.float32(weight) * self._aligned(evidence)
            total += weight
        self.model, self.features = sums / np.float32(total)

    def _aligned(self, evidence: Evidence) -> Array:
        """A class that is not among a checkpoint's rivals gets the weakest one's value."""
        values = np.stack([evidence.model, evidence.features]).astype(np.float32)
        aligned = np.broadcast_to(values[..., 1:].min(axis=2, keepdims=True), values.shape)
        for place in range(values.shape[2]):
            same = self.classes == evidence.classes[:, place, None]
            aligned = np.where(same, values[..., place, None], aligned)
        return aligned


@dataclass(frozen=True, eq=False)
class Judgement:
    """For each sample, the log-odds against its label and its likeliest class."""

    scores: Array
    suggested: Array
    wrong_count: int


def judge(pool: Pool, class_count: int, memorises: float) -> Judgement:
    """A judge that has learnt the wrong labels sees too few, so the higher estimate holds."""
    noise = max(
        fit_noise(pool.classes, pool.features, class_count, _LEAST_SCALE),
        fit_noise(pool.classes, pool.model, class_count),
        key=lambda each: each.rate,
    )
    support = _MODEL * pool.model + np.interp(memorises, (0, 1), _FEATURES) * pool.features
    support = support + _FLIPS * np.log(noise.flips + _RAREST_FLIP)
    suggested = np.take_along_axis(pool.classes, support.argmax(axis=1)[:, None], 1)[:, 0]
    doubted = int(np.count_nonzero(suggested != pool.classes[:, 0]))
    return Judgement(
        special.logsumexp(support[:, 1:], axis=1) - support[:, 0],
        suggested,
        min(doubted, round(noise.rate * len(suggested))),
    )
