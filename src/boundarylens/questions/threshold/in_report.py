"""The question's steps: the curves of each model, and its probabilities over a feature map."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from boundarylens.boundaries.feature_queries import FeatureSlice
from boundarylens.data.arrays import Array
from boundarylens.embedding.embedding import Embedding
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Wish
from boundarylens.inquiry.subjects import Subject
from boundarylens.questions.threshold.curve import levels_of
from boundarylens.questions.threshold.tradeoffs import (
    Tradeoffs,
    testable_classes,
    tradeoffs,
    with_slack,
)

MOST_CLASSES = 20
_FEWEST_CELLS = 32**2

Models = Sequence[Tradeoffs | None]


def has_scores(inquiry: Inquiry) -> bool:
    return any(testable_classes(each.held_out) for each in inquiry.subjects)


def counted(inquiry: Inquiry) -> Models:
    return [_counted(each, inquiry.seed) for each in inquiry.subjects]


def _counted(subject: Subject, seed: int) -> Tradeoffs | None:
    classes = _by_interest(subject.held_out)[:MOST_CLASSES]
    return tradeoffs(subject, classes, seed) if classes else None


def _by_interest(answers: Embedding) -> list[int]:
    """Those with the most errors first. Of two, the second, unless the first is the rare one."""
    classes = testable_classes(answers)
    if answers.outputs == 2:
        is_rare = answers.threshold is None and 2 * answers.counts[0] < answers.counts[1]
        return classes if is_rare else classes[::-1]
    wrong = answers.predictions != answers.labels
    involved = np.r_[answers.labels[wrong], answers.predictions[wrong]]
    errors = np.bincount(involved, minlength=len(answers.class_names))
    return sorted(classes, key=lambda index: -errors[index])


def _slices(inquiry: Inquiry) -> dict[int, FeatureSlice]:
    """That of the first feature map of each model that has curves."""
    both = zip(inquiry.results["boundaries"], inquiry.results.get("thresholds", ()))
    firsts = {n: own.maps[0] for n, (own, found) in enumerate(both) if found and own.maps}
    return {n: each.map._slice for n, each in firsts.items() if each.map._slice}


def price(inquiry: Inquiry) -> dict[str, Wish]:
    asked = [n for n, each in enumerate(inquiry.subjects) if each.classifier]
    if not (slices := _slices(inquiry)):
        return {}
    seconds = sum(pace.plain for n, pace in zip(asked, inquiry.paces) if n in slices)
    most = inquiry.effort.map_resolution**2
    return {"thresholds": Wish("the map beside the threshold", _FEWEST_CELLS, most, seconds)}


def wants_maps(inquiry: Inquiry) -> bool:
    return "thresholds" in inquiry.wishes


def with_maps(inquiry: Inquiry) -> Models | None:
    return inquiry.budget.spend(inquiry.wishes["thresholds"], partial(_with_maps, inquiry))


def _with_maps(inquiry: Inquiry, cells: int) -> Models:
    """A feature map asks only near its boundary, and a moved one may lie anywhere."""
    models = list(inquiry.results["thresholds"])
    for number, cut in _slices(inquiry).items():
        maps = _levels(inquiry.subjects[number], models[number], cut, math.isqrt(cells))
        models[number] = replace(models[number], maps=maps)
    return models


def _levels(subject: Subject, found: Tradeoffs, cut: FeatureSlice, side: int) -> dict[int, Array]:
    model, samples = subject.classifier, subject.held_out_samples
    assert model is not None and samples is not None
    classes, places = [each.index for each in found.curves], cut.coarse_places(side)
    if model.probability_source(samples) == "apart":
        parts = [model.probabilities(rows)[:, classes] for rows in cut.rows(places.ravel())]
    else:
        scores = (model.scores(rows) for rows in cut.rows(places.ravel()))
        parts = [np.add(*with_slack(each, model.threshold, classes)) for each in scores]
    return {
        curve.index: levels_of(curve.thresholds, values).reshape(places.shape)
        for curve, values in zip(found.curves, np.concatenate(parts).T)
    }


def numbers(models: Models) -> dict[str, Any]:
    first, *others = ({"thresholds": each and _numbers(each)} for each in models)
    return first | {"other_models": others}


def _numbers(found: Tradeoffs) -> dict[str, Any]:
    """The curves of many classes would be most of the file."""
    names, is_binary = found.class_names, found.outputs == 2
    classes = [
        {"class": names[each.index]}
        | (each.to_dict() if is_binary else {"now": each.outcome(None).to_dict()})
        for each in found.curves
    ]
    return {
        "threshold": found.threshold,
        "second_class": names[1] if is_binary else None,
        "classes": classes,
        "classes_left_out": found.left_out,
    }
