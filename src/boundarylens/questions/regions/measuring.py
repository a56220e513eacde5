"""Asking all the models about the same points between the samples, for as long as is planned."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby, islice

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.samples import Dataset
from boundarylens.deadline import Limit
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Wish
from boundarylens.inquiry.effort import EFFORTS
from boundarylens.measures import MEASURES
from boundarylens.measures.definition import Measure, Sampling
from boundarylens.planes.columns import held_note
from boundarylens.planes.comparison import Comparison, compare
from boundarylens.planes.plane import Plane
from boundarylens.planes.plane_map import disagreement, maps_together
from boundarylens.planes.refinement import expected_queries
from boundarylens.planes.sampling import sample_planes
from boundarylens.planes.texts import require_one_tokenizer
from boundarylens.questions.regions.findings import observations
from boundarylens.questions.regions.result import PlaneView, Regions
from boundarylens.results.scores import Score

_AGREEMENT = 0.76  # queries a model, times the square of the precision that they reach
_ROUGHEST = 0.03
_SMALL_PLANE = 100
_PICTURE_SHARE = 1 / 5  # of the time that is left, after which a plane stops with what it has
_ROUGH_PICTURE = 150  # queries, which get about 94 % of an ImageNet network's plane right

# By a model's name and the reason: the measures that it has no score for.
Missing = dict[tuple[str, str], list[str]]


def price(inquiry: Inquiry) -> dict[str, Wish]:
    """The cheapest scores first. Within a budget that was given, counts go up to the paper's."""
    effort, paces = inquiry.effort, inquiry.paces
    depth = effort if inquiry.budget.seconds is None else EFFORTS["paper"]
    plain, on_planes = sum(each.plain for each in paces), sum(each.on_planes for each in paces)
    scores = {}
    for key, measure in MEASURES.items():
        most, pace = measure.counts[depth.name], on_planes if measure.over == "planes" else plain
        pace = sum(each.searching for each in paces) if key == "boundary_distance" else pace
        pace *= _applies(inquiry, measure)
        fewest = min(most, measure.counts["fewest"])
        scores[key] = Wish(f"the {measure.title}", fewest, most, measure.queries * pace)
    roughest, finest = (round(_AGREEMENT / each**2) for each in (_ROUGHEST, depth.precision))
    agreement = Wish("the models' agreement on planes", roughest, finest, plain)
    picture = on_planes * expected_queries(_resolution(inquiry), False)
    rough = min(picture, max(_PICTURE_SHARE * inquiry.budget.left, _ROUGH_PICTURE * plain))
    return {
        **({"agreement": agreement} if paces[1:] else {}),
        "planes": Wish("the pictures of planes", 1, effort.planes, rough, picture),
        **dict(sorted(scores.items(), key=lambda item: item[1].fewest * item[1].each)),
    }


def _applies(inquiry: Inquiry, measure: Measure) -> bool:
    """Texts have planes but no rays, and no time is set aside for those."""
    return any(
        not measure.unmet(each.classifier, each.data.held_out)
        for each in inquiry.subjects
        if each.classifier and each.data
    )


def _resolution(inquiry: Inquiry) -> int:
    usual, pace = inquiry.effort.plane_resolution, sum(each.on_planes for each in inquiry.paces)
    is_slow = pace * expected_queries(usual, False) > inquiry.budget.left / 8
    return min(usual, _SMALL_PLANE) if is_slow else usual


def measured(inquiry: Inquiry) -> Regions:
    found = Regions([each.name for each in inquiry.subjects])
    found = _asked(inquiry, inquiry.between, found) if inquiry.between else found
    first = next(iter(inquiry.results.get("confusion", ())), None)
    return replace(found, observations=observations(first, found))


