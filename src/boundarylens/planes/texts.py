"""Planes through texts, which lie in the space of numbers that each model makes of them."""

import hashlib
from collections.abc import Sequence

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.trial import spread
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError

_COMPARED_TEXTS = 64


def text_triangles(anchors: Array) -> Array:
    """Every triangle of texts has equal sides, so a place is the same blend for every model.

    >>> text_triangles(np.array([["a", "b", "c"], ["a", "b", "a"]], object)).round(2).tolist()
    [[1.0, 0.5, 0.87], [1.0, 0.5, 0.0]]
    """
    differ = (anchors != np.roll(anchors, 1, axis=1)).all(axis=1)
    return np.column_stack(np.broadcast_arrays(1.0, 0.5, differ * np.sqrt(0.75)))


def engine_between(model: Classifier, samples: Samples) -> str:
    """Blends of texts go through the model itself, even if it has a faster copy."""
    return "original" if samples.kind == "text" else model.engine


def blend_note(model: Classifier, texts: Array) -> str:
    with model.active(texts):
        return f"Each point is a blend of {model._blending_space(texts).description}."


def tokenizer_digest(model: Classifier, samples: Samples) -> str:
    """The same for bound models that cut these texts into the same tokens."""
    texts = samples.take(spread(samples, min(len(samples), _COMPARED_TEXTS)))
    with model.active(texts):
        tokens = [*map(model._blending_space(texts).tokens, texts)]
    return hashlib.sha256(repr(tokens).encode()).hexdigest()[:16]


def require_one_tokenizer(models: Sequence[Classifier], samples: Samples) -> None:
    if samples.kind == "text" and models[1:]:
        first, *others = (tokenizer_digest(model, samples) for model in models)
        for model, digest in zip(models[1:], others):
            if digest != first:
                raise different_tokenizers(models[0].name, model.name)


def different_tokenizers(first: str, second: str) -> BoundaryLensError:
    return BoundaryLensError(
        f"{first} and {second} do not share a tokenizer, so a point between texts is not the same "
        "input to both; compare their answers for the texts themselves with diff"
    )
