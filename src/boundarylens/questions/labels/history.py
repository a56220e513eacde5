"""The evidence on one split's labels, from whatever a run, a model or an embedding holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.matching import match_classes
from boundarylens.data.samples import Dataset, Samples
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.inquiry.subjects import Subject
from boundarylens.planes.columns import for_showing
from boundarylens.questions.labels.shifted import SHIFTS, shifted_evidence
from boundarylens.results.binding import Binding
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.epoch_weights import epoch_weights, most_telling
from boundarylens.runs.evidence import Evidence, evidence_in, evidence_of
from boundarylens.runs.locating import locate, recipe_subset
from boundarylens.runs.run import Run
from boundarylens.runs.traces import Trace, traced_samples, traces_of

_MOST_CHECKPOINTS = 8  # whose evidence is worked out afresh
_WORTH_REPLAYING = 0.2  # of the checkpoints' whole weight must have kept its network
_CHEAP_SHIFTS = 1e12  # multiplications: some tens of seconds on a core
_KEPT_ACCURACY = 0.85, 0.5  # on shifted images; the second is of memorised labels

Step = tuple[Trace, Evidence]


@dataclass(frozen=True, eq=False)
class LabelHistory:
    """Sample i of each step is `ids[i]`, and its input is `samples[places[i]]`.

    A place is -1 where the input is not at hand. `warnings` say why the ranking may mislead.
    `shifted` is the model's evidence from shifted copies of the images, where it was asked, and
    `second` is that of a model of our own. With `is_unseen`, no step has seen the labels that it
    judges, and `folds` says into how many the samples were parted to that end. With `is_blend`,
    the step has the second model in it. `excused` marks the samples on which a shortcut misleads.
    """

    name: str
    class_names: tuple[str, ...]
    steps: Sequence[Step]
    ids: Identities
    samples: Samples | None
    places: Array
    warnings: list[str] = field(default_factory=list)
    shifted: Evidence | None = None
    binding: Binding | None = None
    second: Evidence | None = None
    is_unseen: bool = False
    is_blend: bool = False
    folds: int | None = None
    excused: Array | None = None
    drawn_from: int | None = None  # the size of the split, if these are a sample of it

    @property
    def judge(self) -> str:
        if self.is_blend:
            return "a blend of the model and a quick second one"
        return "a quick second model that has not seen them" if self.second else "the model"

    @property
    def traces(self) -> list[Trace]:
        return [trace for trace, _ in self.steps]

    @property
    def labels(self) -> Array:
        return self.steps[0][1].classes[:, 0].astype(np.int64)

    @property
    def leading(self) -> Step:
        """The step that counts most."""
        return self.steps[int(np.argmax(epoch_weights(self.traces)))]

    @property
    def has_memorised(self) -> bool:
        """Whether even that step fits the training labels far better than it generalises."""
        fitted, held = self.leading[0].train_accuracy, self.leading[0].test_accuracy
        if self.is_unseen:
            return False
        if held is None:
            return fitted >= 0.99
        return fitted >= 0.9 and fitted - held > max(0.01, 2 * (1 - fitted))


def label_history(
    subject: Subject, data: Dataset | None, split: str, *, stored_only: bool = False
) -> LabelHistory:
    """Unless `stored_only`, a run's model is asked about samples that it has not traced."""
    if subject.run is None:
        return _of_one_model(subject, data, split)
    run, last = subject.run
    _require_scores(subject.name, run.manifest["output"] != "labels")
    if split not in run.splits:
        raise unknown("split", split, run.splits)
    traced = _traced(subject.name, run, last, split)
    history = traced or _followed(subject.name, run, last, split)
    # A draw that has every position from 0 on is the whole split.
    is_whole = traced is not None or history.ids.index.max() == len(history.ids) - 1
    samples = data and (data.train if split == "train" else data.held_out)
    if (
        data
        and samples
        and (found := locate(run, split, history.ids.index, history.ids.row, samples))
    ):
        history = _placed(history, samples, found.positions)
        if not (is_whole or stored_only) and (
            replayed := _replayed(subject, history, data, split, found.recorded)
        ):
            return replayed
    elif data and not stored_only:
        return _of_other_samples(subject, run, data, split)
    elif traced is None and split == "train" and recipe_subset(run):
        history.warnings.append(
            f"the rows count within the subset that {run.name} drew; pass the data for its own rows"
        )
    if not is_whole:
        history.warnings.append(
            f"{run.name} has no traces, so only the {len(history.ids):,} samples that it "
            "followed are ranked; the rest need the data as it was trained on, and early weights"
        )
    return history


