"""Each model's confusions and pairs, which need only its features and logits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from boundarylens.embedding.clouds import Cloud, class_triple, decision_space
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.evolution import PairSnapshot, aligned, snapshot
from boundarylens.embedding.forecast import FEWEST_CLASSES, Forecast, forecast
from boundarylens.embedding.hard_samples import HardSamples, hard_samples, stayed_correct_from
from boundarylens.embedding.interference import Interference, Pair, interference
from boundarylens.embedding.pair_map import logit_gap
from boundarylens.embedding.projection import each_pair
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.effort import Effort
from boundarylens.inquiry.subjects import Subject
from boundarylens.progress import progress_bar
from boundarylens.questions.confusion.result import (
    Decisions,
    ModelContent,
    PairView,
    Split,
)
from boundarylens.results.shares import Share
from boundarylens.runs.checkpoint import Checkpoint

_RANKED = 200
_OPENED = 45  # every pair of ten classes
_WIDE_FEATURES, _OPENED_IF_WIDE = 1024, 6
_MINOR_RESOLUTION = 64  # of the less confused pairs' maps, which few readers open
_TRIPLES, _THIRDS = 24, 8  # for a model, and for one of its pairs
_FRAMES = 64
_FORECASTS = 8
_HARD = 60

Splits = Mapping[str, Embedding]
Moment = tuple[Checkpoint | None, Splits]
History = Iterable[Moment]
Frame = tuple[PairSnapshot | None, dict[str, Decisions]]


def _counted(subject: Subject) -> ModelContent:
    """The accuracy and the confusions, which take no time and make a report by themselves."""
    train = subject.viewed["train"]
    return ModelContent(
        name=subject.name,
        class_names=max(train.class_names, subject.held_out.class_names, key=len),
        accuracy=_accuracy(subject),
        confusions=[{split: interference(each) for split, each in subject.measured.items()}],
        ranked=interference(subject.held_out).worst(_RANKED),
        splits={
            split: Split(
                subject.split_title(split),
                each.labels,
                subject.shown_ids(split),
                subject.samples(split),
            )
            for split, each in subject.viewed.items()
        },
        checkpoints=[subject.run[1]] if subject.run else [],
        pairs=[],
        triples=[],
        hard={},
        forecasts=[],
        is_training_sampled=subject.whole is not None,
    )


def counted(inquiry: Inquiry) -> list[ModelContent]:
    return list(map(_counted, inquiry.subjects))


def with_worst_pairs(inquiry: Inquiry) -> list[ModelContent]:
    found: list[ModelContent] = []
    for content, subject in zip(inquiry.results["confusion"], inquiry.subjects):
        found.append(_with_worst_pairs(inquiry, content, subject, next(iter(found), None)))
    return found


def _with_worst_pairs(
    inquiry: Inquiry, content: ModelContent, subject: Subject, first: ModelContent | None
) -> ModelContent:
    """The pairs that the user named are followed in full, beside the worst ones.

    A later model follows the pairs of the `first` and its own worst, so that they can be compared.
    """
    effort, budget = inquiry.effort, inquiry.budget
    train = subject.viewed["train"]
    chosen = [(min(pair), max(pair)) for pair in (train.resolve(*each) for each in inquiry.pairs)]
    theirs = (
        _own_classes(train, first, (v.classes for v in first.pairs if v.followed)) if first else []
    )
    worst = _usable(content, train)[: 1 if theirs else effort.followed_pairs]
    followed = list(dict.fromkeys([*chosen, *worst, *((min(p), max(p)) for p in theirs)]))
    followed = followed if train.has_scores else []

    def over(history: History) -> ModelContent:
        checkpoints, confusions, views, forecasts = _follow(inquiry, subject, history, followed)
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
        whole = chain(_earlier(inquiry, subject), last)
        found = budget.attempt("the timeline", partial(over, whole), budget.left / 2)
    return found or budget.attempt("the pair maps", partial(over, last)) or content


def with_other_pairs(inquiry: Inquiry) -> list[ModelContent]:
    """The less confused pairs. Each model gets its share of the time that is left."""
    models, count = inquiry.results["confusion"], len(inquiry.subjects)
    return [
        _with_other_pairs(inquiry, content, subject, 1 / (1 + count - number))
        for number, (content, subject) in enumerate(zip(models, inquiry.subjects))
    ]


def _with_other_pairs(
    inquiry: Inquiry, content: ModelContent, subject: Subject, share: float
) -> ModelContent:
    train, views, budget = subject.viewed["train"], list(content.pairs), inquiry.budget
    wide = train.features is not None and train.features.shape[1] > _WIDE_FEATURES
    opened = _usable(content, train)[: _OPENED_IF_WIDE if wide else _OPENED]
    others = [pair for pair in opened if pair not in [each.classes for each in views]]

    def open_others() -> None:
        side = min(inquiry.effort.map_resolution, _MINOR_RESOLUTION)
        view_of = partial(pair_view, subject, effort=replace(inquiry.effort, map_resolution=side))
        with (
            progress_bar("Mapping pairs", len(others), "pairs") as bar,
            each_pair(view_of, others, train) as found,
        ):
            for view in found:
                views.append(view)
                bar.update()
                budget.deadline.check()

    triples = list(content.triples)

    def add_thirds() -> None:
        for classes in islice(_more_triples(content, train), 0 if wide else _TRIPLES):
            budget.deadline.check()
            triples.append(class_triple(train, *classes))

    if views and others:
        budget.attempt("the maps of the less confused pairs", open_others, share * budget.left)
    if triples and np.count_nonzero(train.counts) > 3:
        budget.attempt("the further class triples", add_thirds, share * budget.left)
    for gap in _gaps(subject, len(views), content.interference):
        inquiry.note(gap, subject)
    return replace(content, pairs=views, triples=triples)


def _more_triples(content: ModelContent, train: Embedding) -> Iterator[tuple[int, ...]]:
    """Each pair that has a triple gets its next third class in turn."""
    seen, present = (
        {frozenset(each.classes) for each in content.triples},
        np.flatnonzero(train.counts),
    )
    pairs = [each.classes[:2] for each in content.triples]
    for thirds in zip(*(content.interference.thirds(pair, present)[:_THIRDS] for pair in pairs)):
        for classes in ((*pair, third) for pair, third in zip(pairs, thirds)):
            if frozenset(classes) not in seen:
                seen.add(frozenset(classes))
                yield classes


def pair_view(subject: Subject, pair: Pair, effort: Effort) -> PairView:
    """At the last checkpoint only."""
    return _view(pair, False, subject.viewed, [_frame(subject.viewed, pair, effort)])


def _usable(content: ModelContent, train: Embedding) -> list[Pair]:
    return [pair for pair in content.ranked if train.counts[list(pair)].all()]


def _own_classes(
    train: Embedding, other: ModelContent, groups: Iterable[Sequence[int]]
) -> list[tuple[int, ...]]:
    """Those of another model's groups of classes that have samples here, matched by name."""
    index = {name: n for n, name in enumerate(train.class_names) if train.counts[n]}
    named = ([other.class_names[c] for c in group] for group in groups)
    return [tuple(map(index.__getitem__, each)) for each in named if index.keys() >= set(each)]


