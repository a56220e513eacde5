"""Whether a shift of one class's logit would mend a model: the boundary is there, but misplaced."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from boundarylens.data.arrays import Array
from boundarylens.data.mapped import row_batches
from boundarylens.embedding.embedding import Embedding
from boundarylens.questions.causes.gain import Gain
from boundarylens.results.intervals import proportion_interval
from boundarylens.results.thresholds import log_odds

_CANDIDATES = 3  # of the classes that are predicted too often, and as many too seldom
_STEPS = 40
_LEAST_GAIN = 0.025
_ROOM = 0.03  # of a class's predictions, which may change when a number is rounded for print
_RARE = 0.6  # of an equal share
_HARDLY_EVER, _AT_MOST = 0.2, 0.4  # a recall, and the upper end of its interval
_WELL_RANKED, _SURE = 0.65, 3.5


@dataclass(frozen=True, eq=False)
class Shift:
    """Adding `logits` to the class `index`, which has `count` samples, gives `predictions`.

    `said` and `found` count its predictions and the right ones among them, before and after. `auc`
    is how often one of its samples outranks another class's. `tried` has every shift's gain.
    """

    index: int
    logits: float
    is_rare: bool
    count: int
    said: tuple[int, int]
    found: tuple[int, int]
    auc: float
    gain: Gain
    predictions: Array
    tried: dict[float, Gain]


class _Contest:
    """One class against each sample's best other one."""

    def __init__(self, answers: Embedding, index: int) -> None:
        self.answers, self.index = answers, index
        rivals, leads = [], []
        for rows in row_batches(answers.logits):
            others = np.array(answers.logits[rows], dtype=np.float64)
            own, others[:, index] = others[:, index].copy(), -np.inf
            rivals.append(others.argmax(axis=1))
            leads.append(own - others.max(axis=1))
        self.rivals, self.leads = np.concatenate(rivals), np.concatenate(leads)

    def predictions(self, shift: float) -> Array:
        return np.where(self.leads + shift > 0, self.index, self.rivals)

    def gain(self, shift: float) -> Gain:
        return Gain.of(self.answers.predictions, self.predictions(shift), self.answers.labels)

    def shifts(self) -> list[float]:
        """Between the samples' leads, and densest where the class gets about its true share."""
        values, count = np.unique(self.leads), self.answers.counts[self.index]
        total = len(self.leads)
        odds = count / (total - count) * np.geomspace(1 / 12, 40, _STEPS)
        places = np.searchsorted(values, np.quantile(self.leads, 1 / (1 + odds)), side="right")
        places = np.unique(places.clip(1, max(1, len(values) - 1)))
        return [self._rounded(-float(values[at - 1 : at + 1].mean())) for at in places]

    def _rounded(self, shift: float) -> float:
        """To the fewest digits that do about the same, so that it works as it is printed."""
        said = np.sum(self.leads + shift > 0)
        room = _ROOM * min(said, len(self.leads) - said)
        options = (float(f"{shift:.{digits}g}") for digits in range(2, 7))
        return next((s for s in options if abs(np.sum(self.leads + s > 0) - said) <= room), shift)

    def ranking(self) -> tuple[float, float]:
        """The area under the ROC curve, and its lead over a half in standard errors."""
        own = self.answers.labels == self.index
        n, m = int(own.sum()), int((~own).sum())
        auc = (stats.rankdata(self.leads)[own].mean() - (n + 1) / 2) / m
        return float(auc), float((auc - 0.5) / np.sqrt((n + m + 1) / (12 * n * m)))


def mending_shift(answers: Embedding) -> Shift | None:
    """One that is better however the classes are weighted, or else one for a neglected class."""
    counts = answers.counts
    said = np.bincount(answers.predictions, minlength=len(counts))
    outputs = answers.outputs
    present = np.flatnonzero(counts[:outputs])
    if len(present) < 2:
        return None
    order = present[np.argsort(((said - counts) / np.sqrt(said + counts + 1))[present])]
    # With two outputs, one's shift is the other's.
    candidates = {*order[:_CANDIDATES], *order[-_CANDIDATES:]} if outputs > 2 else {order[0]}
    found = filter(None, (_shift(_Contest(answers, int(each))) for each in sorted(candidates)))
    return max(found, key=lambda each: (not each.is_rare, each.gain.size), default=None)


def _shift(contest: _Contest) -> Shift | None:
    answers, index = contest.answers, contest.index
    tried = {shift: contest.gain(shift) for shift in contest.shifts()}
    better = {k: each.size for k, each in tried.items() if each.is_clear}
    is_rare = max(better.values(), default=0) < _LEAST_GAIN
    if is_rare and not _is_neglected(answers, index):
        return None
    auc, z = contest.ranking()
    if is_rare:
        better = {k: each.balanced.after for k, each in tried.items() if each.balanced.z > 2}
        if auc < _WELL_RANKED or z < _SURE or not better:
            return None
    logits = max(better, key=better.__getitem__)
    after, own = contest.predictions(logits), answers.labels == index
    old, new = answers.predictions == index, after == index
    said, found = (int(old.sum()), int(new.sum())), (int(old[own].sum()), int(new[own].sum()))
    counts = int(own.sum()), said, found
    return Shift(index, logits, is_rare, *counts, auc, tried[logits], after, tried)


def _is_neglected(answers: Embedding, index: int) -> bool:
    count, said = int(answers.counts[index]), answers.predictions == index
    found = int(np.sum(said & (answers.labels == index)))
    is_rare = count < _RARE * len(answers) / np.count_nonzero(answers.counts)
    is_missed = found <= _HARDLY_EVER * count and proportion_interval(found, count)[1] < _AT_MOST
    return bool(is_rare and is_missed and said.sum() < count / 2)


def as_threshold(shift: Shift, answers: Embedding) -> float | None:
    """For two classes: the threshold on the second that does the same, in as few digits as do."""
    if answers.outputs != 2:
        return None
    moved = -shift.logits if shift.index == 1 else shift.logits
    exact = float(special.expit(log_odds(answers.threshold or 0.5) + moved))
    second, said = answers.probabilities[:, 1], shift.predictions == 1
    room = _ROOM * min(said.sum(), (~said).sum())
    options = (each for digits in range(2, 10) if 0 < (each := round(exact, digits)) < 1)
    return next((each for each in options if np.sum((second >= each) != said) <= room), None)


def gain_elsewhere(shift: Shift, answers: Embedding) -> Gain:
    """What the same shift does for other samples, which did not choose it."""
    return _Contest(answers, shift.index).gain(shift.logits)