def with_shifts(
    history: LabelHistory, model: Classifier | None, wanted: bool | None
) -> LabelHistory:
    """Unless they are `wanted` or not, shifts are tried where they are cheap or much needed."""
    images = history.samples if history.places.min() >= 0 else None
    if not (model and images and images.kind == "image"):
        if wanted:
            raise BoundaryLensError(
                f"shifts need all of the training images and the model itself, which {history.name}"
                " does not have here; pass the model with its data, or leave the option out"
            )
        return history
    model = model.bind(images, labelled=False)
    if wanted is None and history.is_unseen:
        return history
    if wanted is None:
        work = len(SHIFTS) * len(history.places) * (model.multiplications or np.inf)
        wanted = work <= _CHEAP_SHIFTS or history.has_memorised
    if not wanted:
        return history
    found = shifted_evidence(
        model, images.subset(history.places), history.labels, history.class_names
    )
    # A last checkpoint that has gone wrong, or a model that a shift throws, is no judge.
    least = _KEPT_ACCURACY[history.has_memorised] * history.leading[1].accuracy
    return replace(history, shifted=found) if found.accuracy >= least else history


def _of_other_samples(subject: Subject, run: Run, data: Dataset, split: str) -> LabelHistory:
    if subject.classifier is None:
        raise BoundaryLensError(
            f"{run.path} was recorded on other samples than these; pass the data that it was "
            "trained on, or none"
        )
    history = _of_one_model(subject, data, split)
    history.warnings.append(
        f"these are not the samples that {run.name} recorded, so one checkpoint judges them"
    )
    return history


def _of_one_model(subject: Subject, data: Dataset | None, split: str) -> LabelHistory:
    model, embeddings = subject.classifier, subject.measured
    data = subject.own_data(data)
    given = {name: each for name, each in vars(data).items() if each} if data else {}
    if not (embeddings or given):
        raise BoundaryLensError(f"{subject.name} needs labelled data; pass --data (data=)")
    if split not in (embeddings or given):
        raise unknown("split", split, embeddings or given)
    samples = given.get(split)
    samples = samples and for_showing([model] if model else [], samples)
    if embeddings:
        own = embeddings[split]
        _require_scores(subject.name, own.has_scores)
        if samples is not None and len(samples) != len(own):
            raise BoundaryLensError(
                f"the embedding has {len(own):,} samples but the data {len(samples):,}; "
                "pass the data that it was made from, or none"
            )
        evidence, names, binding = evidence_in(embeddings), own.class_names, own.binding
    else:
        assert model is not None and samples is not None
        model = model.bind(samples)
        _require_scores(subject.name, model.output != "labels")
        evidence, names, binding = evidence_of(model, given), model.names(), model.binding
    ids, steps = (samples or embeddings[split]).ids, [(Trace.of(0, 0, evidence), evidence[split])]
    whole = len(subject.whole.train) if subject.whole and split == "train" else None
    places = np.arange(len(ids))
    return LabelHistory(
        subject.name, names, steps, ids, samples, places, binding=binding, drawn_from=whole
    )


def _require_scores(name: str, has_scores: bool) -> None:
    if not has_scores:
        raise BoundaryLensError(
            f"{name} gives labels only, and ranking labels needs scores; "
            "pass a model that returns logits or probabilities"
        )


