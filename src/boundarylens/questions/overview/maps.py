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
_LAYOUT_START, _LAYOUT_SECONDS = 1.0, 0.002  # seconds, and seconds a sample
_FEWEST_MAPPED = 200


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
    work = partial(maps_of, inquiry, subject, count)
    # Every report opens with a map, and the least one asks no model.
    found = inquiry.budget.attempt("the full overview maps", work)
    found = found or maps_of(inquiry, replace(subject, classifier=None), _FEWEST_MAPPED)
    inquiry.placers[number] = found[-1].place
    return [overview_of(subject, each) for each in found]


def maps_of(inquiry: Inquiry, subject: Subject, count: int) -> list[BoundaryMap]:
    effort = inquiry.effort
    split = subject.held_out_split
    samples = subject.held_out_samples
    found: list[BoundaryMap] = []
    model, is_table = subject.classifier, samples is not None and samples.quantities is not None
    if (
        model
        and samples
        and is_table
        and samples.shape[0] <= _WIDEST_TABLE
        and not model.takes_tokens
    ):
        try:
            space = FeatureSpace([model], samples, labeled=True)
            for pair in space.leading_pairs(effort.feature_pairs):
                found += space.maps(pair, None, effort.plane_resolution, exact=False)
        except BoundaryLensError as error:
            inquiry.note(f"There is no feature map: {error}.", subject)
    spaces = [data_space(subject, split)]
    return found + data_maps(spaces, inquiry.seed, min(300, 2 * effort.map_resolution), count)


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
