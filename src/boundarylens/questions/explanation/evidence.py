"""The evidence on one prediction: its neighbours, its nearest boundary, and its history."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boundarylens.boundaries.crossing_plane import crossing_plane
from boundarylens.boundaries.nearest import NearestBoundary, affordable, nearest_boundary
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import strongest_rivals
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError
from boundarylens.planes.columns import for_showing
from boundarylens.questions.explanation.neighbors import NeighborFinder, Neighbors
from boundarylens.recomputing import recomputed
from boundarylens.results.binding import Binding
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.thresholds import own_probabilities

_RELOADED = 24  # checkpoints, for a sample that the run did not record


@dataclass(frozen=True, eq=False)
class History:
    """At each epoch: the predicted class, and how far the label's logit was ahead of all others."""

    epochs: Array
    predictions: Array
    leads: Array


@dataclass(frozen=True, eq=False)
class Evidence:
    """`samples` and `train` number the classes as the model does. `boundary` holds the sample
    first, and then others of its label. `notes` say why a part is None."""

    model: str
    samples: Samples
    index: int
    train: Samples
    prediction: int
    runner_up: int | None
    probabilities: Array | None
    neighbors: Sequence[Neighbors]
    nearness: str
    boundary: NearestBoundary | None
    plane: BoundaryMap | None
    history: History | None
    notes: Sequence[str]
    class_names: tuple[str, ...]
    binding: Binding

    @property
    def label(self) -> int:
        return int(self.samples.labels[self.index])

    @property
    def peer_distances(self) -> Array:
        found = self.boundary
        return np.empty(0) if found is None else found.distance[1:][found.found[1:]]


@recomputed
def gather(
    model: Classifier,
    samples: Samples,
    index: int,
    train: Samples | None,
    embedding: Embedding | None,
    *,
    peers: int,
    steps: int | None = None,
) -> Evidence:
    """`train` is None if the samples are the training ones; `embedding` is of those, if known."""
    model, is_own = model.bind(samples), train is None
    samples = for_showing([model], model.match(samples))
    train = samples if train is None else for_showing([model], model.match(train))
    label, notes = int(samples.labels[index]), list[str]()
    features, scores = model.features(samples.take([index]))
    names = model.names()
    ranking: list[Any] = (
        np.argsort(-scores[0], kind="stable").tolist()
        if scores.ndim == 2
        else [int(scores[0]), None]
    )
    if ranking[1] is None:
        notes.append("The model gives labels only, so there are no probabilities and no runner-up.")
    boundary = _boundary(model, samples, index, peers, steps, notes)
    target = int(boundary.target[0]) if boundary and boundary.found[0] else None
    other = next((c for c in (*ranking[:2], target) if c not in (label, None)), None)
    finder = NeighborFinder(
        model, samples.take([index]), features, train, embedding, [index] * is_own
    )
    found = {c: finder.nearest(c) for c in dict.fromkeys([label, other, target]) if c is not None}
    notes += [
        f"There is no training sample of {names[c]} to show."
        for c, each in found.items()
        if not len(each.rows)
    ]
    plane = None
    if boundary and target is not None and len(found[target].rows):
        plane = crossing_plane(model, boundary, train, int(found[target].rows[0]))
        notes += ["There is no plane, because the three points lie on a line."] * (plane is None)
    return Evidence(
        *(model.name, samples, index, train, ranking[0], ranking[1]),
        probabilities=own_probabilities(scores[0], model.threshold) if scores.ndim == 2 else None,
        neighbors=[found[c] for c in (label, other) if c is not None and len(found[c].rows)],
        nearness=finder.nearness,
        boundary=boundary,
        plane=plane,
        history=_history(model, samples, index) if model.origin else None,
        notes=notes,
        class_names=names,
        binding=model.binding,
    )


def _boundary(
    model: Classifier, samples: Samples, index: int, peers: int, steps: int | None, notes: list[str]
) -> NearestBoundary | None:
    same = np.setdiff1d(np.flatnonzero(samples.labels == samples.labels[index]), [index])
    units = "std" if samples.columns and len(samples) > 1 else "data"
    rows = np.append(
        index, np.random.default_rng(0).permutation(same)[: affordable(model, samples, peers, 0)]
    )
    try:
        found = nearest_boundary(model, samples, steps=steps, units=units, rows=rows)
    except BoundaryLensError as error:
        why = "nothing lies between two texts" if samples.kind == "text" else str(error)
        notes.append(f"The nearest boundary and its plane are left out, because {why}.")
        return None
    notes += ["The search found no input of another class."] * (not found.found[0])
    return found


def _history(model: Classifier, samples: Samples, position: int) -> History | None:
    """From the stored logits if the run recorded this sample, and otherwise from its weights."""
    assert model.origin is not None
    (run, last), sample = model.origin, samples.take([position])
    own, timeline = model.scores(sample)[0], list[tuple[float, Any]]()
    for split in run.splits:
        for row in np.flatnonzero(run.indices(split) == samples.ids.row[position]):
            if np.allclose(run.embedding(last, split).logits[row], own, rtol=1e-2, atol=1e-2):
                timeline = [(epoch, each.logits[row]) for epoch, each in run.timeline(last, split)]
    if not timeline:
        kept: Sequence[Any] = list(filter(run.has_weights, run.until(last)))
        kept = kept[:: -max(1, len(kept) // _RELOADED)][::-1]
        earlier = (model.with_weights(run.weights_file(each)).bind(samples) for each in kept)
        timeline = [(each.epoch, then.scores(sample)[0]) for each, then in zip(kept, earlier)]
    if len(timeline) < 2:
        return None
    epochs, logits = map(np.array, zip(*timeline))
    leads = strongest_rivals(logits, np.full(len(logits), samples.labels[position]))[1]
    return History(epochs, logits.argmax(axis=1), leads)