def _accuracy(subject: Subject) -> dict[str, Share]:
    unsplit = subject.is_unsplit(subject.measured)
    return {
        "test" if unsplit else split: Share(round(each.accuracy * len(each)), len(each))
        for split, each in subject.measured.items()
    }


def _earlier(inquiry: Inquiry, subject: Subject) -> Iterator[Moment]:
    """The milestones and an even spread of the other checkpoints before the one analysed."""
    if subject.run:
        run, last = subject.run
        earlier = [each for each in run.checkpoints if each.epoch < last.epoch]
        room = max(1, _FRAMES - 1 - sum(each.milestone for each in earlier))
        spread = earlier[:: -(-len(earlier) // room) or 1] if len(earlier) >= _FRAMES else earlier
        wanted = [each for each in earlier if each.milestone or each in spread]
        yield from run.history(wanted)
        if len(wanted) < len(earlier):
            counts = f"{len(wanted) + 1} of {len(earlier) + 1}"
            inquiry.note(f"The timeline shows {counts} checkpoints.", subject)


def _follow(
    inquiry: Inquiry, subject: Subject, history: History, pairs: Sequence[Pair]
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

    def framed(moment: Moment) -> tuple[Moment, list[Frame]]:
        return moment, [_frame(moment[1], pair, inquiry.effort) for pair in pairs]

    with (
        progress_bar("Following the worst pairs", None, "checkpoints") as bar,
        each_pair(framed, history, train) as found,
    ):
        for (checkpoint, splits), own in found:
            bar.update()
            inquiry.budget.deadline.check()
            checkpoints += [checkpoint] if checkpoint else []
            confusions.append({split: interference(each) for split, each in splits.items()})
            frames.append(own)
            is_milestone = checkpoint and checkpoint.milestone and len(forecasts) < _FORECASTS
            if test and can_forecast and (is_milestone or splits is subject.viewed):
                forecasts.append((checkpoint, forecast(splits["train"], test, seed=inquiry.seed)))
    views = [_view(pair, True, subject.viewed, own) for pair, own in zip(pairs, zip(*frames))]
    return checkpoints, confusions, views, forecasts


def _present(splits: Splits, pair: Pair) -> dict[str, Embedding]:
    return {name: each for name, each in splits.items() if each.counts[list(pair)].all()}


def _frame(splits: Splits, pair: Pair, effort: Effort) -> Frame:
    splits, decisions = _present(splits, pair), {}
    for name, each in splits.items():
        cloud = decision_space(each, *pair)
        gap = logit_gap(each, pair, cloud.rows)
        decisions[name] = Decisions(each.predictions[cloud.rows], gap, cloud.points, cloud.boundary)
    if splits["train"].features is None:
        return None, decisions
    views = ["neighbors", *([] if splits["train"].head_weight is None else ["exact"])]
    keys = [(view, split) for view in views for split in splits]
    return snapshot(splits, *pair, keys, effort.map_resolution), decisions


def _view(
    pair: Pair,
    followed: bool,
    last: Splits,
    frames: Sequence[Frame],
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


def _gaps(subject: Subject, opened: int, confusion: Interference) -> Iterator[str]:
    train, classes = subject.viewed["train"], int(np.count_nonzero(confusion.totals))
    pairs = classes * (classes - 1) // 2
    if not train.has_scores:
        yield "Pair views and hard samples need scores, but the model gives labels only."
    elif train.features is None:
        yield f"Pair maps, spectra and triples need an embedding, but {train.no_features}."
    elif train.head_weight is None:
        yield "The exact view and distances need a linear head; logit gaps stand in."
    if train.half_precision:
        yield "No rank is given, because the features are in half precision."
    if classes < 2:
        yield "The samples are of one class, so there is no pair to show."
    elif 0 < opened < pairs:
        yield f"The {opened} worst of {pairs:,} pairs can be opened; name others with --classes."
    if subject.is_unsplit(subject.measured):
        yield "The data has one split, which stands for both training and test samples."
