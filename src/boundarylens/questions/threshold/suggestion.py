"""The threshold for a cost ratio or a wanted recall: one half chooses it, and the other checks it.

report/assets/threshold_rules.js follows the same rules for a goal that is typed into the page.
"""

from dataclasses import dataclass

import numpy as np

from boundarylens.questions.threshold.curve import CHECKING, CHOOSING, Curve, Outcome, Share
from boundarylens.results.intervals import Z, proportion_intervals


@dataclass(frozen=True)
class Suggestion:
    """`checked` is its outcome on the other half, and `now` that of the present predictions there.

    For a `cost_ratio`, `saving` is how much less it costs there, in false positives. A wanted
    `recall` `is_assured` if the choosing half was enough to expect it with confidence.
    """

    position: int
    checked: Outcome
    now: Outcome
    cost_ratio: float | None = None
    saving: Share | None = None
    recall: float | None = None
    is_assured: bool | None = None


def for_cost(curve: Curve, ratio: float) -> Suggestion:
    """A miss costs `ratio` false positives.

    For calibrated probabilities 1 / (1 + ratio) is best, and needs no samples. The cheapest of many
    thresholds is partly luck, so it is taken only if it beats that by a standard error.
    """
    false, found = curve.reaching[CHOOSING].sum(axis=1)
    cost, away = false - ratio * found, np.abs(curve.thresholds - 1 / (1 + ratio))
    usual, best = int(away.argmin()), int(np.lexsort((away, cost))[0])
    variance = abs(false[best] - false[usual]) + ratio**2 * abs(found[best] - found[usual])
    position = best if cost[usual] - cost[best] > np.sqrt(variance) else usual
    return Suggestion(position, *_checked(curve, position), ratio, _saving(curve, position, ratio))


def for_recall(curve: Curve, wanted: float) -> Suggestion:
    """The highest threshold whose recall has its whole interval at `wanted` or above."""
    found = curve.reaching[CHOOSING, 1].sum(axis=0)
    is_enough = proportion_intervals(found, curve.counts[CHOOSING, 1].sum())[0] >= wanted
    position = int(np.flatnonzero(is_enough if is_enough.any() else found == found[0])[-1])
    is_assured = bool(is_enough.any())
    return Suggestion(position, *_checked(curve, position), recall=wanted, is_assured=is_assured)


def _checked(curve: Curve, position: int) -> tuple[Outcome, Outcome]:
    return curve.outcome(position, CHECKING), curve.outcome(None, CHECKING)


def _saving(curve: Curve, position: int, ratio: float) -> Share:
    """Paired: only the samples whose prediction changes count, and one more might have."""
    reaching, now = curve.reaching[CHECKING, ..., position], curve.counts[CHECKING].sum(axis=2)
    added, dropped, worth = reaching[:, 0], now[:, 1] - reaching[:, 1], np.array([-1, ratio])
    value = float(worth @ (added - dropped))
    error = Z * float(np.sqrt(worth**2 @ (added + dropped) + max(1, ratio) ** 2))
    return Share(value, value - error, value + error)
