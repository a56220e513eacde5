"""All the classes and samples in one picture: Yao's neighbour inverse over a t-SNE layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special
from scipy.spatial import cKDTree

from boundarylens.boundaries.layout import Layout
from boundarylens.boundaries.map_samples import thinned
from boundarylens.boundaries.vectors import InputVectors
from boundarylens.classifier import Classifier
from boundarylens.classifier.heads import LinearHead
from boundarylens.data.arrays import Array, chunks
from boundarylens.data.samples import Samples
from boundarylens.data.unlabelled import samples_for
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.embedding.pair_map import Ticks, cells, covering_grid, support_radius
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import check_resolution, check_seed
from boundarylens.planes.columns import column_roles
from boundarylens.progress import progress_bar
from boundarylens.results.fidelity import with_fidelity
from boundarylens.results.maps import BoundaryMap, at_threshold
from boundarylens.results.thresholds import own_probabilities, tilted
from boundarylens.threads import thread_count

MOST_SAMPLES = 10_000
_NEIGHBORS, _SAMPLES_A_NEIGHBOR = 10, 30


class DataSpace:
    """What a model makes of some samples, and the vectors by which they are laid out.

    The vectors are its embedding or, without one, the inputs. `model` is None for an Embedding.
    """

    def __init__(
        self, embedding: Embedding, samples: Samples | None, model: Classifier | None
    ) -> None:
        self.embedding, self._samples, self._model = embedding, samples, model
        self._is_labelled = bool(embedding.binding and embedding.binding.classes)
        self._inputs: InputVectors | None = None
        if embedding.features is None and samples is not None and model is not None:
            self._samples = samples = model.complete(samples)
            roles = (None, None) if samples.quantities is None else column_roles(model, samples)
            self._inputs = InputVectors(samples, *roles)

    @property
    def basis(self) -> str:
        if self.embedding.features is not None:
            return "the model's embedding and answers"
        return "the inputs and the model's answers" if self._inputs else "the model's answers"

    def vectors(self, rows: Array) -> Array:
        return self.vectors_of(self.embedding, self._samples, rows)

    def vectors_of(self, embedding: Embedding, samples: Samples | None, rows: Array) -> Array:
        if self._inputs and samples is not None:
            return self._inputs(samples.subset(rows))
        has_features = self.embedding.features is not None
        return (embedding.require_features() if has_features else embedding.logits)[rows]

    def place(self, layout: Layout, source: Any) -> Array:
        new, samples = source, None
        if self._model is not None and self._samples is not None and not isinstance(new, Embedding):
            samples = samples_for(self._model.fitted_columns, source)[0].arranged_like(
                self._samples
            )
            # Bound as for the map, a model that answers in words is read as before.
            model = self._model.unbound.bind(self._samples, labelled=self._is_labelled)
            new = embed(model, samples, labeled=False)
        elif not isinstance(new, Embedding) or self._inputs:
            wanted = "samples" if self._inputs else "an Embedding"
            raise BoundaryLensError(f"this map was made from {wanted}; pass {wanted} to place")
        vectors = self.vectors_of(new, samples, np.arange(len(new)))
        if vectors.shape[1:] != self.vectors(np.arange(1)).shape[1:]:
            raise BoundaryLensError("these features are not as wide as the map's; use its model")
        # A model that gives labels may have named more classes for one set of samples.
        logits = np.zeros((len(new), self.embedding.logits.shape[1]))
        logits[:, : new.logits.shape[1]] = new.logits[:, : logits.shape[1]]
        return layout.place(vectors, logits)


@dataclass(frozen=True, eq=False)
class _Placer:
    space: DataSpace
    layout: Layout

    def __call__(self, source: Any) -> Array:
        return self.space.place(self.layout, source)

    def __reduce__(self) -> Any:
        """It needs the live model, so a map that is pickled goes without it."""
        return type(None), ()


def data_maps(
    spaces: Sequence[DataSpace], seed: int, resolution: int, most: int = MOST_SAMPLES
) -> list[BoundaryMap]:
    """A map of the same samples in each space, all on one grid.

    The last is laid out afresh, and each earlier one starts from the layout of the next.
    """
    check_resolution(resolution)
    rows, notes = thinned(spaces[-1].embedding.labels, most, check_seed(seed))
    layouts: list[Layout] = []
    with progress_bar("Laying out the samples", len(spaces), "maps") as bar:
        for space in reversed(spaces):
            following = layouts[0].points if layouts else None
            layouts.insert(
                0, Layout(space.vectors(rows), space.embedding.logits[rows], seed, following)
            )
            bar.update()
    grid = covering_grid(np.vstack([layout.points for layout in layouts]), resolution)
    return [
        replace(
            _neighbor_inverse(space.embedding, rows, layout.points, grid),
            notes=(f"Samples are laid out by t-SNE of {space.basis}.", *notes),
            _placer=_Placer(space, layout),
        )
        for space, layout in zip(spaces, layouts)
    ]


def _averaging(embedding: Embedding, rows: Array) -> tuple[Callable[[Array], Array], int]:
    """A function from groups of neighbours to class probabilities, and the width that it sums."""
    head, logits, features = embedding.head, embedding.logits[rows], embedding.features
    if features is None:  # with nothing to run a head on, the answers themselves are averaged
        threshold = embedding.threshold
        answers = own_probabilities(logits, threshold) if embedding.has_scores else logits
        return lambda nearest: tilted(answers[nearest].mean(axis=1), threshold), logits.shape[1]
    if head is None or isinstance(head, LinearHead):  # an affine head commutes with the mean
        return lambda nearest: special.softmax(logits[nearest].mean(axis=1), 1), logits.shape[1]
    own = features[rows]
    return lambda nearest: special.softmax(head(own[nearest].mean(axis=1)), 1), own.shape[1]


def _neighbor_inverse(embedding: Embedding, rows: Array, points: Array, grid: Ticks) -> BoundaryMap:
    """Each cell gets the model's answer for the mean of the samples nearest to it."""
    count = int(np.clip(len(rows) // _SAMPLES_A_NEIGHBOR, 1, _NEIGHBORS))
    tree, places, shape = cKDTree(points), cells(grid), (len(grid[1]), len(grid[0]))
    average, width = _averaging(embedding, rows)
    labels, confidence, distance = np.zeros((3, len(places)), np.float32)
    for part in chunks(len(places), count * width):
        distances, nearest = tree.query(places[part], range(1, count + 1), workers=thread_count())
        found = average(nearest)
        labels[part], confidence[part] = found.argmax(axis=1), found.max(axis=1)
        distance[part] = distances[:, 0]
    reach = tree.query(points, [min(len(rows), _NEIGHBORS + 1)])[0]
    shown = BoundaryMap(
        x=grid[0],
        y=grid[1],
        labels=labels.astype(np.int32).reshape(shape),
        confidence=confidence.reshape(shape) if embedding.has_scores else None,
        queries=0,
        class_names=embedding.class_names,
        kind="data",
        title="data map",
        points=points,
        point_labels=embedding.labels[rows],
        point_rows=rows,
        point_predictions=embedding.predictions[rows],
        supported=(distance <= support_radius(reach, grid)).reshape(shape),
        accuracy=embedding.accuracy,
        engine=embedding.engine,
        binding=embedding.binding,
    )
    return with_fidelity(at_threshold(shown, embedding.threshold))
