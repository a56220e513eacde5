"""Finding the class scores in whatever a model returns."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from boundarylens.classifier.outputs import COARSE_ROUNDING, as_logits, output_kind, same_gaps
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing, unknown

_FEWEST_ORDERED = 7  # values; fewer may be in the same order by chance
_CLEAR_NAMES = ("logits", "logit", "scores", "probabilities", "probs")
_VAGUE_NAMES = ("output", "out", "predictions")


def parts_of(output: Any, name: str = "") -> dict[str, Any]:
    """Each array under its keys or positions, joined by dots."""
    if isinstance(output, Mapping):
        items = list(output.items())
    elif hasattr(output, "logits") or hasattr(output, "_fields"):
        items = [(key, getattr(output, key)) for key in getattr(output, "_fields", ["logits"])]
    elif isinstance(output, tuple) or (isinstance(output, list) and output and _is_batch(output)):
        items = list(enumerate(output))
    else:
        return {name: output}
    inner = (
        parts_of(value, f"{name}.{key}".lstrip(".")) for key, value in items if value is not None
    )
    return {key: value for parts in inner for key, value in parts.items()}


def _is_batch(outputs: list[Any]) -> bool:
    """Whether a list holds several outputs, rather than one row for each input."""
    return any(getattr(each, "ndim", 0) > 1 or hasattr(each, "detach") for each in outputs)


def widths_of(own: int | None, samples: Samples, *others: int) -> list[int]:
    """The numbers of classes that a model may have, the likeliest first."""
    labels = samples.label_set
    counts = own, len(samples.class_names or ()), int(labels[-1]) + 1, len(labels), *others
    return list(dict.fromkeys(count for count in counts if count))


def part_of(output: Any, key: str | None) -> Any:
    """The output that `choose_scores` has named."""
    parts = parts_of(output)
    return next(iter(parts.values())) if key is None else parts[key]


def choose_scores(name: str, output: Any, key: str | None, widths: Sequence[int]) -> str | None:
    """The key of the class scores, or None for a lone output. `key` is the user's choice.

    Names and widths narrow the outputs down. Those that remain must all say the same.
    """
    parts = parts_of(output)
    if key is not None and key not in parts:
        raise unknown(f"output of {name}", key, parts)
    if key is not None or len(parts) == 1:
        return key
    # A loss has no batch axis, and a feature map has too many.
    shaped = {key: each for key, each in parts.items() if len(getattr(each, "shape", ()))}
    flat = {k: each for k, each in shaped.items() if math.prod(each.shape[2:]) == 1}
    rows = {key: to_numpy(each).reshape(len(each), -1) for key, each in flat.items()}
    scores = {key: each for key, each in rows.items() if each.dtype.kind == "f"} or rows
    if not scores:
        raise BoundaryLensError(
            f"none of the outputs of {name} ({listing(parts)}) has a row for each input; "
            "a classifier returns class scores or labels"
        )

    def named(names: tuple[str, ...]) -> dict[str, Array]:
        return {k: a for k, a in scores.items() if k.split(".")[-1].lower() in names} or scores

    scores = candidates = named(_CLEAR_NAMES)
    for least in (2, 1):  # a single column may be a confidence or a regression beside the scores
        fitting = (
            {k: a for k, a in scores.items() if a.shape[1] >= least and max(2, a.shape[1]) == width}
            for width in widths
        )
        if found := next(filter(None, fitting), None):
            scores = found
            break
    if all(each.shape[1] == 2 and output_kind(each) == "logits" for each in scores.values()):
        # They could be two features, beside the one logit of a model with two classes.
        scores = scores | {k: each for k, each in candidates.items() if each.shape[1] == 1}
    scores = named(_VAGUE_NAMES)
    first, *others = scores.values()
    whole = {k: a for k, a in rows.items() if a.dtype.kind in "iub" and k not in scores}
    classes = {k: a for k, a in whole.items() if _are_classes_of(first, a, max(widths))}
    if classes and first.shape[1] > 1:
        raise BoundaryLensError(
            f"{name} returns its best classes and their scores in descending order, as topk does; "
            "let it return the score of every class, in one order for all inputs"
        )
    if classes or not all(_say_the_same(first, other) for other in others):
        raise BoundaryLensError(
            f"{name} has several outputs that could be its class scores or labels "
            f"({listing(scores | classes)}); "
            "name one with --scores (scores=)"
        )
    return next(
        (k for k, each in scores.items() if output_kind(each) == "logits"), next(iter(scores))
    )


def _are_classes_of(scores: Array, whole: Array, count: int) -> bool:
    """Whether the scores may be those of the classes in `whole`, as `max` and `topk` give them."""
    if whole.shape != scores.shape or whole.min() < 0:
        return False
    if scores.shape[1] > 1:
        is_ranking = (np.diff(np.sort(whole.astype(int))) > 0).all() and (whole[:, 0] > 0).any()
        return bool(is_ranking and (np.diff(scores) <= 0).all())
    meant = as_logits(scores, "it", output_kind(scores)).argmax(axis=1)
    return bool(whole.max() < max(2, count) and (meant.all() or (meant != whole[:, 0]).any()))


def _say_the_same(first: Array, second: Array) -> bool:
    """Whether one is the other's softmax, at any temperature, or rises with it value by value."""
    if max(2, first.shape[1]) != max(2, second.shape[1]) or first.dtype.kind != "f":
        return np.array_equal(first, second)
    if first.shape == second.shape and first.size > _FEWEST_ORDERED:
        order = np.lexsort((second.ravel(), first.ravel()))
        if (np.diff(second.ravel()[order]) >= 0).all():
            return True
    kinds = output_kind(first), output_kind(second)
    ours, theirs = (as_logits(each, "it", kind) for each, kind in zip((first, second), kinds))
    leads = [np.diff(np.sort(each)[:, -2:])[:, 0] for each in (ours, theirs)]
    closest = leads[1].argmin()
    scale = leads[1][closest] / leads[0][closest] if leads[0][closest] else 1
    return same_gaps(scale * ours, theirs, "probabilities", COARSE_ROUNDING / 10)
