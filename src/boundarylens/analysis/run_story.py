"""A run's story in a report: its verdict, since when, who pays, and which checkpoint to keep."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from boundarylens.analysis.labels import has_scores, ranking_of
from boundarylens.analysis.subjects import Subject
from boundarylens.data.arrays import Array
from boundarylens.diagnosis.run_health import (
    FEWEST_CHECKPOINTS,
    Change,
    Curves,
    Health,
    health,
    learning_curves,
)
from boundarylens.plot.learning import PairCurve, learning
from boundarylens.report import markup
from boundarylens.report.content import ModelContent, Section
from boundarylens.report.finding import Finding, Level
from boundarylens.results.wording import SPLIT_WORDS, percent, points

_NAMED_CLASSES = 3
_ALARMS = ("overfits", "degrades")


@dataclass(frozen=True, eq=False)
class Story:
    """`health` is None without test samples. `best` is the MODEL text of the best checkpoint."""

    name: str
    class_names: tuple[str, ...]
    epochs: Array
    curves: Mapping[str, Curves]
    pair: PairCurve | None
    health: Health | None
    best: str

    @property
    def is_alarming(self) -> bool:
        return self.health is not None and self.health.verdict in _ALARMS


def sections(subjects: Sequence[Subject], models: Sequence[ModelContent]) -> list[Section]:
    """One section for all the runs."""
    stories = {n: story for n, pair in enumerate(zip(subjects, models)) if (story := _story(*pair))}
    if not stories:
        return []
    return [
        Section(
            "runs",
            lambda: markup.scoped(({"models": [n]}, _html(each)) for n, each in stories.items()),
            [_numbers(each) for each in stories.values()],
            [_finding(each, each.health, n) for n, each in stories.items() if each.health],
        )
    ]


def _story(subject: Subject, model: ModelContent) -> Story | None:
    if subject.run is None:
        return None
    run, last = subject.run
    checkpoints = run.until(last)
    if len(checkpoints) < FEWEST_CHECKPOINTS:
        subject.notes.append(f"A verdict on the run needs {FEWEST_CHECKPOINTS} checkpoints.")
        return None
    epochs, curves = learning_curves((c.epoch, found) for c, found in run.history(checkpoints))
    pair = None
    if model.pairs and model.pairs[0].followed and model.pairs[0].snapshots:
        snapshots = model.pairs[0].snapshots
        overlaps = {c.epoch: s.complexity.overlap for c, s in zip(model.checkpoints, snapshots)}
        pair = PairCurve(snapshots[-1].spectrum.title, overlaps)
    if "test" not in curves:
        subject.notes.append("The run has no test samples, so nothing shows whether it overfits.")
        return Story(subject.name, run.class_names, epochs, curves, pair, None, "")

    def memorised() -> float:
        if not has_scores(subject):
            return 0
        ranking = ranking_of(subject)
        return ranking.memorised_count / len(ranking)

    found = health(epochs, curves["train"], curves["test"], memorised)
    epoch, best = epochs[found.best], run.checkpoint("best")
    reference = f"{_as_typed(run.path)}@{'best' if epoch == best.epoch else f'{epoch:g}'}"
    if not run.has_weights(epoch):
        reference = "whose weights the run has not kept"
    return Story(subject.name, run.class_names, epochs, curves, pair, found, reference)


def _as_typed(path: Path) -> str:
    """A path that a command in this folder takes."""
    whole = path.absolute()
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)


def _finding(story: Story, found: Health, number: int) -> Finding:
    link, step = {"at": "health"}, _keep(story, found)
    if not story.is_alarming:
        claim, evidence, remedy = _calm(story, found)
        is_poor = found.verdict == "underfits"
        level: Level = "act" if is_poor else "info"
        stake = (1 - found.train.accuracy[-1]) if is_poor else max(0, found.late_gain.value)
        step = f"{remedy} {step}".strip()
        return Finding("health", number, claim, evidence, step, link, level, stake)
    detail = " ".join([_paying(story, found), *_memorising(story, found)])
    step += "" if found.verdict == "overfits" else " Then try a lower learning rate."
    stake = max(-found.since_best.value, found.memorised_share)
    return Finding("health", number, *_alarm(story, found), step, link, "act", stake, detail=detail)


def _loss(change: Change) -> str:
    return f"{change.value:+.2f} ({change.low:+.2f} to {change.high:+.2f})"


def _alarm(story: Story, found: Health) -> tuple[str, str]:
    assert found.onset is not None
    start, train, test = found.onset, found.train.accuracy, found.test
    verb = "overfits from" if found.verdict == "overfits" else "gets worse after"
    if found.fell:
        harm = (
            f"test accuracy fell from {percent(test.accuracy[start])} to "
            f"{percent(test.accuracy[-1])}, a change of {points(*astuple(found.since_best))}"
        )
    else:
        harm = (
            f"test loss rose from {test.loss[start]:.2f} to {test.loss[-1]:.2f}, by "
            f"{_loss(found.loss_rise)}, and test accuracy went from "
            f"{percent(test.accuracy[start])} to {percent(test.accuracy[-1])}"
        )
    return (
        f"{story.name} {verb} epoch {story.epochs[start]:g}",
        f"{harm}, while training accuracy went from {percent(train[start])} to "
        f"{percent(train[-1])}.",
    )


def _change(found: Health, change: Change) -> str:
    return points(*astuple(change)) if found.fell else _loss(change)


def _paying(story: Story, found: Health) -> str:
    worst = list(found.paying.items())[:_NAMED_CLASSES]
    if not worst:
        return "No single class clearly pays for it."
    measure = "the share of their test samples found" if found.fell else "test loss"
    listed = "; ".join(f"{story.class_names[c]} {_change(found, change)}" for c, change in worst)
    return f"These classes pay most, in {measure}: {listed}."


def _memorising(story: Story, found: Health) -> Iterator[str]:
    if found.verdict != "overfits" or found.onset is None:
        return
    if story.pair is not None:
        overlaps, onset = story.pair.overlaps, story.epochs[found.onset]
        before = overlaps[min(overlaps, key=lambda epoch: abs(epoch - onset))]
        after = overlaps[max(overlaps)]
        if before >= 0.01 and after <= before / 2:
            yield (
                f"Meanwhile the share of {story.pair.title} training samples that lie among the "
                f"other class fell from {percent(before)} to {percent(after)}. That is memorising, "
                "not progress."
            )
    if found.memorised_share >= 0.01:
        yield (
            f"The run has memorised labels that look wrong, {percent(found.memorised_share)} of "
            "the training samples."
        )


def _calm(story: Story, found: Health) -> tuple[str, str, str]:
    """The claim, its evidence, and what may help."""
    gain = (
        f"test accuracy changed by {points(*astuple(found.late_gain))} "
        f"from epoch {story.epochs[found.late]:g} to {story.epochs[-1]:g}"
    )
    longer = "More epochs may help."
    if found.verdict == "improving":
        return f"{story.name} is still improving", f"{gain}.", longer
    if found.verdict == "healthy":
        return f"{story.name} has levelled off, and looks healthy", f"{gain}.", ""
    rising = found.late_gain.low > 0
    return (
        f"{story.name} underfits, unless its classes overlap",
        f"it is right on only {percent(found.train.accuracy[-1])} of its training samples. It "
        f"{'is still improving' if rising else 'has levelled off'}, as {gain}.",
        longer if rising else "Try a larger model or less regularisation.",
    )


def _keep(story: Story, found: Health) -> str:
    if found.best == len(story.epochs) - 1:
        return "Keep the last checkpoint, which has the best test accuracy."
    epoch, accuracy = story.epochs[found.best], percent(found.test.accuracy[found.best])
    best = f"epoch {epoch:g} ({story.best})"
    caveat = "optimistic, because the same test samples chose it"
    if not story.is_alarming and found.since_best.high >= 0:
        return f"The last checkpoint will do: the {accuracy} of {best} is {caveat}."
    close = f" The last is not clearly worse, at {points(*astuple(found.since_best))}."
    return f"Keep {best}. Its {accuracy} is {caveat}.{close if found.since_best.high >= 0 else ''}"


def _numbers(story: Story) -> dict[str, Any]:
    numbers: dict[str, Any] = {
        "name": story.name,
        "epochs": story.epochs,
        "accuracy": {split: each.accuracy for split, each in story.curves.items()},
        "loss": {split: each.loss for split, each in story.curves.items()},
        "verdict": story.health and story.health.verdict,
    }
    if (found := story.health) is None:
        return numbers
    return numbers | {
        "best_epoch": story.epochs[found.best],
        "onset_epoch": None if found.onset is None else story.epochs[found.onset],
        **{key: asdict(getattr(found, key)) for key in ("since_best", "loss_rise", "late_gain")},
        "paying_classes": [
            {"class": story.class_names[c], "measure": "recall" if found.fell else "loss"}
            | asdict(change)
            for c, change in found.paying.items()
        ],
    }


def _html(story: Story) -> markup.Html:
    found = story.health
    marks = {} if found is None else {"best": float(story.epochs[found.best])}
    if found and found.onset is not None and found.onset != found.best:
        marks["least test loss"] = float(story.epochs[found.onset])
    counts = " and ".join(
        f"{len(each.labels):,} {SPLIT_WORDS[split]}" for split, each in story.curves.items()
    )
    caption = f"These are the curves of {story.name} on {counts} samples, without augmentation."
    if story.pair:
        caption += " Overlap is the share of the worst pair's samples among the other class."
    draw = partial(learning, story.epochs, story.curves, story.pair, marks)
    parts = [markup.figure(draw, caption)]
    if found and found.paying:
        rows = [(story.class_names[c], _change(found, each)) for c, each in found.paying.items()]
        header = ["class", f"change in test {'recall' if found.fell else 'loss'}"]
        parts.append(markup.table(header, rows, f"Classes that pay in {story.name}"))
    return markup.joined(parts)
