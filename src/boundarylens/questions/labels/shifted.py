"""What a model says of images that are shifted by a pixel.

A network memorises a wrong label for one exact image. A copy that is shifted a little mostly gets
the class that it would have given an image it had never seen.
"""

import copy
from itertools import product

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, LazyInputs
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.runs.evidence import Evidence, gather_evidence

SHIFTS = tuple(shift for shift in product((-1, 0, 1), repeat=2) if any(shift))
_SIDE_A_PIXEL = 32  # a larger image is shifted by the same share of its side


class _Shifted(LazyInputs):
    """The edge's pixels are repeated where the image moves away from it."""

    def __init__(self, samples: Samples, shift: tuple[int, ...]) -> None:
        self._inputs = samples.inputs
        self.shape, self.dtype = samples.inputs.shape, samples.inputs.dtype
        self._rows, self._columns = (
            np.clip(np.arange(side) + way * max(1, round(side / _SIDE_A_PIXEL)), 0, side - 1)
            for side, way in zip(samples.shape[1:], shift)
        )

    def __getitem__(self, indices: Array) -> Array:
        return self._inputs[indices].take(self._rows, 2).take(self._columns, 3)


def shifted_evidence(
    model: Classifier, images: Samples, labels: Array, class_names: tuple[str, ...]
) -> Evidence:
    """From each image's features and logits, averaged over its eight shifted copies."""

    def embedded(_: str, rows: Array) -> Embedding:
        part = model.view(images.subset(rows))
        features: Array = np.zeros((), np.float32)
        logits = features
        for shift in SHIFTS:
            moved = copy.copy(part)
            moved.inputs = _Shifted(part, shift)
            found = embed(model, moved, labeled=False)
            logits = logits + found.own_logits / len(SHIFTS)
            if found.features is not None:
                features = features + found.features / len(SHIFTS)
        return Embedding(features if features.ndim else None, logits, labels[rows], class_names)

    with model.active(images.take(range(min(8, len(images)))), len(SHIFTS) * len(images)):
        return gather_evidence({"train": labels}, embedded)["train"]
