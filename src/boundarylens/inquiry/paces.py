"""How long a model takes for a query, from a short timing of it."""

import math
import time
from dataclasses import dataclass

import numpy as np

from boundarylens.boundaries.nearest import USUAL_WORK
from boundarylens.classifier import Classifier
from boundarylens.classifier.trial import spread
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry.effort import Effort
from boundarylens.measures import MEASURES
from boundarylens.planes.plane import anchors_at, blendable, require_blends
from boundarylens.planes.refinement import expected_queries

_LIGHT_SECONDS = 5e-3  # a query, where the work is not known or does not fall to a CPU
_SPARE_QUERIES = 4000  # makes sure that the timing is of the faster copy, if there will be one
_WITHOUT_GRADIENTS = 5
_TIMED_TEXTS = 64
CROSSING_PLANE = 800  # the queries of an explanation's plane


@dataclass(frozen=True)
class Pace:
    """The seconds that a model takes for a query, which are zero if it takes no blends.

    `on_planes` and `searching` also allow for how many more queries than usual it needs there.
    """

    plain: float = 0
    on_planes: float = 0
    searching: float = 0
    is_slow: bool = False

    @classmethod
    def of(cls, model: Classifier, samples: Samples) -> "Pace":
        try:
            require_blends(samples)
            first, is_text = blendable(samples, np.arange(1)), samples.kind == "text"
            with model.active(first, 0 if is_text else _SPARE_QUERIES):
                seconds = _seconds_a_query(model, samples)
                slopes = not is_text and model.gradients(first, np.array([[0, 1]]))
        except BoundaryLensError:
            return cls()
        # More classes put more boundaries on a plane.
        on_planes = seconds * (1 + max(0, math.log10((model.class_count or 10) / 10)))
        searching = seconds * (1 if slopes else _WITHOUT_GRADIENTS)
        # By a rule where there is one, so that a light model's report does not depend on the load.
        by_rule = model.multiplications and model.device == "cpu"
        is_slow = model.multiplications > USUAL_WORK if by_rule else seconds > _LIGHT_SECONDS
        return cls(seconds, on_planes, searching, is_slow)


def _seconds_a_query(model: Classifier, samples: Samples) -> float:
    """On points between two samples. A first, shorter call takes the set-up."""
    ends = np.array([0, len(samples) - 1])
    if samples.kind == "text":  # a plane costs as much as the longest of its three texts
        rows = spread(samples, min(len(samples), _TIMED_TEXTS))
        by_length = rows[np.argsort([len(str(text)) for text in samples.take(rows)])]
        ends = by_length[[len(rows) // 2, len(rows) * 4 // 5]]
    anchors = anchors_at(samples, ends[None])
    way, seconds = np.linspace(0.1, 0.9, np.clip(2 * model.batch_size, 12, 64)), math.inf
    for part in (way[::4], way):
        start = time.monotonic()
        model.blend_scores(anchors, np.zeros(len(part), int), np.c_[part, 1 - part])
        seconds = min(seconds, (time.monotonic() - start) / len(part))
    return seconds


def usual_queries(effort: Effort) -> int:
    scores = sum(each.queries * each.counts[effort.name] for each in MEASURES.values())
    pictures = effort.planes * expected_queries(effort.plane_resolution, False)
    explanation = MEASURES["boundary_distance"].queries + CROSSING_PLANE
    return scores + pictures + effort.followed_pairs * explanation
