"""Whatever `analyze` is given, in one form."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.boundaries.data_map import DataSpace
from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.load import load_data
from boundarylens.data.samples import Dataset, Samples, stratified_order
from boundarylens.data.unlabelled import unlabelled
from boundarylens.deadline import Deadline
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.errors import BoundaryLensError
from boundarylens.inputs import note_inputs
from boundarylens.inquiry.stored_outputs import (
    check_one_model,
    data_of,
    names_outputs,
    read_embeddings,
)
from boundarylens.models.load import load_model
from boundarylens.planes.columns import for_showing
from boundarylens.report.exports import Record
from boundarylens.report.privacy import shown
from boundarylens.results.wording import SPLIT_WORDS, distinct_names
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.run import Run, is_run, names_run, open_reference
from boundarylens.runs.traces import traced_samples

MOST_SUBJECTS = 12
_SAMPLED_A_CLASS = 20
_WORTH_SAMPLING = 1.5  # times the sample


@dataclass(frozen=True, eq=False)
class Subject:
    """`viewed` is what the pair views show: a run's stored samples, or else all of `measured`.

    Unless it `is_labelled`, the model's own predictions stand in for the labels of its data.
    If the model has seen only a sample of the training split, `data` has that and `whole` has all.
    """

    name: str
    classifier: Classifier | None = None
    run: tuple[Run, Checkpoint] | None = None
    data: Dataset | None = None
    measured: Mapping[str, Embedding] = field(default_factory=dict)
    viewed: Mapping[str, Embedding] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    stated_split: str | None = None  # of a lone embedding that came as "train" or "test"
    names_checkpoint: bool = False  # as "RUN@40" does, and "RUN" does not
    is_labelled: bool = True
    whole: Dataset | None = None

    @property
    def held_out_split(self) -> str:
        return "test" if "test" in self.measured else "train"

    @property
    def held_out(self) -> Embedding:
        return self.measured[self.held_out_split]

    @property
    def held_out_samples(self) -> Samples | None:
        return self.measured_samples(self.held_out_split)

    def measured_samples(self, split: str) -> Samples | None:
        """The inputs behind `measured`, in its order, if all of them are at hand."""
        data = self.run[0].data if self.run and self.measured is self.viewed else self.data
        samples = getattr(data, split, None)
        return samples if samples and len(samples) == len(self.measured[split]) else None

    def embedding(self, split: str) -> Embedding:
        if split not in self.measured:
            raise BoundaryLensError("the data has no test split; leave out --split test")
        return self.measured[split]

    def require_run(self) -> tuple[Run, Checkpoint]:
        if self.run is None:
            raise BoundaryLensError(f"{self.name} is not a run, so it has no history; name a run")
        return self.run

    def own_data(self, data: Dataset | None) -> Dataset | None:
        """Of the given data, the part that stored outputs were made from."""
        if self.classifier or self.run or data is None:
            return data
        return data_of(self.name, self.measured, self.stated_split, data)

    def samples(self, split: str) -> Samples | None:
        """The inputs behind `viewed`."""
        data = self.run[0].data if self.run else self.data
        return getattr(data, split, None)

    def shown_ids(self, split: str, *, measured: bool = False) -> Identities:
        """Which samples `viewed`, or `measured`, holds, as a page may name them."""
        own = (self.measured if measured else self.viewed)[split]
        if self.run and own is self.viewed.get(split):
            traced = traced_samples(self.run[0].path, split)
            return shown(traced[1])[own.indices] if traced else own.ids
        samples = self.measured_samples(split)
        return shown(replace(samples.ids, index=own.indices) if samples else own.ids)

    def watched_by(self, deadline: Deadline) -> "Subject":
        return replace(self, classifier=self.classifier and self.classifier.watched_by(deadline))

    def is_unsplit(self, splits: Mapping[str, Embedding]) -> bool:
        """Whether these are one set of samples of which nobody has said that it was trained on."""
        return len(splits) == 1 and not (self.run and splits is self.viewed)

    def split_title(self, split: str) -> str:
        if split not in self.viewed:
            return split
        return "all" if self.is_unsplit(self.viewed) else SPLIT_WORDS[split]

    def export_cells(self, split: str) -> Record:
        """What every exported row of this split has in common."""
        epoch = f"{self.run[1].epoch:g}" if self.run else None
        return {"model": self.name, "split": self.split_title(split), "epoch": epoch}


def subjects_of(source: Any) -> list[Subject]:
    """Load everything first, so that a mistake in the last model does not wait for the first."""
    if isinstance(source, Mapping) and not _is_splits(source):
        names, sources = [str(name) for name in source], list(source.values())
    else:
        names, sources = [], list(source) if isinstance(source, list | tuple) else [source]
    if not 0 < len(sources) <= MOST_SUBJECTS:
        raise BoundaryLensError(
            f"a report takes 1 to {MOST_SUBJECTS} models, not {len(sources)}; use compare for more"
        )
    subjects = [_subject(each) for each in sources]
    for run in (each.run[0] for each in subjects if each.run):
        recipe = run.notes.get("recipe")
        note_inputs(run, recipe.get("data") if isinstance(recipe, dict) else None)
    names = names or distinct_names(each.name for each in subjects)
    return [replace(subject, name=name) for subject, name in zip(subjects, names)]


def with_data(
    subjects: Sequence[Subject], source: Any, **options: Any
) -> tuple[list[Subject], Dataset | None]:
    """The data, which models can do without labels for. `options` are `load_data`'s."""
    if source is None:
        return list(subjects), None
    models = [each.classifier for each in subjects if each.classifier]
    named = [name for model in models for name in model.fitted_columns or ()]
    bare = unlabelled(source, inputs=named, **options) if len(models) == len(subjects) else None
    if bare is None:
        data = load_data(source, **options)
        return bound(subjects, data), data
    try:
        models = bind_all(models, bare, labelled=False)
    except BoundaryLensError as error:
        hint = "; or, if a column holds the labels, name it with --label (label=)"
        raise BoundaryLensError(f"{error}{hint * bool(bare.columns)}") from error
    return [Subject(s.name, m, is_labelled=False) for s, m in zip(subjects, models)], Dataset(bare)


