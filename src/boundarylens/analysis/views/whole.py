"""The views of all the classes at once, which need no embedding: feature maps and data maps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from boundarylens import api, plot
from boundarylens.analysis.views.request import Drawn, Request
from boundarylens.boundaries.data_map import DataSpace, data_maps
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.questions.overview.result import map_numbers
from boundarylens.results.maps import BoundaryMap


def _panels(maps: Sequence[BoundaryMap]) -> Any:
    return plot.maps(maps) if maps[1:] else plot.map(maps[0])


def _numbers(maps: Sequence[BoundaryMap]) -> dict[str, Any]:
    return {each.title: map_numbers(each) for each in maps}


def data(request: Request) -> Drawn:
    """Several models' maps share a layout as far as they can, if they show the same samples."""
    spaces = [
        DataSpace(request.shown(each), each.measured_samples(request.split), each.classifier)
        for each in request.subjects
    ]
    sets = [spaces] if len({len(s.embedding) for s in spaces}) == 1 else [[s] for s in spaces]
    seed, resolution = request.options.get("seed", 0), request.options.get("resolution", 300)
    found = (each for together in sets for each in data_maps(together, seed, resolution))
    maps = [replace(each, title=subject.name) for each, subject in zip(found, request.subjects)]
    return _panels(maps), _numbers(maps)


def data_frames(request: Request) -> Drawn:
    maps = api.data_evolution(request.subjects[0].require_run(), **request.options)
    return maps, _numbers(maps)


def feature(request: Request) -> Drawn:
    samples, options = _table(request)
    features = [_column(text, samples) for text in request.options.get("features", ())]
    models = {subject.name: subject.classifier for subject in request.subjects}
    maps = api.feature_maps(models, samples, features or None, **options)
    return _panels(maps), _numbers(maps)


def feature_grid(request: Request) -> Drawn:
    samples, options = _table(request)
    maps = api.feature_grid(request.subjects[0].classifier, samples, **options)
    return _panels(maps), {" / ".join(each.features or ()): map_numbers(each) for each in maps}


def _table(request: Request) -> tuple[Samples, dict[str, Any]]:
    """The samples of a feature map, and its options."""
    samples = getattr(request.subjects[0].data, request.split, None)
    if samples is None or any(subject.classifier is None for subject in request.subjects):
        raise BoundaryLensError("a feature map needs the model itself and --data; pass both")
    at = _held(request.options.get("at", ()), samples)
    return samples, request.given("resolution", "exact", "count") | {"at": at}


def _held(texts: Sequence[str], samples: Samples) -> int | dict[Any, str | None] | None:
    if not texts or (len(texts) == 1 and texts[0].isdecimal()):
        return int(texts[0]) if texts else None
    if not all("=" in text for text in texts):
        raise BoundaryLensError("--at takes a row's position, as in 17, or values, as in age=40")
    pairs = (text.split("=", 1) for text in texts)
    return {_column(name, samples): value or None for name, value in pairs}


def _column(text: str, samples: Samples) -> str | int:
    """A name first, and then a position."""
    return int(text) if text.isdecimal() and text not in (samples.columns or ()) else text
