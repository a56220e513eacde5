"""One model's part of a report that needs only its features and logits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from boundarylens.analysis.budget import Budget
from boundarylens.analysis.effort import Effort
from boundarylens.analysis.overview import overviews
from boundarylens.analysis.provenance import model_facts
from boundarylens.analysis.subjects import Subject
from boundarylens.data.classes import ClassRef
from boundarylens.embedding.clouds import Cloud, class_triple, decision_space
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.evolution import PairSnapshot, aligned, snapshot
from boundarylens.embedding.forecast import FEWEST_CLASSES, Forecast, forecast
from boundarylens.embedding.hard_samples import HardSamples, hard_samples, stayed_correct_from
from boundarylens.embedding.interference import Interference, Pair, interference
from boundarylens.embedding.pair_map import logit_gap
from boundarylens.progress import progress_bar
from boundarylens.report.content import Accuracy, Decisions, ModelContent, PairView, Split
from boundarylens.results.wording import SPLIT_WORDS
from boundarylens.runs.checkpoint import Checkpoint

_RANKED = 200
_OPENED = 45  # every pair of ten classes
_WIDE_FEATURES, _OPENED_IF_WIDE = 1024, 6
_FRAMES = 64
_FORECASTS = 8
_HARD = 60
_LAYOUT_START, _LAYOUT_SECONDS = (
    1.0,
    0.002,
)  # t-SNE cannot be stopped, so it is priced by the sample
_FEWEST_MAPPED = 200

Splits = Mapping[str, Embedding]
History = Iterable[tuple[Checkpoint | None, Splits]]


def model_content(subject: Subject) -> ModelContent:
    """The accuracy and the confusions, which take no time and make a report by themselves."""
    train = subject.viewed["train"]
    return ModelContent(
        name=subject.name,
        class_names=max(train.class_names, subject.held_out.class_names, key=len),
        facts=model_facts(subject),
        accuracy=_accuracy(subject),
        confusions=[{split: interference(each) for split, each in subject.measured.items()}],
        ranked=interference(subject.held_out).worst(_RANKED),
        splits={
            split: Split(
                _split_title(subject, split),
                each.labels,
                each.indices,
                subject.samples(split),
                subject.sources(split),
            )
            for split, each in subject.viewed.items()
        },
        checkpoints=[subject.run[1]] if subject.run else [],
        pairs=[],
        triples=[],
        hard={},
        forecasts=[],
    )


def with_worst_pairs(
    content: ModelContent,
    subject: Subject,
    effort: Effort,
    named: Sequence[tuple[ClassRef, ClassRef]],
    seed: int,
    first: ModelContent | None,
    budget: Budget,
) -> ModelContent:
    """`named` pairs are followed in full, beside the worst ones.

    A later model follows the pairs of the `first` and its own worst, so that they can be compared.
    """
    train = subject.viewed["train"]
    chosen = [(min(pair), max(pair)) for pair in (train.resolve(*each) for each in named)]
    theirs = (
        _own_classes(train, first, (v.classes for v in first.pairs if v.followed)) if first else []
    )
    worst = _usable(content, train)[: 1 if theirs else effort.followed_pairs]
    followed = list(dict.fromkeys([*chosen, *worst, *((min(p), max(p)) for p in theirs)]))
    followed = followed if train.has_scores else []

    def over(history: History) -> ModelContent:
        checkpoints, confusions, views, forecasts = _follow(
            subject, history, followed, effort, seed
        )
        return replace(
            content,
            checkpoints=checkpoints,
            confusions=[*confusions[:-1], *content.confusions],
            pairs=views,
            triples=_triples(train, followed, content.interference, first),
            hard=_hard(subject),
            forecasts=forecasts,
        )

    last: History = [(subject.run[1] if subject.run else None, subject.viewed)]
    found = None
    if subject.run:
        whole = chain(_earlier(subject), last)
        found = budget.attempt("the timeline", partial(over, whole), budget.left / 2)
    return found or budget.attempt("the pair maps", partial(over, last)) or content


def with_other_views(
    content: ModelContent, subject: Subject, effort: Effort, seed: int, budget: Budget, share: float
) -> ModelContent:
    """The overviews and the other pairs, each in at most a `share` of the time that is left."""
    train, views = subject.viewed["train"], list(content.pairs)
    seconds = share * budget.left - _LAYOUT_START
    fitting = int(np.clip(seconds / _LAYOUT_SECONDS, _FEWEST_MAPPED, effort.mapped_samples))
    maps = budget.attempt(
        "the full overview maps",
        lambda: overviews(subject, replace(effort, mapped_samples=fitting), seed),
    )
    if maps is None:  # every report opens with one, and this one asks no model
        least = replace(effort, mapped_samples=_FEWEST_MAPPED)
        maps = overviews(replace(subject, classifier=None), least, seed)
    wide = train.features is not None and train.features.shape[1] > _WIDE_FEATURES
    opened = _usable(content, train)[: _OPENED_IF_WIDE if wide else _OPENED]
    others = [pair for pair in opened if pair not in [each.classes for each in views]]

    def open_others() -> None:
        with progress_bar("Mapping pairs", len(others), "pairs") as bar:
            for pair in others:
                frame = _frame(subject.viewed, pair, effort)
                views.append(_view(pair, False, subject.viewed, [frame]))
                bar.update()

    if views and others:
        budget.attempt("the maps of the less confused pairs", open_others, share * budget.left)
    _note_gaps(subject, len(views), content.interference)
    return replace(content, pairs=views, overviews=maps)


def _usable(content: ModelContent, train: Embedding) -> list[Pair]:
    return [pair for pair in content.ranked if train.counts[list(pair)].all()]


def _own_classes(
    train: Embedding, other: ModelContent, groups: Iterable[Sequence[int]]
) -> list[tuple[int, ...]]:
    """Those of another model's groups of classes that have samples here, matched by name."""
    index = {name: n for n, name in enumerate(train.class_names) if train.counts[n]}
    named = ([other.class_names[c] for c in group] for group in groups)
    return [tuple(map(index.__getitem__, each)) for each in named if index.keys() >= set(each)]


