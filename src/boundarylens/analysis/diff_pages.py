"""A diff as a page, as Markdown, and as a view of a report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.analysis.diff import Diff, Gate
from boundarylens.analysis.subjects import Subject, same_labels
from boundarylens.characters import printable
from boundarylens.diagnosis import diff_findings as say
from boundarylens.diagnosis.answers import Answers, in_one_numbering
from boundarylens.diagnosis.diff_planes import planes_through_changes
from boundarylens.errors import BoundaryLensError
from boundarylens.plot import changes as plots
from boundarylens.report import markup
from boundarylens.report.content import ModelContent, Section
from boundarylens.report.exports import Record
from boundarylens.report.finding import Finding
from boundarylens.report.privacy import shown_files, without_input_folders
from boundarylens.results.wording import between, percent, points

_CARDS, _ROWS_IN_MARKDOWN, _MOVES = 24, 10, 12
_WITH_PLANES = 2  # of a report's diffs

Table = tuple[list[str], list[list[str]]]


def _overview(diff: Diff, *, regions: bool) -> Table:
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
    if regions and (found := diff.region_agreement):
        share = f"{percent(found.value)} ({between(found.low, found.high)})"
        rows.append(["Region agreement: the same class on blends of samples", share])
    return ["Measure", "Value"], rows


def _classes(diff: Diff) -> Table:
    table = diff.to_frame()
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
            else [f"{percent(old)} \N{RIGHTWARDS ARROW} {percent(new)}", points(*change)]
        )

    ranked = table[table["samples"] > 0].sort_values("recall_change", kind="stable")
    return ["Class", "Samples", "Recall", "Change in recall", "Precision", "Change in precision"], [
        [row["class"], f"{row['samples']:,}", *cells(row, "recall"), *cells(row, "precision")]
        for row in ranked.to_dict("records")
    ]


def _moves(diff: Diff) -> Table:
    table = diff.move_table()[:_MOVES]
    header = ["Old prediction", "New prediction", "Samples", "Regressed", "Fixed"]
    return header[: table.shape[1]], table.astype(str).to_numpy().tolist()


def _planes(diff: Diff) -> Sequence[Any]:
    if not (len(diff.changed) and diff.samples and diff._can_ask_again()):
        return []
    return planes_through_changes(diff.models, diff.samples, diff, diff.shifts)


def _figures(diff: Diff, planes: Sequence[Any]) -> Iterator[markup.Html]:
    names = diff.class_names
    if scored := [shift for shift in diff.shifts if shift.gaps is not None][:3]:
        classes = diff.labels if diff.has_labels else diff.old.predictions
        yield markup.figure(
            lambda: plots.gap_panels(scored, names, classes),
            "Each dot is a sample near the boundary between two classes, in the colour of its "
            f"{'label' if diff.has_labels else 'old prediction'}. Across is how much the old "
            "model's logits prefer one class to the other, and up is the same for the new model. "
            "A dot in a grey corner changed sides. A band that has moved off the diagonal is a "
            "shift, and a cloud around it is jitter.",
        )
    old, new = diff.old.predictions, diff.new.predictions
    titled = [(f"#{r}: {names[old[r]]}, now {names[new[r]]}", maps) for r, maps in planes]
    if titled:
        yield markup.figure(
            lambda: plots.moved_boundaries(titled),
            "Each picture is the plane through a changed sample, which is ringed, and one "
            "sample of either class. The colours are the old model's predictions for blends of "
            "the three, and they are pale where the new model predicts another class.",
        )


def _shown_samples(diff: Diff) -> pd.DataFrame:
    """The changed samples, with their files named from the data's folder down."""
    files = None if diff.samples is None else shown_files(diff.samples.files)
    return Diff.sample_table(diff).assign(file=None if files is None else files[diff.changed])


def _galleries(diff: Diff, shared: Record | None) -> Iterator[markup.Html]:
    """In a report, the export has the `shared` cells and the columns of every export there."""
    table = diff.sample_table() if shared is not None else _shown_samples(diff)
    link = markup.csv_link("changes.csv", list(table), table.to_numpy(object).tolist())
    if shared is not None:
        renamed = table.rename(columns={"new": "prediction", "old": "old_prediction"})
        link = markup.export("changes.csv", shared, renamed.to_dict("records"))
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
            for row in rows[:_CARDS]
        )
        cut = f"; {_CARDS} of the commonest kinds are shown" if rows[_CARDS:] else ""
        if rows:
            yield markup.gallery(f"{len(rows):,} {kind}{cut}", cards, link)
            link = markup.Html()


def body(
    diff: Diff,
    gate: Gate | None = None,
    *,
    shared: Record | None = None,
    planes: Sequence[Any] | None = None,
) -> markup.Html:
    """A report passes `shared` for the export, and has the region agreement elsewhere."""
    top = [markup.table(*_overview(diff, regions=shared is None))]
    if diff.has_labels and len(diff.changed):
        limit = None if gate is None else gate.max_class_drop
        caption = "The change in each class's recall, with its 95 % interval, the worst first."
        caption += "" if limit is None else " The dashed line is the gate's limit."
        top.append(markup.figure(lambda: plots.recall_changes(diff.to_frame(), limit), caption))
    parts = [markup.tag("div", *top, class_="columns")]
    if len(diff.changed):
        parts += [
            *_figures(diff, _planes(diff) if planes is None else planes),
            markup.table(*_classes(diff), "Each class"),
        ]
        parts += [markup.table(*_moves(diff), "Where samples moved"), *_galleries(diff, shared)]
    return markup.joined(parts)


