"""What the checkpoints' evidence says of each label together."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.questions.labels.label_noise import fit_noise
from boundarylens.runs.evidence import Evidence

# How much the discriminant counts, for a run that does not memorise and for one that does.
_FEATURES = (0.06, 0.3)
_MODEL, _FLIPS = 1.5, 0.3
_RAREST_FLIP = 0.01
# The discriminant is at most ten times too sure. Without that bound, classes that lie far apart
# would give every sample one score, and wrong labels would pass for overconfidence.
_LEAST_SCALE = 0.1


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
