"""Samples whose label a model disputes because of a shortcut, and not because it is wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boundarylens.data.samples import Dataset
from boundarylens.errors import BoundaryLensError, warn
from boundarylens.inquiry.subjects import Subject, embedded
from boundarylens.questions.cues.evidence import Cue
from boundarylens.questions.cues.searching import of_answers, of_model, splits_of
from boundarylens.questions.labels.history import LabelHistory
from boundarylens.results.wording import class_words


def shortcuts_of(subject: Subject, data: Dataset | None) -> list[Cue]:
    """The model is asked only about a cue that predicts its class less well in the test split."""
    if subject.classifier is None:
        found = of_answers(embedded(subject, data), 0)
        return found.shortcuts if found else []
    data = data or (subject.run[0].data if subject.run else None)
    if data is None or data.test is None:
        return []
    try:
        return of_model(subject.classifier, splits_of(data), 0, shortcuts_only=True).shortcuts
    except BoundaryLensError as error:  # it may refuse a row that is pieced together
        warn(f"{subject.name} was not checked for shortcuts: {error}")
        return []


def excusing(history: LabelHistory, subject: Subject, shortcuts: Sequence[Cue]) -> LabelHistory:
    """Those of a class that lack its cue, and those of others that the cue has carried into it.

    A sample whose input is not at hand may be either.
    """
    if not shortcuts or history.samples is None:
        return history
    model, samples = subject.classifier, history.samples
    samples = model.bind(samples, labelled=False).view(samples) if model else samples
    if samples.shape != shortcuts[0].examples.donors.shape[1:]:
        return history
    evidence, is_known = history.leading[1], history.places >= 0
    said = np.take_along_axis(evidence.classes, evidence.model.argmax(axis=1)[:, None], 1)[:, 0]
    excused = np.zeros(len(said), bool)
    for cue in shortcuts:
        is_own = history.labels == cue.label
        concerned = is_own | (said == cue.label)
        rows = np.flatnonzero(concerned & is_known)
        excused[rows] |= cue.is_in(samples, history.places[rows]) != is_own[rows]
        excused |= concerned & ~is_known
    if not excused.any():
        return history
    name = class_words([history.class_names[shortcuts[0].label]])[0]
    warning = (
        f"{history.name} takes a shortcut to {name}, through {shortcuts[0].described}, so it "
        f"cannot judge the {excused.sum():,} samples whose label goes against a shortcut, and "
        "they are not counted as suspects; boundarylens cues shows the evidence"
    )
    return replace(history, excused=excused, warnings=[*history.warnings, warning])
