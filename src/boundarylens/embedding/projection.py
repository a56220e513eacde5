"""Principal axes of some classes' features, with their signs fixed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boundarylens.data.arrays import Array, batches
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError

_ROWS_AT_ONCE = 128  # so that the centred copy stays in the cache


@dataclass(frozen=True, eq=False)
class Projection:
    mean: Array
    components: Array

    def scores(self, embedding: Embedding, rows: Array) -> Array:
        """Centred, unscaled coordinates of these samples."""
        features = embedding.require_features()
        if features.shape[1] != len(self.mean):
            raise BoundaryLensError(
                f"the axes are for {len(self.mean)} features but these samples have "
                f"{features.shape[1]}; take both embeddings from the same model"
            )
        mean, basis = self.mean.astype(features.dtype), self.components.T.astype(features.dtype)
        scores = np.empty((len(rows), len(self.components)))
        for part in batches(len(rows), _ROWS_AT_ONCE):
            chunk = features[rows[part]]
            chunk -= mean
            scores[part] = chunk @ basis
        return scores


def principal_projection(
    embedding: Embedding, classes: Sequence[int], count: int, *, without: Array | None = None
) -> Projection:
    """PCA of the classes' joint features.

    The first class lies left of the centre on the first axis. Every other axis points the way
    of its largest loading, so that naming the classes in another order only mirrors the map.
    """
    mean, components, _ = embedding.moments.principal_axes(classes, count, without=without)
    largest = components[np.arange(count), np.abs(components).argmax(axis=1)]
    signs = np.where(largest < 0, -1.0, 1.0)
    if without is None:
        signs[0] = -1.0 if (embedding.moments.mean(classes[0]) - mean) @ components[0] > 0 else 1.0
    return Projection(mean, components * signs[:, None])
