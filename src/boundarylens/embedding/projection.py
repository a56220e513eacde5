"""Principal axes of some classes' features, with their signs fixed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from boundarylens.data.arrays import Array, batches
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError
from boundarylens.threads import Item, Result, side_by_side

_ROWS_AT_ONCE, _VALUES_AT_ONCE = 128, 1 << 16  # so that the centred copy stays in the cache
_NARROW = 512  # features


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
        for part in batches(len(rows), max(_ROWS_AT_ONCE, _VALUES_AT_ONCE // len(mean))):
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


def each_pair(
    work: Callable[[Item], Result], items: Iterable[Item], embedding: Embedding
) -> AbstractContextManager[Iterator[Result]]:
    """`work` of each item. Narrow features take a pair to each core; wide ones need them all."""
    is_narrow = embedding.features is None or embedding.features.shape[1] <= _NARROW
    return side_by_side(work, items) if is_narrow else nullcontext(map(work, items))
