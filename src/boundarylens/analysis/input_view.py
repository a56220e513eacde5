"""The part of a report that queries the models between the samples."""

from collections.abc import Mapping, Sequence

import numpy as np

from boundarylens import api
from boundarylens.analysis.effort import Effort
from boundarylens.analysis.subjects import Subject
from boundarylens.classifier import Classifier
from boundarylens.data.samples import Dataset
from boundarylens.errors import BoundaryLensError
from boundarylens.planes.plane_map import disagreement
from boundarylens.planes.sampling import sample_planes
from boundarylens.report.content import InputContent, PlaneView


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
    try:
        return _measured(models, data, effort, seed, notes)
    except BoundaryLensError as error:  # text, or a model that takes only valid inputs
        notes.append(f"There are no planes or margins: {error}.")
        return InputContent()


def _measured(
    models: Mapping[str, Classifier], data: Dataset, effort: Effort, seed: int, notes: list[str]
) -> InputContent:
    spent = effort.for_cost(max(m.multiplications * (m.device == "cpu") for m in models.values()))
    planes = sample_planes(data.held_out, spent.triplets, seed=seed)
    if spent != effort:
        notes.append(
            f"The model is heavy for a CPU, so it got {spent.triplets} triplets rather than "
            f"{effort.triplets}, and fewer rays; --effort paper spends the full protocol."
        )
    # Label noise is in the training split, where its margins can be told apart.
    rayed = data.train if data.train.mislabeled.any() else data.held_out
    return InputContent(
        planes=_plane_views(models, data, spent, seed),
        fragmentation={name: api.fragmentation(model, planes) for name, model in models.items()},
        margin={
            name: api.margin(model, rayed, count=spent.margin_samples, seed=seed)
            for name, model in models.items()
        },
        comparison=api.compare(models, data.held_out, precision=spent.precision, seed=seed)
        if len(models) > 1
        else None,
    )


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