def bound(subjects: Sequence[Subject], data: Dataset | None) -> list[Subject]:
    """Together, so that a model without class names numbers them as the others do."""
    together = iter(
        bind_all([s.classifier for s in subjects if s.classifier], data.train) if data else ()
    )

    def with_bound_model(subject: Subject) -> Subject:
        model, stored = subject.classifier, subject.run and subject.run[0].data
        if model is None or not (data or stored):
            return subject
        return replace(subject, classifier=next(together) if data else model.bind(stored.train))  # type: ignore[union-attr]

    return list(map(with_bound_model, subjects))


def class_names_of(source: Any, data: Dataset | None) -> tuple[str, ...]:
    """The names that the views will use, found without embedding the data."""
    subject = _subject(source)
    if subject.classifier and data is not None:
        return subject.classifier.match(data.train).class_names or ()
    return embedded(subject, data).held_out.class_names


def _is_splits(source: Any) -> bool:
    keys_fit = isinstance(source, Mapping) and bool(source) and set(source) <= {"train", "test"}
    return keys_fit and all(isinstance(each, Embedding) for each in source.values())


def _subject(source: Any) -> Subject:
    name = "embedding"
    note_inputs(source)
    if names_outputs(source):
        name, source = Path(source).name, read_embeddings(Path(source))
    if isinstance(source, Embedding) or _is_splits(source):
        given = [source] if isinstance(source, Embedding) else [source[k] for k in sorted(source)]
        splits = dict(zip(("train", "test"), reversed(given)))
        if len(splits) > 1:
            check_one_model(name, splits["train"], splits["test"])
        stated = None if isinstance(source, Embedding) or given[1:] else next(iter(source))
        note = "Planes and the scores between samples need the model itself, not only its outputs."
        return Subject(name, measured=splits, viewed=splits, notes=(note,), stated_split=stated)
    if not names_run(source):
        model = load_model(source)
        return Subject(model.name, model, model.origin)
    stored, is_named = open_reference(source), not is_run(source)
    try:
        model = load_model(source)
    except BoundaryLensError as error:
        note = f"Planes and the scores between samples need the model: {error}."
        return Subject(stored[0].name, None, stored, notes=(note,), names_checkpoint=is_named)
    return Subject(model.name, model, model.origin, names_checkpoint=is_named)


