"""Ranking the labels by the evidence of one or more histories."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.samples import Dataset
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.subjects import Subject
from boundarylens.questions.labels.excusing import excusing
from boundarylens.questions.labels.history import LabelHistory, label_history
from boundarylens.questions.labels.pooling import Judgement, Pool, count_in, judge
from boundarylens.questions.labels.ranking import Ranking, Suspects
from boundarylens.questions.labels.unseen import REFITTING_SECONDS, is_coarse, with_unseen
from boundarylens.report.privacy import shown
from boundarylens.results.wording import percent
from boundarylens.runs.epoch_weights import epoch_weights, memorising
from boundarylens.runs.evidence import Evidence

_NEGLIGIBLE_WEIGHT = 1e-3
_UNDONE, _CLEARLY_BETTER = 0.05, 0.03
_COMPETENT = 0.65  # of the model's accuracy on new samples, which flipped labels lower for both
_LEAST_SKILL = 0.15  # of the way from chance to full accuracy


def ranked(histories: Sequence[LabelHistory], split: str) -> Ranking:
    histories = [_with_useful_second(each) for each in histories]
    first = histories[0]
    found = _judgement(histories, split)
    # A run's early epochs rank well, even where a second model counts better.
    ranking = [
        replace(each, second=None) if each.steps[1:] and not each.has_memorised else each
        for each in histories
    ]
    if any(a.second is not b.second for a, b in zip(ranking, histories)):
        found = replace(_judgement(ranking, split), count=found.count)
    found = _sparing_excused(found, histories, split)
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
        count=found.count,
        folds=first.folds,
        judge=first.judge,
        drawn_from=first.drawn_from,
        epochs=np.array([trace.epoch for trace in first.traces]),
        weights=epoch_weights(first.traces),
        margins=np.column_stack([evidence.margins[order] for _, evidence in first.steps]),
        warnings=warnings,
        samples=first.samples,
        bindings=tuple(each.binding for each in histories if each.binding),
        places=first.places[order],
        has_splits=len(first.steps) > 1 or first.traces[0].test_accuracy is not None,
    )


def _sparing_excused(found: Judgement, histories: Sequence[LabelHistory], split: str) -> Judgement:
    """Relabelling them would complete the shortcut. Only the high end of the range has them."""
    first = histories[0]
    marks = [each.excused[_as_in(first, each)] for each in histories if each.excused is not None]
    if not marks:
        return found
    excused = np.any(marks, axis=0)
    disputed = int(np.count_nonzero(excused & (found.suggested != first.labels)))
    rest = replace(found.count, low=0, estimate=0).allowing(disputed)
    if not excused.all():
        rest = _judgement(histories, split, ~excused).count
        rest = replace(rest, high=rest.high + disputed)
    least = min(0, found.scores[~excused].min(initial=0)) - 1
    return Judgement(
        np.where(excused, np.minimum(found.scores, least), found.scores),
        np.where(excused, first.labels, found.suggested),
        rest,
    )


def _judgement(
    histories: Sequence[LabelHistory], split: str, among: Array | None = None
) -> Judgement:
    first, size = histories[0], len(histories[0].ids)
    weighted = [
        (weight, evidence if each is first else evidence.subset(_as_in(first, each)))
        for each in histories
        for weight, evidence in _weighted(each)
    ]
    if among is not None:
        weighted = [(weight, evidence.subset(among)) for weight, evidence in weighted]
    pool = Pool(sorted(weighted, key=lambda pair: -pair[0]))
    memorises = max(memorising(each.traces) for each in histories)
    found = judge(pool, len(first.class_names), memorises, min(map(_test_error, histories)))
    count = found.count
    if count.outcome == "found" and split == "train" and not any(map(_is_unseen, histories)):
        count = count.allowing(count.disputed)  # training has made it less sure of those
    if not any(map(_can_judge, histories)):
        count = replace(count, low=0, estimate=0).allowing(count.disputed)
    hidden = min(_hidden_share(each, split) for each in histories)
    return replace(found, count=count.allowing(round(hidden * size)))


def _hidden_share(history: LabelHistory, split: str) -> float:
    """Of the labels, as many as it may have learnt although they are wrong."""
    trace = history.leading[0]
    if _hides_labels(history, split):
        return 1 - (trace.test_accuracy or 0)
    has_others = history.is_unseen or history.second or history.shifted or history.steps[1:]
    if split == "test" or has_others or trace.test_accuracy is None:
        return 0
    return trace.train_accuracy - trace.test_accuracy


def _is_unseen(history: LabelHistory) -> bool:
    return history.is_unseen or bool(history.second and not history.shifted)


def _test_error(history: LabelHistory) -> float:
    held = [each.test_accuracy for each in history.traces if each.test_accuracy is not None]
    return 0 if _is_unseen(history) else 1 - max(held, default=1)


def _with_useful_second(history: LabelHistory) -> LabelHistory:
    """The second model counts where the model is no judge, or proves far fewer wrong labels."""
    if history.second is None:
        return history
    alone, (trace, own) = replace(history, second=None), history.leading
    if history.second.accuracy < _COMPETENT * (trace.test_accuracy or min(0.9, own.accuracy)):
        return alone
    # Where a weak model is sure and wrong, the second one agrees with the labels.
    is_weak = history.second.accuracy > own.accuracy + _CLEARLY_BETTER
    if history.has_memorised or is_coarse(own) or is_weak:
        return history
    classes = len(history.class_names)
    ours = count_in(Pool([(1, history.second)]), classes)
    theirs = count_in(Pool(_weighted(alone)), classes, _test_error(alone))
    proves_more = theirs.outcome != "found" or ours.low > 1.5 * theirs.low
    return history if ours.outcome == "found" and proves_more else alone


def _weighted(history: LabelHistory) -> list[tuple[float, Evidence]]:
    """Shifted images and the second model each count as much as all the checkpoints.

    They replace checkpoints that have memorised, and the second model replaces any that it beats.
    """
    weights = epoch_weights(history.traces)
    steps = [
        (float(weight), evidence)
        for weight, (_, evidence) in zip(weights, history.steps)
        if weight > _NEGLIGIBLE_WEIGHT * weights.max()
    ]
    others = [(1.0, each) for each in (history.shifted, history.second) if each]
    if not (history.second or (others and history.has_memorised)):
        others += steps
    total = sum(weight for weight, _ in others)
    return [(weight / total, evidence) for weight, evidence in others]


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


def _hides_labels(history: LabelHistory, split: str) -> bool:
    """Whether it may have memorised wrong labels, and nothing has undone that."""
    if split == "test" or not history.has_memorised or history.second:
        return False
    # Shifts have undone it if the model does no better on them than on new images.
    held = history.leading[0].test_accuracy or 0.9
    return not (history.shifted and history.shifted.accuracy <= held + _UNDONE)


def _doubt(history: LabelHistory, split: str) -> str | None:
    """Why the checkpoint that counts most is a poor judge, if it is."""
    trace, evidence = history.leading
    if not _can_judge(history):
        return (
            f"{history.name} is right on only {percent(evidence.accuracy)} of the samples, so it "
            "cannot judge their labels; check its preprocessing, or train it longer"
        )
    if not _hides_labels(history, split):
        return None
    return (
        f"{history.name} predicts {percent(trace.train_accuracy)} of these labels, so it may have "
        "memorised the wrong ones, and the ranking and the count then miss them; use a run that "
        "was recorded from its first epoch, or samples that it was not trained on"
    )


def in_report(inquiry: Inquiry) -> dict[int, list[Suspects]]:
    """For each model by its position, each split's. Only estimators are asked again."""
    found = {}
    for number, subject in enumerate(inquiry.subjects):
        run = subject.run and subject.run[0]
        if not subject.held_out.has_scores or (run and run.manifest["output"] == "labels"):
            inquiry.note("Suspect labels need scores, but the model gives labels only.", subject)
            continue
        data = None if run and subject.data is run.data else subject.data
        data = subject.whole if run and subject.whole else data  # a run's traces are of them all
        found[number] = [_suspects(inquiry, subject, data, split) for split in subject.viewed]
        for text in found[number][0].ranking.warnings:
            inquiry.note(f"Suspect labels: {text}.", subject)
    return found


