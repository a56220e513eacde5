"""How many labels are wrong, and between which classes, from how they depart from scores."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from boundarylens.data.arrays import Array

_PRIOR_SAMPLES = 20  # in each class, that hold its flips toward uniform ones
_ROUNDS, _STEPS = 8, 6
_MOST_SCALE = 8
_LEAST_RATE = 1e-6
_GAIN_PER_CLASS = 5  # in log-likelihood, beyond what flips between classes gain by chance
_MOST_SAMPLES = 20_000  # for fitting the noise


@dataclass(frozen=True)
class Noise:
    """`rate` is the share of wrong labels, and `flips[i, j]` the chance that a sample of the
    class in place j of row i gets the label of row i."""

    rate: float
    flips: Array


class _Likelihood:
    """Of the labels, given the scale, the tail, and the flips in each row's places.

    Where a row lists only some classes, its weakest stands for all the rest. Their odds together
    are the next weakest's times the tail. Otherwise a label would gain just by being listed.
    """

    def __init__(self, scores: Array, class_count: int) -> None:
        self._scores = scores.astype(np.float64) - scores.max(axis=1, keepdims=True)
        self._unlisted_share = (class_count - scores.shape[1]) / (class_count - 1)
        self._is_rest = np.zeros(scores.shape, bool)
        if self._unlisted_share:
            self._is_rest[np.arange(len(scores)), scores.argmin(axis=1)] = True
            self._scores[self._is_rest] = np.partition(self._scores, 1, axis=1)[:, 1]
        # Sums along such short rows are several times faster with the columns together in memory.
        self._scores, self._is_rest = map(np.asfortranarray, (self._scores, self._is_rest))

    def prior(self, log_scale: float, log_tail: float) -> Array:
        odds = np.exp(log_scale) * self._scores
        if self._unlisted_share:
            odds += log_tail * self._is_rest
        np.exp(odds, out=odds)  # the largest score is zero, so this cannot overflow
        return odds / odds.sum(axis=1, keepdims=True)

    def of_labels(self, prior: Array, flips: Array, rate: float) -> Array:
        elsewhere = self._is_rest[:, 0] * (1 - prior[:, 0]) * rate * self._unlisted_share
        return (prior * flips).sum(axis=1) + elsewhere + 1e-300

    def surprise(self, log_scale: float, log_tail: float, flips: Array, rate: float) -> float:
        prior = self.prior(log_scale, log_tail)
        return -float(np.log(self.of_labels(prior, flips, rate)).mean())


def fit_noise(classes: Array, scores: Array, class_count: int, least_scale: float = 1e-5) -> Noise:
    """For labels drawn as: class ~ softmax(t * scores), and then label ~ T[class].

    The scale t accounts for the disagreement between scores and labels that fades as the
    scores grow sure. What does not fade is left to the flips T. They are uniform, unless flips
    between particular classes, found by expectation-maximisation, fit clearly better.
    """
    pairs, cells = np.unique(classes * class_count + classes[:, :1], return_inverse=True)
    source, given = np.divmod(pairs, class_count)
    cells, kept = cells.reshape(classes.shape), source == given
    rows = slice(None, None, -(-len(classes) // _MOST_SAMPLES))
    used, model = np.asfortranarray(cells[rows]), _Likelihood(scores[rows], class_count)

    log_scales = np.log(least_scale), np.log(_MOST_SCALE)

    def uniform(rate: float) -> Array:
        return np.where(kept, 1 - rate, rate / (class_count - 1))

    plain = optimize.minimize(
        lambda x: model.surprise(x[0], x[1], uniform(x[2])[used], x[2]),
        (-np.log(scores.std() + 1e-6), 0, 0.05),
        bounds=(
            log_scales,
            (-3, np.log(class_count)),
            (_LEAST_RATE, 0.95 - 1 / class_count),
        ),
    )
    _, tail, rate = plain.x
    flips = uniform(max(rate, 0.05))  # from none at all, the steps would be tiny
    for _ in range(_ROUNDS):
        given_flips = tail, flips[used], rate
        best = optimize.minimize_scalar(
            model.surprise, bounds=log_scales, args=given_flips, options={"xatol": 0.01}
        )
        prior = model.prior(best.x, tail)
        for _ in range(_STEPS):
            shares = prior * flips[used] / model.of_labels(prior, flips[used], rate)[:, None]
            counts = np.bincount(used.ravel("F"), shares.ravel("F"), len(pairs))
            rate = max(1 - counts[kept].sum() / len(used), _LEAST_RATE)
            sizes = np.bincount(source, counts, class_count)[source]
            flips = (counts + _PRIOR_SAMPLES * uniform(rate)) / (sizes + _PRIOR_SAMPLES)
    gain = len(used) * (plain.fun - model.surprise(best.x, tail, flips[used], rate))
    if gain < _GAIN_PER_CLASS * np.count_nonzero(kept):
        rate, flips = plain.x[2], uniform(plain.x[2])
    return Noise(float(rate), flips[cells])
