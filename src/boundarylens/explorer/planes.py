"""The plane through any three samples, as it sharpens, and the models' answers at a point of it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.errors import BoundaryLensError
from boundarylens.explorer.bench import Desk, packed
from boundarylens.explorer.limits import PLANE_RESOLUTION
from boundarylens.explorer.requests import OfPlane, OfPoint, Which
from boundarylens.planes.answers import PlaneGrid
from boundarylens.planes.columns import held_note
from boundarylens.planes.grids import sharpening
from boundarylens.planes.plane import Plane, Planes, blend_weights, blendable
from boundarylens.planes.texts import blend_note
from boundarylens.questions.regions.result import PlaneView
from boundarylens.questions.regions.view import plane_payload
from boundarylens.report.packing import Packer
from boundarylens.results.maps import BoundaryMap, at_threshold

_BETWEEN_PICTURES = 0.1  # seconds


class _Through:
    """`anchors` has, by its number in the panel, what each model that can blend them gets.

    The three may be of different splits.
    """

    def __init__(self, desk: Desk, three: Sequence[Which]) -> None:
        self.panel = panel = desk.panel
        chosen = [desk.chosen(each) for each in three]
        self.labels = np.array([each.label for each in chosen])
        parts = [panel.completed(each.alone) for each in chosen]
        joined = panel.samples.subset([0] * 3)
        joined.inputs = np.concatenate([each.take([0]) for each in parts])
        joined.ids, joined.clean_labels = Identities.counted(3), None
        try:
            self.plane: Plane = Planes(joined, [[0, 1, 2]])[0]
        except BoundaryLensError as error:
            numbers = str([index for _, index in three])
            raise BoundaryLensError(str(error).replace("[0, 1, 2]", numbers)) from None
        self.anchors, self.notes = dict[int, Array](), dict[int, str]()
        for number, model in enumerate(panel.models):
            self.anchors[number] = self.plane.anchors
            if joined.kind == "image":  # a model may read the files in its own way
                own = (blendable(model.view(each), np.arange(1)) for each in parts)
                self.anchors[number] = np.concatenate(list(own))
            elif joined.kind == "text":
                try:
                    self.notes[number] = blend_note(model, self.plane.anchors)
                except BoundaryLensError as error:
                    if not number:
                        raise
                    self.notes[number] = f"{panel.names[number]} is left out: {error}."
                    del self.anchors[number]

    def scores(self, number: int, across: Array, up: Array) -> Array:
        weights = blend_weights(self.plane.shape, self.plane.padding, across, up)
        groups = np.zeros(len(weights), int)
        return self.panel.models[number].blend_scores(self.anchors[number][None], groups, weights)


def _through(desk: Desk, three: Sequence[Which]) -> _Through:
    """The latest is kept, since pointing asks about it many times a second."""
    kept = desk.kept.get("plane")
    if kept is None or kept[0] != three:
        kept = desk.kept["plane"] = three, _Through(desk, three)
    return kept[1]


def plane(desk: Desk, request: OfPlane) -> Iterator[str]:
    """A whole picture of every model after each round of refinement."""
    through, (left, bottom, side) = _through(desk, request.anchors), request.window
    own, panel = through.plane, through.panel
    steps = side * np.linspace(0, 1, PLANE_RESOLUTION)
    shares = left + steps, bottom + steps
    whole = own.axes(2)
    x, y = (low + (high - low) * share for (low, high), share in zip(whole, shares))

    def pictures(number: int) -> Iterator[PlaneGrid]:
        def ask(places: Array) -> Array:
            rows, columns = np.divmod(places, PLANE_RESOLUTION)
            return through.scores(number, shares[0][columns], shares[1][rows])

        return sharpening(panel.models[number], ask, PLANE_RESOLUTION)

    def as_map(number: int, grid: PlaneGrid) -> BoundaryMap:
        labels = panel.shared.translate(number, grid.labels)
        found = BoundaryMap(
            *(x, y, labels, grid.confidence, grid.queries),
            *(tuple(panel.shared.names), "plane", panel.names[number], own.coordinates),
            point_labels=through.labels if desk.subject.is_labelled else None,
            mislabeled=np.zeros(3, bool),
            audit=grid.audit,
            agreement=grid.agreement,
        )
        if own.samples.kind == "text":
            found = replace(found, texts=tuple(own.anchors), notes=(through.notes[number],))
        elif own.samples.kind == "image":
            found = replace(found, images=own.anchors)
        threshold = panel.models[number].threshold
        return at_threshold(found, threshold, panel.shared.second_class(number))

    def answer(grids: Sequence[PlaneGrid], *, is_final: bool) -> str:
        packer, maps = Packer(), list(map(as_map, through.anchors, grids))
        found = plane_payload(packer, PlaneView("any", own, maps))
        notes = [text for n, text in through.notes.items() if n not in through.anchors]
        notes += filter(None, [held_note(own.samples)])
        rest = {"whole": whole, "window": request.window, "notes": notes, "isFinal": is_final}
        return packed({"plane": found, **rest}, packer)

    latest: Sequence[PlaneGrid] = [None] * len(through.anchors)  # type: ignore[list-item]
    due = 0.0
    for grids in zip_longest(*map(pictures, through.anchors)):
        latest = [new or old for new, old in zip(grids, latest)]
        if time.monotonic() >= due:
            yield answer(latest, is_final=False)
            due = time.monotonic() + _BETWEEN_PICTURES
    yield answer(latest, is_final=True)


def point(desk: Desk, request: OfPoint) -> Iterator[str]:
    through, place = _through(desk, request.anchors), np.array(request.at)[:, None]
    answers = [through.panel.answer(n, through.scores(n, *place)) for n in through.anchors]
    yield packed({"answers": answers})
