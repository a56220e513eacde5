"""Ranking the labels by the evidence of one or more histories."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.samples import Dataset
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.subjects import Subject
from boundarylens.questions.labels.history import LabelHistory, label_history
from boundarylens.questions.labels.pooling import Pool, judge
from boundarylens.questions.labels.ranking import Ranking, Suspects
from boundarylens.report.privacy import shown
from boundarylens.results.wording import percent
from boundarylens.runs.epoch_weights import epoch_weights, memorising
from boundarylens.runs.evidence import Evidence

_NEGLIGIBLE_WEIGHT = 1e-3
_UNDONE = 0.05
_LEAST_SKILL = 0.15  # of the way from chance to full accuracy


def ranked(histories: Sequence[LabelHistory], split: str) -> Ranking:
    first = histories[0]
    weighted = [
        (weight, evidence if each is first else evidence.subset(_as_in(first, each)))
        for each in histories
        for weight, evidence in _weighted(each)
    ]
    pool = Pool(sorted(weighted, key=lambda pair: -pair[0]))
    found = judge(pool, len(first.class_names), max(memorising(each.traces) for each in histories))
    order = np.argsort(-found.scores, kind="stable")
    doubts = (_doubt(each, split) for each in histories)
    warnings = (*(text for each in histories for text in each.warnings), *filter(None, doubts))
    return Ranking(
        name=", ".join(each.name for each in histories),
        split=split,
        class_names=first.class_names,
        ids=first.ids[order],
        labels=first.labels[order],
        suggested=found.suggested[order],
        scores=found.scores[order],
        estimated_count=found.wrong_count if any(map(_can_judge, histories)) else 0,
        epochs=np.array([trace.epoch for trace in first.traces]),
        weights=epoch_weights(first.traces),
        margins=np.column_stack([evidence.margins[order] for _, evidence in first.steps]),
        warnings=warnings,
        samples=first.samples,
        bindings=tuple(each.binding for each in histories if each.binding),
        places=first.places[order],
        has_splits=len(first.steps) > 1 or first.traces[0].test_accuracy is not None,
    )


def _weighted(history: LabelHistory) -> list[tuple[float, Evidence]]:
    """Shifted images count as much as all the checkpoints, and replace those that memorised."""
    weights = epoch_weights(history.traces)
    steps = [
        (float(weight), evidence)
        for weight, (_, evidence) in zip(weights, history.steps)
        if weight > _NEGLIGIBLE_WEIGHT * weights.max()
    ]
    if history.shifted is None:
        return steps
    if history.has_memorised:
        return [(1.0, history.shifted)]
    return [(0.5, history.shifted), *((weight / 2, evidence) for weight, evidence in steps)]


def _as_in(first: LabelHistory, other: LabelHistory) -> Array:
    """The other's rows in the first one's order."""
    if len(first.ids) == len(other.ids) and first.class_names == other.class_names:
        rows = np.argsort(other.ids.index)[np.argsort(np.argsort(first.ids.index))]
        if np.array_equal((first.ids.row, first.labels), (other.ids.row[rows], other.labels[rows])):
            return rows
    raise BoundaryLensError(
        f"{first.name} and {other.name} do not have the same samples and labels; "
        "rank them one at a time"
    )


def _can_judge(history: LabelHistory) -> bool:
    """To a model near chance, most labels would look wrong."""
    shares = np.bincount(history.labels) / len(history.labels)
    accuracy, chance = max(evidence.accuracy for _, evidence in history.steps), shares @ shares
    return bool(accuracy >= chance + _LEAST_SKILL * (1 - chance))


def _doubt(history: LabelHistory, split: str) -> str | None:
    """Why the checkpoint that counts most is a poor judge, if it is."""
    trace, evidence = history.leading
    if not _can_judge(history):
        return (
            f"{history.name} is right on only {percent(evidence.accuracy)} of the samples, so it "
            "cannot judge their labels; check its preprocessing, or train it longer"
        )
    if split == "test" or not history.has_memorised:
        return None
    # Shifts have undone it if the model does no better on them than on new images.
    if history.shifted and history.shifted.accuracy <= (trace.test_accuracy or 0.9) + _UNDONE:
        return None
    return (
        f"{history.name} predicts {percent(trace.train_accuracy)} of these labels, so it may have "
        "memorised the wrong ones, and the ranking and the count then miss them; use a run that "
        "was recorded from its first epoch, or samples that it was not trained on"
    )


def in_report(inquiry: Inquiry) -> dict[int, list[Suspects]]:
    """For each model by its position, each split's. The models are not asked again."""
    found = {}
    for number, subject in enumerate(inquiry.subjects):
        run = subject.run and subject.run[0]
        if not subject.held_out.has_scores or (run and run.manifest["output"] == "labels"):
            inquiry.note("Suspect labels need scores, but the model gives labels only.", subject)
            continue
        data = None if run and subject.data is run.data else subject.data
        found[number] = [_suspects(subject, data, split) for split in subject.viewed]
        for text in found[number][0].ranking.warnings:
            inquiry.note(f"Suspect labels: {text}.", subject)
    return found


def _suspects(subject: Subject, data: Dataset | None, split: str) -> Suspects:
    ranking = ranked([label_history(subject, data, split, stored_only=True)], split)
    own = subject.measured.get(split) or subject.viewed[split]
    predicted = dict(zip(own.indices.tolist(), np.array(own.class_names, object)[own.predictions]))
    return Suspects(
        replace(ranking, ids=shown(ranking.ids)), predicted, subject.export_cells(split)
    )
