"""Looking for what puts a model's numbers in doubt, and following each run's curves."""

from dataclasses import replace
from pathlib import Path

from boundarylens.inquiry import Inquiry
from boundarylens.questions.health.result import Checkup, PairCurve, Story
from boundarylens.questions.health.verdict import FEWEST_CHECKPOINTS, health, learning_curves


def doubts(inquiry: Inquiry) -> Checkup:
    bindings = [each.held_out.binding for each in inquiry.subjects]
    random = [each.random if each else None for each in bindings]
    return Checkup([each.name for each in inquiry.subjects], random)


def with_stories(inquiry: Inquiry) -> Checkup:
    found = ((n, _story(inquiry, n)) for n, subject in enumerate(inquiry.subjects) if subject.run)
    return replace(inquiry.results["health"], stories={n: story for n, story in found if story})


def _story(inquiry: Inquiry, number: int) -> Story | None:
    subject, model = inquiry.subjects[number], inquiry.results["confusion"][number]
    run, last = subject.require_run()
    checkpoints = run.until(last)
    if len(checkpoints) < FEWEST_CHECKPOINTS:
        inquiry.note(f"A verdict on the run needs {FEWEST_CHECKPOINTS} checkpoints.", subject)
        return None
    epochs, curves = learning_curves((c.epoch, found) for c, found in run.history(checkpoints))
    pair = None
    if model.pairs and model.pairs[0].followed and model.pairs[0].snapshots:
        snapshots = model.pairs[0].snapshots
        overlaps = {c.epoch: s.complexity.overlap for c, s in zip(model.checkpoints, snapshots)}
        pair = PairCurve(snapshots[-1].spectrum.title, overlaps)
    if "test" not in curves:
        inquiry.note("The run has no test samples, so nothing shows whether it overfits.", subject)
        return Story(subject.name, run.class_names, epochs, curves, pair, None, "")
    suspects = inquiry.results.get("labels", {}).get(number)
    memorised = suspects[0].ranking.memorised_count / len(suspects[0].ranking) if suspects else 0
    underfits = inquiry.results["causes"][number].fault == "underfits"
    found = health(epochs, curves["train"], curves["test"], lambda: memorised, underfits)
    epoch, best = epochs[found.best], run.checkpoint("best")
    reference = f"{_as_typed(run.path)}@{'best' if epoch == best.epoch else f'{epoch:g}'}"
    if not run.has_weights(epoch):
        reference = "whose weights the run has not kept"
    return Story(subject.name, run.class_names, epochs, curves, pair, found, reference)


def _as_typed(path: Path) -> str:
    """A path that a command in this folder takes."""
    whole = path.absolute()
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)