def _asked(inquiry: Inquiry, data: Dataset, found: Regions) -> Regions:
    budget, wishes, seed = inquiry.budget, inquiry.wishes, inquiry.seed
    models = {each.name: each.classifier for each in inquiry.subjects if each.classifier}
    missing: Missing = defaultdict(list)

    def scores_of(key: str, count: int) -> dict[str, Score]:
        measure, scores = MEASURES[key], {}
        for name, model in models.items():
            try:
                if unmet := measure.unmet(model, data.held_out):
                    raise BoundaryLensError(f"that takes {' and '.join(unmet)}")
                score = measure.score(model, data, Sampling(count, seed))
                scores[name] = score if inquiry.is_labelled else replace(score, parts={})
            except BoundaryLensError as error:
                missing[name, str(error)].append(key)
        return scores

    resolution, seconds = _resolution(inquiry), _PICTURE_SHARE * budget.left / len(models)
    limit = Limit(seconds, fewest=_ROUGH_PICTURE) if seconds < math.inf else None
    scores = {k: budget.spend(wishes[k], partial(scores_of, k), trial=True) or {} for k in MEASURES}
    for (name, why), keys in missing.items():
        measures = [MEASURES[key] for key in dict.fromkeys(keys)]
        titles = [t for m in measures for t in ["planes", m.title][m.over != "planes" :]]
        inquiry.note(f"{name} has no {' or '.join(titles)}: {why}.")
    # A model that takes only whole texts or valid inputs must not cost the others their planes.
    refusing = {name for (name, _), keys in missing.items() if "fragmentation" in keys}
    blended = {name: model for name, model in models.items() if name not in refusing}

    def pictures(count: int) -> list[PlaneView]:
        # They are added one by one, so those that were finished in time are kept.
        chosen = list(islice(_chosen_planes(data, seed), count))
        planes.extend(_plane_views(blended, chosen, resolution, are_alike, limit))
        return planes

    def compared(queries: int) -> Comparison:
        groups = {name: [model] for name, model in blended.items()}
        return compare(
            groups, data.held_out, round(math.sqrt(_AGREEMENT / queries), 4), "any", seed
        )

    planes: list[PlaneView] = []
    comparison, are_alike = None, True
    try:
        require_one_tokenizer(list(blended.values()), data.held_out)
    except BoundaryLensError as error:
        inquiry.note(f"The models are not compared on planes: {error}.")
        are_alike = False
    try:
        if len(blended) > 1 and are_alike:
            comparison = budget.spend(wishes["agreement"], compared)
        if blended:
            budget.spend(wishes["planes"], pictures, kept=planes)
    except BoundaryLensError as error:
        inquiry.note(f"The models are not compared on planes: {error}.")
    if (planes or any(scores.values())) and (note := held_note(data.held_out)):
        inquiry.note(note)
    return replace(found, planes=planes, scores=scores, comparison=comparison)


def _chosen_planes(data: Dataset, seed: int) -> Iterator[tuple[str, Plane]]:
    samples = data.held_out
    first = "distinct" if len(np.unique(samples.labels)) > 2 else "any"
    kinds = [first, first, "mislabeled", "same", "shuffled", "noise", first, first]
    for position, kind in enumerate(kinds, 1):
        source = data.train if kind == "mislabeled" else samples
        with suppress(BoundaryLensError):  # this data has no triplet of that kind
            yield (
                kind,
                sample_planes(source, kinds[:position].count(kind), kind=kind, seed=seed)[-1],
            )


def _plane_views(
    models: Mapping[str, Classifier],
    chosen: Sequence[tuple[str, Plane]],
    resolution: int,
    compared: bool,
    limit: Limit | None,
) -> Iterator[PlaneView]:
    """Without a limit, the planes of one split are refined together, in fewer calls."""
    groups = groupby(chosen, lambda each: each[1] if limit else each[0] == "mislabeled")
    for kinds, planes in (zip(*group) for _, group in groups):
        found = maps_together(list(models.values()), planes, resolution, False, limit)
        for kind, plane, own in zip(kinds, planes, found):
            maps = [replace(each, title=name, tokenizer=None) for each, name in zip(own, models)]
            disputed = [disagreement(maps[0], each) for each in maps[1:] if compared]
            yield PlaneView(kind, plane, [*maps, *disputed])
