"""From the evidence of several checkpoints to the odds that each label is wrong."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import optimize, special

from boundarylens.data.arrays import Array
from boundarylens.diagnosis.evidence import Evidence

_ACCURACY_SCALE = 0.02  # a checkpoint that is this much more accurate counts e times as much
_WITHOUT_TEST = 3  # the weight then peaks at a training accuracy of 3 / 4
_MODEL, _FEATURES, _FLIPS = 1.5, 0.3, 0.3  # how much each kind of log-probability counts
_RAREST_FLIP = 0.01
_PRIOR_SAMPLES = 20  # in each class, that hold its flips toward uniform ones
_STEPS = 30
_MOST_SAMPLES = 50_000  # for fitting the noise


class Measured(Protocol):
    @property
    def train_accuracy(self) -> float: ...
    @property
    def test_accuracy(self) -> float | None: ...


def epoch_weights(checkpoints: Sequence[Measured], split: str = "train") -> Array:
    """How much each checkpoint counts. The weights sum to one.

    On training samples it counts while it generalises and has not yet fitted every label.
    """
    fitted = np.array([each.train_accuracy for each in checkpoints])
    unfitted = np.log(1 - fitted + 1e-4)
    if checkpoints[0].test_accuracy is None:
        return special.softmax(unfitted + _WITHOUT_TEST * np.log(fitted + 1e-4))
    held = np.array([each.test_accuracy for each in checkpoints])
    if split == "test":
        return special.softmax(held / _ACCURACY_SCALE)
    merit = held - np.maximum(fitted - held, 0) / 2
    return special.softmax(merit / _ACCURACY_SCALE + unfitted)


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


@dataclass(frozen=True)
class Noise:
    """`rate` is the share of wrong labels, and `flips[i, j]` the chance that a sample of the
    class in place j of row i gets the label of row i."""

    rate: float
    flips: Array


def fit_noise(classes: Array, scores: Array, class_count: int) -> Noise:
    """Expectation-maximisation for labels drawn as: class ~ softmax(t * scores), label ~ T[class].

    The temperature t accounts for the disagreement between scores and labels that fades as the
    scores grow sure. What does not fade is left to the flips T.
    """
    pairs, cells = np.unique(classes * class_count + classes[:, :1], return_inverse=True)
    source, given = np.divmod(pairs, class_count)
    cells, kept = cells.reshape(classes.shape), source == given
    rows = slice(None, None, -(-len(classes) // _MOST_SAMPLES))
    used, scores = cells[rows], scores[rows] - scores[rows].max(axis=1, keepdims=True)
    unlisted = min(class_count - classes.shape[1], classes.shape[1]) / 2

    def chances(temperature: float) -> Array:
        odds = np.exp(temperature * scores.astype(np.float64)) + 1e-300
        return odds / (odds.sum(axis=1) + unlisted * odds[:, 1:].min(axis=1))[:, None]

    def likelihoods(joint: Array, prior: Array) -> Array:
        return joint.sum(axis=1) + np.maximum(1 - prior.sum(axis=1), 0) * rate / class_count

    def surprise(log_temperature: float) -> float:
        prior = chances(np.exp(log_temperature))
        return -float(np.log(likelihoods(prior * flips[used], prior)).sum())

    rate = 0.1
    flips = np.where(kept, 1 - rate, rate / (class_count - 1))
    for step in range(_STEPS):
        if step % 5 == 0:
            best = optimize.minimize_scalar(surprise, bounds=(-6, 2), options={"xatol": 0.02})
            prior = chances(np.exp(best.x))
        joint = prior * flips[used]
        counts = np.bincount(
            used.ravel(), (joint / likelihoods(joint, prior)[:, None]).ravel(), len(pairs)
        )
        rate = max(1 - counts[kept].sum() / len(used), 1e-9)
        uniform = np.where(kept, 1 - rate, rate / (class_count - 1))
        sizes = np.bincount(source, counts, class_count)[source]
        flips = (counts + _PRIOR_SAMPLES * uniform) / (sizes + _PRIOR_SAMPLES)
    return Noise(float(rate), flips[cells])


@dataclass(frozen=True, eq=False)
class Judgement:
    """For each sample, the log-odds against its label and its likeliest class."""

    scores: Array
    suggested: Array
    wrong_count: int


def judge(pool: Pool, class_count: int) -> Judgement:
    """The noise is fitted to the discriminant: the model has learnt the noise as well."""
    noise = fit_noise(pool.classes, pool.features, class_count)
    support = _MODEL * pool.model + _FEATURES * pool.features
    support = support + _FLIPS * np.log(noise.flips + _RAREST_FLIP)
    suggested = np.take_along_axis(pool.classes, support.argmax(axis=1)[:, None], 1)[:, 0]
    doubted = int(np.count_nonzero(suggested != pool.classes[:, 0]))
    return Judgement(
        special.logsumexp(support[:, 1:], axis=1) - support[:, 0],
        suggested,
        min(doubted, round(noise.rate * len(suggested))),
    )
