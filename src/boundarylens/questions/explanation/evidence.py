"""The evidence on one prediction: what carries it across, its neighbours and its history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from boundarylens.boundaries.crossing_plane import crossing_plane
from boundarylens.boundaries.nearest import affordable, nearest_boundary
from boundarylens.boundaries.nearest_result import NearestBoundary
from boundarylens.boundaries.nearest_text import NearestTexts, WordChanges
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import strongest_rivals
from boundarylens.data.arrays import Array
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.samples import Samples
from boundarylens.deadline import Limit
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError
from boundarylens.planes.columns import for_showing
from boundarylens.questions.explanation.flip_map import FlipMap, flip_map
from boundarylens.questions.explanation.neighbors import NeighborFinder, Neighbors
from boundarylens.questions.explanation.swap import FEWEST_DONORS, Swap, deciding_parts
from boundarylens.recomputing import recomputed
from boundarylens.results.binding import Binding
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.thresholds import own_probabilities

_TIME_LIMIT = 0.5  # seconds for the exact search from each row
_RELOADED = 24  # checkpoints, for a sample that the run did not record


@dataclass(frozen=True, eq=False)
class History:
    """At each epoch: the predicted class, and how far the label's logit was ahead of all others."""

    epochs: Array
    predictions: Array
    leads: Array


@dataclass(frozen=True, eq=False)
class Evidence:
    """`samples` and `train` number the classes as the model does. `notes` say why a part is None.

    `boundary` holds the sample first, and then others of its label, each with its nearest boundary.
    `crossing` holds the sample first, with its way to the class `aim`.
    """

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
    aim: int | None
    crossing: NearestBoundary | None
    swap: Swap | None
    plane: BoundaryMap | None
    flip_map: FlipMap | None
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

    @property
    def crossed(self) -> NearestBoundary | None:
        """`crossing`, if it found a way."""
        return self.crossing if self.crossing and self.crossing.found[0] else None

    @property
    def words(self) -> WordChanges | None:
        return self.crossing.words[0] if isinstance(self.crossing, NearestTexts) else None


@dataclass(frozen=True)
class Asked:
    """How the boundary is searched. `rules` are `nearest_boundary`'s options for a table."""

    peers: int
    steps: int
    toward: ClassRef | None = None
    alternatives: int = 0
    rules: Mapping[str, Any] = field(default_factory=dict)
    resolution: int = 200  # of the plane around the sample
    limit: Limit | None = None  # of that plane; a table then gets no map, which cannot stop early


@recomputed
def gather(
    model: Classifier,
    samples: Samples,
    index: int,
    train: Samples | None,
    embedding: Embedding | None,
    asked: Asked,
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
    aim = _aim(asked.toward, label, ranking[0], names)
    boundary, crossing = _searched(model, samples, index, train, embedding, aim, asked, notes)
    is_crossed = crossing is not None and crossing.found[0]
    aim = int(crossing.target[0]) if crossing and is_crossed else aim
    other = next((c for c in (ranking[0], aim, ranking[1]) if c not in (label, None)), None)
    sample = samples.take([index])
    finder = NeighborFinder(model, sample, features, train, embedding, [index] * is_own)
    found = {c: finder.nearest(c) for c in dict.fromkeys([label, other, aim]) if c is not None}
    notes += [
        f"There is no training sample of {names[c]} to show."
        for c, each in found.items()
        if not len(each.rows)
    ]
    swap = plane = flips = None
    if aim is not None:
        swap = deciding_parts(model, sample, ranking[0], aim, train, found[aim].near)
        if swap is None and samples.kind == "image":
            notes.append(
                f"No part of the image is tested, because that takes {FEWEST_DONORS} training "
                f"samples of {names[aim]} that the model gets right."
            )
    if crossing and is_crossed and samples.quantities is not None:
        flips = None if asked.limit else _flip_map(model, crossing, train, swap, notes)
    elif crossing and is_crossed and crossing.frame and aim is not None and len(found[aim].rows):
        beyond = int(found[aim].rows[0])
        plane = crossing_plane(model, crossing, train, beyond, asked.resolution, asked.limit)
        notes += ["There is no plane, because the three points lie on a line."] * (plane is None)
    return Evidence(
        *(model.name, samples, index, train, ranking[0], ranking[1]),
        probabilities=own_probabilities(scores[0], model.threshold) if scores.ndim == 2 else None,
        neighbors=[found[c] for c in (label, other) if c is not None and len(found[c].rows)],
        nearness=finder.nearness,
        boundary=boundary,
        aim=aim,
        crossing=crossing,
        swap=swap,
        plane=plane,
        flip_map=flips,
        history=_history(model, samples, index) if model.origin else None,
        notes=notes,
        class_names=names,
        binding=model.binding,
    )


def _aim(
    toward: ClassRef | None, label: int, prediction: int, names: tuple[str, ...]
) -> int | None:
    """None leaves it to the nearest boundary."""
    if toward is None:
        return None if prediction == label else label
    if (aim := class_index(toward, names)) == prediction:
        raise BoundaryLensError(
            f"the model predicts {names[aim]} for this sample already; name another class with "
            "--toward (toward=), or leave that out"
        )
    return aim


def _searched(
    model: Classifier,
    samples: Samples,
    index: int,
    train: Samples,
    embedding: Embedding | None,
    aim: int | None,
    asked: Asked,
    notes: list[str],
) -> tuple[NearestBoundary | None, NearestBoundary | None]:
    """The nearest boundary of the sample and its peers, and the sample's way to the class `aim`."""
    same = np.setdiff1d(np.flatnonzero(samples.labels == samples.labels[index]), [index])
    peers = np.random.default_rng(0).permutation(same)[: affordable(model, samples, asked.peers, 0)]
    is_table = samples.quantities is not None
    options: dict[str, Any] = {"steps": asked.steps, "time_limit": _TIME_LIMIT, **asked.rules}
    options["reference"] = None if train is samples or samples.kind == "image" else train
    options["known"] = embedding.predictions if embedding and embedding.has_scores else None
    search = partial(nearest_boundary, model, samples, **options)
    try:
        # Without peers to rank it among, only the sample's way to `aim` is needed.
        boundary = crossing = search(rows=np.append(index, peers)) if asked.peers else None
        alternatives = asked.alternatives * is_table
        if crossing is None or alternatives or aim not in (None, crossing.target[0]):
            crossing = search(toward=aim, rows=np.array([index]), alternatives=alternatives)
    except BoundaryLensError as error:
        if asked.rules:  # the user's own, which may be at fault
            raise
        notes.append(f"The nearest boundary is left out, because {error}.")
        return None, None
    notes += crossing.notes
    return boundary, crossing


def _flip_map(
    model: Classifier,
    crossing: NearestBoundary,
    train: Samples,
    swap: Swap | None,
    notes: list[str],
) -> FlipMap | None:
    try:
        found = flip_map(model, crossing, train, swap.column_weights if swap else None)
    except BoundaryLensError as error:
        notes.append(f"There is no feature map, because {error}.")
        return None
    notes += ["There is no feature map, because a category that changes is rare."] * (not found)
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
