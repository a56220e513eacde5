"""Each later model of a report against the first, on the held-out samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

import numpy as np

from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.stored_outputs import same_labels
from boundarylens.inquiry.subjects import Subject
from boundarylens.questions.changes.answers import (
    Answers,
    as_of_model,
    evidence_rows,
    in_one_numbering,
)
from boundarylens.questions.changes.checkpoints import Moment
from boundarylens.questions.changes.findings import finding
from boundarylens.questions.changes.gate import doubts
from boundarylens.questions.changes.harm import rules_out_large_falls
from boundarylens.questions.changes.kept import at_checkpoint, to_keep
from boundarylens.questions.changes.planes import planes_through_changes
from boundarylens.questions.changes.result import Diff
from boundarylens.questions.changes.view import body
from boundarylens.report import markup
from boundarylens.report.exports import Record
from boundarylens.report.finding import Finding
from boundarylens.report.payload import Payload

_WITH_PLANES = 2  # of a report's diffs


@dataclass(frozen=True, eq=False)
class Changed:
    """`diffs`, and the `shared` cells of their exports, are by the later model's position."""

    split: str
    samples: str  # what a sentence calls them
    diffs: Mapping[int, Diff]
    shared: Mapping[int, Record]
    has_all: bool  # every later model was set against the first
    at_last: bool  # every run is compared at the checkpoint with which its views end

    @property
    def is_tested(self) -> bool:
        return self.has_all and all(
            each.has_labels and (each.harm or (rules_out_large_falls(each) and not doubts(each)))
            for each in self.diffs.values()
        )

    def to_dict(self) -> dict[str, Any]:
        return {"diffs": [each.to_dict() for each in self.diffs.values()]}

    def findings(self) -> list[Finding]:
        found = [finding(diff, number, self.samples) for number, diff in self.diffs.items()]
        found = [replace(each, others=(0,)) for each in found]
        # Whoever gives several models asks this first, so the weightiest diff leads the findings.
        worst = max(found, key=lambda each: (each.level == "act", each.stake))
        return [replace(each, stake=1, opens=True) if each is worst else each for each in found]

    def view(self, _: Payload) -> markup.Html:
        def variant(place: int, number: int) -> tuple[markup.Scope, markup.Html]:
            scope: markup.Scope = {"models": [number, *[0] * (place == 0)], "split": self.split}
            return scope | {"last": self.at_last}, body(
                self.diffs[number], shared=self.shared[number], share=1 / len(self.diffs)
            )

        return markup.scoped(starmap(variant, enumerate(self.diffs)))


def has_other_checkpoints(inquiry: Inquiry) -> bool:
    return "changes" in inquiry.results and bool(to_keep(inquiry))


def changed(inquiry: Inquiry) -> Changed | None:
    subjects, diffs = list(inquiry.subjects), dict[int, Diff]()
    moments = [Moment.of(each.run) for each in subjects]
    for number, checkpoint in to_keep(inquiry).items():
        subjects[number], moments[number] = at_checkpoint(
            subjects[number], checkpoint, inquiry.budget.deadline
        )
    first, *others = subjects
    for number, other in enumerate(others, 1):
        try:
            found = _diff(first, other, pictures=len(diffs) < _WITH_PLANES)
            found = replace(found, moments=(moments[0], moments[number]))
            if found.has_labels:
                _ = found.groups  # the search belongs in this step's time, not in the page's
            diffs[number] = found
        except BoundaryLensError as error:
            if "changes" not in inquiry.results:  # else the first pass has said so
                note = f"It is not set against {first.name}, because {error}."
                inquiry.note(note, inquiry.subjects[number])
    if not diffs:
        return None
    split, samples = first.held_out_split, inquiry.results["boundaries"][0].samples
    shared = {number: subjects[number].export_cells(split) for number in diffs}
    at_last = subjects == list(inquiry.subjects)
    return Changed(split, samples, diffs, shared, len(diffs) == len(others), at_last)


def _diff(*subjects: Subject, pictures: bool) -> Diff:
    old, new = (each.held_out for each in subjects)
    given = list(filter(None, (each.held_out_samples for each in subjects)))
    is_labelled, is_same = subjects[0].is_labelled, np.array_equal(old.indices, new.indices)
    is_same = is_same and (not is_labelled or same_labels(old.labels, new.labels))
    if len({each.fingerprint() for each in given}) > 1 or not is_same:
        raise BoundaryLensError("the two were measured on different samples (pass --data)")
    samples = given[0] if given else None
    answers = [as_of_model(Answers.of(s.name, s.held_out), s.classifier, samples) for s in subjects]
    answers = answers if is_labelled else [replace(each, labels=None) for each in answers]
    before, after = in_one_numbering(answers)
    models = [each.classifier for each in subjects if each.classifier]
    ids = subjects[0].shown_ids(subjects[0].held_out_split, measured=True)
    rows = evidence_rows(models, samples) if samples else None
    found = Diff(before, after, rows, ids=ids, samples=samples)
    if not (pictures and samples and models[1:]):
        return found
    return replace(found, planes=planes_through_changes(models, samples, found))