def _is_unsplit(subject: Subject, splits: Splits) -> bool:
    """Whether these are one set of samples of which nobody has said that it was trained on."""
    return len(splits) == 1 and not (subject.run and splits is subject.viewed)


def _split_title(subject: Subject, split: str) -> str:
    return "all" if _is_unsplit(subject, subject.viewed) else SPLIT_WORDS[split]


def _accuracy(subject: Subject) -> dict[str, Accuracy]:
    unsplit = _is_unsplit(subject, subject.measured)
    return {
        "test" if unsplit else split: Accuracy(round(each.accuracy * len(each)), len(each))
        for split, each in subject.measured.items()
    }


def _earlier(subject: Subject) -> Iterator[tuple[Checkpoint | None, Splits]]:
    """The milestones and an even spread of the other checkpoints before the one analysed."""
    if subject.run:
        run, last = subject.run
        earlier = [each for each in run.checkpoints if each.epoch < last.epoch]
        room = max(1, _FRAMES - 1 - sum(each.milestone for each in earlier))
        spread = earlier[:: -(-len(earlier) // room) or 1] if len(earlier) >= _FRAMES else earlier
        wanted = [each for each in earlier if each.milestone or each in spread]
        yield from run.history(wanted)
        if len(wanted) < len(earlier):
            subject.notes.append(
                f"The timeline shows {len(wanted) + 1} of {len(earlier) + 1} checkpoints."
            )


def _follow(
    subject: Subject, history: History, pairs: Sequence[Pair], effort: Effort, seed: int
) -> tuple[
    list[Checkpoint],
    list[dict[str, Interference]],
    list[PairView],
    list[tuple[Checkpoint | None, Forecast]],
]:
    checkpoints, confusions, frames = [], [], []
    forecasts: list[tuple[Checkpoint | None, Forecast]] = []
    train, test = subject.viewed["train"], subject.measured.get("test")
    shared = (
        0 if test is None else np.count_nonzero(train.counts * test.counts[: len(train.counts)])
    )
    can_forecast = shared >= FEWEST_CLASSES and train.features is not None
    can_forecast = can_forecast and train.require_features().shape[1] <= _WIDE_FEATURES
    with progress_bar("Following the worst pairs", None, "checkpoints") as bar:
        for checkpoint, splits in history:
            bar.update()
            checkpoints += [checkpoint] if checkpoint else []
            confusions.append({split: interference(each) for split, each in splits.items()})
            frames.append([_frame(splits, pair, effort) for pair in pairs])
            is_milestone = checkpoint and checkpoint.milestone and len(forecasts) < _FORECASTS
            if test and can_forecast and (is_milestone or splits is subject.viewed):
                forecasts.append((checkpoint, forecast(splits["train"], test, seed=seed)))
    views = [_view(pair, True, subject.viewed, own) for pair, own in zip(pairs, zip(*frames))]
    return checkpoints, confusions, views, forecasts


def _present(splits: Splits, pair: Pair) -> dict[str, Embedding]:
    return {name: each for name, each in splits.items() if each.counts[list(pair)].all()}


def _frame(
    splits: Splits, pair: Pair, effort: Effort
) -> tuple[PairSnapshot | None, dict[str, Decisions]]:
    splits, decisions = _present(splits, pair), {}
    for name, each in splits.items():
        cloud = decision_space(each, *pair)
        gap = logit_gap(each, pair, cloud.rows)
        decisions[name] = Decisions(each.predictions[cloud.rows], gap, cloud.points)
    if splits["train"].features is None:
        return None, decisions
    views = ["neighbors", *([] if splits["train"].head_weight is None else ["exact"])]
    keys = [(view, split) for view in views for split in splits]
    return snapshot(splits, *pair, keys, effort.map_resolution), decisions


def _view(
    pair: Pair,
    followed: bool,
    last: Splits,
    frames: Sequence[tuple[PairSnapshot | None, dict[str, Decisions]]],
) -> PairView:
    snapshots = [each for each, _ in frames if each]
    rows = {name: each.rows(pair) for name, each in _present(last, pair).items()}
    whole = aligned(snapshots) if len(snapshots) == len(frames) else []
    return PairView(pair, followed, rows, whole, [decisions for _, decisions in frames])


def _triples(
    train: Embedding, pairs: Sequence[Pair], confusion: Interference, first: ModelContent | None
) -> list[Cloud]:
    """Each followed pair with the third class that the first model confuses most with it."""
    theirs = _own_classes(train, first, (each.classes for each in first.triples)) if first else []
    given = {frozenset(each[:2]): each[2] for each in theirs}
    triples = []
    for pair in pairs if train.features is not None else ():
        third = confusion.nearest_third(pair, np.flatnonzero(train.counts))
        if (third := given.get(frozenset(pair), third)) is not None:
            triples.append(class_triple(train, *pair, third))
    return triples


def _hard(subject: Subject) -> dict[str, HardSamples]:
    tables = {}
    for split, each in subject.viewed.items():
        since = None
        if subject.run:
            since = stayed_correct_from(subject.run[0].timeline(subject.run[1], split))
        if each.has_scores:
            tables[split] = hard_samples(each, None, _HARD, since)
    return tables


def _note_gaps(subject: Subject, opened: int, confusion: Interference) -> None:
    train, classes = subject.viewed["train"], int(np.count_nonzero(confusion.totals))
    notes, pairs = subject.notes, classes * (classes - 1) // 2
    if not train.has_scores:
        notes.append("Pair views and hard samples need scores, but the model gives labels only.")
    elif train.features is None:
        notes.append(f"Pair maps, spectra and triples need an embedding, but {train.no_features}.")
    elif train.head_weight is None:
        notes.append("The exact view and distances need a linear head; logit gaps stand in.")
    if train.half_precision:
        notes.append("No rank is given, because the features are in half precision.")
    if classes < 2:
        notes.append("The samples are of one class, so there is no pair to show.")
    elif 0 < opened < pairs:
        notes.append(
            f"The {opened} worst of {pairs:,} pairs can be opened; name others with --classes."
        )
    if _is_unsplit(subject, subject.measured):
        notes.append("The data has one split, which stands for both training and test samples.")
