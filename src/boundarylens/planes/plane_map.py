"""The decision regions on one plane, for one model or several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boundarylens.arguments import checked
from boundarylens.classifier import Classifier
from boundarylens.errors import BoundaryLensError
from boundarylens.planes.alignment import SharedClasses
from boundarylens.planes.columns import held_note
from boundarylens.planes.grids import grid_of
from boundarylens.planes.plane import Plane
from boundarylens.planes.sampling import planes_for
from boundarylens.planes.texts import (
    blend_note,
    different_tokenizers,
    engine_between,
    tokenizer_digest,
)
from boundarylens.recomputing import recomputed
from boundarylens.results.maps import BoundaryMap, at_threshold


@recomputed
def plane_maps(
    models: Sequence[Classifier], plane: Plane, resolution: int, exact: bool
) -> list[BoundaryMap]:
    """One map a model, with the classes numbered alike."""
    if plane.source is not None and plane.samples.quantities is not None:
        plane = planes_for(models, plane.source)[0]
    note = held_note(plane.samples)
    # The anchors of a control have no labels, but the data behind them still names the classes.
    data = plane.samples if plane.source is None else plane.source.drawn_from
    shared = SharedClasses(models, data, plane.source is not None)
    models, own_labels = shared.models, None
    if plane.labeled:
        own_labels = shared.samples.labels[plane.indices]
    grids = [grid_of(model, plane, resolution, exact) for model in models]
    labels = [shared.translate(number, grid.labels) for number, grid in enumerate(grids)]
    x, y = plane.axes(resolution)
    found = [
        BoundaryMap(
            x=x,
            y=y,
            labels=own,
            confidence=grid.confidence,
            queries=grid.queries,
            class_names=tuple(shared.names),
            kind="plane",
            title=model.name,
            points=plane.coordinates,
            point_labels=own_labels,
            images=plane.anchors if plane.samples.kind == "image" else None,
            mislabeled=plane.samples.mislabeled,
            audit=grid.audit,
            engine=engine_between(model, data),
            binding=model.binding,
            notes=(note,) if note else (),
        )
        for model, grid, own in zip(models, grids, labels)
    ]
    if plane.samples.kind == "text":
        found = [
            replace(
                each,
                texts=tuple(map(str, plane.anchors)),
                tokenizer=tokenizer_digest(model, data),
                notes=(blend_note(model, plane.anchors),),
            )
            for model, each in zip(models, found)
        ]
    return [
        at_threshold(m, models[n].threshold, shared.second_class(n)) for n, m in enumerate(found)
    ]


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
    theirs = b.labels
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
    )
