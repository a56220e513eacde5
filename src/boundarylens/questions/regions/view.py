"""The planes and the scores as the page takes them."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from boundarylens.measures import MEASURES
from boundarylens.planes.plane import Plane
from boundarylens.plot.regions import displayable
from boundarylens.questions.regions.result import PlaneView, Regions
from boundarylens.report import markup
from boundarylens.report.captions import MOST_COLUMNS, beyond, caption_of, shown_columns
from boundarylens.report.catalog import thumbnail
from boundarylens.report.markup import Html
from boundarylens.report.packing import Packer, grid_edges
from boundarylens.report.payload import Payload
from boundarylens.results.maps import BoundaryMap, accuracy_words
from boundarylens.results.scores import Score
from boundarylens.results.wording import cell_text

_ANCHOR_SIDE = 96


def view(found: Regions, page: Payload) -> Html:
    comparison = found.comparison
    page.data |= {
        "planes": [plane_payload(page.packer, each) for each in found.planes],
        "measures": [_measure(key, scores) for key, scores in found.scores.items() if scores],
        "comparison": comparison
        and {key: getattr(comparison, key) for key in ("names", "matrix", "low", "high")}
        | {"protocol": f"{comparison.protocol}, {comparison.queries[0]:,} queries a model"},
        "differences": found.differences(),
    }
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))
    sentences = markup.tag("ul", markup.list_items(found.observations), class_="sentences")
    observations = page.shortened(markup.scoped([({"models": [0], "words": True}, sentences)]))
    return Html(template.substitute(observations=observations))


def gist(found: Regions) -> dict[int, str]:
    drawn = {each.title: each for view in found.planes[:1] for each in view.maps}

    def sentence(name: str) -> str:
        if name not in drawn:
            return f"These measures describe how the classes of {name} lie."
        count = len(np.unique(drawn[name].labels))
        classes = "one class" if count == 1 else f"{count:,} classes"
        return f"On the first plane through three samples, {name} predicts {classes}."

    return dict(enumerate(map(sentence, found.models)))


def plane_payload(packer: Packer, view: PlaneView) -> dict[str, Any]:
    first, plane = view.maps[0], view.plane
    inputs: dict[str, Any]
    if first.images is not None:
        side = min(max(first.images.shape[2:]), _ANCHOR_SIDE)
        pixels = [np.asarray(thumbnail(image, side)) for image in displayable(first.images)]
        inputs = {
            "side": side,
            "pixels": [packer.array(each, "uint8") for each in pixels],
        }
    elif first.texts is not None:
        texts = [caption_of(plane.samples, n, text).whole for n, text in enumerate(first.texts)]
        inputs = {"texts": texts, "notes": [*dict.fromkeys(each.notes[0] for each in view.maps)]}
    else:
        inputs = _rows(plane)
    return {
        "kind": view.kind,
        "classNames": max((each.class_names for each in view.maps), key=len),
        "grid": grid_edges(first),
        "anchors": first.points,
        "anchorLabels": first.point_labels,
        "mislabeled": first.mislabeled,
        "maps": [_regions(packer, each) for each in view.maps],
        **inputs,
    }


def _rows(plane: Plane) -> dict[str, Any]:
    """The page blends the cells that are numbers, and shows the first row's other cells."""
    every, quantities = shown_columns(plane.samples), plane.samples.quantities
    columns = dict(islice(every.items(), MOST_COLUMNS))

    def cell(value: Any, place: int) -> float | str:
        is_blended = (quantities is None or quantities[place]) and value == value
        return float(value) if is_blended else cell_text(value)

    rows = [[cell(row[n], n) for n in columns.values()] for row in plane.anchors.reshape(3, -1)]
    return {
        "columns": list(columns),
        "rows": rows,
        "notes": [beyond(len(every) - len(columns), "column")],
    }


def _regions(packer: Packer, result: BoundaryMap) -> dict[str, Any]:
    regions: dict[str, Any] = {"title": result.title, "queries": result.queries}
    regions["audit"] = accuracy_words(result)
    regions["labels"] = packer.array(result.labels, "uint16")
    if result.sureness is not None:
        regions["confidence"] = packer.array(np.round(100 * result.sureness), "uint8")
    if result.disputed is not None:
        regions["disputed"] = packer.array(result.disputed, "uint8")
    return regions


def _measure(key: str, by_model: Mapping[str, Score]) -> dict[str, Any]:
    wording = ("name", "title", "description", "unit", "over", "centre")
    scores = [
        _score(f"{name}, {part}" if part else name, each) | {"isPart": bool(part)}
        for name, score in by_model.items()
        for part, each in {"": score, **score.parts}.items()
    ]
    return {field: getattr(MEASURES[key], field) for field in wording} | {"scores": scores}


def _score(name: str, score: Score) -> dict[str, Any]:
    facts = score.facts()
    del facts[score.protocol.measure]
    numbers = {key: getattr(score, key) for key in ("value", "low", "high")}
    return numbers | {"name": name, "values": np.round(score.values, 5), "facts": facts}
