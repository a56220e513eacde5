"""The requests that page through a list, export it, and mark its labels."""

from collections.abc import Iterator, Mapping
from typing import Any

from boundarylens.errors import BoundaryLensError
from boundarylens.explorer import limits
from boundarylens.explorer.bench import Desk, packed
from boundarylens.explorer.marks import Key, key_of, sample_code
from boundarylens.explorer.requests import Mark, OfShelf, Request
from boundarylens.explorer.search import found_in
from boundarylens.explorer.shelves import Shelf, shelf_named
from boundarylens.files import csv_text
from boundarylens.report import markup
from boundarylens.report.exports import COLUMNS

_WORDS = {"label": "label", "old_prediction": "was", "prediction": "predicted"}


def _position_in_split(desk: Desk, shelf: Shelf, position: int) -> int | None:
    split = desk.splits[shelf.split]
    return split.position(shelf.ids.index[position]) if split.aligned or not shelf.of_run else None


def _record(desk: Desk, shelf: Shelf, position: int) -> dict[str, Any]:
    """A sample as the file of marks has it, alike in whichever list it is met."""
    split, place = desk.splits[shelf.split], _position_in_split(desk, shelf, position)
    record = shelf.ids.record(position) if place is None else split.ids.record(place)
    label, value = shelf.said["label"][position], None
    if place is not None and split.samples and split.has_input(place) and not record["file"]:
        value = split.samples.take([place])
    code = sample_code(label, record["file"], value)
    title = "all" if split.title == "Sample" else split.name
    return record | {"split": title, "label": label, "sample": code}


def card(desk: Desk, name: str, position: int, marks: Mapping[Key, str]) -> dict[str, Any]:
    """`mark` is None for a sample without a label."""
    shelf = shelf_named(desk, name)
    said = {key: column[position] for key, column in shelf.said.items()}
    lines = [f"{word}: {said[key]}" for key, word in _WORDS.items() if said.get(key) is not None]
    if "suggested" in said and said["suggested"] != said["label"]:
        lines.append(f"suggested: {said['suggested']}")
    index, place = shelf.ids.index[position], int(shelf.places[position])
    title = f"{desk.splits[shelf.split].title} {index}"
    opens = _position_in_split(desk, shelf, position) is not None
    return {
        "html": markup.sample_card(shelf.samples if place >= 0 else None, place, title, *lines),
        "sample": [shelf.split, index] if opens else None,
        "shelf": name,
        "position": position,
        "mark": marks.get(key_of(_record(desk, shelf, position)), "") if "label" in said else None,
    }


def page(desk: Desk, request: OfShelf) -> Iterator[str]:
    order, marks = found_in(shelf_named(desk, request.shelf), request.query), desk.marks.all()
    pages = max(1, -(-len(order) // limits.PAGE))
    number = min(request.page, pages - 1)
    shown = order[number * limits.PAGE :][: limits.PAGE].tolist()
    cards = [card(desk, request.shelf, position, marks) for position in shown]
    extent = {"total": len(order), "first": number * limits.PAGE, "page": number, "pages": pages}
    yield packed(extent | {"cards": cards, "marked": len(marks)})


def export(desk: Desk, request: OfShelf) -> Iterator[str]:
    shelf = shelf_named(desk, request.shelf)
    order = found_in(shelf, request.query)
    if len(order) > limits.EXPORTED_ROWS:
        raise BoundaryLensError(
            f"an export may have {limits.EXPORTED_ROWS:,} rows, not {len(order):,}; search for "
            f"fewer, as with index<{limits.EXPORTED_ROWS}"
        )
    shared = desk.subject.export_cells(shelf.split)
    records = (
        {**shared, **shelf.ids.record(n), **{key: own[n] for key, own in shelf.said.items()}}
        for n in order.tolist()
    )
    whole = markup.with_inputs(records, shelf.samples, shelf.places[order])
    yield packed({"csv": csv_text(COLUMNS, ([*map(each.get, COLUMNS)] for each in whole))})


def mark(desk: Desk, request: Mark) -> Iterator[str]:
    shelf = shelf_named(desk, request.shelf)
    if "label" not in shelf.said or request.position >= len(shelf.ids):
        raise BoundaryLensError("this list has no such label to mark")
    desk.marks.set(_record(desk, shelf, request.position) | {"mark": request.mark})
    yield packed({"marked": len(desk.marks.all())})


def export_marks(desk: Desk, _: Request) -> Iterator[str]:
    yield packed({"csv": desk.marks.text()})
