"""Whether a new model is worse than the old one by more than another seed of the old would be.

Two equally good models trade samples between classes, and on enough samples every such trade is
significant. So a fall is harm only where it is clearly past what seeds usually do.
"""

from dataclasses import dataclass

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.questions.changes.changes import Changes
from boundarylens.results.paired import corrected_z

USUAL_DROP, USUAL_CLASS_DROP = 0.01, 0.05  # the limits, where the user has set none
_SEEDS_DROP, _SEEDS_CLASS_DROP = 0.005, 0.03  # which a fall must clearly exceed
_LEAST_F1_DROP, _NO_TRADE = 0.03, 0.25
_SIZEABLE_DROP, _SIZEABLE_CLASS_DROP = 0.05, 0.5
_STRICTER = 10  # times the 95 % intervals, which leaves each of the two tests 0.25 %
_LEFT_OF_LOST, _RAREST = 0.1, 3
_FEWEST_PEERS, _TRIMMED = 5, 2


@dataclass(frozen=True)
class Harm:
    """It is true if `accuracy`, or the recall of some `classes`, fell by more than seeds explain.

    Of the `lost` ones among them, next to nothing is found any more. The worst come first.
    It is also true if that happened in one `group` of the samples.
    """

    accuracy: bool
    classes: tuple[int, ...]
    lost: tuple[int, ...]
    group: bool = False

    def __bool__(self) -> bool:
        return self.accuracy or self.group or bool(self.classes)


def harm(changes: Changes) -> Harm:
    errors = float(np.mean(changes.old.predictions != changes.labels))
    high = changes.accuracy.interval_at(corrected_z(_STRICTER))[1]
    # Half a point is a large fall for a model that makes hardly any errors.
    fell = high < -min(_SEEDS_DROP, errors / 2) and -changes.accuracy.change > min(
        USUAL_DROP, errors
    )
    recall, table = changes.recall, changes.class_table()
    strict = corrected_z(_STRICTER * int(np.count_nonzero(recall.count)))
    before, after = (table[f"recall_{key}"].to_numpy() for key in ("old", "new"))
    f1_old, f1_new = (
        2 * found * recall.count / np.maximum(recall.count + table[f"predicted_{key}"], 1)
        for found, key in ((before, "old"), (after, "new"))
    )
    # A class that the old model named too often gives up recall and is none the worse for it.
    is_worse = np.asarray(f1_old - f1_new > _LEAST_F1_DROP) | (
        (recall.change < -_NO_TRADE) & (np.nansum(recall.change) < 0)
    )
    is_lost = (after <= _LEFT_OF_LOST * before) & (recall.interval_at(strict)[1] < 0)
    # Seeds disagree more about a rare class.
    rarity = np.clip(np.sqrt(recall.count.mean() / np.maximum(recall.count, 1)), 1, _RAREST)
    is_clear = recall.interval_at(strict * _trading(changes))[1] < -_SEEDS_CLASS_DROP * rarity
    is_harmed = is_worse & (is_lost | is_clear) & (recall.change < -USUAL_CLASS_DROP)
    classes = _worst_first(changes, is_harmed)
    return Harm(bool(fell), classes, tuple(index for index in classes if is_lost[index]))


def _trading(changes: Changes) -> float:
    """How many times as far as chance explains the classes fall, leaving out the worst two."""
    recall = changes.originals.recall if changes.originals else changes.recall
    net, flips = recall.regressed - recall.fixed, recall.regressed + recall.fixed
    usual = np.sort((net**2 / (flips + 1))[(net >= 0) & (recall.count > 0)])[:-_TRIMMED]
    if np.count_nonzero(recall.count) < _FEWEST_PEERS or not len(usual):
        return 1.0
    untrimmed = usual.mean() * min(1.5, 1 + 5 / len(usual))  # leaving out the largest shrinks it
    return float(np.sqrt(max(1, untrimmed)))


def _worst_first(changes: Changes, chosen: Array) -> tuple[int, ...]:
    return tuple(sorted(np.flatnonzero(chosen).tolist(), key=lambda c: changes.recall.change[c]))


def moving_classes(changes: Changes) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Those whose recall fell, and those in which it rose, by more than chance explains."""
    strict = corrected_z(int(np.count_nonzero(changes.recall.count)))
    low, high = changes.recall.interval_at(strict)
    return _worst_first(changes, high < 0), _worst_first(changes, low > 0)[::-1]


def only_answer(changes: Changes) -> int | None:
    """The class that a dead new model gives to every sample, where the old one gave several."""
    old, new = (np.unique(each.predictions) for each in (changes.old, changes.new))
    return int(new[0]) if len(new) == 1 < len(old) else None


def rules_out_large_falls(changes: Changes) -> bool:
    """Whether the samples are enough that finding no harm says something."""
    lows = changes.recall.interval[0][changes.recall.count > 0]
    is_narrow = changes.accuracy.interval[0] > -_SIZEABLE_DROP
    return bool(is_narrow and (lows > -_SIZEABLE_CLASS_DROP).all())
