"""Each copy beside its twin."""

from boundarylens.data.arrays import Array
from boundarylens.questions.leaks.result import SHOWN_PAIRS, Copies, Leaks
from boundarylens.report import markup
from boundarylens.report.markup import Html, tag
from boundarylens.report.payload import Payload
from boundarylens.results.wording import SPLIT_WORDS

_CELLS = ("split", "index", "row", "file", "label")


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
        [record[name] for record in map(copies.record, pair) for name in _CELLS] for pair in pairs
    )
    cards = (
        tag("div", *(_card(copies, position) for position in pair), class_="twins")
        for pair in pairs[:SHOWN_PAIRS].tolist()
    )
    link = markup.csv_link(file, header, rows)
    return markup.gallery(title, cards, link, total=len(pairs), more="the CSV file")


def _card(copies: Copies, position: int) -> Html:
    own, excerpt = copies.record(position), copies.excerpts[position]
    title = f"{SPLIT_WORDS.get(own['split'], '')} row {own['row']}".strip().capitalize()
    caption = markup.excerpt(excerpt.caption)
    return markup.sample_card(excerpt.picture, 0, title, f"label: {own['label']}", caption)
