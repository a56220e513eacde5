"""How long each step that queries the models would take, from a short timing of them."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from boundarylens.analysis.budget import Budget, Wish
from boundarylens.analysis.effort import EFFORTS, Effort
from boundarylens.analysis.error_view import PEERS
from boundarylens.boundaries.nearest import USUAL_WORK, affordable
from boundarylens.classifier import Classifier
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.measures import MEASURES
from boundarylens.planes.grids import expected_queries
from boundarylens.planes.plane import anchors_at, blendable, require_numbers

_LIGHT_SECONDS = 5e-3  # a query, where the work is not known or does not fall to a CPU
_SPARE_QUERIES = 4000  # makes sure that the timing is of the faster copy, if there will be one
_SEARCH, _WITHOUT_GRADIENTS = MEASURES["boundary_distance"], 5
_CROSSING_PLANE = 800  # the queries of an explanation's plane
_DRAWING = 1.0  # seconds for an explanation's figure
_AGREEMENT = 0.76  # queries a model, times the square of the precision that they reach
_ROUGHEST = 0.03
_SMALL_PLANE = 100


@dataclass(frozen=True)
class Pace:
    """The seconds that a model takes for a query, which are zero if it takes no blends.

    `on_planes` and `searching` also allow for how many more queries than usual it needs there.
    """

    plain: float = 0
    on_planes: float = 0
    searching: float = 0
    explaining: float = 0
    is_slow: bool = False

    @classmethod
    def of(cls, model: Classifier, samples: Samples) -> "Pace":
        try:
            require_numbers(samples)
            with model.active(blendable(samples, np.arange(1)), _SPARE_QUERIES):
                seconds = _seconds_a_query(model, samples)
                slopes = model.gradients(blendable(samples, np.arange(1)), np.array([[0, 1]]))
                searches = 1 + affordable(model, samples, PEERS, 0)
        except BoundaryLensError:
            return cls()
        # More classes put more boundaries on a plane.
        on_planes = seconds * (1 + max(0, math.log10((model.class_count or 10) / 10)))
        searching = seconds * (1 if slopes else _WITHOUT_GRADIENTS)
        explaining = searches * _SEARCH.queries * searching + _CROSSING_PLANE * on_planes
        # By a rule where there is one, so that a light model's report does not depend on the load.
        by_rule = model.multiplications and model.device == "cpu"
        is_slow = model.multiplications > USUAL_WORK if by_rule else seconds > _LIGHT_SECONDS
        return cls(seconds, on_planes, searching, explaining, is_slow)


def _seconds_a_query(model: Classifier, samples: Samples) -> float:
    """On points between two samples. A first, shorter call takes the set-up."""
    anchors = anchors_at(samples, np.array([[0, len(samples) - 1]]))
    way, seconds = np.linspace(0.1, 0.9, np.clip(2 * model.batch_size, 12, 64)), math.inf
    for part in (way[::4], way):
        start = time.monotonic()
        model.blend_scores(anchors, np.zeros(len(part), int), np.c_[part, 1 - part])
        seconds = min(seconds, (time.monotonic() - start) / len(part))
    return seconds


def usual_queries(effort: Effort) -> int:
    scores = sum(each.queries * each.counts[effort.name] for each in MEASURES.values())
    pictures = effort.planes * expected_queries(effort.plane_resolution, False)
    return scores + pictures + effort.followed_pairs * (_SEARCH.queries + _CROSSING_PLANE)


def precision_of(queries: int) -> float:
    return round(math.sqrt(_AGREEMENT / queries), 4)


@dataclass(frozen=True)
class Wishes:
    """The comparison counts queries a model, and `resolution` is that of the planes' pictures."""

    errors: Wish
    comparison: Wish
    planes: Wish
    scores: Mapping[str, Wish]
    resolution: int

    @classmethod
    def of(cls, paces: Sequence[Pace], effort: Effort, budget: Budget, errors: int) -> "Wishes":
        """Within a budget that was given, the counts may go up to the paper's."""
        depth = effort if budget.seconds is None else EFFORTS["paper"]
        plain, on_planes = sum(each.plain for each in paces), sum(each.on_planes for each in paces)
        scores = {}
        for key, measure in MEASURES.items():
            most = measure.counts[depth.name]
            pace = on_planes if measure.over == "planes" else plain
            each = measure.queries * (
                sum(p.searching for p in paces) if measure is _SEARCH else pace
            )
            scores[key] = Wish(
                f"the {measure.title}", min(most, measure.counts["fewest"]), most, each
            )
        resolution = effort.plane_resolution
        if on_planes * expected_queries(resolution, False) > budget.left / 8:
            resolution = min(resolution, _SMALL_PLANE)
        explaining = paces[0].explaining + _DRAWING
        picture = on_planes * expected_queries(resolution, False)
        roughest, finest = (round(_AGREEMENT / each**2) for each in (_ROUGHEST, depth.precision))
        return cls(
            Wish("the explanations of errors", min(1, errors), errors, explaining),
            Wish("the models' agreement on planes", roughest, finest, plain),
            Wish("the pictures of planes", 1, effort.planes, picture),
            scores,
            resolution,
        )

    def by_worth(self, *, compared: bool) -> list[Wish]:
        """What a reader can act on comes first, and then the scores, the cheapest first."""
        scores = sorted(self.scores.values(), key=lambda wish: wish.fewest * wish.each)
        wishes = [self.errors, *[self.comparison] * compared, self.planes, *scores]
        return [each for each in wishes if each.most]
