"""A comparison as a page of its own, and that of the splits as a view of a report."""

from collections.abc import Sequence

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.questions.drift import figures, tables
from boundarylens.questions.drift.accuracy import ACCOUNTS
from boundarylens.questions.drift.comparing import Comparison
from boundarylens.questions.drift.differences import Move
from boundarylens.questions.drift.gate import DriftGate
from boundarylens.questions.drift.sentences import sentences
from boundarylens.questions.drift.splits import SplitDrift, Splits
from boundarylens.report import markup
from boundarylens.report.markup import Html, tag
from boundarylens.report.payload import Payload
from boundarylens.report.privacy import shown
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.wording import percent

_CARDS, _ROWS = 20, 50


def folded(title: str, *parts: Html) -> Html:
    return tag("details", tag("summary", title), *parts)


def _extent(count: int, most: int) -> str:
    return f"The first {most:,} of {count:,} are shown. " * (count > most)


def moves_table(moves: Sequence[Move], names: tuple[str, str]) -> Html:
    def remark(move: Move) -> str:
        if move.follows_shares:
            return "follows from the classes' shares"
        if move.crossing is not None:
            return f"alone, it carries {percent(move.crossing)} across a boundary"
        return "" if move.is_read else "the model does not read it"

    rows = [(m.title, percent(m.reference), percent(m.new), remark(m)) for m in moves[:_ROWS]]
    whole = tables.moves(moves)
    link = markup.csv_link("moved.csv", list(whole), whole.to_numpy(object).tolist())
    return folded(
        f"All that moved ({len(moves):,})",
        markup.table(["Condition", *(name.capitalize() for name in names), "Remark"], rows),
        tag("p", _extent(len(moves), _ROWS), link, class_="note"),
    )


def _classes(found: Comparison) -> Html:
    table = tables.classes(found).dropna(axis="columns")
    order = np.argsort(-np.abs(found.shares[2] - found.shares[1]), kind="stable")[:_ROWS]
    rows = [(name, *map(percent, shares)) for name, *shares in table.to_numpy()[order]]
    header = ["Class", "In the reference", "Predicted there", "Predicted now", "Estimated now"]
    extent = markup.note(_extent(len(table), _ROWS))
    return folded("The classes' shares", markup.table(header[: table.shape[1]], rows), extent)


def _accounts(found: Comparison) -> Html:
    rows = [(ACCOUNTS[name], percent(value)) for name, value in found.estimate.accounts.items()]
    limits = (
        "The interval spans these, with the error of sampling. If the same inputs now deserve "
        "other labels, nothing here can show it."
    )
    table = markup.table(["If this is what happened", "Accuracy"], rows)
    return folded("How the accuracy was estimated", table, markup.note(limits))


def _least_familiar(found: Comparison) -> Html:
    table, ids = tables.samples(found), shown(found.samples.ids)
    if ids.file is not None:
        table["file"] = ids.file[table["index"]]
    cards = (
        markup.sample_card(
            found.samples,
            each["index"],
            f"Row {each['row']}",
            f"predicted: {each['prediction']}",
            f"novelty: {each['novelty']:.2f}",
        )
        for each in table[:_CARDS].to_dict("records")
    )
    usual = tag("span", f"99 % of the reference stay under {found.familiar:.2f}.", class_="note")
    link = markup.csv_link("novelty.csv", list(table), table.to_numpy(object).tolist())
    more = "the CSV file"
    return markup.gallery("The least familiar", cards, usual, link, total=len(ids), more=more)


def as_html(found: Comparison, known: BoundaryMap, places: Array, gate: DriftGate | None) -> str:
    caption = (
        "The new samples on the reference's map, in the colours of their predicted classes. "
        f"{' '.join(known.notes)} A new sample is drawn among its nearest reference samples, "
        "however far they are, so a cross marks those that are unfamiliar."
    )
    parts = [
        markup.figure(lambda: figures.overview(found, known, places), caption),
        _least_familiar(found),
        *([moves_table(found.moves, ("reference", "new"))] if found.moves else []),
        _classes(found),
        _accounts(found),
    ]
    said = [*([] if gate is None else [gate.reason]), *sentences(found)]
    title = f"Does {found.model} still hold on the new samples?"
    return markup.page("Drift", title, said, markup.joined(parts))


def view(found: Splits, _: Payload) -> Html:
    numbered = enumerate(found.models)
    return markup.scoped(({"models": [n]}, _of_splits(m)) for n, m in numbered if m and m.moves)


def _of_splits(found: SplitDrift) -> Html:
    names, drawn = ("training", "test"), figures.leading(found.moves) or found.moves[:1]
    caption = "The share of each split that meets a condition. "
    caption += _extent(len(found.moves), len(drawn))
    picture = markup.figure(lambda: figures.shifts(drawn, names), caption)
    return markup.joined([picture, moves_table(found.moves, names)])
