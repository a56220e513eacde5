"""Asking a model without class names whether its outputs are in the order that is assumed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize, special

from boundarylens.data.arrays import Array
from boundarylens.data.matching import NAME_THE_OUTPUTS, Matching
from boundarylens.data.samples import Samples, stratified_order
from boundarylens.errors import BoundaryLensError, listing

_EACH_CLASS, _FEWEST, _MOST = 8, 128, 1024
_WORK = 2.5e11  # multiplications: a few seconds
_BY_CHANCE = 1e-3
# The best of all orders fits chance answers too, so it must be right on most of what it moves.
LEAST_ACCURACY, _LEAST_OF_A_CLASS = 0.6, 4


def trial_rows(samples: Samples, multiplications: float) -> Array:
    """The same number from each class, and fewer for a costly model."""
    wanted = np.clip(_EACH_CLASS * len(samples.label_set), _FEWEST, _MOST)
    count = int(min(wanted, max(_FEWEST / 4, _WORK / max(multiplications, 1))))
    return np.sort(stratified_order(samples.labels, 0, balanced=True)[:count])


def _is_clearly_more(first: int, second: int) -> bool:
    """A sign test: `bdtr` is the chance of so few for the second among so many tosses."""
    return first > 2 * second and special.bdtr(second, first + second, 0.5) < _BY_CHANCE


def is_clearly_better(one: Matching, other: Matching, classes: Array, predicted: Array) -> bool:
    """`classes` are the samples' positions in the data's `label_set`."""
    ours, theirs = (np.array(each.targets)[classes] == predicted for each in (one, other))
    return _is_clearly_more(int(np.sum(ours & ~theirs)), int(np.sum(theirs & ~ours)))


def chosen(name: str, options: Sequence[Matching], classes: Array, predicted: Array) -> Matching:
    """The one of the usual orders that the model's answers bear out."""
    for each in options:
        others = (other for other in options if other is not each)
        if all(is_clearly_better(each, other, classes, predicted) for other in others):
            return each
    first, second = (listing(each.names) for each in options[:2])
    raise BoundaryLensError(
        f"the outputs of {name} could be in the order {first}, or in the order {second}, and its "
        f"answers do not tell which; {NAME_THE_OUTPUTS}"
    )


def shifts(matching: Matching, samples: Samples) -> list[Matching]:
    """Labels that fit as indices may count from 1, or the outputs may begin with a background."""
    is_stated = samples.class_names and samples.order_is_stated
    if matching.by != "index" or is_stated or len(matching.targets) < 2:
        return []
    moved = (tuple(target + step for target in matching.targets) for step in (-1, 1))
    fitting = (each for each in moved if min(each) >= 0 and max(each) < matching.outputs)
    return [replace(matching, targets=each) for each in fitting]


def check_start(
    name: str, matching: Matching, shifted: Sequence[Matching], classes: Array, predicted: Array
) -> None:
    """Refuse if the answers fit the labels far better when those are moved by one."""
    for each in shifted:
        accuracy = np.mean(np.array(each.targets)[classes] == predicted)
        if accuracy >= LEAST_ACCURACY and is_clearly_better(each, matching, classes, predicted):
            raise BoundaryLensError(
                f"{name} does not name its classes, and the labels {listing(matching.targets)} "
                f"seem to be its outputs {listing(each.targets)}; {NAME_THE_OUTPUTS}"
            )


def best_order(fit: Array, assumed: Array, head_start: float) -> Array:
    """A column of its own for each row, so that the fits add up to the most.

    The `assumed` columns have a head start, so that a tie moves nothing.

    >>> best_order(np.array([[1, 9, 0], [8, 2, 0], [0, 0, 0]]), np.arange(3), 0.5).tolist()
    [1, 0, 2]
    """
    favoured = fit.astype(np.float64)
    favoured[np.arange(len(assumed)), assumed] += head_start
    return optimize.linear_sum_assignment(favoured, maximize=True)[1]


def check_order(name: str, matching: Matching, classes: Array, predicted: Array) -> None:
    """Refuse if the answers fit another order of the classes far better."""
    assumed = np.array(matching.targets)
    counts = np.zeros((len(assumed), max(matching.outputs, predicted.max() + 1)))
    np.add.at(counts, (classes, predicted), 1)
    best = best_order(counts, assumed, head_start=0.5)
    moved = np.flatnonzero((best != assumed) & (counts.sum(axis=1) >= _LEAST_OF_A_CLASS))
    there, here = (int(counts[moved, places[moved]].sum()) for places in (best, assumed))
    if there >= LEAST_ACCURACY * counts[moved].sum() and _is_clearly_more(there, here):
        most = moved[counts[moved, best[moved]].argmax()]
        raise BoundaryLensError(
            f"{name} does not name its classes, and its answers do not fit their sorted order "
            f"({listing(matching.names)}): samples of {matching.names[assumed[most]]!r} mostly get "
            f"output {best[most]}, not {assumed[most]}; {NAME_THE_OUTPUTS}"
        )
