"""The cheapest flip of a tree ensemble, with a proof where there is time for one."""

import time

import numpy as np

from boundarylens.boundaries.flips.branching import HEADROOM, Branching
from boundarylens.boundaries.flips.ensemble import Ensemble, Unreadable
from boundarylens.boundaries.flips.greedy import greedy
from boundarylens.boundaries.flips.leaves import Leaves
from boundarylens.boundaries.flips.levers import Levers
from boundarylens.boundaries.flips.probes import Probes
from boundarylens.boundaries.flips.puzzle import Goal, Puzzles
from boundarylens.boundaries.flips.rows import Rows
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array

_DIFFERS = "the trees that were read do not give the model's own answers"
_HAIR = 1e-9
_ROUNDING = 1e-5  # of a logit, in models that add in single precision
_RETRIES = 8
# With so many leaves of each tree in reach, a share of the time goes to finding a better point.
_MANY_LEAVES, _GUESSING, _OPTIMISM = 10, 0.3, 0.45
_FIRST_BUDGETS = (0.05, 1 + _HAIR, 4 + _HAIR, 16)
# Of the time, what goes to a proof. The rest raises the lower bound through these shares of a cost.
_PROVING, _SHARES = 0.8, (0.02, 0.06, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)


class TreeSearch:
    """For a bound model and the `inputs` that are to be flipped. `real` are coded real rows."""

    def __init__(
        self, model: Classifier, ensemble: Ensemble, levers: Levers, inputs: Array, real: Array
    ) -> None:
        if model.output == "labels":
            raise Unreadable("the model gives only labels, against which they cannot be checked")
        self._model, self._ensemble = model, ensemble
        self._probes = Probes(ensemble, levers, inputs, real)
        self._classes = ensemble.nodes.values.shape[1]
        self.queries = len(self._probes.mixed)
        sums = ensemble.sums(ensemble.features(self._probes.mixed))
        scores = model.scores(self._probes.mixed)[:, : self._classes].astype(np.float64)
        self._start = (self._votes_start if ensemble.are_votes else _logits_start)(sums, scores)
        self._leaves = Leaves(ensemble, levers, self._probes)
        whose = "tree's" if len(ensemble.roots) == 1 else "trees'"
        self.method = f"the {whose} own leaves"

    def _votes_start(self, sums: Array, scores: Array) -> Array:
        """What each class starts with, so that the largest total is the prediction."""
        count, threshold = len(self._ensemble.roots), self._model.threshold
        own = self._model.probabilities(self._probes.mixed)[:, : self._classes]
        start = np.zeros(self._classes)
        if threshold is not None:
            start[1] = (1 - 2 * threshold) * count
        totals = sums + start
        behind = totals.max(axis=1) - totals[np.arange(len(totals)), predictions(scores)]
        if not np.allclose(sums / count, own, 0, 1e-4) or behind.max() > _HAIR:
            raise Unreadable(_DIFFERS)
        return start

    def _goals(self, source: int, toward: int | None, extra: float) -> list[Goal]:
        """To leave a class it is enough to beat it, and to reach one, that must beat all."""
        every, unit = np.arange(self._classes), np.eye(self._classes)
        contests = [(np.full(1, each), np.full(1, source)) for each in np.delete(every, source)]
        if toward is not None:
            contests = [(np.full(1, toward), np.delete(every, toward))] if toward in every else []
        goals = []
        for winner, losers in contests:
            # Near ties are tried, as the model has the last word. A tied vote goes to the first.
            tie = np.full(len(losers), -_HAIR if self._ensemble.are_votes else -_ROUNDING)
            if self._ensemble.are_votes and self._model.threshold is None:
                tie[winner > losers] = _HAIR
            need = self._start[losers] - self._start[winner] + tie + extra
            goals.append(Goal(unit[winner] - unit[losers], need))
        return goals

    def __call__(self, rows: Rows, which: Array, time_limit: float) -> None:
        for attempt in range(_RETRIES):
            points, floors, are_proven = rows.own[which], np.zeros(len(which)), []
            is_tied = np.zeros(len(which), bool)  # the row itself passed for a flip
            extra = attempt and (2 * _HAIR if self._ensemble.are_votes else _ROUNDING / 2) * attempt
            for place, row in enumerate(which):
                self._model._note_queries(0)
                search = _RowSearch(rows, row, Puzzles(rows, row, self._probes, self._leaves))
                search.run(self._goals(rows.source[row], rows.toward, extra), time_limit)
                points[place], floors[place] = search.best, search.floor
                is_tied[place] = search.cost == 0
                are_proven.append(search.floor >= search.cost)
            has_point = rows.costs(which, points) > 0
            is_settled = ~has_point & ~is_tied
            is_settled[has_point] = rows.offer(which[has_point], points[has_point])[0]
            rows.floor[which[is_settled]] = floors[is_settled]
            rows.is_proven[which] = is_settled & np.array(are_proven, bool)
            if is_settled.any():
                rows.methods[self.method] = None
            if not len(which := which[~is_settled]):
                return


