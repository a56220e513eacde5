"""Why samples crossed between two classes: the boundary moved one way, or they jittered."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from boundarylens.data.arrays import Array
from boundarylens.questions.changes.changes import Changes
from boundarylens.results.intervals import Interval, median_interval

_FEWEST_CROSSINGS, _FEWEST_NEAR = 4, 40
_SURE, _LIKELY = 0.002, 0.02  # for the sign tests, since several pairs are looked at
_ONE_WAY = 0.5  # of the jitter: from here on, over three samples cross for each that comes back
_LOPSIDED = 3


@dataclass(frozen=True, eq=False)
class Shift:
    """`crossed` samples went from the first of `classes` to the second, and `returned` came back.

    `size` is how much more the new model favours the second class at the boundary, in the old
    model's logits, and `jitter` the standard deviation of that between samples. Both are None for
    models without scores. `gaps` has both models' logit gap toward the second class for `rows`.
    """

    classes: tuple[int, int]
    kind: Literal["shift", "jitter", "unclear"]
    crossed: int
    returned: int
    size: float | None = None
    interval: Interval | None = None
    jitter: float | None = None
    rows: Array | None = None
    gaps: Array | None = None


def shifts(changes: Changes, count: int = 8) -> list[Shift]:
    """Of the pairs between which most samples moved."""
    moves = np.column_stack([changes.old.predictions, changes.new.predictions])[changes.changed]
    pairs, totals = np.unique(np.sort(moves, axis=1), axis=0, return_counts=True)
    order = np.argsort(-totals, kind="stable")[:count]
    return [_shift(changes, *pairs[n].tolist()) for n in order]


def _shift(changes: Changes, a: int, b: int) -> Shift:
    old, new = changes.old, changes.new
    crossed, returned = (
        int(np.sum((old.predictions == i) & (new.predictions == j))) for i, j in ((a, b), (b, a))
    )
    if returned > crossed:
        return _shift(changes, b, a)
    by_chance = stats.binomtest(crossed, crossed + returned).pvalue
    both_ways = returned >= 2 and crossed <= _LOPSIDED * returned
    if (
        old.logits is None
        or new.logits is None
        or np.isnan(old.logits[0] + new.logits[0])[[a, b]].any()
    ):
        lopsided = by_chance < _SURE and not both_ways
        return Shift(
            (a, b), "shift" if lopsided else "jitter" if both_ways else "unclear", crossed, returned
        )
    rows = np.flatnonzero(np.isin(old.predictions, (a, b)) | np.isin(new.predictions, (a, b)))
    gaps = np.array(
        [each[rows, b] - each[rows, a].astype(float) for each in (old.logits, new.logits)]
    )
    # Another temperature stretches every gap without moving the boundary.
    before, after = gaps[0], gaps[1] * (gaps[0].std() / gaps[1].std() if gaps[1].std() else 1)
    # Nearness is judged by both models alike, or noise alone would look like a pull to the middle.
    near = np.argsort(np.abs(before + after))[: max(_FEWEST_NEAR, 3 * (crossed + returned))]
    moved = (after - before)[near]
    size, jitter = float(np.median(moved)), float(stats.median_abs_deviation(moved, scale="normal"))
    sure = stats.binomtest(int(np.sum(moved > 0)), len(moved)).pvalue < _SURE
    kind: Literal["shift", "jitter", "unclear"] = "unclear"
    if sure and by_chance < _LIKELY and size >= _ONE_WAY * jitter and not both_ways:
        kind = "shift"
    elif both_ways or (crossed + returned >= _FEWEST_CROSSINGS and abs(size) < _ONE_WAY * jitter):
        kind = "jitter"
    return Shift((a, b), kind, crossed, returned, size, median_interval(moved), jitter, rows, gaps)
