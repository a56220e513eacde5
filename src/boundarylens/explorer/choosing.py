"""The report's own views, for columns and classes that it was not made with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from boundarylens.boundaries.feature_map import FeatureSpace
from boundarylens.embedding.clouds import class_triple
from boundarylens.errors import BoundaryLensError
from boundarylens.explorer.bench import Desk, packed
from boundarylens.explorer.requests import OfClasses, OfColumns
from boundarylens.questions.confusion.pair_payload import pair_payload
from boundarylens.questions.confusion.pairs import pair_view
from boundarylens.questions.confusion.view import FOLLOWED_POINTS, sources, triple_payload
from boundarylens.questions.overview.maps import overview_of
from boundarylens.questions.overview.payload import overview_payload
from boundarylens.report.payload import Payload
from boundarylens.results.maps import BoundaryMap

_RESOLUTION = 200
_KEPT_MAPS = 32


def _fragment() -> Payload:
    return Payload([], [], None)


def _with_captions(page: Payload, found: dict[str, Any]) -> str:
    """The page fetches a picture when it needs one."""
    catalog = page.catalog.description()
    return packed(found | {key: catalog[key] for key in ("texts", "rests")}, page.packer)


def feature_map(desk: Desk, columns: Sequence[str]) -> BoundaryMap:
    own = (each.map for each in desk.inquiry.results["boundaries"][desk.number].maps)
    recent = desk.kept.get("maps", [])
    if found := next((each for each in (*own, *recent) if each.features == tuple(columns)), None):
        return found
    model, samples = desk.model, desk.subject.held_out_samples
    if samples is None:
        raise BoundaryLensError("a feature map needs all the samples; pass --data (data=)")
    if "features" not in desk.kept:
        desk.kept["features"] = FeatureSpace([model], samples, labeled=True)
    (found,) = desk.kept["features"].maps(columns, None, _RESOLUTION, exact=False)
    desk.kept["maps"] = [found, *recent[:_KEPT_MAPS]]
    return found


def columns(desk: Desk, request: OfColumns) -> Iterator[str]:
    page, found = _fragment(), overview_of(desk.subject, feature_map(desk, request.columns))
    yield _with_captions(page, {"overview": overview_payload(page, found, 1)})


def classes(desk: Desk, request: OfClasses) -> Iterator[str]:
    """A pair, or a triple."""
    subject, page, chosen = desk.subject, _fragment(), request.classes
    train = subject.viewed["train"]
    if not (subject.is_labelled and train.has_scores):
        raise BoundaryLensError("views of classes need labels, and a model that gives scores")
    train.resolve(*chosen)
    if len(chosen) == 3:
        found = {"triple": triple_payload(page.packer, class_triple(train, *chosen))}
        yield _with_captions(page, found)
        return
    model = desk.inquiry.results["confusion"][desk.number]
    view = pair_view(subject, (min(chosen), max(chosen)), desk.inquiry.effort)
    drawn: Any = defaultdict(set)
    pair = pair_payload(page, model, view, FOLLOWED_POINTS // 3, drawn)
    known = {name: sources(split.ids, drawn[split]) for name, split in model.splits.items()}
    yield _with_captions(page, {"pair": pair, "sources": known})
