"""A two-class model's threshold as a shift of its scores, and the way back to its probabilities.

At a threshold t the scores of a sample are (0, logit(p) - logit(t)), where p is the model's own
probability of its second class. The larger score is then the predicted class, as without one.
"""

import numpy as np
from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError
from boundarylens.results.wording import rounded

ROUNDING = 1e-6  # of a logit in single precision
AT_THRESHOLD = np.float32(1e-5)  # the lead of a sample that is exactly on the threshold


def check_threshold(threshold: float) -> float:
    if not 0 < threshold < 1:
        raise BoundaryLensError(
            f"a threshold is a probability between 0 and 1, such as 0.3, not {threshold:g}"
        )
    return float(threshold)


def log_odds(probability: float) -> float:
    return float(special.logit(probability))


def own_logits(scores: Array, threshold: float | None) -> Array:
    """The logits before the threshold moved them. The last axis has the classes."""
    if threshold is None:
        return scores
    logits = np.array(scores, dtype=np.float64)
    logits[..., 1] += log_odds(threshold) - AT_THRESHOLD * _is_at_threshold(scores)
    return logits


def own_probabilities(scores: Array, threshold: float | None) -> Array:
    """The model's own probabilities, from the scores that it has at a threshold or without one."""
    found = special.softmax(own_logits(scores, threshold).astype(np.float64), axis=-1)
    if threshold is not None:  # rounding must not carry one across
        above, below = np.maximum(found[..., 1], threshold), np.nextafter(threshold, 0)
        found[..., 1] = np.where(
            scores[..., 1] > scores[..., 0], above, np.minimum(found[..., 1], below)
        )
    return found


def tilted(probabilities: Array, threshold: float | None) -> Array:
    """The way there: own probabilities, rescaled so that the largest is the prediction.

    >>> tilted(np.array([[0.7, 0.3], [0.8, 0.2]]), 0.3).argmax(axis=1).tolist()
    [1, 0]
    """
    if threshold is None:
        return probabilities
    weighted = probabilities.copy()
    weighted[..., 1] *= np.exp(ROUNDING - log_odds(threshold))
    return weighted / weighted.sum(axis=-1, keepdims=True)


def _is_at_threshold(scores: Array) -> Array:
    """It is 1 for a sample on the threshold, -1 for one that just misses it, and otherwise 0."""
    lead = scores[..., 1] - scores[..., 0]
    return np.sign(lead).astype(np.float64) * (np.abs(lead) == AT_THRESHOLD)


def threshold_words(threshold: float, second_class: str | None) -> str:
    """
    >>> threshold_words(0.3, "churn")
    "the class 'churn' is predicted from a probability of 0.3 up"
    """
    which = "the second class" if second_class is None else f"the class {second_class!r}"
    return f"{which} is predicted from a probability of {rounded(threshold, 6)} up"


def how_to_set(threshold: float, needs_logits: bool) -> str:
    """
    >>> how_to_set(0.3, False)
    'pass threshold=0.3 to load_model, or --threshold 0.3'
    """
    option, flag = (', output="logits"', " --output logits") if needs_logits else ("", "")
    return f"pass threshold={threshold!r}{option} to load_model, or --threshold {threshold!r}{flag}"
