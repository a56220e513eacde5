"""What the checkpoints' evidence says of each label together."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.questions.labels.counting import Count, counted, tied_share
from boundarylens.questions.labels.label_noise import fit_noise
from boundarylens.runs.evidence import Evidence

# How much the discriminant counts, for a run that does not memorise and for one that does.
_FEATURES = (0.06, 0.3)
_MODEL, _FLIPS = 1.5, 0.3
_FEWEST = 8  # samples of the usual class, for a discriminant to place it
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
    count: Count


def count_in(pool: Pool, class_count: int, test_error: float = 0) -> Count:
    """A judge that has learnt the wrong labels sees too few, so the one that proves more holds."""
    credit = (1 - tied_share(pool.classes, pool.model)) ** 2
    own, *others = (
        counted(pool.classes, each, class_count, credit, test_error) for each in _opinions(pool)
    )
    return max([own, *(each for each in others if each.outcome == "found")], key=lambda c: c.low)


def judge(pool: Pool, class_count: int, memorises: float, test_error: float) -> Judgement:
    opinions = list(zip(_opinions(pool), (1e-5, _LEAST_SCALE)))
    noise = max(
        (fit_noise(pool.classes, scores, class_count, least) for scores, least in opinions),
        key=lambda each: each.rate,
    )
    weights = _MODEL, np.interp(memorises, (0, 1), _FEATURES)
    support = _FLIPS * np.log(noise.flips + _RAREST_FLIP)
    support = support + sum(weight * scores for weight, (scores, _) in zip(weights, opinions))
    suggested = np.take_along_axis(pool.classes, support.argmax(axis=1)[:, None], 1)[:, 0]
    count = count_in(pool, class_count, test_error)
    estimate, doubted = count.estimate, int(np.count_nonzero(suggested != pool.classes[:, 0]))
    if count.outcome == "found":  # only then can the fitted flips be believed
        fitted = np.clip(noise.rate * count.samples, count.low, count.high)
        estimate = round((estimate + fitted) / 2)
    low, estimate = min(doubted, count.low), min(doubted, estimate)
    return Judgement(
        special.logsumexp(support[:, 1:], axis=1) - support[:, 0],
        suggested,
        replace(count, low=low, estimate=estimate),
    )


def _opinions(pool: Pool) -> list[Array]:
    """The discriminant's counts unless it is the same, or is lost among too many classes."""
    own, second = (np.mean(each.argmax(axis=1) == 0) for each in (pool.model, pool.features))
    is_lost = second < own / 2 or np.median(np.unique_counts(pool.classes[:, 0]).counts) < _FEWEST
    is_of_use = not is_lost and not np.allclose(pool.model, pool.features, 1e-2, 1e-3)
    return [pool.model, pool.features] if is_of_use else [pool.model]
