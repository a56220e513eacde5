"""The sample as a person sees it, with what carries it across, and its neighbours."""

import textwrap
from typing import Any

import numpy as np

from boundarylens.plot import canvas
from boundarylens.plot.strips import Strip, strips
from boundarylens.questions.explanation.evidence import Evidence
from boundarylens.questions.explanation.marked_text import draw_marked
from boundarylens.results.wording import cell_text

_TABLE_ROWS = 10
_TEXT_LINES, _LETTERS = 21, 76


def class_name(found: Evidence, index: int, limit: int = 14) -> str:
    return canvas.plain(found.class_names[index], limit)


def pictures(found: Evidence, panel: Any) -> None:
    sample, swap, names = found.samples.take([found.index]), found.swap, found.class_names
    captions = [f"taken for\n{names[found.prediction]}"]
    rows = [Strip("The sample", sample, captions)]
    if swap and swap.stands_out and swap.result is not None:
        images = np.concatenate([sample, sample, found.train.take([swap.donor]), swap.result])
        donor = f"{names[swap.target]}\n#{found.train.ids.row[swap.donor]}"
        captions += ["the part\nthat decides", donor, f"swapped, it is\n{names[swap.target]}"]
        marked = dict.fromkeys((1, 2), swap.mask[0])
        rows = [Strip("The sample, and what carries it across", images, captions, marked)]
    for each in found.neighbors:
        title = f"The nearest training samples of {names[each.class_index]}"
        numbers = [f"#{row}" for row in found.train.ids.row[each.rows]]
        rows.append(Strip(title, found.train.take(each.rows), numbers))
    strips(rows, panel)


def table(found: Evidence, panel: Any) -> None:
    names, boundary = found.samples.column_names(), found.crossed
    row, swap = found.samples.take([found.index])[0], found.swap
    changes: Any = np.flatnonzero((boundary.points[0] != row) & (row == row)) if boundary else []
    weights = swap.column_weights if swap else np.zeros(len(names))
    read = sorted(found.samples.shown_columns().values(), key=lambda column: -weights[column])
    places = list(dict.fromkeys([*changes, *read]))
    shown = places[:_TABLE_ROWS]
    columns = [
        (
            f"the sample,\ntaken for\n{class_name(found, found.prediction, 12)}",
            row,
        )
    ]
    if boundary:
        columns.append(
            (
                f"its flip,\ntaken for\n{class_name(found, boundary.target[0], 12)}",
                boundary.points[0],
            )
        )
    columns += [
        (f"nearest\n{class_name(found, e.class_index, 12)}", found.train.take(e.rows[:1])[0])
        for e in found.neighbors
    ]

    def cell(value: Any) -> str:
        return canvas.plain(cell_text(value), 11)

    ax = panel.add_subplot(xlim=(0, len(columns) + 1.3), ylim=(_TABLE_ROWS + 0.6, -2))
    ax.set_axis_off()
    ax.axhline(-0.1, color="0.6", linewidth=0.8)
    for place, (title, values) in enumerate(columns):
        ax.text(
            place + 2.25, -0.3, title, ha="right", va="bottom", weight="bold", **canvas.font(7.5)
        )
        for line, column in enumerate(shown):
            moves = place == 1 and line < len(changes)
            style = {"weight": "bold" if moves else "normal", "ha": "right", "va": "center"}
            ax.text(place + 2.25, line + 0.5, cell(values[column]), **style, **canvas.font())
    rest = [f"and {len(places) - len(shown):,} more"] * (len(places) > len(shown))
    for line, name in enumerate([*(names[column] for column in shown), *rest]):
        ax.text(0, line + 0.5, canvas.plain(name, 20), va="center", **canvas.font())


def texts(found: Evidence, panel: Any) -> None:
    words, line = found.words, 0.0
    width = _LETTERS if words else 2 * _LETTERS
    ax = panel.add_subplot(xlim=(0, width), ylim=(_TEXT_LINES, -1))
    ax.set_axis_off()

    def write(title: str, lines: list[str]) -> None:
        nonlocal line
        line -= 1
        # A line that overflowed would squeeze the axes, on which the words are placed by letters.
        for text in textwrap.wrap(title, width - 4):
            ax.text(0, line := line + 1, text, va="center", weight="bold", **canvas.font(9))
        for text in lines:
            ax.text(0, line := line + 1, text, va="center", **canvas.font(8.5))
        line += 1.5

    title = f"The sample, taken for {class_name(found, found.prediction, 30)}"
    if words:
        changed = (
            words.edits and f"; with the marked change it is {class_name(found, words.target, 24)}"
        )
        write(f"{title}{changed or ''}", [])
        line += draw_marked(ax, words, line - 0.3, width)
    else:
        text = canvas.plain(str(found.samples.take([found.index])[0]), 4 * width)
        write(title, textwrap.wrap(text, width))
    for each in found.neighbors:
        write(
            f"The nearest training samples of {class_name(found, each.class_index, 40)}",
            [canvas.plain(str(text), width + 10) for text in found.train.take(each.rows)],
        )
