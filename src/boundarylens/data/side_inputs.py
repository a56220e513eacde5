"""Inputs that come beside the main one, such as a tokeniser's mask. A model here takes one input,
so they can be left out only where they say what the model assumes without them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array, to_numpy
from boundarylens.errors import BoundaryLensError

_ASSUMED: dict[str, Callable[[Array], Any]] = {
    "attention_mask": lambda values: 1,
    "input_mask": lambda values: 1,
    "pixel_mask": lambda values: 1,
    "pixel_attention_mask": lambda values: 1,
    "global_attention_mask": lambda values: 0,
    "padding_mask": lambda values: 0,
    "src_key_padding_mask": lambda values: 0,
    "token_type_ids": lambda values: 0,
    "segment_ids": lambda values: 0,
    "position_ids": lambda values: np.arange(values.shape[-1]),
}
SIDE_INPUTS = frozenset(_ASSUMED)


def check_dispensable(name: str, values: Any, assumed_like: str | None = None) -> None:
    """Refuse a side input that would change the model's answer."""
    values = np.atleast_1d(to_numpy(values))
    if not (values == _ASSUMED[assumed_like or name](values)).all():
        raise BoundaryLensError(
            f"the data's {name!r} can change the model's answers, and only one input is passed to "
            "a model; pass (texts, labels) with a model that tokenises them itself, such as "
            f"hf:NAME, or pass (inputs, labels) with a function that works out {name!r} from them"
        )
