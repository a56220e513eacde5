"""Whatever `analyze` is given, in one form."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.data.arrays import Array
from boundarylens.data.load import read_npz
from boundarylens.data.samples import Dataset, Samples
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.inputs import note_inputs
from boundarylens.models.load import load_model
from boundarylens.planes.columns import for_showing
from boundarylens.report.exports import Sources
from boundarylens.results.wording import distinct_names
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.run import Run, names_run, open_reference
from boundarylens.runs.traces import traced_samples

MOST_SUBJECTS = 12


@dataclass
class Subject:
    """`viewed` is what the pair views show: a run's stored samples, or else all of `measured`."""

    name: str
    classifier: Classifier | None = None
    run: tuple[Run, Checkpoint] | None = None
    data: Dataset | None = None
    measured: dict[str, Embedding] = field(default_factory=dict)
    viewed: dict[str, Embedding] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    stated_split: str | None = None  # of a lone embedding that came as "train" or "test"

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
        """The samples that stored outputs were made from, which their labels show."""
        if self.classifier or self.run or data is None:
            return data
        given = {name: each for name, each in vars(data).items() if each is not None}
        if len(self.measured) > 1:
            if all(same_labels(self.measured[k].labels, s.labels) for k, s in given.items()):
                return data
            given = {}
        fitting = [k for k, s in given.items() if same_labels(self.held_out.labels, s.labels)]
        if not fitting:
            own, theirs = (
                " and ".join(f"{len(each):,}" for each in splits.values() if each is not None)
                for splits in (self.measured, vars(data))
            )
            counts = f" (it has {own} samples but the data {theirs})" * (own != theirs)
            raise BoundaryLensError(
                f"{self.name} has other samples or other labels than the data{counts}; "
                "pass the data that it was made from, or none"
            )
        if fitting[1:] and self.stated_split is None:
            raise BoundaryLensError(
                f"both splits have the labels of {self.name}, so it could be of either; pass only "
                'its own split as the data, or say which it is, as in {"test": embedding} or by '
                "naming a file's arrays logits_test and y_test"
            )
        split = self.stated_split if self.stated_split in fitting else fitting[0]
        return data if split == "train" else Dataset(given[split])

    def samples(self, split: str) -> Samples | None:
        """The inputs behind `viewed`."""
        data = self.run[0].data if self.run else self.data
        return getattr(data, split, None)

    def sources(self, split: str) -> Sources:
        """The row and the file of each index that the samples of `viewed` have."""
        if self.run and (traced := traced_samples(self.run[0].path, split)):
            return Sources(traced[1], traced[2])
        own = self.viewed[split]
        if self.run or (samples := self.samples(split)) is None or len(samples) != len(own):
            files = None if own.files is None else dict(zip(own.indices.tolist(), own.files))
            return Sources(files=files)
        return Sources(samples.rows, samples.files)


def same_labels(first: Array, second: Array) -> bool:
    """Whether they put the same samples in the same classes, however those are numbered."""
    pairs = len(first) == len(second) and len(set(zip(first.tolist(), second.tolist())))
    return pairs == len(set(first.tolist())) == len(set(second.tolist()))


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
    for subject, name in zip(subjects, names or distinct_names(each.name for each in subjects)):
        subject.name = name
    return subjects


def bind_subjects(subjects: Sequence[Subject], data: Dataset | None) -> None:
    """Together, so that a model without class names numbers them as the others do."""
    models = [each.classifier for each in subjects if each.classifier]
    bound = iter(bind_all(models, data.train) if data else ())
    for subject in (each for each in subjects if each.classifier):
        if data:
            subject.classifier = next(bound)
        elif subject.run and subject.classifier and (stored := subject.run[0].data):
            subject.classifier = subject.classifier.bind(stored.train)


def shown_data(model: Classifier, data: Dataset) -> Dataset:
    return Dataset(*(for_showing([model], split) for split in (data.train, data.test) if split))


def class_names_of(source: Any, data: Dataset | None) -> tuple[str, ...]:
    """The names that the views will use, found without embedding the data."""
    subject = _subject(source)
    if subject.classifier and data is not None:
        return subject.classifier.match(data.train).class_names or ()
    embed_subject(subject, data)
    return subject.held_out.class_names


def _is_splits(source: Any) -> bool:
    keys_fit = isinstance(source, Mapping) and bool(source) and set(source) <= {"train", "test"}
    return keys_fit and all(isinstance(each, Embedding) for each in source.values())


