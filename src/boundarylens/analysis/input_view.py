"""The part of a report that queries the models between the samples."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from boundarylens import api
from boundarylens.analysis.effort import Effort
from boundarylens.analysis.subjects import Subject
from boundarylens.classifier import Classifier
from boundarylens.data.samples import Dataset
from boundarylens.errors import BoundaryLensError
from boundarylens.measures import MEASURES
from boundarylens.measures.definition import Sampling
from boundarylens.planes.columns import for_blending, held_note
from boundarylens.planes.comparison import compare
from boundarylens.planes.plane_map import disagreement
from boundarylens.planes.sampling import sample_planes
from boundarylens.report.content import InputContent, PlaneView
from boundarylens.results.scores import Score


def input_content(
    subjects: Sequence[Subject], effort: Effort, seed: int, notes: list[str]
) -> InputContent:
    """All the models are asked about the same points, from the first one's data."""
    models = {each.name: each.classifier for each in subjects if each.classifier}
    data = next((each.data for each in subjects if each.classifier and each.data), None)
    if data is None:
        return InputContent()
    for model in models.values():
        model.meet(data.held_out)
    spent = effort.for_cost(max(m.multiplications * (m.device == "cpu") for m in models.values()))
    if spent != effort:
        notes.append(
            f"The model is heavy for a CPU, so its scores use as little as {spent.share:.1%} of "
            "the usual planes and samples; --effort paper spends the full protocol."
        )
    data = _for_blending(list(models.values()), data)
    found = {name: _scores(name, model, data, spent, seed, notes) for name, model in models.items()}
    scores = {key: {n: own[key] for n, own in found.items() if key in own} for key in MEASURES}
    # A model that takes text, or only valid inputs, must not cost the others their planes.
    blended = {name: model for name, model in models.items() if name in scores["fragmentation"]}
    if any(scores.values()) and (note := held_note(data.held_out)):
        notes.append(note)
    planes, comparison = [], None
    try:
        planes = _plane_views(blended, data, spent, seed) if blended else []
        if len(blended) > 1:
            groups = {name: [model] for name, model in blended.items()}
            comparison = compare(groups, data.held_out, spent.precision, "any", seed)
    except BoundaryLensError as error:
        notes.append(f"The models are not compared on planes: {error}.")
    return InputContent(planes, scores, comparison)


def _for_blending(models: Sequence[Classifier], data: Dataset) -> Dataset:
    return Dataset(*(for_blending(models, split) for split in (data.train, data.test) if split))


def _scores(
    name: str, model: Classifier, data: Dataset, effort: Effort, seed: int, notes: list[str]
) -> dict[str, Score]:
    scores: dict[str, Score] = {}
    missing: dict[str, list[str]] = defaultdict(list)
    for key, measure in MEASURES.items():
        try:
            if unmet := measure.unmet(model, data.held_out):
                raise BoundaryLensError(f"that takes {' and '.join(unmet)}")
            scores[key] = measure.score(model, data, Sampling(effort.count(measure), seed))
        except BoundaryLensError as error:
            missing[str(error)] += ["planes", measure.title][measure.over != "planes" :]
    notes += [f"{name} has no {' or '.join(titles)}: {why}." for why, titles in missing.items()]
    return scores


def _plane_views(
    models: Mapping[str, Classifier], data: Dataset, effort: Effort, seed: int
) -> list[PlaneView]:
    samples = data.held_out
    first = "distinct" if len(np.unique(samples.labels)) > 2 else "any"
    kinds = [first, first, "mislabeled", "same", "shuffled", "noise", first, first]
    views: list[PlaneView] = []
    for kind in kinds:
        if len(views) == effort.planes:
            break
        count = 1 + sum(view.kind == kind for view in views)
        try:
            source = data.train if kind == "mislabeled" else samples
            plane = sample_planes(source, count, kind=kind, seed=seed)[-1]
        except BoundaryLensError:
            continue  # this data has no triplet of that kind
        maps = api.plane_maps(models, plane, resolution=effort.plane_resolution)
        views.append(PlaneView(kind, plane, [*maps, *(disagreement(maps[0], m) for m in maps[1:])]))
    return views
