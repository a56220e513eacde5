"""Whether a new two-class model ranks the samples worse, or only draws its line elsewhere."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special, stats

from boundarylens.data.arrays import Array
from boundarylens.questions.changes.changes import Changes
from boundarylens.results.intervals import Z
from boundarylens.results.paired import corrected_z, paired_interval
from boundarylens.results.thresholds import log_odds

Kind = Literal["worse", "better", "threshold", "same", "unclear"]

_FEWEST = 10  # of each class
_MOST_TOLERANCE, _LEAST_TOLERANCE = 0.01, 0.002  # of the AUC, for what counts as the same
_STRICT = corrected_z(10)
_SEEDS_TRADE = 0.03  # of a class's recall
_LEFT_OVER = 1 / 3  # of the loss in recall, which another threshold may fail to undo


@dataclass(frozen=True)
class Ranking:
    """How well two models put the samples of the class `positive` above the others.

    `old` and `new` are the areas under their ROC curves (AUC), and `low` and `high` the interval of
    new minus old. `kind` is "worse" or "better" if that is clearly past `tolerance`. If a loss past
    it is ruled out, it is "threshold" where moving the new model's threshold undoes a clear change
    in how often `positive` is predicted, and "same" where there is no such change.

    At `matching_threshold` the new model predicts `positive` as often as the old one does, and then
    has the recall `matched_recall` of it. Both are None unless that share has clearly changed,
    and the first also if the model's scores are not the logits of its probabilities.
    """

    kind: Kind
    positive: int
    old: float
    new: float
    low: float
    high: float
    tolerance: float
    matching_threshold: float | None = None
    matched_recall: float | None = None


def ranking(changes: Changes) -> Ranking | None:
    """None unless both models score two classes, and there are some labelled samples of each."""
    old, new = changes.old.logits, changes.new.logits
    if old is None or new is None or len(changes.class_names) != 2 or not changes.has_labels:
        return None
    positive = changes.new.second
    leads = np.array(
        [each[:, positive] - each[:, 1 - positive].astype(float) for each in (old, new)]
    )
    is_positive = changes.labels == positive
    rows = slice(None) if changes.independent is None else changes.independent
    if np.isnan(leads).any() or np.bincount(is_positive[rows], minlength=2).min() < _FEWEST:
        return None
    areas, spread = paired_areas(leads, is_positive)
    if changes.originals:  # copies are no evidence
        spread = max(spread, paired_areas(leads[:, rows], is_positive[rows])[1])
    change = float(areas[1] - areas[0])
    tolerance = float(np.clip((1 - areas[0]) / 2, _LEAST_TOLERANCE, _MOST_TOLERANCE))
    kind: Kind = "same" if change - Z * spread > -tolerance else "unclear"
    if abs(change) > max(tolerance, _STRICT * spread):
        kind = "worse" if change < 0 else "better"
    matching = recall = None
    if _has_moved(changes) and (cut := _matching_cut(changes, leads[1])) is not None:
        if changes.new.has_probabilities:
            matching = float(special.expit(cut + log_odds(changes.new.threshold or 0.5)))
        recall = float(np.mean(leads[1][is_positive] > cut))
        if kind == "same":
            kind = "threshold" if _is_undone(changes, leads[1] > cut) else "unclear"
    elif kind == "same" and _has_moved(changes):
        kind = "unclear"
    interval = change - Z * spread, change + Z * spread
    before, after = areas.tolist()
    return Ranking(kind, positive, before, after, *interval, tolerance, matching, recall)


def paired_areas(scores: Array, is_positive: Array) -> tuple[Array, float]:
    """Two rows' AUC, and the standard error of their difference (DeLong et al., 1988).

    >>> scores = np.array([[1.0, 2, 3, 4], [1, 3, 2, 4]])
    >>> paired_areas(scores, np.array([False, False, True, True]))[0].tolist()
    [1.0, 0.75]
    """
    ranks = stats.rankdata(scores, axis=1)
    # A small sample may lack the cases that the models rank apart, so one is allowed for.
    unseen = min(0.5, np.abs(ranks[1] - ranks[0]).max() / len(is_positive))
    variance = 0.0
    for own in (~is_positive, is_positive):
        outranked = (ranks[:, own] - stats.rankdata(scores[:, own], axis=1)) / np.sum(~own)
        variance += np.var(outranked[1] - outranked[0], ddof=1) / own.sum()
        variance += (unseen / own.sum()) ** 2
    return outranked.mean(axis=1), float(np.sqrt(variance))


def _has_moved(changes: Changes) -> bool:
    """Whether clearly more samples crossed one way, and more than seeds usually trade."""
    own = changes.originals or changes
    crossed = np.bincount(own.new.predictions[own.changed], minlength=2)
    low, high = paired_interval(crossed[0], crossed[1], len(own), _STRICT)
    return bool((low > 0 or high < 0) and np.abs(changes.recall.change).max() > _SEEDS_TRADE)


def _matching_cut(changes: Changes, leads: Array) -> float | None:
    """Between the two scores that leave the nearest number of samples above, as ties allow."""
    values, counts = np.unique(leads, return_counts=True)
    wanted = np.sum(changes.old.predictions != changes.new.second)
    if len(values) < 2 or wanted in (0, len(leads)):
        return None
    misses = np.abs(counts.cumsum()[:-1] - wanted)
    place, now = misses.argmin(), abs(np.sum(leads <= 0) - wanted)
    return float(values[place : place + 2].mean()) if misses[place] <= _LEFT_OVER * now else None


def _is_undone(changes: Changes, says_positive: Array) -> bool:
    """Curves of equal area may cross, so the matching threshold is put to the test."""
    is_right = says_positive == (changes.labels == changes.new.second)
    recalls = np.bincount(changes.labels, is_right) / changes.recall.count
    before = np.bincount(changes.labels, changes.old.predictions == changes.labels)
    left = np.max(before / changes.recall.count - recalls)
    return bool(left <= _LEFT_OVER * np.abs(changes.recall.change).max())
