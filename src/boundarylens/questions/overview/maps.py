"""The maps with which a report opens: leading feature pairs for a table, and the data map."""

from dataclasses import replace
from functools import partial

import numpy as np

from boundarylens.boundaries.data_map import data_maps
from boundarylens.boundaries.feature_map import FeatureSpace
from boundarylens.classifier.outputs import strongest_rivals
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.subjects import Subject, data_space
from boundarylens.questions.overview.result import Outline, Overview
from boundarylens.results.maps import BoundaryMap

_WIDEST_TABLE = 200  # two of more columns than this, such as pixels, show next to nothing
_LAYOUT_START, _LAYOUT_SECONDS = 1.0, 0.001  # seconds, and seconds a sample
_FEWEST_MAPPED = 200
_FEATURE_MAPS = 3  # times an effort's seconds, which a slow model may take for them


def with_maps(inquiry: Inquiry) -> list[Outline]:
    """Each model gets its share of the time that is left."""
    found, count = inquiry.results["boundaries"], len(inquiry.subjects)
    return [
        replace(each, maps=_in_time(inquiry, number, inquiry.budget.left / (1 + count - number)))
        for number, each in enumerate(found)
    ]


def _in_time(inquiry: Inquiry, number: int, seconds: float) -> list[Overview]:
    """t-SNE cannot be stopped, so it gets as many samples as it has the seconds for."""
    subject, fitting = inquiry.subjects[number], (seconds - _LAYOUT_START) / _LAYOUT_SECONDS
    count = int(np.clip(fitting, _FEWEST_MAPPED, inquiry.effort.mapped_samples))
    budget, effort = inquiry.budget, inquiry.effort
    found = []
    if _is_narrow_table(subject):
        within = _FEATURE_MAPS * effort.seconds if budget.seconds is None else seconds
        work = partial(_feature_maps, inquiry, subject)
        found = budget.attempt("the feature maps", work, within) or []
    # Every report opens with a map, and the least one asks no model.
    whole = budget.attempt("the full overview maps", partial(_data_map, inquiry, subject, count))
    whole = whole or _data_map(inquiry, replace(subject, classifier=None), _FEWEST_MAPPED)
    inquiry.placers[number] = whole.place
    return [overview_of(subject, each) for each in (*found, whole)]


def _is_narrow_table(subject: Subject) -> bool:
    model, samples = subject.classifier, subject.held_out_samples
    if model is None or samples is None or samples.quantities is None:
        return False
    return samples.shape[0] <= _WIDEST_TABLE and not model.takes_tokens


def _feature_maps(inquiry: Inquiry, subject: Subject) -> list[BoundaryMap]:
    model, samples, effort = subject.classifier, subject.held_out_samples, inquiry.effort
    assert model is not None and samples is not None
    found: list[BoundaryMap] = []
    try:
        known = [subject.held_out.logits] * subject.held_out.has_scores
        space = FeatureSpace([model], samples, labeled=True, known=known)
        for pair in space.leading_pairs(effort.feature_pairs):
            found += space.maps(pair, None, effort.plane_resolution, exact=False)
    except BoundaryLensError as error:
        inquiry.note(f"There is no feature map: {error}.", subject)
    return found


def _data_map(inquiry: Inquiry, subject: Subject, count: int) -> BoundaryMap:
    spaces = [data_space(subject, subject.held_out_split)]
    return data_maps(spaces, inquiry.seed, min(300, 2 * inquiry.effort.map_resolution), count)[0]


def overview_of(subject: Subject, found: BoundaryMap) -> Overview:
    """From a map of its held-out samples."""
    assert found.point_rows is not None
    embedding, rows = subject.held_out, found.point_rows
    rivals, leads = strongest_rivals(embedding.logits[rows], embedding.labels[rows])
    split, samples = subject.held_out_split, subject.held_out_samples
    gaps = leads if embedding.has_scores else None
    return Overview(
        replace(found, _placer=None), split, samples, embedding.indices[rows], rivals, gaps
    )