def _suspects(inquiry: Inquiry, subject: Subject, data: Dataset | None, split: str) -> Suspects:
    history = label_history(subject, data, split, stored_only=True)
    seconds = min(REFITTING_SECONDS, inquiry.effort.seconds) / len(inquiry.subjects)
    seconds = min(seconds, inquiry.budget.left / 3)
    own = subject.measured.get(split) or subject.viewed[split]
    options: dict[str, Any] = {"seconds": seconds, "seed": inquiry.seed, "answers": own}
    history = with_unseen(history, subject.classifier, split, **options)
    ranking = ranked([history], split)
    predicted = dict(zip(own.indices.tolist(), np.array(own.class_names, object)[own.predictions]))
    ranking = replace(ranking, ids=shown(ranking.ids))
    return Suspects(history, ranking, predicted, subject.export_cells(split))


def has_shortcuts(inquiry: Inquiry) -> bool:
    cues = inquiry.results.get("cues")
    return bool(
        cues and "labels" in inquiry.results and any(m and m.shortcuts for m in cues.models)
    )


def despite_shortcuts(inquiry: Inquiry) -> dict[int, list[Suspects]]:
    """The labels are ranked before there is time for the cues, and so again after them."""

    def again(found: Suspects, number: int) -> Suspects:
        subject, cues = inquiry.subjects[number], inquiry.results["cues"].models[number]
        history = excusing(found.history, subject, cues.shortcuts if cues else ())
        if history is found.history:
            return found
        if found.ranking.split == "train":
            inquiry.note(f"Suspect labels: {history.warnings[-1]}.", subject)
        ranking = ranked([history], found.ranking.split)
        return replace(found, ranking=replace(ranking, ids=shown(ranking.ids)))

    return {n: [again(each, n) for each in found] for n, found in inquiry.results["labels"].items()}
