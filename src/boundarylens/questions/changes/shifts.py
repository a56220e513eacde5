"""Why samples crossed between two classes: the boundary moved, they jittered, or neither."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from boundarylens.data.arrays import Array
from boundarylens.questions.changes.changes import Changes
from boundarylens.results.intervals import Interval, median_interval

Kind = Literal["shift", "lopsided", "jitter", "scatter", "unclear"]

_FEWEST_NEAR, _FEWEST_FOR_JITTER = 40, 200
_SURE, _LIKELY = 0.002, 0.02  # for the sign tests, since several pairs are looked at
_ONE_WAY = 0.5  # of the jitter: from here on, over three samples cross for each that comes back
_LOPSIDED = 3
_RELATED = 0.5  # the least correlation of the two models' gaps at which one is the other, moved
_EVEN_SHARE, _EVEN_MEAN = 2 / 3, 0.3  # either means about two crossings for each that comes back
_MOST_JITTERED = 0.2  # of a pair's samples


@dataclass(frozen=True, eq=False)
class Shift:
    """`crossed` samples went from the first of `classes` to the second, and `returned` came back.

    `kind` is "shift" if the whole boundary moved, and "lopsided" if more went one way for any other
    reason. It is "jitter" if the moves are shown to be even, few and harmless, "scatter" if they go
    both ways but are many or harmful, and otherwise "unclear".

    `size` is how much more the new model favours the second class at the boundary, in the old
    model's logits, and `jitter` the standard deviation of that between samples. Both are None for
    models without scores. `gaps` has both models' logit gap toward the second class for `rows`.
    """

    classes: tuple[int, int]
    kind: Kind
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
    rows = np.flatnonzero(np.isin(old.predictions, (a, b)) | np.isin(new.predictions, (a, b)))
    signs = stats.binomtest(crossed, crossed + returned)
    is_one_way = crossed > _LOPSIDED * returned or returned < 2
    is_even = signs.proportion_ci(0.9).high < _EVEN_SHARE

    def kind(is_shift: bool, is_even: bool) -> Kind:
        if is_shift and is_one_way and signs.pvalue < _LIKELY:
            return "shift"
        if signs.pvalue < _SURE:
            return "lopsided"
        if is_one_way or not is_even or signs.pvalue < _LIKELY:
            return "unclear"
        is_slight = crossed + returned <= _MOST_JITTERED * len(rows)
        return "jitter" if is_slight and not _is_harmful(changes, a, b) else "scatter"

    if (
        old.logits is None
        or new.logits is None
        or np.isnan(old.logits[0] + new.logits[0])[[a, b]].any()
    ):
        is_shift = signs.pvalue < _SURE and len(np.unique(new.predictions)) > 1
        return Shift((a, b), kind(is_shift, is_even), crossed, returned)
    gaps = np.array(
        [each[rows, b] - each[rows, a].astype(float) for each in (old.logits, new.logits)]
    )
    # Another temperature stretches every gap without moving the boundary.
    before, after = gaps[0], gaps[1] * (gaps[0].std() / gaps[1].std() if gaps[1].std() else 1)
    # Nearness is judged by both models alike, or noise alone would look like a pull to the middle.
    by_nearness = (after - before)[np.argsort(np.abs(before + after))]
    moved = by_nearness[: max(_FEWEST_NEAR, 3 * (crossed + returned))]
    size, jitter = float(np.median(moved)), float(stats.median_abs_deviation(moved, scale="normal"))
    sure = stats.binomtest(int(np.sum(moved > 0)), len(moved)).pvalue < _SURE
    is_related = gaps.std(axis=1).all() and np.corrcoef(gaps)[0, 1] >= _RELATED
    is_even |= len(rows) > 2 and _is_centred(by_nearness[: max(_FEWEST_FOR_JITTER, len(moved))])
    found = kind(sure and is_related and size >= _ONE_WAY * jitter, is_even)
    return Shift((a, b), found, crossed, returned, size, median_interval(moved), jitter, rows, gaps)


def _is_centred(moves: Array) -> bool:
    """Two one-sided tests at 5 %, which a few large moves one way also fail."""
    reach = abs(moves.mean()) + stats.t.ppf(0.95, len(moves) - 1) * stats.sem(moves)
    return bool(reach < _EVEN_MEAN * stats.median_abs_deviation(moves, scale="normal"))


def _is_harmful(changes: Changes, a: int, b: int) -> bool:
    """Whether clearly more of the samples that moved between the two regressed than were fixed."""
    if not changes.has_labels:
        return False
    between = np.isin(changes.old.predictions, (a, b)) & np.isin(changes.new.predictions, (a, b))
    lost, won = (int(between[rows].sum()) for rows in (changes.regressed, changes.fixed))
    return lost > won and stats.binomtest(lost, lost + won).pvalue < _SURE