def _traced(name: str, run: Run, last: Checkpoint, split: str) -> LabelHistory | None:
    traces = [each for each in traces_of(run.path) if each.epoch <= last.epoch]
    steps = [(each, found) for each in traces if (found := each.evidence(run.path, split))]
    if not steps or (stored := traced_samples(run.path, split)) is None:
        return None
    labels, ids = stored
    followed = run.indices(split)
    if len(followed) == len(labels):  # a resumed run may have begun without traces
        earlier = [each for each in run.checkpoints if each.epoch < steps[0][0].epoch]
        in_order = np.argsort(followed)
        steps[:0] = [(t, each.subset(in_order)) for t, each in _stored(run, earlier, split)]
    samples, places = getattr(run.data, split, None), np.full(len(labels), -1)
    places[followed[: len(samples or ())]] = np.arange(len(samples or ()))
    return LabelHistory(name, run.class_names, steps, ids, samples, places)


def _followed(name: str, run: Run, last: Checkpoint, split: str) -> LabelHistory:
    samples, indices = getattr(run.data, split, None), run.indices(split)
    places = np.arange(len(indices))
    places[len(samples or ()) :] = -1
    steps = list(_stored(run, run.until(last), split))
    return LabelHistory(name, run.class_names, steps, Identities(indices, indices), samples, places)


def _step(checkpoint: Checkpoint, evidence: Mapping[str, Evidence], split: str) -> Step:
    accuracies = checkpoint.train_accuracy, checkpoint.test_accuracy
    return Trace(checkpoint.number, checkpoint.epoch, *accuracies), evidence[split]


def _stored(run: Run, checkpoints: Sequence[Checkpoint], split: str) -> Iterator[Step]:
    for checkpoint, embeddings in run.history(
        most_telling(checkpoints, _MOST_CHECKPOINTS), {"train", split}
    ):
        yield _step(checkpoint, evidence_in(embeddings), split)


def _placed(history: LabelHistory, samples: Samples, positions: Array) -> LabelHistory:
    """Numbered as in `samples`, without those that it lacks."""
    present, places = positions >= 0, positions[positions >= 0]
    steps = [(trace, evidence.subset(present)) for trace, evidence in history.steps]
    ids = samples.ids[places]
    ids = replace(ids, file=history.ids[present].file) if ids.file is None else ids
    placed = replace(history, steps=steps, ids=ids, samples=samples, places=places)
    if changed := _changed_labels(placed):
        placed.warnings.append(
            f"{changed:,} labels in the data differ from those that {history.name} was trained "
            "on, which are the ones ranked"
        )
    return placed


def _changed_labels(history: LabelHistory) -> int:
    assert history.samples is not None
    names = history.class_names
    matched = match_classes(history.samples, len(names), names).relabeled(history.samples)
    return int(np.count_nonzero(matched.labels[history.places] != history.labels))


def _replayed(
    subject: Subject, followed: LabelHistory, data: Dataset, split: str, positions: Array
) -> LabelHistory | None:
    """None without the code, the labels that it was trained on, or weights worth asking."""
    assert subject.run is not None and followed.samples is not None
    (run, last), model = subject.run, subject.classifier
    checkpoints = run.until(last)
    kept = np.array([run.has_weights(each) for each in checkpoints])
    if model is None or _changed_labels(followed):
        return None
    if epoch_weights(checkpoints)[kept].sum() < _WORTH_REPLAYING:
        return None
    samples = followed.samples.subset(positions)
    splits = {"train": data.train} | {split: samples}

    def asked(checkpoint: Checkpoint) -> Step:
        earlier = model.with_weights(run.weights_file(checkpoint))
        return _step(checkpoint, evidence_of(earlier, splits), split)

    chosen = most_telling([each for each, has in zip(checkpoints, kept) if has], _MOST_CHECKPOINTS)
    steps = [asked(each) for each in chosen]
    return replace(followed, steps=steps, ids=followed.samples.ids[positions], places=positions)