def _logits_start(sums: Array, scores: Array) -> Array:
    """What each class starts with, from a fit of the sums to the model's logits. That takes in
    its base score, its scale and its threshold. A probability near 0 or 1 counts for little."""
    gaps, own = (each[:, 1:] - each[:, :1] for each in (sums, scores))
    spread = np.ptp(scores, axis=1, keepdims=True).clip(max=50)
    noise = (_ROUNDING + 1e-6 * np.exp(spread) + 0 * own).ravel()
    terms = np.column_stack([gaps.ravel(), np.tile(np.eye(own.shape[1]), (len(own), 1))])
    if np.ptp(gaps, axis=0).max() == 0:  # no scale can be read, and the usual one is 1
        fit = np.r_[1, (own - gaps)[0]]
    else:
        fit = np.linalg.lstsq(terms / noise[:, None], own.ravel() / noise, rcond=None)[0]
    if fit[0] <= 0 or (np.abs(terms @ fit - own.ravel()) > 20 * noise).any():
        raise Unreadable(_DIFFERS)
    return np.r_[0, fit[1:] / fit[0]]


class _RowSearch:
    """`best` is the row itself, at an infinite `cost`, until a point is found."""

    def __init__(self, rows: Rows, row: int, puzzles: Puzzles) -> None:
        self._levers, self._puzzles = rows.levers, puzzles
        self.best, self.cost, self.floor = puzzles.own, np.inf, 0.0
        self._parts: Array | None = None
        self._everything = puzzles.most * (1 + _HAIR) + _HAIR

    def run(self, goals: list[Goal], seconds: float) -> None:
        began = time.monotonic()
        for budget in (*(b for b in _FIRST_BUDGETS if b < self._everything), self._everything):
            for goal in goals:
                if self._puzzles.may_reach(goal, budget):
                    self._keep(greedy(self._puzzles.within(goal, budget)))
            if self.cost < np.inf:
                break
        for goal in goals:
            if np.sum(self._puzzles.reach < self.cost) > _MANY_LEAVES * np.sum(
                self._puzzles.reach == 0
            ):
                self._settle(goal, np.inf, began + _GUESSING * seconds, _OPTIMISM)
        goals = [g for g in goals if not self._settle(g, np.inf, began + _PROVING * seconds)]
        if not goals:
            self.floor = self.cost
            return
        for budget in np.multiply(_SHARES, min(self.cost, self._everything)):
            if not all(self._settle(goal, budget, began + seconds) for goal in goals):
                return
            self.floor = self.cost if budget >= self._everything else min(budget, self.cost)

    def _settle(self, goal: Goal, most: float, deadline: float, optimism: float = 1) -> bool:
        """Whether every point below `most` and below the best cost has been ruled out."""
        while self._puzzles.may_reach(
            goal, budget := HEADROOM * min(most, self.cost, self._everything)
        ):
            search = Branching(self._puzzles.within(goal, budget), self._parts, optimism)
            is_finished = search.run(deadline)
            self._keep(search.best, even_if_equal=True)
            if is_finished or time.monotonic() > deadline:
                return is_finished
        return True

    def _keep(self, point: Array | None, *, even_if_equal: bool = False) -> None:
        if point is not None:
            parts = self._levers.squared(self._puzzles.own, point)
            if even_if_equal or parts.sum() < self.cost:
                self.best, self.cost, self._parts = point, float(parts.sum()), parts
