"""The decision regions on one plane, for one model or several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boundarylens.arguments import checked
from boundarylens.classifier import Classifier
from boundarylens.deadline import Limit
from boundarylens.errors import BoundaryLensError
from boundarylens.planes.alignment import SharedClasses
from boundarylens.planes.columns import held_note
from boundarylens.planes.grids import grids_together
from boundarylens.planes.plane import Plane
from boundarylens.planes.sampling import planes_for
from boundarylens.planes.texts import (
    blend_note,
    different_tokenizers,
    engine_between,
    tokenizer_digest,
)
from boundarylens.recomputing import recomputed
from boundarylens.results.maps import BoundaryMap, at_threshold, noting_roughness


def plane_maps(
    models: Sequence[Classifier],
    plane: Plane,
    resolution: int,
    exact: bool,
    limit: Limit | None = None,
) -> list[BoundaryMap]:
    """One map a model, with the classes numbered alike. The `limit` is for each."""
    return maps_together(models, [plane], resolution, exact, limit)[0]


@recomputed
def maps_together(
    models: Sequence[Classifier],
    planes: Sequence[Plane],
    resolution: int,
    exact: bool,
    limit: Limit | None = None,
) -> list[list[BoundaryMap]]:
    """Each plane's maps, for planes from the same data. A call to a model serves them all."""
    planes = [
        planes_for(models, each.source)[0]
        if each.source is not None and each.samples.quantities is not None
        else each
        for each in planes
    ]
    first = planes[0]
    # The anchors of a control have no labels, but the data behind them still names the classes.
    data = first.samples if first.source is None else first.source.drawn_from
    shared = SharedClasses(models, data, first.source is not None)
    grids = [grids_together(model, planes, resolution, exact, limit) for model in shared.models]
    labels = [[shared.translate(n, grid.labels) for grid in own] for n, own in enumerate(grids)]

    def as_map(place: int, number: int) -> BoundaryMap:
        plane, model, grid = planes[place], shared.models[number], grids[number][place]
        note = held_note(plane.samples)
        found = BoundaryMap(
            *plane.axes(resolution),
            labels=labels[number][place],
            confidence=grid.confidence,
            queries=grid.queries,
            class_names=tuple(shared.names),
            kind="plane",
            title=model.name,
            points=plane.coordinates,
            point_labels=shared.samples.labels[plane.indices] if plane.labeled else None,
            images=plane.anchors if plane.samples.kind == "image" else None,
            mislabeled=plane.samples.mislabeled,
            audit=grid.audit,
            agreement=grid.agreement,
            engine=engine_between(model, data),
            binding=model.binding,
            notes=(note,) if note else (),
        )
        if plane.samples.kind == "text":
            found = replace(
                found,
                texts=tuple(map(str, plane.anchors)),
                tokenizer=tokenizer_digest(model, data),
                notes=(blend_note(model, plane.anchors),),
            )
        return at_threshold(noting_roughness(found), model.threshold, shared.second_class(number))

    return [[as_map(place, n) for n in range(len(models))] for place in range(len(planes))]


@checked
def disagreement(a: BoundaryMap, b: BoundaryMap) -> BoundaryMap:
    """Mark where two models predict different classes on the same plane.

    Args:
        a: The first model's map of the plane, from `plane_map(model, plane)`.
        b: The second model's map of the same plane, from `plane_map(model, plane)`. Both must have
            the same resolution.

    Returns:
        The first map, with `disputed` set wherever the second differs. `plot.map` draws it.

    Examples:
        >>> import boundarylens as bl
        >>> models = [lambda x: x[:, 0] > 0, lambda x: x[:, 1] > 0]
        >>> plane = bl.Plane([-1, -1], [1, -1], [0, 1])
        >>> first, second = bl.plane_maps(models, plane, resolution=20)
        >>> float(bl.disagreement(first, second).disputed.mean())
        0.5
    """
    if not (a.kind == b.kind == "plane" and np.array_equal(a.x, b.x) and np.array_equal(a.y, b.y)):
        raise BoundaryLensError(
            "these are not maps of one plane at one resolution; make both with the same settings"
        )
    if a.texts != b.texts:
        raise BoundaryLensError("these planes pass through different texts; map one plane twice")
    if a.tokenizer != b.tokenizer:
        raise different_tokenizers(a.title, b.title)
    theirs, wrong = b.labels, [1 - each.agreement for each in (a, b) if each.agreement is not None]
    if a.class_names != b.class_names and sorted(a.class_names) == sorted(b.class_names):
        theirs = np.array([a.class_names.index(name) for name in b.class_names])[theirs]
    return replace(
        a,
        kind="disagreement",
        title=f"{a.title} / {b.title}",
        disputed=a.labels != theirs,
        confidence=None,
        queries=a.queries + b.queries,
        audit=a.audit + b.audit if a.audit and b.audit else None,
        agreement=max(0, 1 - sum(wrong)) if wrong else None,
    )
