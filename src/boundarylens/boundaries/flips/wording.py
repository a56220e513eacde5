"""A flip in words that flip the model when they are typed in."""

from typing import Any

import numpy as np

from boundarylens.boundaries.flips.levers import Lever, changed
from boundarylens.boundaries.flips.rows import Rows
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples

Change = tuple[str, Any, Any]
_EXTRA_DIGITS = np.arange(6)


def worded(rows: Rows, samples: Samples) -> list[tuple[list[Change], str]]:
    """For each row its changes, the largest first, and the same in words."""
    levers, names = rows.levers, samples.column_names()
    is_bool = [getattr(each, "kind", "") == "b" for each in samples.dtypes or [None] * len(names)]
    points, (shown, digits) = rows.points(np.arange(len(rows.own)), rows.best), _roundest(rows)
    found = []
    for row, sizes in enumerate(levers.squared(rows.own, rows.best, levers.spread)):
        changes, words = [], []
        for n in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
            lever = levers.each[n]
            for column in lever.columns:
                cells = rows.inputs[row, column], points[row, column]
                before, after = (_plain(cell, lever, is_bool[column]) for cell in cells)
                if before == after:
                    continue
                changes.append((names[column], before, after))
                if lever.options is None:
                    before, after = (f"{v:,.{digits[row, n]}f}" for v in (before, shown[row, n]))
                words.append(f"{names[column]} {before} to {after}")
        found.append((changes, ", ".join(words)))
    return found


def _plain(cell: Any, lever: Lever, is_bool: bool) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if lever.options is None:
        return float(cell)
    if is_bool:
        return bool(cell)
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _roundest(rows: Rows) -> tuple[Array, Array]:
    """The values to print, and their decimals. A column that was never rounded gets the fewest
    that show the change and that the model confirms."""
    levers = rows.levers
    shown, decimals = rows.best.copy(), np.tile(levers.of("decimals"), (len(rows.own), 1))
    is_fine = changed(rows.own, rows.best) & ~levers.of("is_rounded")
    for extra in _EXTRA_DIGITS:
        if not len(which := np.flatnonzero(is_fine.any(axis=1))):
            break
        best, fine = rows.best[which], is_fine[which]
        move = np.where(fine, best - rows.own[which], 1)
        size = np.maximum(np.abs(move), levers.spread / 1000)
        digits = np.minimum(1 + extra - np.floor(np.log10(size)).astype(int), decimals[which])
        up, down = 10.0 ** np.maximum(digits, 0), 10.0 ** np.maximum(-digits, 0)
        steps = np.sign(move) * np.ceil(np.round(np.sign(move) * best * up / down, 9))
        tries = np.where(fine, steps * down / up + 0.0, best)
        fits: Any = (~fine | ((tries >= rows.low[which]) & (tries <= rows.high[which]))).all(axis=1)
        fits[fits] = predictions(rows.scores(which[fits], tries[fits])) == rows.target[which[fits]]
        shown[which[fits]], is_fine[which[fits]] = tries[fits], False
        decimals[which[fits]] = np.where(fine, np.maximum(digits, 0), decimals[which])[fits]
    return shown, decimals