def names_outputs(source: Any) -> bool:
    """Whether it is the path of a model's stored outputs: an .npz, or a folder of .npy files."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source).expanduser()
    return path.suffix.lower() == ".npz" or any(path.glob("logits*.npy"))


def _subject(source: Any) -> Subject:
    name = "embedding"
    note_inputs(source)
    if names_outputs(source):
        name, source = Path(source).name, read_embeddings(Path(source))
    if isinstance(source, Embedding) or _is_splits(source):
        given = [source] if isinstance(source, Embedding) else [source[k] for k in sorted(source)]
        splits = dict(zip(("train", "test"), reversed(given)))
        if len(splits) > 1:
            _check_one_model(name, splits["train"], splits["test"])
        stated = None if isinstance(source, Embedding) or given[1:] else next(iter(source))
        note = "Planes and the scores between samples need the model itself, not only its outputs."
        return Subject(name, measured=splits, viewed=splits, notes=[note], stated_split=stated)
    if not names_run(source):
        model = load_model(source)
        return Subject(model.name, model, model.origin)
    run, checkpoint = open_reference(source)
    try:
        model = load_model(source)
    except BoundaryLensError as error:
        note = f"Planes and the scores between samples need the model: {error}."
        return Subject(run.name, None, (run, checkpoint), notes=[note])
    return Subject(model.name, model, model.origin)


def _check_one_model(name: str, train: Embedding, test: Embedding) -> None:
    def outputs(each: Embedding) -> str:
        width = "no" if each.features is None else each.features.shape[1]
        # A model that gives labels may name a further class in one split.
        return f"{width} features" + f" and {each.logits.shape[1]} logits" * each.has_scores

    if outputs(train) != outputs(test):
        raise BoundaryLensError(
            f"{name} has {outputs(train)} for a training sample, but {outputs(test)} for a test "
            "sample; take both splits' outputs from the same layers of one model"
        )
    if train.has_scores and train.class_names != test.class_names:
        raise BoundaryLensError(
            f"{name} has the classes {listing(train.class_names)} in training, but "
            f"{listing(test.class_names)} in the test split; give both the same class_names"
        )


def read_embeddings(path: Path) -> Embedding | dict[str, Embedding]:
    """From features_train, logits_train, y_train and their _test twins, or features, logits, y."""
    if (path := path.expanduser()).is_dir():  # mapped, so that they may be larger than memory
        with explained(f"cannot read {path}", "save each array with numpy.save, without objects"):
            arrays = {file.stem: np.load(file, mmap_mode="r") for file in path.glob("*.npy")}
    else:
        arrays = read_npz(path)
    names = arrays["class_names"].tolist() if "class_names" in arrays else None
    suffixes = [s for s in ("_train", "_test", "") if {f"logits{s}", f"y{s}"} <= arrays.keys()]
    if not suffixes:
        raise BoundaryLensError(
            f"{path} holds {listing(arrays)}; as a model's outputs it needs features, logits "
            "and y, or those three with _train and with _test"
        )
    found = {
        s[1:]: Embedding(arrays.get(f"features{s}"), arrays[f"logits{s}"], arrays[f"y{s}"], names)
        for s in suffixes[:2]
    }
    if "" not in found:
        return found
    bare = found.pop("")  # beside one named split, it is the other
    return {"train": bare, "test": bare} | found if found else bare


def embed_subject(subject: Subject, data: Dataset | None) -> None:
    """Fill in the embeddings, from the data where there is a model and otherwise from the run."""
    subject.data = data = subject.own_data(data)
    bind_subjects([subject], data)
    if subject.classifier and data is not None:
        subject.data = data = shown_data(subject.classifier, data)
        splits = {"train": data.train, "test": data.test}
        subject.measured = {k: embed(subject.classifier, s) for k, s in splits.items() if s}
    if subject.run:
        run, checkpoint = subject.run
        subject.viewed = {split: run.embedding(checkpoint, split) for split in run.splits}
        subject.data = data or run.data
        counts = " and ".join(f"{len(each):,} {split}" for split, each in subject.viewed.items())
        used = "The pair views use" if subject.measured else "Everything is measured on"
        subject.notes.append(f"{used} the run's {counts} samples.")
        if subject.data is None:
            subject.notes.append("The run's budget had no room for inputs; pass --data for planes.")
    if not (subject.measured or subject.viewed):
        raise BoundaryLensError(f"{subject.name} needs labelled data; pass --data (data=)")
    subject.measured = subject.measured or subject.viewed
    subject.viewed = subject.viewed or subject.measured
