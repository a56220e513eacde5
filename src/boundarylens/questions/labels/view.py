"""The view of suspect labels, for a report and for a page of its own."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas
from boundarylens.plot.curves import series_color
from boundarylens.questions.labels.ranking import COLUMNS, Ranking, Suspects
from boundarylens.report import markup
from boundarylens.report.markup import Html, tag
from boundarylens.report.payload import Payload

_WIDTH, _HEIGHT = 130, 30
_CHANGES = 7
IN_A_REPORT = 48


def view(found: Mapping[int, Sequence[Suspects]], _: Payload) -> Html:
    def of_model(splits: Sequence[Suspects]) -> Html:
        links = [_export(each, share) for each in splits]
        return suspects_html([each.ranking for each in splits], None, links, share)

    share = min(1, 2 / len(found))
    return markup.scoped(({"models": [number]}, of_model(each)) for number, each in found.items())


def numbers(found: Mapping[int, Sequence[Suspects]]) -> dict[str, Any]:
    first = {each.ranking.split: each.ranking.numbers(IN_A_REPORT) for each in found.get(0, ())}
    return {"suspect_labels": first} if found else {}


def _command(ranking: Ranking) -> str:
    return "boundarylens labels" + " --split test" * (ranking.split == "test")


def _export(found: Suspects, share: float) -> Html:
    ranking = found.ranking
    records = (dict(zip(COLUMNS, row)) for row in ranking.table())
    cells = (each | {"prediction": found.predicted.get(each["index"])} for each in records)
    return markup.export(
        f"suspects-{ranking.split}.csv",
        found.shared,
        markup.with_inputs(cells, ranking.samples, ranking.places),
        total=len(ranking),
        more=f"{_command(ranking)} -o suspects.csv",
        share=share / 2,
    )


def suspects_html(
    rankings: Sequence[Ranking], shown: int | None, exports: Sequence[Html], share: float
) -> Html:
    """`shown` cards for each split, or all the likely wrong ones, beside its link in `exports`."""
    first = rankings[0]
    over_epochs = len(first.epochs) > 1
    parts = [
        markup.note(
            "The most suspect come first. A hard sample can look like a wrong label, so check each "
            "before you change it. The margin is the label's logit minus the highest other one"
            + (", out of fold" if first.folds else "")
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
        rows = (
            (f"{a} \N{RIGHTWARDS ARROW} {b}", count / changes[0][2], f"{count:,}")
            for a, b, count in changes
        )
        summary.append(markup.bars("The commonest suggested changes", rows))
    parts += [tag("div", *summary, class_="columns")] if summary else []
    return markup.joined(
        [*parts, *(_gallery(each, shown, link, share) for each, link in zip(rankings, exports))]
    )


def suspects_sheet(ranking: Ranking, shown: int) -> Html:
    """On a page of its own, the pictures need not scroll."""
    link = markup.csv_link(f"suspects-{ranking.split}.csv", COLUMNS, ranking.table())
    return markup.joined(
        [
            tag("style", ".gallery { max-height: none }"),
            suspects_html([ranking], shown, [link], math.inf),
        ]
    )


def _gallery(ranking: Ranking, shown: int | None, link: Html, share: float) -> Html:
    count = min(shown or max(IN_A_REPORT, ranking.estimated_count), len(ranking))
    missing = np.count_nonzero(ranking.places[:count] < 0) if ranking.samples else count
    pictures = f"Pass the data to see the inputs of {missing:,} of them." if missing else ""
    return markup.gallery(
        ranking.headline,
        (_card(ranking, rank) for rank in range(count)),
        tag("span", pictures, class_="note"),
        link,
        total=len(ranking),
        more=f"{_command(ranking)} --top N -o suspects.html",
        share=share,
    )


def _card(ranking: Ranking, rank: int) -> Html:
    names, margins = ranking.class_names, ranking.margins[rank]
    given, suggested = names[ranking.labels[rank]], names[ranking.suggested[rank]]
    samples = ranking.samples if ranking.places[rank] >= 0 else None
    lines: list[object] = [
        f"given: {given}",
        f"suggested: {suggested}" if given != suggested else "no other class is likelier",
        _sparkline(ranking.epochs, margins) if len(margins) > 1 else f"margin {margins[0]:.2f}",
    ]
    own = ranking.ids.record(rank)
    if own["file"] and (samples is None or samples.kind != "image"):
        lines.append(own["file"])
    title = f"{rank + 1}. Row {own['row']}"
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


def suspect_margins(ranking: Ranking) -> Axes:
    """The quartiles of the margin, for the likely wrong labels and for the rest."""
    figure = canvas.new_figure(5.6, 3.4)
    ax, bars = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    groups = np.split(ranking.margins, [ranking.estimated_count])
    for name, margins, number in zip(("likely wrong", "the rest"), groups, (1, 0)):
        low, middle, high = np.percentile(margins, (25, 50, 75), axis=0)
        ax.plot(ranking.epochs, middle, color=series_color(number), label=name)
        ax.fill_between(ranking.epochs, low, high, color=series_color(number), alpha=0.2, lw=0)
    ax.legend(prop=canvas.font(), frameon=False)
    ax.axhline(0, color="0.4", ls=":", lw=1)
    bars.bar(ranking.epochs, ranking.weights, 0.8 * np.diff(ranking.epochs).min(), color="0.5")
    bars.xaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.label_axes(ax, "", "margin")
    canvas.label_axes(bars, "epoch", "weight")
    return ax
