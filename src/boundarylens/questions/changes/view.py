"""A diff as a page, as Markdown, and as a view of a report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boundarylens.characters import printable
from boundarylens.questions.changes import figures as plots
from boundarylens.questions.changes.compared import Compared
from boundarylens.questions.changes.findings import sentences
from boundarylens.questions.changes.gate import Check, Gate
from boundarylens.questions.changes.group_findings import checked_measure, measure
from boundarylens.report import markup
from boundarylens.report.exports import Record
from boundarylens.report.privacy import shown, without_input_folders
from boundarylens.results.wording import between, percent, points

_ROWS_IN_MARKDOWN = 10
_ROOM = {"regressed": 0.6, "changed": 0.6, "fixed": 0.15, "still wrong": 0.15}  # of a gallery's
_DRAWN_CHECKS, _LISTED_CHECKS = 8, 50
_ARROW = "\N{RIGHTWARDS ARROW}"

Table = tuple[list[str], list[list[str]]]


def _overview(diff: Compared) -> Table:
    rows = [["Changed predictions", f"{len(diff.changed):,} of {len(diff):,}"]]
    if diff.has_labels:
        change, flips = diff.accuracy_change, diff.negative_flip_rate
        rows += [
            ["Regressed: right before, wrong now", f"{len(diff.regressed):,}"],
            ["Fixed: wrong before, right now", f"{len(diff.fixed):,}"],
            ["From one wrong class to another", f"{len(diff.still_wrong):,}"],
            ["Change in accuracy", points(change.value, change.low, change.high)],
            [
                "Negative flip rate: the share that regressed",
                f"{percent(flips.value)} ({between(flips.low, flips.high)})",
            ],
        ]
    if ranked := diff.ranking:
        rows.append(["AUC: how well it ranks", f"{ranked.old:.3f} {_ARROW} {ranked.new:.3f}"])
    if found := diff.region_agreement:
        share = f"{percent(found.value)} ({between(found.low, found.high)})"
        rows.append(["Region agreement: the same class on blends of samples", share])
    return ["Measure", "Value"], rows


def _classes(diff: Compared) -> Table:
    table = diff.class_table()
    if not diff.has_labels:
        order = (table["predicted_new"] - table["predicted_old"]).sort_values(kind="stable").index
        rows = [[name, f"{old:,}", f"{new:,}"] for name, old, new in table.loc[order].to_numpy()]
        return ["Class", "Predicted before", "Predicted now"], rows

    def cells(row: dict[Any, Any], name: str) -> list[str]:
        old, new, *change = (
            row[f"{name}_{key}"] for key in ("old", "new", "change", "low", "high")
        )
        return (
            ["", ""]
            if np.isnan(change[0])
            else [f"{percent(old)} {_ARROW} {percent(new)}", points(*change)]
        )

    ranked = table[table["samples"] > 0].sort_values("recall_change", kind="stable")
    return ["Class", "Samples", "Recall", "Change in recall", "Precision", "Change in precision"], [
        [row["class"], f"{row['samples']:,}", *cells(row, "recall"), *cells(row, "precision")]
        for row in ranked.to_dict("records")
    ]


def _moves(diff: Compared) -> Table:
    table = diff.move_table()
    header = ["Old prediction", "New prediction", "Samples", "Regressed", "Fixed"]
    return header[: table.shape[1]], table.astype(str).to_numpy().tolist()


def _groups(diff: Compared) -> Table:
    return ["Group that got worse", "Measure", "Samples", "Right", "Change", "Change elsewhere"], [
        [
            each.description,
            measure(each.classes),
            f"{len(each.indices):,}",
            f"{percent(each.old)} {_ARROW} {percent(each.new)}",
            points(each.change, each.low, each.high),
            f"{100 * each.elsewhere:+.2f} points",
        ]
        for each in (diff.groups if diff.has_labels else ())
    ]


def _group_checks(gate: Gate | None) -> list[Check]:
    return [] if gate is None else [each for each in (*gate.checks, *gate.unchecked) if each.group]


def _checks(diff: Compared, checks: Sequence[Check]) -> Table:
    return ["Group", "Measure", "Samples", "Change", "Verdict"], [
        [
            str(each.group),
            checked_measure(each, diff.class_names),
            f"{each.samples:,}",
            points(each.change, each.low, each.high),
            each.verdict,
        ]
        for each in checks
    ]


def _group_parts(diff: Compared, gate: Gate | None) -> Iterator[markup.Html]:
    checks, (header, rows) = _group_checks(gate), _groups(diff)
    if failed := [each for each in checks if each.verdict != "unchecked"][:_DRAWN_CHECKS]:
        drawn = [
            (f"{c.group}: {checked_measure(c, diff.class_names)}", c.change, c.low, c.high)
            for c in failed
        ]
        yield markup.figure(
            lambda: plots.group_changes(drawn, failed[0].limit),
            "The groups that fail the gate most clearly, each with its change and its 95 % "
            "interval. The dashed line is the gate's limit.",
        )
    if rows:
        yield markup.table(header, rows, "Groups that got worse")
        yield markup.note("These intervals are widened for the search that found the groups.")
    if checks:
        cut = f"; the first {_LISTED_CHECKS} are shown" * (len(checks) > _LISTED_CHECKS)
        title = f"{len(checks):,} checks of groups that failed or are unchecked{cut}"
        head, lines = _checks(diff, checks)
        link = markup.csv_link("group-checks.csv", head, lines)
        listed = markup.table(head, lines[:_LISTED_CHECKS])
        yield markup.tag("details", markup.tag("summary", title), link, listed)


def _figures(diff: Compared) -> Iterator[markup.Html]:
    names = diff.class_names
    if scored := [shift for shift in diff.shifts if shift.gaps is not None][:3]:
        classes = diff.labels if diff.has_labels else diff.old.predictions
        yield markup.figure(
            lambda: plots.gap_panels(scored, names, classes),
            "Each dot is a sample near the boundary between two classes, in the colour of its "
            f"{'label' if diff.has_labels else 'old prediction'}. Across is how much the old "
            "model's logits prefer one class to the other, and up is the same for the new model. "
            "A dot in a grey corner changed sides. A band that has moved off the diagonal is a "
            "shift, and an even, narrow cloud around it is jitter.",
        )
    old, new = diff.old.predictions, diff.new.predictions
    titled = [(f"#{r}: {names[old[r]]}, now {names[new[r]]}", maps) for r, maps in diff.planes]
    if titled:
        yield markup.figure(
            lambda: plots.moved_boundaries(titled),
            "Each picture is the plane through a changed sample, which is ringed, and one "
            "sample of either class. The colours are the old model's predictions for blends of "
            "the three, and they are pale where the new model predicts another class.",
        )


def _galleries(diff: Compared, shared: Record | None, share: float) -> Iterator[markup.Html]:
    """In a report, the export has the `shared` cells and the columns of every export there."""
    table = (replace(diff, ids=shown(diff.ids)) if shared is None else diff).sample_table()
    link = markup.csv_link("changes.csv", list(table), table.to_numpy(object).tolist())
    if shared is not None:
        renamed = table.rename(columns={"new": "prediction", "old": "old_prediction"})
        records = markup.with_inputs(renamed.to_dict("records"), diff.samples, diff.changed)
        more = "boundarylens diff -o changes.csv"
        link = markup.export(
            "changes.csv", shared, records, total=len(table), more=more, share=share
        )
    # The commonest moves come first, so that a class that broke is what the reader sees.
    table = table.assign(
        position=diff.changed, alike=table.groupby(["old", "new"])["index"].transform("size")
    )
    table = table.sort_values(["alike", "old", "new"], ascending=False, kind="stable")
    for kind in ("regressed", "fixed", "still wrong", "changed"):
        rows = table[table["change"] == kind].to_dict("records")
        cards = (
            markup.sample_card(
                diff.samples,
                row["position"],
                f"{row.get('label', 'Sample')} #{row['index']}",
                f"was {row['old']}",
                f"now {row['new']}",
            )
            for row in rows
        )
        if rows:
            yield markup.gallery(
                f"{len(rows):,} {kind}, the commonest kinds first",
                cards,
                link,
                total=len(rows),
                share=share * _ROOM[kind],
            )
            link = markup.Html()


def body(
    diff: Compared, gate: Gate | None = None, *, shared: Record | None = None, share: float = 1
) -> markup.Html:
    """A report passes `shared` for the export, and this diff's `share` of the room."""
    top = [markup.table(*_overview(diff))]
    if diff.has_labels and len(diff.changed):
        limit = None if gate is None else gate.max_class_drop
        caption = "The change in each class's recall, with its 95 % interval, the worst first."
        caption += f" Of more than {plots.MOST_CLASSES} classes, the table below has the rest." * (
            len(diff.class_names) > plots.MOST_CLASSES
        )
        caption += "" if limit is None else " The dashed line is the gate's limit."
        top.append(markup.figure(lambda: plots.recall_changes(diff.class_table(), limit), caption))
    parts = [markup.tag("div", *top, class_="columns"), *_group_parts(diff, gate)]
    if len(diff.changed):
        parts += [
            *_figures(diff),
            markup.table(*_classes(diff), "Each class"),
        ]
        parts += [
            markup.table(*_moves(diff), "Where samples moved"),
            *_galleries(diff, shared, share),
        ]
    return markup.joined(parts)


