"""One calibrated opinion from several judges, none of which has seen the labels that it judges."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from boundarylens.data.arrays import Array

_MOST_CELLS = 400_000
_OFFSET_PENALTY = 0.5  # as from a prior with a standard deviation of one
_MOST_WEIGHT = 12


def stacked(opinions: Sequence[Array], labels: Array) -> Array:
    """Log-probabilities of the true class, if the labels are that class after random flips.

    Each judge gets a weight and each class an offset, by maximum likelihood. That undoes class
    weights and overconfidence, and leaves out a judge that adds nothing.
    """
    centred = [each - each.mean(axis=1, keepdims=True) for each in opinions]
    judges = np.stack([each / (each.std() or 1) for each in centred], dtype=np.float32)
    count, classes = judges.shape[1:]
    rows = np.random.default_rng(0).permutation(count)[: _MOST_CELLS // classes]
    used, own = judges[:, rows].astype(np.float64), (np.arange(len(rows)), labels[rows])

    def surprise(x: Array) -> tuple[float, Array]:
        rate, weights, offsets = x[0] / 10, x[1:-classes], x[-classes:]
        chances = special.softmax(np.tensordot(weights, used, 1) + offsets, axis=1)
        right, stray = chances[own], rate / (classes - 1)
        likelihood = (1 - rate - stray) * right + stray
        pull = (1 - rate - stray) * right / likelihood
        slopes = chances * pull[:, None]
        slopes[own] -= pull
        by_rate = -(((1 - right) / (classes - 1) - right) / likelihood).sum() / 10
        by_offset = slopes.sum(axis=0) + 2 * _OFFSET_PENALTY * offsets
        value = _OFFSET_PENALTY * offsets @ offsets - np.log(likelihood).sum()
        gradient = np.concatenate([[by_rate], np.tensordot(used, slopes, 2), by_offset])
        return value / len(rows), gradient / len(rows)

    start = np.concatenate([[0.5], np.ones(len(judges)), np.zeros(classes)])
    bounds = [(0.01, 4), *[(0.01, _MOST_WEIGHT)] * len(judges), *[(None, None)] * classes]
    x = optimize.minimize(surprise, start, jac=True, bounds=bounds, options={"maxiter": 60}).x
    logits = np.tensordot(x[1:-classes], judges, 1) + x[-classes:]
    return special.log_softmax(logits, axis=1).astype(np.float32)
