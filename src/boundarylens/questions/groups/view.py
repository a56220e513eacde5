"""The view of weak groups, for a report and for a page of its own."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from boundarylens.questions.groups.figure import error_rates, has_images, member_strips
from boundarylens.questions.groups.group import Searched, WeakGroup, kind_of
from boundarylens.report import markup
from boundarylens.report.exports import Record
from boundarylens.report.markup import Html, tag
from boundarylens.results.wording import between, percent

_CLASSES = 5
_SHARE = 0.05  # of a gallery's and an export's usual room, for each group
HEADER = ("group", "verdict", "samples", "errors", "expected", "error rate (95 %)", "the others")
_CAPTION = (
    "The error rate of each group, with a 95 % interval that allows for the search. In a failing "
    "group the model is confidently wrong. In a hard one, its own doubt may account for the errors."
)


def groups_html(found: Searched, shared: Record) -> Html:
    """`shared` has the cells that all exported rows have in common."""
    scope = f"The search covered {' and '.join(found.sources)}." * bool(found.sources)
    if found.ids.metadata is None:
        scope += " To search by what the model never sees, such as a site, pass --metadata."
    notes = markup.note(" ".join([scope, *found.remarks]))
    if not found.groups:
        return notes
    members = (_members(found, number, shared) for number in range(len(found.groups)))
    rows = [table_row(n, each) for n, each in enumerate(found.groups, 1)]
    expected = (
        "The expected errors are those that it makes on other samples of which it is as sure."
    )
    table = _folded("The groups in numbers", markup.table(HEADER, rows), markup.note(expected))
    return markup.joined(
        [markup.figure(partial(error_rates, found), _CAPTION), *members, table, notes]
    )


def in_a_report(found: Searched, shared: Record) -> Html:
    """Where there is no group to draw, the classes stand in."""
    return markup.joined(["" if found.groups else _by_class(found), groups_html(found, shared)])


def _by_class(found: Searched) -> Html:
    sizes = np.bincount(found.labels)
    rates = np.bincount(found.labels, found.labels != found.predictions) / np.maximum(sizes, 1)
    present = np.flatnonzero(sizes)
    worst = present[np.argsort(-rates[present], kind="stable")[:_CLASSES]]
    most = rates.max() or 1
    rows = (
        (found.class_names[c], rates[c] / most, f"{percent(rates[c])} of {sizes[c]:,}")
        for c in worst
    )
    cut = f", for the worst {_CLASSES} of {len(present):,}" * (len(present) > _CLASSES)
    return markup.bars(f"The error rate by class{cut}", rows)


def table_row(number: int, group: WeakGroup) -> list[str]:
    rate, expected = group.error_rate, group.expected_errors
    return [
        *(f"{number}. {group.description}", kind_of(group)),
        *(f"{len(group.indices):,}", f"{group.errors:,}"),
        "" if expected is None else f"{expected:,.0f}",
        f"{percent(rate.value)} ({between(rate.low, rate.high)})",
        percent(group.other_error_rate),
    ]


def _folded(title: str, *parts: Html) -> Html:
    return tag("details", tag("summary", tag("h3", title)), *parts, class_="view")


def _members(found: Searched, number: int, shared: Record) -> Html:
    group, places = found.groups[number], found.places[number]
    records, more = _records(found, number), "boundarylens groups -o groups.json"
    link = markup.export(
        f"group-{number + 1}.csv", shared, records, total=len(places), more=more, share=4 * _SHARE
    )
    controls = tag("span", f"Its {len(places):,} members, errors first: ", class_="note"), link
    if has_images(found):
        caption = f"Some of the group's {group.errors:,} errors, drawn at random."
        caption += f" {markup.EXPLORE} shows them all."
        shown = markup.joined(
            [markup.figure(partial(member_strips, found, number), caption), *controls]
        )
    else:
        errors = places[found.labels[places] != found.predictions[places]]
        cards = (_card(found, place) for place in errors.tolist())
        shown = markup.gallery("Its errors", cards, *controls, total=len(errors), share=_SHARE)
    return _folded(f"{number + 1}. {group.description}", shown)


def _records(found: Searched, number: int) -> Iterator[Record]:
    places, names = found.places[number], found.class_names
    is_right = found.labels[places] == found.predictions[places]
    order = places[np.argsort(is_right, kind="stable")].tolist()

    def record(place: int) -> Record:
        said = {"label": names[found.labels[place]], "prediction": names[found.predictions[place]]}
        return found.ids.record(place) | said

    return markup.with_inputs(map(record, order), found.samples, order)


def _card(found: Searched, place: int) -> Html:
    label, said = (found.class_names[each[place]] for each in (found.labels, found.predictions))
    title = f"Row {found.ids.row[place]}"
    return markup.sample_card(found.samples, place, title, f"label: {label}", f"predicted: {said}")
