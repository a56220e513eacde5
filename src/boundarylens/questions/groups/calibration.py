"""How often a model errs when it is so sure, going by its other answers."""

import numpy as np
from scipy import optimize, special

from boundarylens.data.arrays import Array
from boundarylens.data.mapped import row_batches

_LEVELS = 20  # of confidence
_PER_LEVEL = 40  # samples, at the least
_OWN_CURVE = 300  # answers, from which a predicted class has a curve of its own
_PRIOR = 5.0  # errors' worth of belief that a predicted class is like the others


def sureness(logits: Array) -> Array:
    """The log odds of each predicted class against all the others.

    >>> sureness(np.log([[0.8, 0.1, 0.1], [0.25, 0.5, 0.25]])).round(2).tolist()
    [1.39, 0.0]
    """

    def of(part: Array) -> Array:
        part = np.sort(part.astype(np.float64), axis=1)
        return part[:, -1] - np.logaddexp.reduce(part[:, :-1], axis=1)

    return np.concatenate([of(logits[rows]) for rows in row_batches(logits)])


def expected_errors(sure: Array, said: Array, wrong: Array, known: Array) -> Array:
    """Each answer's chance to be wrong, from the `known` ones that are as sure and of its class.

    Only the order of the confidences counts, so a model that is overconfident everywhere, or
    trained with class weights, is expected to err just as it does.
    """
    chances = _curve(sure, wrong, known)
    answers = np.bincount(said[known], minlength=said.max() + 1)
    seen, due = (np.bincount(said[known], each[known], len(answers)) for each in (wrong, chances))
    shifts = np.log((seen + _PRIOR) / (due + _PRIOR))
    chances = special.expit(special.logit(chances) + shifts[said])
    for label in np.flatnonzero(answers >= (_OWN_CURVE if len(answers) > 2 else _PER_LEVEL)):
        own = np.flatnonzero(said == label)
        chances[own] = _curve(sure[own], wrong[own], known[own])
    return chances


def _curve(sure: Array, wrong: Array, known: Array) -> Array:
    """It never rises, so that it cannot explain away the errors among the surest answers."""
    count = int(np.clip(known.sum() // _PER_LEVEL, 1, _LEVELS))
    edges = np.unique(np.quantile(sure[known], np.arange(count) / count, method="lower"))
    # Ties, as among a forest's unanimous answers, stay in one level.
    levels = np.maximum(np.searchsorted(edges, sure, "right") - 1, 0)
    sizes, errors = np.bincount(levels[known]), np.bincount(levels[known], wrong[known])
    rates = (errors + 0.2) / (sizes + 0.4)
    return optimize.isotonic_regression(rates, weights=sizes, increasing=False).x[levels]
