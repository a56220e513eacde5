"""Taking every question's steps in turn, within the budget."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from boundarylens.data.samples import Dataset
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Budget
from boundarylens.inquiry.effort import EFFORTS, Effort
from boundarylens.inquiry.paces import Pace, usual_queries
from boundarylens.inquiry.subjects import Subject, embedded, training_sample
from boundarylens.planes.columns import for_blending
from boundarylens.questions import QUESTIONS
from boundarylens.questions.definition import QUERIES, Question
from boundarylens.threads import one_blas_thread


def answered(inquiry: Inquiry) -> None:
    """It fills in the inquiry's results."""
    steps = [(question, step) for question in _asked(inquiry) for step in question.steps]
    is_planned = False
    for question, step in sorted(steps, key=lambda each: each[1].turn):
        if step.turn >= QUERIES and not is_planned:
            _plan(inquiry)
            is_planned = True
        if step.applies(inquiry):
            work = partial(step.work, inquiry)
            found = inquiry.budget.attempt(step.title, work) if step.title else work()
            inquiry.results |= {} if found is None else {question.name: found}


def sparing_blas(subjects: Sequence[Subject]) -> AbstractContextManager[None]:
    """Trees never use BLAS, and have no features for which we would need its threads."""
    are_trees = all(each.classifier and each.classifier._call_cost for each in subjects)
    return one_blas_thread if are_trees else nullcontext()


def _asked(inquiry: Inquiry) -> list[Question[Any]]:
    return [each for each in QUESTIONS if inquiry.is_labelled or not each.needs_labels]


def all_embedded(
    subjects: Sequence[Subject], data: Dataset | None, effort: Effort, budget: Budget, seed: int
) -> list[Subject]:
    """Those that were done before any Ctrl-C. This pass is made however little time there is."""
    asked = sum(each.classifier is not None for each in subjects)
    sample = training_sample(data, effort.training_samples, seed)
    samples = len(data.train if sample is None else sample) + len(data.test or ()) if data else 0
    budget.expect_pass(asked * samples, asked * usual_queries(effort), effort.seconds)
    done = [embedded(subjects[0], data, sample)]
    budget.has_report = True
    for subject in subjects[1:]:
        with budget.stoppable():
            done += [] if budget.interrupted else [embedded(subject, data, sample)]
    for subject in subjects[len(done) :]:
        budget.leave_out(f"the model {subject.name}")
    return done


def _plan(inquiry: Inquiry) -> None:
    """Time the models on the first one's data, and share out the time for asking them more."""
    budget, models = inquiry.budget, [s.classifier for s in inquiry.subjects if s.classifier]
    data = next((each.data for each in inquiry.subjects if each.classifier and each.data), None)
    if data is None:
        return
    with budget.stoppable():
        if budget.left or not (budget.interrupted or budget.deadline.queries):
            between = Dataset(*(for_blending(models, s) for s in (data.train, data.test) if s))
            inquiry.paces = [Pace.of(model, between.held_out) for model in models]
            if any(each.is_slow for each in inquiry.paces):
                budget.limit(inquiry.effort.seconds)
            prices = (each.price(inquiry) for each in _asked(inquiry))
            inquiry.wishes = {key: wish for each in prices for key, wish in each.items()}
            budget.plan(list(inquiry.wishes.values()))
            inquiry.between = between
    if inquiry.between is None:
        budget.expect_at_least(len(models) * usual_queries(EFFORTS["quick"]))
        budget.leave_out("the planes and the scores between samples")
