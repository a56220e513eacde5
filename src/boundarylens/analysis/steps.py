"""The steps of an analysis, in the order of what they tell for their time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from boundarylens.analysis import diff_pages, error_view, findings, labels, run_story
from boundarylens.analysis.budget import Budget
from boundarylens.analysis.effort import EFFORTS, Effort
from boundarylens.analysis.embedding_view import model_content, with_other_views, with_worst_pairs
from boundarylens.analysis.input_view import InputView
from boundarylens.analysis.observations import observations
from boundarylens.analysis.prices import usual_queries
from boundarylens.analysis.provenance import provenance
from boundarylens.analysis.subjects import Subject, embed_subject
from boundarylens.data.classes import ClassRef
from boundarylens.data.samples import Dataset
from boundarylens.report.content import Content, InputContent, ModelContent, Section
from boundarylens.report.privacy import without_folders


def report_content(
    subjects: Sequence[Subject],
    data: Dataset | None,
    effort: Effort,
    pairs: Sequence[tuple[ClassRef, ClassRef]],
    seed: int,
    budget: Budget,
) -> Content:
    """Only the pass over the samples is done however little time there is."""
    subjects = _embedded(subjects, data, effort, budget)
    alarms = [list(findings.alarms(subject, n)) for n, subject in enumerate(subjects)]
    models = [model_content(subject) for subject in subjects]

    def section(title: str, build: Any, applies: object) -> list[Section]:
        work = partial(build, subjects, models)
        return (budget.attempt(title, work) or []) if applies else []

    changes = section("the changes between the models", diff_pages.sections, subjects[1:])
    suspects = section("the suspect labels", labels.sections, True)
    for n, subject in enumerate(subjects):
        first = models[0] if n else None
        models[n] = with_worst_pairs(models[n], subject, effort, pairs, seed, first, budget)
    story = section("the verdict on the run", run_story.sections, any(s.run for s in subjects))
    for n, subject in enumerate(subjects):
        share = 1 / (1 + len(subjects) - n)
        models[n] = with_other_views(models[n], subject, effort, seed, budget, share)
    general: list[str] = []
    inputs, errors = _queried(subjects, models[0], effort, seed, budget, general)

    sections = [*changes, *story, *suspects, *errors]
    found = [f for n, own in enumerate(alarms) for f in (*own, *findings.of_model(models[n], n))]
    found += [each for section in sections for each in section.findings]
    notes = [
        note if len(subjects) == 1 else f"{subject.name}: {note}"
        for subject in subjects
        for note in subject.notes
    ]
    given = {} if budget.seconds is None else {"budget": budget.seconds}
    origin = provenance(subjects, {"effort": effort.name, **given, "seed": seed})
    notes = [without_folders(each) for each in (*budget.notes(), *notes, *general)]
    return Content(models, inputs, found, observations(models, inputs), notes, origin, sections)


def _embedded(
    subjects: Sequence[Subject], data: Dataset | None, effort: Effort, budget: Budget
) -> Sequence[Subject]:
    """Those that were done before any Ctrl-C. During the first there is nothing to report yet."""
    asked = sum(each.classifier is not None for each in subjects)
    samples = len(data.train) + len(data.test or ()) if data else 0
    budget.expect_pass(asked * samples, asked * usual_queries(effort), effort.seconds)
    embed_subject(subjects[0], data)
    budget.has_report = True
    for number, subject in enumerate(subjects[1:], 1):
        with budget.stoppable():
            if not budget.interrupted:
                embed_subject(subject, data)
        if budget.interrupted:
            for each in subjects[number:]:
                budget.leave_out(f"the model {each.name}")
            return subjects[:number]
    return subjects


def _queried(
    subjects: Sequence[Subject],
    first: ModelContent,
    effort: Effort,
    seed: int,
    budget: Budget,
    notes: list[str],
) -> tuple[InputContent, list[Section]]:
    """What asks the models about new inputs: scores, planes, and the worst errors' explanations."""
    models = {each.name: each.classifier for each in subjects if each.classifier}
    data = next((each.data for each in subjects if each.classifier and each.data), None)
    if data is None:
        return InputContent(), []
    explainable = subjects[0].classifier is not None and subjects[0].held_out_samples is not None
    confused = [p for p in first.ranked[: effort.followed_pairs] if first.interference.errors(*p)]
    view = None
    with budget.stoppable():
        if budget.left or (not budget.interrupted and not budget.job.queries):
            view = InputView(models, data, effort, budget, len(confused) * explainable)
    if view is None:
        budget.expect_at_least(len(models) * usual_queries(EFFORTS["quick"]))
        budget.leave_out("the planes and the scores between samples")
        return InputContent(), []
    inputs = view.content(seed, notes)

    def explained(count: int) -> list[Section]:
        pairs = replace(first, ranked=confused[:count])
        return error_view.sections(subjects[0], pairs, inputs, effort)

    found = budget.spend(view.wishes.errors, explained) if view.wishes.errors.most else None
    return inputs, explained(0) if found is None else found
