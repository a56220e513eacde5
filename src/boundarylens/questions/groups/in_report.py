"""The weak groups of each model of an analysis, and how they stand to its other faults."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boundarylens import questions
from boundarylens.inquiry import Inquiry
from boundarylens.questions.groups.calibration import sureness
from boundarylens.questions.groups.findings import finding
from boundarylens.questions.groups.group import Searched, headline, numbers_of
from boundarylens.questions.groups.searching import searched
from boundarylens.questions.groups.verdict import SMALL
from boundarylens.questions.groups.view import in_a_report
from boundarylens.report import markup
from boundarylens.report.exports import Record
from boundarylens.report.finding import Finding
from boundarylens.report.payload import Payload

_FEWEST_SAMPLES = 100
_UNRELATED = ("leak", "conflicts", "weak_group")
# A group that fails can pass for these, since it lowers the accuracy and is sure of wrong answers.
_MAY_BE_SYMPTOMS = ("underfits", "threshold", "wrong_labels", "drift")
_OF_THE_SUREST, _OF_THE_LOSS = 0.5, 0.8


@dataclass(frozen=True)
class OfModel:
    """Its failing groups may have another fault as their `cause`, or others as `symptoms`."""

    found: Searched
    shared: Record
    cause: str = ""
    symptoms: tuple[str, ...] = ()


Result = Mapping[int, OfModel]


def in_report(inquiry: Inquiry) -> Result:
    every = {
        number: OfModel(searched(each, split, inquiry.seed), each.export_cells(split))
        for number, each in enumerate(inquiry.subjects)
        for split in [each.held_out_split]
    }
    return {number: each for number, each in every.items() if each.found.sources}


def has_failing(inquiry: Inquiry) -> bool:
    models = inquiry.results.get("groups", {}).values()
    return any(group.failing for each in models for group in each.found.groups)


def with_causes(inquiry: Inquiry) -> Result:
    answered = (each for each in questions.QUESTIONS if each.name in inquiry.results)
    alarms = [
        said
        for question in answered
        for said in question.findings(inquiry.results[question.name])
        if said.level != "note" and said.fault not in _UNRELATED
    ]

    def related(number: int, own: OfModel) -> OfModel:
        # All the models have the same labels, and one of them speaks for all.
        others = [each for each in alarms if each.model == number or each.fault == "wrong_labels"]
        symptoms = [each.fault for each in others if _accounts_for(number, each, inquiry)]
        cause = next((each.fault for each in others if each.fault not in symptoms), "")
        # New inputs that have drifted are a fact of their own, however small their group is.
        symptoms = [each for each in symptoms if each != "drift" and not cause]
        return replace(own, cause=cause, symptoms=tuple(symptoms))

    return {number: related(number, each) for number, each in inquiry.results["groups"].items()}


def _accounts_for(number: int, alarm: Finding, inquiry: Inquiry) -> bool:
    """Whether the failing groups are small, and yet hold most of what the alarm is about."""
    found, subject = inquiry.results["groups"][number].found, inquiry.subjects[number]
    inside, wrong = np.zeros(len(found.labels), bool), found.labels != found.predictions
    for group, places in zip(found.groups, found.places):
        inside[places] |= group.failing
    if alarm.fault not in _MAY_BE_SYMPTOMS or not 0 < inside.mean() <= SMALL:
        return False
    if alarm.fault == "wrong_labels":  # that alarm rests on errors where the model is surest
        sure = sureness(subject.held_out.own_logits)
        is_telling = wrong & (sure >= np.quantile(sure, 0.75))
        return bool(is_telling.any() and inside[is_telling].mean() >= _OF_THE_SUREST)
    lost, at_stake = inside.mean() * (wrong[inside].mean() - wrong[~inside].mean()), alarm.stake
    if alarm.fault in ("underfits", "threshold"):
        causes = inquiry.results["causes"][alarm.model]
        gain = (causes.second if alarm.fault == "underfits" else causes.shift).gain
        at_stake = max(gain.plain.after - gain.plain.before, gain.size)
    return bool(lost >= _OF_THE_LOSS * at_stake)


def findings(models: Result) -> Iterator[Finding]:
    for number, each in models.items():
        if each.found.groups:
            yield finding(each.found, number, cause=each.cause, overrules=each.symptoms)


def tested(models: Result) -> list[str]:
    enough = (len(each.found.labels) >= _FEWEST_SAMPLES for each in models.values())
    return ["weak_group"] if models and all(enough) else []


def numbers(models: Result) -> dict[str, Any]:
    first, *others = (
        {"weak_groups": numbers_of(models[n].found, members=False)} if n in models else {}
        for n in range(max(models, default=0) + 1)
    )
    return first | {"other_models": others}


def gist(models: Result) -> dict[int, str]:
    return {number: headline(each.found) for number, each in models.items()}


def view(models: Result, _: Payload) -> markup.Html:
    return markup.scoped(
        ({"models": [number]}, in_a_report(each.found, each.shared))
        for number, each in models.items()
    )
