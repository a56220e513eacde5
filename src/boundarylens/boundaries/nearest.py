"""For each sample, the nearest input that the model puts in another class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boundarylens.boundaries.flips.reference import with_reference
from boundarylens.boundaries.flips.table import TIME_LIMIT, Request, TableSearch
from boundarylens.boundaries.nearest_result import NearestBoundary
from boundarylens.boundaries.nearest_text import nearest_texts
from boundarylens.boundaries.search import BY_QUERIES, Search
from boundarylens.boundaries.space import Frame, Space
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, batches
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import MAX_ARRAY_BYTES
from boundarylens.planes.plane import blendable
from boundarylens.progress import progress_bar
from boundarylens.recomputing import recomputed

_VALUES_AT_ONCE, _SAMPLES_AT_ONCE = 1 << 18, 256
USUAL_WORK = 5e7  # multiplications an input, above which fewer samples are looked at


@recomputed
def nearest_boundary(
    model: Classifier,
    samples: Samples,
    toward: ClassRef | None = None,
    steps: int | None = None,
    seed: int = 0,
    units: str | None = None,
    bounds: Any = None,
    rows: Array | None = None,
    *,
    fixed: Any = None,
    allowed: Mapping[Any, Any] | None = None,
    reference: Samples | None = None,
    alternatives: int = 0,
    time_limit: float = TIME_LIMIT,
    labelled: bool = True,
    typeable: bool = True,
    known: Array | None = None,
) -> NearestBoundary:
    """Of `rows`, or of all the samples. Without a `reference`, all of them stand in for it.

    Unless `typeable`, a table's numbers move as freely as pixels, and its categories stay.
    """
    is_table, real = typeable and samples.quantities is not None, samples
    if is_table:
        samples, real = with_reference(model.complete(samples), reference)
    elif fixed is not None or allowed or alternatives:
        raise BoundaryLensError(
            "fixed, allowed and alternatives are about a table's columns, and these samples are "
            "not a table; leave them out"
        )
    model = model.bind(samples, labelled=labelled)
    whole = model.match(samples) if labelled else model.view(samples)
    samples = whole if rows is None else whole.subset(rows)
    if len(samples) * 4 * np.prod(samples.shape) > MAX_ARRAY_BYTES:
        raise BoundaryLensError(
            f"the points would take over {MAX_ARRAY_BYTES >> 30} GB; pass fewer samples"
        )
    goal = None if toward is None else class_index(toward, whole.class_names or model.names())
    shared: dict[str, Any] = {
        "samples": samples,
        "indices": np.arange(len(whole)) if rows is None else rows,
        "fingerprint": whole.fingerprint(),
        "model": model.name,
        "seed": seed,
        "binding": model.binding,
        "labelled": labelled,
    }
    request = Request(
        goal, steps, seed, units, bounds, fixed, allowed or {}, alternatives, time_limit, known
    )
    if whole.kind == "text":
        return nearest_texts(model, whole if reference is None else reference, request, shared)
    if not is_table:
        return _in_data_space(model, whole, request, shared)
    with model.active(blendable(samples, np.arange(1)), 100 * len(samples)):
        return TableSearch(model, samples, real, request, reference is not None).results(**shared)


def _in_data_space(
    model: Classifier, whole: Samples, request: Request, shared: dict[str, Any]
) -> NearestBoundary:
    samples, search = shared["samples"], Search(model, whole, request.steps, request.seed)
    frame, parts = Frame.of(model, whole, request.units or "data", request.bounds), []
    size = int(np.clip(_VALUES_AT_ONCE // max(len(frame.columns), 1024), 1, _SAMPLES_AT_ONCE))
    with (
        model.active(frame.examples, 100 * len(samples)),
        progress_bar(f"Nearest boundaries of {model.name}", len(samples), "samples") as bar,
    ):
        for part in batches(len(samples), size):
            space = Space(model, blendable(samples, np.r_[part]), frame, request.toward)
            parts.append((*search(space), space.source, [space.queries], [space.gradients]))
            bar.update(len(space.inputs))
    distance, points, target, source, queries, gradients = map(np.concatenate, zip(*parts))
    return NearestBoundary(
        *(distance, points, source, target, target >= 0, int(queries.sum()), int(gradients.sum())),
        method=" and ".join(search.used) or BY_QUERIES,
        units="data",
        class_names=model.names(),
        frame=frame,
        engine=model.engine,
        **shared,
    )


def affordable(
    model: Classifier, samples: Samples, count: int, fewest: int, *, weigh: bool = True
) -> int:
    """How many samples to search from. Without gradients, a wide input costs tenfold.

    `weigh` is False for a count that already allows for a heavy model.
    """
    share = (
        min(1, USUAL_WORK / max(model.multiplications, 1)) if weigh and model.device == "cpu" else 1
    )
    if np.prod(samples.shape) > 256 and samples.kind != "text":
        pairs = np.array([[0, 1]])
        share /= 1 if model.gradients(blendable(samples, np.arange(1)), pairs) else 10
    return max(fewest, int(share * count))
