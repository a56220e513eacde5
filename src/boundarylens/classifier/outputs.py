"""A model's own output as logits, and when two sets of logits say the same."""

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, NotFinite

OUTPUTS = ("logits", "probabilities", "labels")
SMALLEST_PROBABILITY = 1e-38
COARSE_ROUNDING = 2e-2  # of half precision and of quantised layers
TIE = 1e-5
LACKING_GAP = 50
_GAP_TOLERANCE, _SUM_ERROR = 1e-3, 1e-4
_SATURATED = 10  # a softmax output has lost the logits this far below the top one


def predictions(scores: Array) -> Array:
    """Class indices from `Classifier.scores`."""
    return scores if scores.ndim == 1 else scores.argmax(axis=1)


def strongest_rivals(logits: Array, labels: Array) -> tuple[Array, Array]:
    """For each row, the best class other than its label, and the label's lead over that class.

    >>> [each.tolist() for each in strongest_rivals(np.array([[1.0, 4.0, 2.0]]), np.array([1]))]
    [[2], [2.0]]
    """
    others, own = np.array(logits), (np.arange(len(logits)), labels)
    others[own] = -np.inf
    return others.argmax(axis=1), logits[own] - others.max(axis=1)


def led_by(scores: Array, classes: Array) -> Array:
    """The scores, with each row's given class just ahead where a tie or a vote left it behind."""
    behind, scores = np.flatnonzero(scores.argmax(axis=1) != classes), scores.copy()
    top = scores[behind].max(axis=1)
    scores[behind, classes[behind]] = top + TIE * np.maximum(np.abs(top), 1)
    return scores


def checked(raw: Array, name: str, output: str | None, count: int | None) -> Array:
    raw = raw.reshape(raw.shape[:2]) if raw.ndim > 2 and raw[0, 0].size == 1 else raw
    if raw.ndim not in (1, 2) or count not in (None, len(raw)):
        raise BoundaryLensError(
            f"{name} returned shape {raw.shape}; a classifier returns one row of class "
            "scores, or one label, for each input"
        )
    if raw.dtype.kind == "f" and not np.isfinite(raw).all():
        raise NotFinite(
            f"{name} returned NaN or infinite values; check its weights and preprocessing, "
            "which on a plane also gets values beyond the data's range"
        )
    if output == "labels" and raw.dtype.kind == "f" and (raw != np.round(raw)).any():
        raise BoundaryLensError(
            f"{name} was taken to give labels, but returned fractions; "
            "pass output='logits' or output='probabilities'"
        )
    return raw


def output_kind(raw: Array, step: float = 0) -> str:
    """Several columns are probabilities only if they sum to one as exactly as they are rounded.

    `step` is the spacing of a quantised output.

    >>> output_kind(np.array([[0.33, 0.33, 0.33]])), output_kind(np.array([[0.50123, 0.50714]]))
    ('probabilities', 'logits')
    """
    one_column = raw.ndim == 1 or raw.shape[1] == 1
    if raw.dtype.kind != "f" and one_column:
        return "labels"
    if raw.min() >= 0 and raw.max() <= 1 + 1e-6 + step:
        if one_column:
            return "probabilities"
        slack = _SUM_ERROR + raw.shape[1] * max(step, _spacing(raw)) / 2
        if np.allclose(raw.sum(axis=1, dtype=np.float64), 1, rtol=0, atol=slack):
            return "probabilities"
    return "labels" if one_column and (raw == np.round(raw)).all() else "logits"


def _spacing(values: Array) -> float:
    """The coarsest of the usual grids on which they all lie: decimals, bytes or half precision."""
    single = values.astype(np.float32)
    for count in (100, 255, 256, 1000, 10_000):
        if np.abs(single - np.round(single * np.float64(count)) / count).max() < 1e-7:
            return 1 / count
    has_short_mantissa = not (single.view(np.uint32) & 0x1FFF).any()
    return COARSE_ROUNDING / values.shape[1] if has_short_mantissa else 0


def are_probabilities(raw: Array, step: float = 0) -> bool:
    """A looser test than `output_kind`'s, for the later batches of a model that passed that."""
    values = raw.reshape(len(raw), -1)
    if raw.dtype.kind not in "fiub" or values.min() < 0 or values.max() > 1 + 1e-3 + step:
        return False
    is_near = values.shape[1] == 1 or np.abs(values.sum(axis=1) - 1).max() <= COARSE_ROUNDING
    return bool(is_near) or output_kind(raw, step) == "probabilities"


def as_logits(raw: Array, name: str, output: str | None) -> Array:
    """A column for each class; a single logit z stands for the pair (0, z)."""
    own = raw.reshape(len(raw), -1)
    if output == "probabilities":
        if own.min() < -1e-3 or own.max() > 1 + COARSE_ROUNDING:
            raise BoundaryLensError(
                f"{name} returned values outside 0 to 1, which are not probabilities; "
                "pass output='logits'"
            )
        own = own.astype(np.float64)
        own = np.hstack([1 - own, own]) if own.shape[1] == 1 else own
        values = np.log(np.maximum(own, SMALLEST_PROBABILITY))
        # Centring undoes the softmax's normaliser, which bends at every boundary.
        values -= values.mean(axis=1, keepdims=True)
    else:
        values = own = np.hstack([np.zeros_like(own), own]) if own.shape[1] == 1 else own
    if own.dtype == np.float32:
        return own
    return led_by(values.astype(np.float32), own.argmax(axis=1))  # rounding must not make a tie


def with_lacking(logits: Array, count: int) -> Array:
    """With `count` more columns, for classes that the model lacks. They never come near winning.

    They are affine in the others, so a linear head stays linear and a plane stays smooth.
    """
    if not count or logits.ndim == 1:
        return logits
    behind = logits.mean(axis=1, keepdims=True) - LACKING_GAP
    return np.hstack([logits, behind.repeat(count, axis=1)])


def same_gaps(
    found: Array,
    expected: Array,
    output: str | None,
    rounding: float = 2e-6,
    step: float = 0,
    usual_lead: float = 0,
) -> bool:
    """Whether each class trails the two leading ones by as much in both sets of logits.

    A gap is judged against its own size and the usual lead, so that one huge logit, such as that
    of a masked class, excuses no error among the others. `rounding` is a logit's relative error,
    and `step` the spacing of quantised logits. `usual_lead` stands in where these rows' is smaller.
    """
    if found.shape != expected.shape:
        return False
    order = np.argsort(-expected, axis=1)
    ours, theirs = (np.take_along_axis(each, order, 1).astype(float) for each in (found, expected))
    if output == "probabilities":
        ours, theirs = (np.maximum(each, each[:, :1] - _SATURATED) for each in (ours, theirs))
    for leader in range(min(2, theirs.shape[1] - 1)):
        gaps, own = (each[:, leader, None] - each[:, leader + 1 :] for each in (theirs, ours))
        lead, size = max(usual_lead, np.median(gaps[:, 0])), np.abs(theirs[:, leader:])
        noise = rounding * (size[:, :1] + size[:, 1:] + np.median(size[:, 0]) + lead)
        if not (
            np.abs(own - gaps) <= _GAP_TOLERANCE * (gaps + lead) + noise + 2 * step + 1e-12
        ).all():
            return False
    return True