def training_sample(data: Dataset | None, most: int | None, seed: int) -> Array | None:
    """The positions of a stratified sample of the training split, or None if all are wanted."""
    if most is None or data is None or data.test is None:
        return None
    most = max(most, _SAMPLED_A_CLASS * len(data.train.label_set))
    is_worth = len(data.train) > _WORTH_SAMPLING * most
    return np.sort(stratified_order(data.train.labels, seed)[:most]) if is_worth else None


def embedded(subject: Subject, data: Dataset | None, sample: Array | None = None) -> Subject:
    """With its embeddings, from the data where there is a model and otherwise from the run.

    Of the training split, a model gets only the positions in `sample`.
    """
    if subject.classifier and data and not subject.is_labelled:
        return _by_its_own_answers(subject, subject.classifier, data.train)
    data = subject.own_data(data)
    (subject,), notes = bound([subject], data), list(subject.notes)
    model, measured, viewed = subject.classifier, subject.measured, subject.viewed
    if model and data is not None:
        data = Dataset(*(for_showing([model], each) for each in (data.train, data.test) if each))
        if sample is not None:
            subject, part = replace(subject, whole=data), data.train.subset(sample)
            part.ids = data.train.ids[sample]
            notes.append(
                f"At this effort the model has seen a stratified sample of {len(part):,} of the "
                f"{len(data.train):,} training samples, and its figures on training are from "
                "those. The search for copies covers them all, and boundarylens labels ranks "
                "every label."
            )
            data = Dataset(part, data.test)
        measured = {split: embed(model, each) for split, each in vars(data).items() if each}
    if subject.run:
        run, checkpoint = subject.run
        viewed, data = {s: run.embedding(checkpoint, s) for s in run.splits}, data or run.data
        counts = " and ".join(f"{len(each):,} {split}" for split, each in viewed.items())
        used = "The pair views use" if measured else "Everything is measured on"
        notes.append(f"{used} the run's {counts} samples.")
        if data is None:
            notes.append("The run's budget had no room for inputs; pass --data for planes.")
    if not (measured or viewed):
        raise BoundaryLensError(f"{subject.name} needs labelled data; pass --data (data=)")
    splits = {"measured": measured or viewed, "viewed": viewed or measured}
    return replace(subject, data=data, notes=tuple(notes), **splits)  # type: ignore[arg-type]


def _by_its_own_answers(subject: Subject, model: Classifier, bare: Samples) -> Subject:
    samples = copy.copy(for_showing([model], bare))
    answers = embed(model, samples, labeled=False)
    answers.labels = samples.labels = answers.predictions
    samples.label_set, samples.class_names = np.unique(samples.labels), answers.class_names
    samples.order_is_stated, splits = True, {"train": answers}
    changes = {"classifier": model.bind(samples), "data": Dataset(samples)}
    return replace(subject, measured=splits, viewed=splits, **changes)  # type: ignore[arg-type]


def data_space(subject: Subject, split: str) -> DataSpace:
    """The samples are needed only without an embedding, and a run may have kept too few."""
    return DataSpace(subject.embedding(split), subject.measured_samples(split), subject.classifier)
