"""The view of suspect labels, for a report and for a page of its own."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.diagnosis.suspects import COLUMNS, Ranking
from boundarylens.plot.learning import suspect_margins
from boundarylens.report import markup
from boundarylens.report.markup import Html, tag

_WIDTH, _HEIGHT = 130, 30
_CHANGES = 7


def suspects_html(rankings: Sequence[Ranking], shown: int, exports: Sequence[Html]) -> Html:
    """`shown` cards for each split, beside its link in `exports`."""
    first = rankings[0]
    over_epochs = len(first.epochs) > 1
    parts = [
        markup.note(
            "The most suspect come first. A hard sample can look like a wrong label, so check each "
            "before you change it. The margin is the label's logit minus the highest other one"
            + (
                f"; each curve follows it from epoch {first.epochs[0]:g} to {first.epochs[-1]:g}, "
                "and below the dotted line the model predicts another class."
                if over_epochs
                else "."
            )
        ),
    ]
    summary = []
    if over_epochs and 0 < first.estimated_count < len(first):
        caption = (
            "The median margin and the middle half of the samples. A memorised label starts below "
            "zero and is pulled above it. The bars show how much each epoch counts in the ranking."
        )
        summary.append(markup.figure(partial(suspect_margins, first), caption))
    if changes := first.commonest_changes()[:_CHANGES]:
        header = ["given", "suggested", "samples"]
        summary.append(markup.table(header, changes, "The commonest suggestions"))
    parts += [tag("div", *summary, class_="columns")] if summary else []
    return markup.joined(
        [*parts, *(_gallery(each, shown, link) for each, link in zip(rankings, exports))]
    )


def suspects_sheet(ranking: Ranking, shown: int) -> Html:
    """On a page of its own, the pictures need not scroll."""
    link = markup.csv_link(f"suspects-{ranking.split}.csv", COLUMNS, ranking.table())
    return markup.joined(
        [tag("style", ".gallery { max-height: none }"), suspects_html([ranking], shown, [link])]
    )


def _gallery(ranking: Ranking, shown: int, link: Html) -> Html:
    count = min(shown, len(ranking))
    missing = np.count_nonzero(ranking.places[:count] < 0) if ranking.samples else count
    pictures = f" Pass the data to see the inputs of {missing} of them." if missing else ""
    extent = tag("span", f"The first {count:,} are shown.{pictures}", class_="note")
    cards = (_card(ranking, rank) for rank in range(count))
    return markup.gallery(ranking.headline, cards, extent, link)


def _card(ranking: Ranking, rank: int) -> Html:
    names, margins = ranking.class_names, ranking.margins[rank]
    given, suggested = names[ranking.labels[rank]], names[ranking.suggested[rank]]
    samples = ranking.samples if ranking.places[rank] >= 0 else None
    lines: list[object] = [
        f"given: {given}",
        f"suggested: {suggested}" if given != suggested else "no other class is likelier",
        _sparkline(ranking.epochs, margins) if len(margins) > 1 else f"margin {margins[0]:.2f}",
    ]
    if ranking.files is not None and (samples is None or samples.kind != "image"):
        lines.append(ranking.files[rank])
    title = f"{rank + 1}. Row {ranking.rows[rank]}"
    return markup.sample_card(samples, int(ranking.places[rank]), title, *lines)


def _sparkline(epochs: Array, margins: Array) -> Html:
    low, high = min(margins.min(), -1), max(margins.max(), 1)
    xs = np.interp(epochs, (epochs[0], epochs[-1]), (1, _WIDTH - 1))
    *ys, zero = np.interp([*margins, 0], (low, high), (_HEIGHT - 1, 1))
    text = f"The margin goes from {margins[0]:.1f} to {margins[-1]:.1f}."
    points = " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(xs, ys))
    pen = "fill: none; stroke: currentColor;"
    return tag(
        "svg",
        tag("title", text),
        tag("path", d=f"M0 {zero:.1f}H{_WIDTH}", style=f"{pen} stroke-dasharray: 1 3"),
        tag("polyline", points=points, style=f"{pen} stroke-width: 1.5"),
        style=f"width: {_WIDTH}px; height: {_HEIGHT}px",
        role="img",
    )
