"""The models and samples behind the page, which every request reads and none changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError
from boundarylens.explorer.marks import Marks
from boundarylens.explorer.requests import Which
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.subjects import Subject
from boundarylens.planes.alignment import SharedClasses
from boundarylens.planes.columns import for_blending, for_showing
from boundarylens.report.packing import Packer
from boundarylens.results.thresholds import own_probabilities

_LEADING = 3  # classes in an answer


def packed(answer: Mapping[str, Any], packer: Packer | None = None) -> str:
    """An answer travels as the page's own data does."""
    return (packer or Packer()).encoded(dict(answer))


@dataclass(frozen=True, eq=False)
class Split:
    """`samples` may hold only the first of them, or be None.

    A run's own views may show other data than the given one. If not, they are `aligned`.
    """

    name: str
    title: str
    embedding: Embedding
    ids: Identities
    samples: Samples | None
    aligned: bool

    @classmethod
    def of(cls, subject: Subject, name: str) -> "Split":
        own, viewed = subject.measured[name], subject.viewed.get(name)
        stored = subject.samples(name) if own is viewed else None
        aligned = own is viewed
        if viewed is not None and not aligned and viewed.logits.shape[1] == own.logits.shape[1]:
            places = pd.Index(own.indices).get_indexer(viewed.indices)
            alike = np.isclose(own.logits[places], viewed.logits, rtol=0.05, atol=0.05).all(axis=1)
            aligned = bool(places.min() >= 0 and alike.mean() > 0.95)
        kinds = {"train": "Training sample", "test": "Test sample"}
        title = "Sample" if subject.is_unsplit(subject.measured) else kinds[name]
        ids, samples = subject.shown_ids(name, measured=True), subject.measured_samples(name)
        return cls(name, title, own, ids, samples or stored, aligned)

    def position(self, index: int) -> int | None:
        found = np.flatnonzero(self.ids.index == index)
        return int(found[0]) if len(found) else None

    def has_input(self, position: int) -> bool:
        return self.samples is not None and position < len(self.samples)


@dataclass(frozen=True, eq=False)
class Chosen:
    split: Split
    position: int

    @property
    def title(self) -> str:
        return f"{self.split.title} {self.split.ids.index[self.position]}"

    @property
    def label(self) -> int:
        return int(self.split.embedding.labels[self.position])

    @property
    def samples(self) -> Samples:
        """All of its split."""
        if self.split.samples is None or not self.split.has_input(self.position):
            raise BoundaryLensError(
                f"the input of {self.title.lower()} is not at hand; pass --data (data=)"
            )
        return self.split.samples

    @property
    def alone(self) -> Samples:
        return self.samples.subset([self.position])


class Panel:
    """The models that can be asked about one model's samples, that one first.

    In `samples`, only the columns that all of them can blend are quantities.
    """

    def __init__(self, subjects: Sequence[Subject], samples: Samples) -> None:
        self.names = [each.name for each in subjects]
        models = [each.classifier for each in subjects if each.classifier]
        self.samples = for_blending(models, for_showing(models, samples))
        self.shared = SharedClasses(models, self.samples, subjects[0].is_labelled)
        self.models = self.shared.models
        self._sources = [model.probability_source(self.samples) for model in self.models]

    def completed(self, samples: Samples) -> Samples:
        for model in self.models:
            samples = model.complete(samples)
        return samples

    def answers(self, alone: Samples) -> list[dict[str, Any]]:
        alone, found = self.completed(alone), []
        for number, model in enumerate(self.models):
            batch = model.view(alone).take([0])
            apart = model.probabilities(batch) if self._sources[number] == "apart" else None
            found.append(self.answer(number, model.scores(batch), apart))
        return found

    def answer(self, number: int, scores: Array, apart: Array | None = None) -> dict[str, Any]:
        """For one input: the predicted class, and the leading ones if they have probabilities."""
        model, predicted, own = self.models[number], predictions(scores), apart
        if scores.ndim == 2 and self._sources[number] == "scores":
            own = own_probabilities(scores, model.threshold)
        leading = np.zeros(0, int) if own is None else np.argsort(-own[0], kind="stable")[:_LEADING]
        first, *others = self.shared.translate(number, np.append(predicted, leading)).tolist()
        shares = [] if own is None else own[0, leading]
        return {
            "model": self.names[number],
            "prediction": [first, self.shared.names[first]],
            "leading": [[c, self.shared.names[c], share] for c, share in zip(others, shares)],
        }


class Desk:
    """What is known of one model. `kept` has what is costly to make again, by any key."""

    def __init__(self, inquiry: Inquiry, number: int, marks: Marks) -> None:
        self.inquiry, self.number, self.marks = inquiry, number, marks
        self.subject = subject = inquiry.subjects[number]
        self.splits = {name: Split.of(subject, name) for name in subject.measured}
        self.kept: dict[Any, Any] = {}

    @property
    def can_ask(self) -> bool:
        return self.subject.classifier is not None and self.splits["train"].samples is not None

    @property
    def model(self) -> Classifier:
        if self.subject.classifier is None or not self.can_ask:
            raise BoundaryLensError(
                f"only the outputs of {self.subject.name} are at hand; pass the model itself and "
                "--data (data=)"
            )
        return self.subject.classifier

    @cached_property
    def panel(self) -> Panel:
        _, samples = self.model, self.splits["train"].samples
        assert samples is not None
        others = [
            each
            for each in self.inquiry.subjects
            if each is not self.subject and each.classifier and each.data
            if each.data.train.shape == samples.shape
        ]
        try:
            return Panel([self.subject, *others], samples)
        except BoundaryLensError:  # runs of different tasks share a report, but no question
            return Panel([self.subject], samples)

    def chosen(self, which: Which) -> Chosen:
        name, index = which
        split = self.splits.get(name)
        if split is None or (position := split.position(index)) is None:
            raise BoundaryLensError(f"{self.subject.name} has no {name} sample {index}")
        return Chosen(split, position)
