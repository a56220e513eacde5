"""Whether a model's outputs stand for other classes than they are taken for."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from boundarylens.classifier.order import LEAST_ACCURACY, best_order
from boundarylens.data.arrays import Array
from boundarylens.questions.causes.gain import Gain

_MOST_CLASSES = 3000


@dataclass(frozen=True)
class Renumbering:
    """`moves` gives the class that an output stands for.

    They are chosen on half of the samples. `gain`, and the `recall` of the moved classes, are
    measured on the other half.
    """

    moves: Mapping[int, int]
    gain: Gain
    recall: float

    @property
    def explains(self) -> bool:
        return self.gain.is_clear and self.recall >= LEAST_ACCURACY


def best_renumbering(predictions: Array, labels: Array, classes: int) -> Renumbering | None:
    """None if the present order fits best."""
    by_class = np.argsort(labels, kind="stable")
    choosing, testing = by_class[::2], by_class[1::2]
    if classes > _MOST_CLASSES or not len(testing):
        return None
    cells = predictions[choosing], labels[choosing]
    counts = sparse.coo_array((np.ones(len(choosing)), cells), (classes, classes)).toarray()
    recalls = counts / np.maximum(counts.sum(axis=0), 1)
    meant = best_order(recalls, np.arange(classes), head_start=1e-6)
    moved = np.flatnonzero(meant != np.arange(classes))
    said, given = predictions[testing], labels[testing]
    if not (concerned := np.isin(given, moved)).any():
        return None
    recall = float(np.mean((meant[said] == given)[concerned]))
    moves = dict(zip(moved.tolist(), meant[moved].tolist()))
    return Renumbering(moves, Gain.of(said, meant[said], given), recall)
