"""One pass of a model over a reference and over new samples, and all that follows from it."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from boundarylens.boundaries.data_map import DataSpace, data_maps
from boundarylens.boundaries.map_samples import thinned
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.questions.drift.accuracy import Answers, Estimate, Evidence, estimate
from boundarylens.questions.drift.calibration import Calibration, Mixture, weights_for
from boundarylens.questions.drift.differences import LEVEL, Move, Sides, moves_of
from boundarylens.questions.drift.inputs import as_read, input_moves, parts_of
from boundarylens.questions.drift.novelty import Novelty
from boundarylens.questions.drift.replay import Replay, Replayer, replayable
from boundarylens.questions.drift.traits import of_classes, of_margins
from boundarylens.results.maps import BoundaryMap

_MOST_CELLS = 5_000_000  # of the reference's logits, for the calibration
_IDLE = 0.005
_MAPPED, _RESOLUTION = 1500, 200


@dataclass(frozen=True, eq=False)
class Scene:
    """Some of both sets as vectors, from which a map can be made without the model."""

    reference: Embedding
    new: Embedding
    basis: str

    def mapped(self, seed: int) -> tuple[BoundaryMap, Array]:
        """The reference's map, and the places of the new samples on it."""
        (found,) = data_maps([DataSpace(self.reference, None, None)], seed, _RESOLUTION)
        notes = (f"Samples are laid out by t-SNE of {self.basis}.",)
        return replace(found, notes=notes), found.place(self.new)


@dataclass(frozen=True, eq=False)
class Comparison:
    """`cause` is "inputs", "shares" or empty. `shares` has a row for the reference's labels, its
    predictions, the new predictions, and the new samples' estimated labels."""

    model: str
    class_names: tuple[str, ...]
    samples: Samples
    predictions: Array
    is_right: Array  # in the reference
    cause: str
    moves: list[Move]
    replay: Replay | None
    shares: Array
    estimate: Estimate
    novelty: Array
    familiar: float  # the novelty that 99 % of the reference stay under
    scene: Scene
    seed: int

    @property
    def reference_accuracy(self) -> float:
        return float(self.is_right.mean())

    @property
    def unfamiliar(self) -> int:
        return int(np.sum(self.novelty > self.familiar))


def compare(model: Classifier, reference: Samples, new: Samples, seed: int) -> Comparison:
    """The model is bound to the reference. `new` has its columns, and no labels that matter."""
    reference = as_read(model, reference)
    before, after = embed(model, reference), embed(model, new, labeled=False)
    before, after = _with_classes_of(before, after), _with_classes_of(after, before)
    labels, classes = before.labels, len(before.class_names)

    fitted = thinned(labels, max(2000, _MOST_CELLS // classes), seed)[0]
    calibration = Calibration.fitted(before.own_logits[fitted], labels[fitted])
    known, asked = (Answers(calibration(e.own_logits), e.predictions) for e in (before, after))
    shares = Mixture(known.probabilities, labels).shares(asked.probabilities)

    first, second = parts_of(model.match(reference), model.view(new), seed)
    weights = weights_for(labels[first.rows], shares)
    sides = Sides(weights, len(second.rows))
    logits = np.vstack([before.logits[first.rows], after.logits[second.rows]])
    of_answers = moves_of(of_classes(logits.argmax(axis=1), before.class_names, "predicted"), sides)
    of_answers += moves_of(of_margins(logits, before.class_names), sides) * before.has_scores
    moves, replay = input_moves(first.samples, second.samples, weights), None
    if changes := replayable(moves, reference):
        replayer = Replayer(model, first.samples, second.samples, seed)
        moves, replay = replayer.singly(moves), replayer(changes)

    space = DataSpace(before, reference, model)
    novelty = Novelty(space, first, known.probabilities)
    of_new, distances = novelty(after, new, asked.probabilities)
    strays = _strays(novelty.distances, distances[second.rows], sides)
    drifted = bool(of_answers) or bool(replay and replay.harms)
    # A column that moved and carries nothing across a boundary is not to blame for anything.
    is_idle = replay is not None and replay.crossing < _IDLE
    felt = [each for each in moves if each.is_read and not (is_idle and each.kind != "property")]
    felt += of_answers
    sizes = [abs(each.new - each.reference) for each in felt if not each.follows_shares]
    is_changed = bool(sizes or (strays and not is_idle))
    strays = max([strays, *(each.unheard_of for each in felt if each not in of_answers)])
    is_text = reference.kind == "text"
    evidence = Evidence(drifted, is_changed, strays, max(sizes, default=0), replay, is_text)
    counted = labels, before.predictions, after.predictions
    return Comparison(
        model=model.name,
        class_names=before.class_names,
        samples=new,
        predictions=after.predictions,
        is_right=before.predictions == labels,
        cause=("inputs" if evidence.inputs_moved else "shares") if drifted else "",
        moves=[*moves, *sorted(of_answers, key=lambda each: -each.size)],
        replay=replay,
        shares=np.array([*(np.bincount(c, minlength=classes) / len(c) for c in counted), shares]),
        estimate=estimate(known, labels, asked, evidence),
        novelty=of_new,
        familiar=novelty.familiar,
        scene=_scene(space, after, new, seed),
        seed=seed,
    )


def _with_classes_of(own: Embedding, other: Embedding) -> Embedding:
    """A model that gives labels may have named more classes for one set of samples."""
    lacking = len(other.class_names) - len(own.class_names)
    if lacking > 0:
        own = copy.copy(own)
        own.logits, own.class_names = np.pad(own.logits, ((0, 0), (0, lacking))), other.class_names
    return own


def _strays(of_reference: Array, of_new: Array, sides: Sides) -> float:
    """By how much the share of samples far from the reference has grown, if it surely has."""
    pooled = np.r_[of_reference, of_new]
    shares = sides.shares(pooled[None] > np.quantile(of_reference, [[0.9], [0.98]]) * 1.0001)
    growth = shares[2] - shares[:2].max(axis=0)
    return float(np.max(growth * sides.differ(shares, LEVEL)[1], initial=0))


def _scene(space: DataSpace, after: Embedding, new: Samples, seed: int) -> Scene:
    def part(source: Embedding, vectors: Array, rows: Array) -> Embedding:
        kept = source.logits[rows], source.labels[rows], source.class_names
        found = Embedding(vectors, *kept, indices=rows)
        found.has_scores = source.has_scores
        return found

    first, second = (thinned(each.labels, _MAPPED, seed)[0] for each in (space.embedding, after))
    return Scene(
        part(space.embedding, space.vectors(first), first),
        part(after, space.vectors_of(after, new, second), second),
        space.basis,
    )
