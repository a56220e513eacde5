"""A run's curves over its epochs, and the classes that pay."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas
from boundarylens.plot.curves import panel_grid, series_color
from boundarylens.questions.health.findings import change_text
from boundarylens.questions.health.result import Checkup, PairCurve, Story
from boundarylens.questions.health.verdict import Curves
from boundarylens.report import markup
from boundarylens.report.payload import Payload
from boundarylens.results.wording import SPLIT_WORDS


def view(found: Checkup, _: Payload) -> markup.Html:
    return markup.scoped(
        ({"models": [n], "last": False, "wholeRun": True}, _html(each))
        for n, each in found.stories.items()
    )


def _html(story: Story) -> markup.Html:
    found = story.health
    marks = {} if found is None else {"best": float(story.epochs[found.best])}
    if found and found.onset is not None and found.onset != found.best:
        marks["least test loss"] = float(story.epochs[found.onset])
    counts = " and ".join(
        f"{len(each.labels):,} {SPLIT_WORDS[split]}" for split, each in story.curves.items()
    )
    caption = f"These are the curves of {story.name} on {counts} samples, without augmentation."
    if story.pair:
        caption += " Overlap is the share of the worst pair's samples among the other class."
    draw = partial(_curves, story.epochs, story.curves, story.pair, marks)
    parts = [markup.figure(draw, caption)]
    if found and found.paying:
        rows = [
            (story.class_names[c], change_text(found, each)) for c, each in found.paying.items()
        ]
        header = ["class", f"change in test {'recall' if found.fell else 'loss'}"]
        parts.append(markup.table(header, rows, f"Classes that pay in {story.name}"))
    return markup.joined(parts)


def _curves(
    epochs: Array, curves: Mapping[str, Curves], pair: PairCurve | None, marks: Mapping[str, float]
) -> Figure:
    """`marks` are named epochs. The untrained network is left out, as it would flatten the rest."""
    panels = panel_grid(3 if pair else 2, None)
    shown = epochs >= min([*marks.values(), *epochs[epochs > 0]])
    for number, (split, each) in enumerate(curves.items()):
        style: Any = {"color": series_color(number), "label": SPLIT_WORDS[split]}
        panels[0].plot(epochs[shown], 100 * each.accuracy[shown], **style)
        panels[1].plot(epochs[shown], each.loss[shown], **style)
    labels = ["accuracy (%)", "cross-entropy loss", "overlap in training (%)"]
    if pair:
        at, overlap = np.array([*pair.overlaps.items()]).T
        later = at >= epochs[shown][0]
        panels[2].plot(at[later], 100 * overlap[later], color=series_color(0))
        panels[2].set_ylim(bottom=0)
    for ax, label, title in zip(panels, labels, ("", "", pair.title if pair else "")):
        for (name, epoch), dashes in zip(marks.items(), ("--", ":")):
            ax.axvline(epoch, color="0.4", ls=dashes, lw=1, label=f"{name}: epoch {epoch:g}")
        canvas.label_axes(ax, "epoch", label, canvas.plain(title, 36))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.side_legend(panels[0].figure, list(panels[0].lines))
    return panels[0].figure
