"""Whether a change is larger than what training the old model again would cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from boundarylens.questions.changes.answers import Answers
from boundarylens.questions.changes.changes import Changes
from boundarylens.questions.changes.harm import rules_out_large_falls
from boundarylens.results.intervals import t_quantile
from boundarylens.results.paired import corrected_z

_MORE_CHURN = 1.25  # times the seeds' own, before chance is allowed for
_QUESTIONS = 3  # churn, accuracy and recall share the 5 % of false alarms


@dataclass(frozen=True)
class Retraining:
    """What the `seeds`, the old model among them, do to one another on the same samples.

    `changed` is the mean share of predictions on which two differ. `accuracy` and `recall` are the
    largest differences seen between two, and None without labels. `exceeded` names what the new
    model changes by more than that explains: "predictions", "accuracy" or "recall", the last in
    the `classes` given. It is `within` their range only if it changes no more than they do.
    """

    seeds: int
    changed: float
    accuracy: float | None
    recall: float | None
    exceeded: tuple[str, ...]
    classes: tuple[int, ...] = ()
    within: bool = False


def against_seeds(changes: Changes, others: Sequence[Answers]) -> Retraining:
    """Each sample's answer flips by chance, so the seeds' flips give each change a variance.

    Seeds also trade one class against another. How far that widens the spread of recall is
    estimated from all the classes together, which is what makes a single other seed of use.
    """
    pairs = [Changes(*pair) for pair in combinations([changes.old, *others], 2)]
    churn, z = float(np.mean([len(pair.changed) for pair in pairs])), corrected_z(_QUESTIONS)
    exceeded = ["predictions"] * int(
        len(changes.changed) > _MORE_CHURN * churn + z * np.sqrt(2 * churn + 1)
    )
    seen = len(others) + 1, churn / len(changes)
    within = len(changes.changed) <= _MORE_CHURN * churn
    if not changes.has_labels:
        return Retraining(*seen, None, None, tuple(exceeded), within=within)
    present = np.flatnonzero(changes.recall.count)
    net = np.array([(pair.recall.fixed - pair.recall.regressed)[present] for pair in pairs])
    flips = 1 + np.mean([(p.recall.fixed + p.recall.regressed)[present] for p in pairs], axis=0)
    own = (changes.recall.fixed - changes.recall.regressed)[present]
    if abs(own.sum()) > z * np.sqrt(max(flips.sum(), np.mean(net.sum(axis=1) ** 2))):
        exceeded.append("accuracy")
    spread = np.sqrt(flips * max(1, np.mean(net**2 / flips)))
    degrees = len(others) * max(1, len(present) - 1)
    bar = t_quantile(degrees, _QUESTIONS * len(present))
    beyond = np.flatnonzero(np.abs(own) > bar * spread)
    classes = tuple(present[beyond[np.argsort(own[beyond])]].tolist())
    accuracy, recall = _largest(pairs)
    exceeded += ["recall"] * bool(classes)
    within &= all(np.less_equal(_largest([changes]), (accuracy, recall)))
    within &= not exceeded and rules_out_large_falls(changes)
    return Retraining(*seen, accuracy, recall, tuple(exceeded), classes, within)


def _largest(pairs: Sequence[Changes]) -> tuple[float, float]:
    """The largest change in accuracy, and in a class's recall."""
    accuracy, recall = zip(*((each.accuracy.change, each.recall.change) for each in pairs))
    return float(np.abs(accuracy).max()), float(np.nanmax(np.abs(recall)))
