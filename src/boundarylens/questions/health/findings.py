"""A run's story in sentences: its verdict, since when, who pays, and which checkpoint to keep."""

from collections.abc import Iterator
from dataclasses import astuple, replace

from boundarylens.questions.health.result import Checkup, Story
from boundarylens.questions.health.verdict import Change, Health
from boundarylens.report.finding import Finding
from boundarylens.results.wording import percent, points

_NAMED_CLASSES = 3


def findings(found: Checkup) -> Iterator[Finding]:
    link = {"at": "interference"}
    for number, name in enumerate(found.names):
        if found.random[number]:
            claim = f"{name} answers differently for the same input"
            step = "Switch off its dropout or random augmentation."
            noise = "every number here includes that noise."
            yield Finding(
                "health", number, claim, noise, step, link, "stop", fault="random_answers"
            )
    for number, story in found.stories.items():
        if story.health:
            yield replace(_finding(story, story.health, number), is_verdict=True)


def _finding(story: Story, found: Health, number: int) -> Finding:
    link, step = {"at": "health"}, _keep(story, found)
    if not story.is_alarming:
        claim, evidence, remedy = _calm(story, found)
        step, stake = f"{remedy} {step}".strip(), max(0, found.late_gain.value)
        return Finding("health", number, claim, evidence, step, link, stake=stake)
    detail = " ".join([_paying(story, found), *_memorising(story, found)])
    if found.verdict == "degrades":
        step += " Its cause remains open: look at the learning rate and the data from there on."
    stake = max(-found.since_best.value, found.memorised_share)
    alarm = Finding("health", number, *_alarm(story, found), step, link, "act", stake)
    return replace(alarm, detail=detail, fault=found.verdict, explains=("chance",))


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


def change_text(found: Health, change: Change) -> str:
    return points(*astuple(change)) if found.fell else _loss(change)


def _paying(story: Story, found: Health) -> str:
    worst = list(found.paying.items())[:_NAMED_CLASSES]
    if not worst:
        return "No single class clearly pays for it."
    measure = "the share of their test samples found" if found.fell else "test loss"
    listed = "; ".join(
        f"{story.class_names[c]} {change_text(found, change)}" for c, change in worst
    )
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
    if found.late_gain.low > 0:
        return f"{story.name} is still improving", f"{gain}.", "More epochs may help."
    return f"{story.name} has levelled off", f"{gain}.", ""


def _keep(story: Story, found: Health) -> str:
    if found.best == len(story.epochs) - 1:
        return "Keep the last checkpoint, which has the best test accuracy."
    epoch, accuracy = story.epochs[found.best], percent(found.test.accuracy[found.best])
    best = f"epoch {epoch:g} ({story.best})"
    caveat = "optimistic, because the same test samples chose it"
    if story.earlier_best is None:
        return f"The last checkpoint will do: the {accuracy} of {best} is {caveat}."
    close = f" The last is not clearly worse, at {points(*astuple(found.since_best))}."
    return f"Keep {best}. Its {accuracy} is {caveat}.{close if found.since_best.high >= 0 else ''}"
