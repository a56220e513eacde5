"""Finding the class scores in whatever a model returns."""

from collections.abc import Mapping
from typing import Any

from boundarylens.errors import BoundaryLensError, listing

_KEYS = ("logits", "logit", "scores", "probabilities", "probs", "output", "out", "predictions")


def class_scores(output: Any) -> Any:
    """Unwrap an object with `.logits`, a mapping, or a tuple that has the scores first."""
    if hasattr(output, "logits"):
        return output.logits
    if isinstance(output, Mapping):
        keys = [key for key in _KEYS if key in output] or list(output)
        if keys[0] not in _KEYS and len(keys) > 1:
            raise BoundaryLensError(
                f"the model returns a dict with the keys {listing(keys)}; "
                "wrap it so that its class scores are under 'logits'"
            )
        return class_scores(output[keys[0]])
    if isinstance(output, tuple) or (isinstance(output, list) and hasattr(output[0], "detach")):
        # A loss, if there is one, comes first and has no batch axis.
        return class_scores(next((each for each in output if getattr(each, "ndim", 0)), output[0]))
    return output
