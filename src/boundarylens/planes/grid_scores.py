"""Scores over whole grids: fragmentation and reproducibility."""

from collections.abc import Callable, Sequence

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.planes.alignment import SharedClasses
from boundarylens.planes.grids import grids_of
from boundarylens.planes.plane import Planes
from boundarylens.planes.regions import count_regions
from boundarylens.planes.sampling import planes_for
from boundarylens.planes.texts import engine_between, require_one_tokenizer
from boundarylens.progress import progress_bar
from boundarylens.recomputing import recomputed
from boundarylens.results.audit import Audit
from boundarylens.results.intervals import Interval, mean_interval, share_interval
from boundarylens.results.scores import Score


def region_interval(counts: Array) -> Interval:
    low, high = mean_interval(counts)
    return max(1.0, low), high


def fragmentation(model: Classifier, planes: Planes, resolution: int, exact: bool) -> Score:
    return _score(
        "fragmentation", [model], planes, resolution, exact, count_regions, region_interval
    )


def reproducibility(
    a: Classifier, b: Classifier, planes: Planes, resolution: int, exact: bool
) -> Score:
    def agreement(first: Array, second: Array) -> float:
        return float(np.mean(first == second))

    return _score("reproducibility", [a, b], planes, resolution, exact, agreement, share_interval)


@recomputed
def _score(
    measure: str,
    models: Sequence[Classifier],
    planes: Planes,
    resolution: int,
    exact: bool,
    of_grids: Callable[..., float],
    interval: Callable[[Array], Interval],
) -> Score:
    """The mean over planes of `of_grids`, which takes one label grid for each model."""
    planes = planes_for(models, planes)
    shared = SharedClasses(models, planes.drawn_from)
    models = shared.models
    require_one_tokenizer(models, planes.samples)
    values, queries, audit = [], 0, Audit()
    with progress_bar(measure.capitalize(), len(planes), "planes") as bar:
        for grids in zip(*(grids_of(model, planes, resolution, exact) for model in models)):
            values.append(of_grids(*(shared.translate(n, g.labels) for n, g in enumerate(grids))))
            for grid in grids:
                queries, audit = queries + grid.queries, audit + (grid.audit or Audit())
            bar.update()
    return Score(
        float(np.mean(values)),
        *interval(np.array(values)),
        values=np.array(values),
        queries=queries,
        protocol=planes.protocol(measure, resolution=int(resolution), exact=bool(exact)),
        models=tuple(model.name for model in models),
        outputs=tuple(str(model.output) for model in models),
        engines=tuple(engine_between(model, planes.samples) for model in models),
        bindings=tuple(model.binding for model in models),
        audit=None if exact else audit,
    )