def as_html(diff: Diff, gate: Gate | None) -> str:
    title = f"{diff.old.name} to {diff.new.name}"
    return markup.page("What changed from", title, _sentences(diff, gate), body(diff, gate))


def _sentences(diff: Diff, gate: Gate | None) -> list[str]:
    reasons = [] if gate is None else gate.reasons
    return [*reasons, *(each for each in diff.findings if each not in " ".join(reasons))]


def as_markdown(diff: Diff, gate: Gate | None) -> str:
    def text(value: str) -> str:
        value = without_input_folders(value)
        return re.sub(r"([\\`*_\[\]<>|&#~@$!])", r"\\\1", printable(" ".join(value.split())))

    def table(header: list[str], rows: list[list[str]]) -> list[str]:
        lines = [header, ["---"] * len(header), *rows[:_ROWS_IN_MARKDOWN]]
        cut = (
            [f"\nThese are the first {_ROWS_IN_MARKDOWN} rows."] if rows[_ROWS_IN_MARKDOWN:] else []
        )
        return ["", *(f"| {' | '.join(map(text, line))} |" for line in lines), *cut]

    lines = [f"### What changed from {text(diff.old.name)} to {text(diff.new.name)}", ""]
    lines += [f"- {text(sentence)}" for sentence in _sentences(diff, gate)]
    lines += table(*_overview(diff, regions=True))
    if len(diff.changed):
        lines += [*table(*_classes(diff)), *table(*_moves(diff))]
    return "\n".join([*lines, "", "Ranges in brackets are 95 % intervals.", ""])


def sections(subjects: Sequence[Subject], models: Sequence[ModelContent]) -> list[Section]:
    """Each later model against the first, on the held-out samples."""
    first, diffs = subjects[0], {}
    for number, other in enumerate(subjects[1:], 1):
        try:
            diffs[number] = _of_subjects(first, other)
        except BoundaryLensError as error:
            other.notes.append(f"It is not set against {first.name}, because {error}.")
    if not diffs:
        return []
    split = first.held_out_split
    # Now, within the budget and before the user's model can train on.
    planes = {number: _planes(diffs[number]) for number in list(diffs)[:_WITH_PLANES]}

    def view(place: int, number: int) -> tuple[markup.Scope, markup.Html]:
        scope: markup.Scope = {"models": [number, *[0] * (place == 0)], "split": split}
        shared = models[number].export_cells(split)
        shown = body(diffs[number], shared=shared, planes=planes.get(number, []))
        return scope | {"last": True}, shown

    found = [_finding(diff, number, models[0].samples) for number, diff in diffs.items()]
    # Whoever gives several models asks this first, so the weightiest diff leads the findings.
    worst = max(found, key=lambda each: (each.level == "act", each.stake))
    found = [replace(each, level="act", stake=1) if each is worst else each for each in found]
    numbers = [diff.to_dict() for diff in diffs.values()]
    return [
        Section("diffs", lambda: markup.scoped(starmap(view, enumerate(diffs))), numbers, found)
    ]


def _finding(diff: Diff, number: int, samples: str) -> Finding:
    claim, evidence = say.claim_and_evidence(diff, samples)
    details = list(say.details(diff, diff.shifts))
    is_harmed = diff.accuracy_change.high < 0 or bool(say.losing_classes(diff))
    step = (
        f"Look at the samples that it gets wrong now before you let it replace {diff.old.name}."
        if is_harmed
        else f"To let it replace {diff.old.name}, set your limits with boundarylens diff "
        "--max-drop and --max-class-drop."
    )
    return Finding(
        "changes",
        number,
        claim,
        " ".join([evidence, *details[:1]]),
        step,
        {"at": "changes"},
        "act" if is_harmed else "info",
        len(diff.regressed) / len(diff),
        detail=" ".join(details[1:]),
    )


@dataclass(frozen=True, eq=False, repr=False)
class _InReport(Diff):
    """It numbers the samples as the report's other views do; a run stores them shuffled."""

    first: Subject = field(kw_only=True)

    def _can_ask_again(self) -> bool:
        return bool(self.models)  # a report asks at once

    def sample_table(self) -> pd.DataFrame:
        table = _shown_samples(self).assign(index=self.first.held_out.indices[self.changed])
        if self.first.measured is self.first.viewed:
            found = list(map(self.first.sources(self.first.held_out_split).of, table["index"]))
            table = table.assign(row=[row for row, _ in found], file=[file for _, file in found])
        return table


def _of_subjects(*subjects: Subject) -> Diff:
    old, new = (each.held_out for each in subjects)
    samples = [each.held_out_samples for each in subjects]
    prints = {each.fingerprint() for each in samples if each is not None}
    is_same = same_labels(old.labels, new.labels) and np.array_equal(old.indices, new.indices)
    if len(prints) > 1 or not is_same:
        raise BoundaryLensError("the two were measured on different samples (pass --data)")
    answers = in_one_numbering([Answers.of(each.name, each.held_out) for each in subjects])
    models = [each.classifier for each in subjects if each.classifier]
    given = answers[0], answers[1], samples[0] or samples[1], None, models if models[1:] else ()
    return _InReport(*given, first=subjects[0])
