"""Finding the class scores in whatever a model returns."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from boundarylens.classifier.outputs import output_kind
from boundarylens.data.arrays import to_numpy
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing, unknown, warn

_CLEAR_NAMES = ("logits", "logit", "scores", "probabilities", "probs")
_VAGUE_NAMES = ("output", "out", "predictions")


def _parts(output: Any, name: str = "") -> dict[str, Any]:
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
        _parts(value, f"{name}.{key}".lstrip(".")) for key, value in items if value is not None
    )
    return {key: value for parts in inner for key, value in parts.items()}


def _is_batch(outputs: list[Any]) -> bool:
    """Whether a list holds several outputs, rather than one row for each input."""
    return any(getattr(each, "ndim", 0) > 1 or hasattr(each, "detach") for each in outputs)


class ScorePicker:
    """Chooses among a model's outputs once, by their names, their widths and whether they agree.

    `key` is the user's choice. `widths` are numbers of classes that the model may have, the
    likeliest first. Where that leaves a doubt, outputs that are `ordered` give their first.
    """

    def __init__(
        self, name: str = "the model", key: str | int | None = None, ordered: bool = False
    ) -> None:
        self.name, self.key = name, None if key is None else str(key)
        self.widths: list[int] = []
        self._ordered = ordered

    def expect(self, *widths: int | None) -> None:
        self.widths = list(dict.fromkeys([*self.widths, *filter(None, widths)]))

    def note(self, samples: Samples) -> None:
        self.expect(
            len(samples.class_names or ()), int(samples.label_set[-1]) + 1, len(samples.label_set)
        )

    def __call__(self, output: Any) -> Any:
        parts = _parts(output)
        if len(parts) == 1 and self.key in (None, *parts):
            return next(iter(parts.values()))
        self.key = self.key or self._choose(parts)
        if self.key not in parts:
            raise unknown(f"output of {self.name}", self.key, parts)
        return parts[self.key]

    def _choose(self, parts: dict[str, Any]) -> str:
        def named(keys: Iterable[str], names: tuple[str, ...]) -> str | None:
            return next(
                (k for name in names for k in keys if k.split(".")[-1].lower() == name), None
            )

        if key := named(parts, _CLEAR_NAMES):
            return key
        # A loss has no batch axis, and a feature map has too many.
        shaped = {key: each for key, each in parts.items() if len(getattr(each, "shape", ()))}
        flat = {k: each for k, each in shaped.items() if math.prod(each.shape[2:]) == 1}
        rows = {key: to_numpy(each).reshape(len(each), -1) for key, each in flat.items()}
        scores = {key: each for key, each in rows.items() if each.dtype.kind == "f"} or rows
        if not scores:
            raise BoundaryLensError(
                f"none of the outputs of {self.name} ({listing(parts)}) has a row for each input; "
                "a classifier returns class scores or labels"
            )
        fitting = (
            {k: a for k, a in scores.items() if max(2, a.shape[1]) == n} for n in self.widths
        )
        scores = next(filter(None, fitting), scores)
        if key := named(scores, _VAGUE_NAMES):
            return key
        first = next(iter(scores))
        classes = [each.argmax(1) for each in scores.values() if each.shape == scores[first].shape]
        if len(classes) == len(scores) and all(np.array_equal(c, classes[0]) for c in classes):
            return next(
                (key for key, each in scores.items() if output_kind(each) == "logits"), first
            )
        problem = (
            f"{self.name} has several outputs that could be its class scores ({listing(scores)})"
        )
        if not (self._ordered or first.isdecimal()):
            raise BoundaryLensError(f"{problem}; name one with --scores (scores=)")
        warn(f"{problem}; the first is used, and --scores (scores=) chooses another")
        return first
