"""Moving a two-class model's boundary to a threshold, in its scores and in its head."""

from functools import partial

import numpy as np
from scipy import special

from boundarylens.classifier.heads import Head, LinearHead
from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError
from boundarylens.results.thresholds import AT_THRESHOLD, ROUNDING, log_odds


def check_two_classes(name: str, output: str | None, count: int | None) -> None:
    if output == "labels":
        raise BoundaryLensError(
            f"{name} gives only labels, so it has no probability to set a threshold on; "
            "pass a model that gives its scores, or leave threshold out"
        )
    if count != 2:
        raise BoundaryLensError(
            f"a threshold applies to a model of two classes, and {name} has {count}; leave it "
            "out, or use choose_threshold (`boundarylens threshold`) for one class against the rest"
        )


def reaches(raw: Array, output: str | None, threshold: float) -> Array:
    """Whether each probability of the second class is at least the threshold.

    It is compared in the model's own precision, so that a tie falls as in the user's own code.
    """
    own = raw.reshape(len(raw), -1)
    if output == "probabilities":
        return own[:, -1] >= threshold
    own = own if own.dtype.kind == "f" else own.astype(np.float64)
    return special.expit(own[:, 1] - own[:, 0] if own.shape[1] == 2 else own[:, 0]) >= threshold


def moved(logits: Array, threshold: float, is_second: Array) -> Array:
    """The scores at the threshold, whose larger one is the second wherever `is_second`."""
    lead = logits[:, 1].astype(np.float64) - logits[:, 0] - log_odds(threshold)
    side = np.where(is_second, 1, -1)
    lead = np.where(side * lead > ROUNDING, lead, side * AT_THRESHOLD)
    return np.column_stack([np.zeros(len(lead)), lead]).astype(np.float32)


def moved_head(head: Head | None, threshold: float) -> Head | None:
    if not isinstance(head, LinearHead):
        return head and partial(_through, head, threshold)
    bias = head.bias[1] - head.bias[0] - log_odds(threshold)
    return LinearHead.of(head.weight[1] - head.weight[0], bias)


def _through(head: Head, threshold: float, features: Array) -> Array:
    logits = np.asarray(head(features))
    return moved(logits, threshold, reaches(logits, "logits", threshold))
