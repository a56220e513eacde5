"""A report's question: do the test inputs differ from the training ones, and at what cost?

A model is always surer of its training samples, so only the inputs are compared.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Wish
from boundarylens.inquiry.subjects import Subject
from boundarylens.questions.drift import tables
from boundarylens.questions.drift.calibration import weights_for
from boundarylens.questions.drift.differences import Move, Sides, moves_of
from boundarylens.questions.drift.inputs import Part, as_read, input_moves, parts_of
from boundarylens.questions.drift.replay import (
    MATTERS,
    MOST_ROWS,
    MOST_SINGLY,
    SURE,
    Replay,
    Replayer,
    replayable,
)
from boundarylens.questions.drift.traits import of_classes

_FEWEST, _FEWEST_REPLAYED = 30, 300
_UNSEEN = 0.06  # of the test samples, beyond the range of 98 % of the training ones
_MEMORISED = 0.97  # of the training samples


@dataclass(frozen=True, eq=False)
class SplitDrift:
    """One model's. `accuracies` and `counts` are of the training and of the test split.

    `replay` made the change on the training samples, and `undoing` took it off the test samples.
    `is_pending` means that those are still to come.
    """

    name: str
    moves: Sequence[Move]
    accuracies: tuple[float, float]
    counts: tuple[int, int]
    replay: Replay | None = None
    undoing: Replay | None = None
    is_pending: bool = False
    parts: tuple[Part, ...] = field(default=(), repr=False)

    @property
    def own(self) -> list[Move]:
        """The moves of inputs that the model reads, which other class shares do not explain."""
        inputs = (each for each in self.moves if each.kind != "class")
        return [each for each in inputs if each.is_read and not each.follows_shares]

    @property
    def gap(self) -> float:
        return self.accuracies[0] - self.accuracies[1]

    @property
    def has_gap(self) -> bool:
        variance = sum(a * (1 - a) / n for a, n in zip(self.accuracies, self.counts))
        return self.gap >= MATTERS and self.gap >= 0.8 * SURE * variance**0.5

    @property
    def is_fault(self) -> bool:
        """Overfitting alone makes a gap too, so the change must be shown to matter.

        A property cannot be replayed. It counts if the test samples reach where the training ones
        do not, which is not so if those were augmented.
        """
        if self.undoing and self.undoing.helps:
            return True
        harms = self.replay and self.replay.harms
        untried = (each for each in self.own if each.crossing is None)
        return self.has_gap and bool(harms or any(each.beyond >= _UNSEEN for each in untried))

    def numbers(self) -> dict[str, Any]:
        return {
            "drifted": None if self.is_pending else self.is_fault,
            "moved": tables.moves(self.moves).to_dict("records"),
            "replay": self.replay and asdict(self.replay),
            "undoing": self.undoing and asdict(self.undoing),
        }


@dataclass(frozen=True, eq=False)
class Splits:
    """`models` has None where the inputs are not at hand. It is false if nothing moved."""

    models: Sequence[SplitDrift | None]

    def __bool__(self) -> bool:
        return any(each and each.moves for each in self.models)

    def tested(self) -> list[str]:
        return ["drift"] * all(each and not each.is_pending for each in self.models)

    def numbers(self) -> dict[str, Any]:
        first, *others = ({"drift": each.numbers()} if each else {} for each in self.models)
        return {**first, "other_models": others}


def _has_both(subject: Subject) -> bool:
    splits = (subject.measured_samples(s) for s in ("train", "test") if s in subject.measured)
    return sum(each is not None and len(each) >= _FEWEST for each in splits) == 2


def applies(inquiry: Inquiry) -> bool:
    return any(map(_has_both, inquiry.subjects))


def compared(inquiry: Inquiry) -> Splits:
    return Splits([_compared(s, inquiry.seed) if _has_both(s) else None for s in inquiry.subjects])


def _compared(subject: Subject, seed: int) -> SplitDrift:
    model, embeddings, sets = subject.classifier, [], []
    for split in ("train", "test"):
        samples = subject.measured_samples(split)
        assert samples is not None
        embeddings.append(subject.measured[split])
        sets.append(model.complete(samples) if model else samples)
    parts = parts_of(sets[0], sets[1], seed)
    labels = [embedding.labels[part.rows] for embedding, part in zip(embeddings, parts)]
    names = max((each.class_names for each in embeddings), key=len)
    weights = weights_for(labels[0], np.bincount(labels[1], minlength=len(names)) / len(labels[1]))
    moves = input_moves(parts[0].samples, parts[1].samples, weights)
    if not (subject.run and subject.measured is subject.viewed):  # a run keeps each class alike
        moves += _class_moves([each.labels for each in embeddings], names)
    train, test = embeddings
    found = SplitDrift(
        subject.name, moves, (train.accuracy, test.accuracy), (len(train), len(test))
    )
    if model and replayable(found.own, parts[0].samples):
        return replace(found, is_pending=True, parts=parts)
    return found


def _class_moves(labels: Sequence[Array], names: Sequence[str]) -> list[Move]:
    sides = Sides(np.ones(len(labels[0])), len(labels[1]))
    moves = moves_of(of_classes(np.concatenate(labels), names, "labelled"), sides)
    return sorted(moves, key=lambda each: -each.size)


def price(inquiry: Inquiry) -> dict[str, Wish]:
    models = inquiry.results["drift"].models if "drift" in inquiry.results else ()
    if not (pending := sum(bool(each and each.is_pending) for each in models)):
        return {}
    seconds = pending * (4 + MOST_SINGLY) * max(1e-5, *(each.plain for each in inquiry.paces))
    return {"drift": Wish("the cost of the drift", _FEWEST_REPLAYED, MOST_ROWS, seconds)}


def is_wished(inquiry: Inquiry) -> bool:
    return "drift" in inquiry.wishes


def replayed(inquiry: Inquiry) -> Splits | None:
    def work(count: int) -> Splits:
        one = partial(_replayed, seed=inquiry.seed, count=count)
        return Splits(list(map(one, inquiry.subjects, inquiry.results["drift"].models)))

    return inquiry.budget.spend(inquiry.wishes["drift"], work)


def _replayed(
    subject: Subject, found: SplitDrift | None, seed: int, count: int
) -> SplitDrift | None:
    model = subject.classifier
    if not (found and found.is_pending and model):
        return found
    train, test = (as_read(model, model.match(each.samples)) for each in found.parts)
    changes = replayable(found.own, train)
    forward = Replayer(model, train, test, seed, count)
    if train.kind != "text" and found.accuracies[0] >= _MEMORISED:
        with suppress(BoundaryLensError):  # the model may refuse a row that cannot occur
            forward.forget(changes)
    back = Replayer(model, test, train, seed, count)
    # Words that are put back at random would not undo their loss.
    undone = [m for m in changes if m.kind != "word" or m.new > m.reference]
    return replace(
        found,
        moves=forward.singly(found.moves),
        replay=forward(changes),
        undoing=back([replace(m, reference=m.new, new=m.reference) for m in undone]),
        is_pending=False,
        parts=(),
    )
