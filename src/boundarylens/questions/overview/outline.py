"""What each model predicts, which takes no time and needs no labels."""

import numpy as np

from boundarylens.classifier.outputs import strongest_rivals
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.subjects import Subject
from boundarylens.questions.overview.facts import model_facts
from boundarylens.questions.overview.result import Closest, Outline
from boundarylens.results.shares import Share

_CLOSEST = 48


def outlined(inquiry: Inquiry) -> list[Outline]:
    return list(map(_outline, inquiry.subjects))


def _outline(subject: Subject) -> Outline:
    answers = subject.held_out
    return Outline(
        name=subject.name,
        class_names=max(subject.viewed["train"].class_names, answers.class_names, key=len),
        facts=model_facts(subject),
        split_titles={split: subject.split_title(split) for split in subject.viewed},
        samples="test samples" if len(subject.measured) == 2 else "samples",
        is_labelled=subject.is_labelled,
        predicted=np.bincount(answers.predictions, minlength=len(answers.class_names)),
        closest=None if subject.is_labelled or not answers.has_scores else _closest(subject),
        accuracy=Share.of(answers.predictions == answers.labels) if subject.is_labelled else None,
    )


def _closest(subject: Subject) -> Closest:
    answers, split = subject.held_out, subject.held_out_split
    rivals, leads = strongest_rivals(answers.logits, answers.predictions)
    rows = np.argsort(leads, kind="stable")[:_CLOSEST]
    ids, samples = subject.shown_ids(split, measured=True), subject.held_out_samples
    return Closest(samples, rows, ids[rows], answers.predictions[rows], rivals[rows], leads[rows])