def as_html(diff: Compared, gate: Gate | None) -> str:
    title = f"{diff.old.name} to {diff.new.name}"
    return markup.page("What changed from", title, _sentences(diff, gate), body(diff, gate))


def _sentences(diff: Compared, gate: Gate | None) -> list[str]:
    reasons = [] if gate is None else gate.reasons
    first, *rest = sentences(diff, gate)
    return [first, *reasons, *(each for each in rest if each not in " ".join(reasons))]


def as_markdown(diff: Compared, gate: Gate | None) -> str:
    def text(value: str) -> str:
        value = without_input_folders(value)
        return re.sub(r"([\\`*_\[\]<>|&#~@$!])", r"\\\1", printable(" ".join(value.split())))

    def table(header: list[str], rows: list[list[str]]) -> list[str]:
        lines = [header, ["---"] * len(header), *rows[:_ROWS_IN_MARKDOWN]]
        cut = (
            [f"\nThese are the first {_ROWS_IN_MARKDOWN} rows of {len(rows):,}."]
            if rows[_ROWS_IN_MARKDOWN:]
            else []
        )
        return ["", *(f"| {' | '.join(map(text, line))} |" for line in lines), *cut]

    lines = [f"### What changed from {text(diff.old.name)} to {text(diff.new.name)}", ""]
    lines += [f"- {text(sentence)}" for sentence in _sentences(diff, gate)]
    lines += table(*_overview(diff))
    for header, rows in (_groups(diff), _checks(diff, _group_checks(gate))):
        lines += table(header, rows) if rows else []
    if len(diff.changed):
        lines += [*table(*_classes(diff)), *table(*_moves(diff))]
    return "\n".join([*lines, "", "Ranges in brackets are 95 % intervals.", ""])
