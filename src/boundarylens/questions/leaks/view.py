"""Each copy beside its twin."""

from boundarylens.data.arrays import Array
from boundarylens.questions.leaks.result import SHOWN_PAIRS, Copies, Leaks
from boundarylens.report import markup
from boundarylens.report.markup import Html, tag
from boundarylens.report.payload import Payload
from boundarylens.results.wording import SPLIT_WORDS

_CELLS = ("split", "index", "row", "file", "label")
_MOST_ROWS = 5000


def view(found: Leaks, _: Payload) -> Html:
    return markup.scoped(
        ({"models": [number]}, _of_model(each)) for number, each in enumerate(found.models) if each
    )


def _of_model(copies: Copies) -> Html:
    verdict, parts = copies.verdict, []
    if len(verdict.leaked):
        groups = {
            "all": copies.on_all,
            "with a twin in training": copies.on_leaked,
            "without them": copies.on_others,
        }
        rows = [(name, f"{each.count:,}", each) for name, each in groups.items() if each.count]
        parts.append(markup.table(["test samples", "count", "accuracy (95 % interval)"], rows))
        if verdict.common:
            common = f"Not counted: {verdict.common:,} more that are common enough to recur."
            parts.append(markup.note(common))
        title = "Test samples and their twins in training"
        parts.append(_pairs(copies, verdict.leaked, title, "leaked.csv"))
    if len(verdict.conflicts):
        title = "Twins with different labels"
        parts.append(_pairs(copies, verdict.conflicts, title, "conflicts.csv"))
    return markup.joined(parts)


def _pairs(copies: Copies, pairs: Array, title: str, file: str) -> Html:
    header = [*_CELLS, *(f"twin_{name}" for name in _CELLS)]
    rows = (
        [record[name] for record in map(copies.record, pair) for name in _CELLS]
        for pair in pairs[:_MOST_ROWS]
    )
    extent = f"The first {SHOWN_PAIRS} of {len(pairs):,} are shown." * (len(pairs) > SHOWN_PAIRS)
    extent += f" The file has the first {_MOST_ROWS:,}." * (len(pairs) > _MOST_ROWS)
    cards = (
        tag("div", *(_card(copies, position) for position in pair), class_="twins")
        for pair in pairs[:SHOWN_PAIRS].tolist()
    )
    controls = tag("span", extent, class_="note"), markup.csv_link(file, header, rows)
    return markup.gallery(title, cards, *controls)


def _card(copies: Copies, position: int) -> Html:
    own, excerpt = copies.record(position), copies.excerpts[position]
    title = f"{SPLIT_WORDS.get(own['split'], '')} row {own['row']}".strip().capitalize()
    caption = tag("span", excerpt.caption, class_="excerpt")
    return markup.sample_card(excerpt.picture, 0, title, f"label: {own['label']}", caption)
