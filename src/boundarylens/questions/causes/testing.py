"""Putting each model to the tests: first those on its answers alone, then a second model."""

from dataclasses import replace
from typing import Any

import numpy as np

from boundarylens.embedding.chance import Guessing, warn_at_chance
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.subjects import Subject
from boundarylens.questions.causes.renumbering import best_renumbering
from boundarylens.questions.causes.result import Causes
from boundarylens.questions.causes.second_model import Fitted, leaves_room, second_model
from boundarylens.questions.causes.threshold import (
    Shift,
    as_threshold,
    gain_elsewhere,
    mending_shift,
)
from boundarylens.results.thresholds import how_to_set


def from_answers(inquiry: Inquiry) -> list[Causes]:
    return list(map(_from_answers, inquiry.subjects))


def _from_answers(subject: Subject) -> Causes:
    answers, has_training = subject.held_out, len(subject.measured) == 2
    said, labels = answers.predictions, answers.labels
    shift = mending_shift(answers) if answers.has_scores else None
    found = Causes(
        subject.name,
        answers.class_names,
        answers.has_scores,
        has_training,
        leaves_room(subject),
        Guessing.of(said, labels),
        None if np.ptp(said) else int(said[0]),
        best_renumbering(said, labels, len(answers.class_names)),
        shift,
        Guessing.of(shift.predictions, labels) if shift else None,
        gain_elsewhere(shift, subject.measured["train"]) if shift and has_training else None,
        answers.threshold is not None,
        _setting(subject, shift) if shift else None,
    )
    if found.is_at_chance:
        warn_at_chance(answers, subject.name)
    return found


def _setting(subject: Subject, shift: Shift) -> str | None:
    if (threshold := as_threshold(shift, subject.held_out)) is None:
        return None
    model, samples = subject.classifier, subject.held_out_samples
    source = model.probability_source(samples) if model and samples else "scores"
    return how_to_set(threshold, needs_logits=source != "scores")


def wants_second_model(inquiry: Inquiry) -> bool:
    return any(each.leaves_room for each in inquiry.results["causes"])


def with_second_models(inquiry: Inquiry) -> list[Causes]:
    def compared(subject: Subject, found: Causes, copies: Any) -> Causes:
        if not found.leaves_room or found.is_renumbered:
            return found
        own = found.shift.predictions if found.shift else subject.held_out.predictions
        leaked = copies.verdict.leaked[:, 0] - len(copies.ids[0]) if copies else np.zeros(0, int)
        second = second_model(subject, own, leaked, inquiry.seed, inquiry.budget.deadline, fitted)
        return replace(found, second=second)

    fitted: Fitted = {}
    leaks = inquiry.results.get("leaks")
    copies = leaks.models if leaks else [None] * len(inquiry.subjects)
    return list(map(compared, inquiry.subjects, inquiry.results["causes"], copies))


def beside_wrong_labels(inquiry: Inquiry) -> list[Causes]:
    """It comes before the verdict on a run, which asks whether the model underfits."""
    suspects = inquiry.results.get("labels", {}).values()
    is_noisy = any(each[0].ranking.count.outcome == "found" for each in suspects)
    return [replace(each, has_wrong_labels=is_noisy) for each in inquiry.results["causes"]]


def beside_runs(inquiry: Inquiry) -> list[Causes]:
    stories, found = inquiry.results["health"].stories, inquiry.results["causes"]
    return [
        replace(each, got_worse=n in stories and stories[n].is_alarming)
        for n, each in enumerate(found)
    ]


def beside_shortcuts(inquiry: Inquiry) -> list[Causes]:
    """A class that has lost its cue is predicted too seldom, but no threshold mends that."""
    pairs = zip(inquiry.results["causes"], inquiry.results["cues"].models)
    return [replace(each, takes_shortcut=bool(cues and cues.shortcuts)) for each, cues in pairs]
