"""Rules of up to three conditions, whose members have an excess that luck does not explain.

Every rule that could be tried has a cost, and exp(-cost) adds up to 1 at most over them all. A rule
counts only if its evidence exceeds its cost by a margin. So the chance that any rule counts by luck
is at most exp(-margin), however the search went.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.questions.groups.conditions import Column, Condition, Terms
from boundarylens.questions.groups.excess import Excess

MOST_CONDITIONS = 3
MARGIN = math.log(20)
_BEAM, _POLISHED, _ROUNDS = 8, 3, 4
_PROPOSING_ROWS = 100_000
_HOPELESS = -12.0  # a rule so far short of its cost is not worth polishing
_AS_GOOD = 0.9  # of a rule's evidence
_NEAR_COPY = 0.5  # of a rule's members, that earlier rules hold

Conditions = tuple[Condition, ...]


@dataclass(frozen=True)
class Rule:
    """`evidence` is what is left after the `cost` of having searched for it."""

    conditions: Conditions
    cost: float
    evidence: float

    @cached_property
    def members(self) -> Array:
        """Whether each sample meets every condition, be it counted or not."""
        return reduce(np.logical_and, (each.members for each in self.conditions))

    @property
    def text(self) -> str:
        return " and ".join(each.text for each in self.conditions)


def searched_interval(hits: int, count: int, cost: float) -> tuple[float, float]:
    """Clopper and Pearson's interval, widened so that those of all rules hold together at 95 %.

    >>> [np.round(searched_interval(60, 100, cost), 2).tolist() for cost in (0, 10)]
    [[0.5, 0.7], [0.36, 0.81]]
    """
    tail = 0.025 * math.exp(-cost)
    low = special.betaincinv(hits, count - hits + 1, tail) if hits else 0
    high = 1 - special.betaincinv(count - hits, hits + 1, tail) if hits < count else 1
    return float(low), float(high)


def find_rules(
    columns: Sequence[Column], excess: Excess, most: int = 5, among: int = 0
) -> list[Rule]:
    """The strongest rule, then the strongest among the samples that it leaves, and so on.

    >>> import pandas as pd
    >>> from boundarylens.questions.groups.conditions import columns_of
    >>> rng = np.random.default_rng(0)
    >>> jobs = rng.choice(["Sales", "Farming", "Nursing"], 2000)
    >>> frame = pd.DataFrame({"job": jobs, "hours": rng.integers(20, 50, 2000)})
    >>> wrong = rng.random(2000) < np.where(frame.eval("job == 'Sales' and hours > 42"), 0.7, 0.1)
    >>> [each.text for each in find_rules(columns_of(frame), Excess.of(wrong, wrong.mean()))]
    ['job is Sales and hours over 42']
    """
    return one_by_one(Search(columns, among).strongest, excess, most)


def one_by_one(strongest: Callable[[Excess], Rule | None], excess: Excess, most: int) -> list[Rule]:
    """Each is sought among the samples that the earlier ones leave, and then judged on all."""
    found: list[Rule] = []
    left = excess
    while len(found) < most and (rule := strongest(left)):
        whole = excess.evidence(np.flatnonzero(rule.members & excess.counted))[0] - rule.cost
        found.append(replace(rule, evidence=max(whole, rule.evidence)))
        left = left.without(rule.members)
    return distinct(sorted(found, key=_evidence, reverse=True))


def distinct(rules: Sequence[Rule]) -> list[Rule]:
    """A rule whose members mostly belong to earlier ones is a near copy, and is left out."""
    kept: list[Rule] = []
    for rule in rules:
        if not kept or np.any([r.members[rule.members] for r in kept], axis=0).mean() < _NEAR_COPY:
            kept.append(rule)
    return kept


class _Tried(NamedTuple):
    score: float
    conditions: Conditions


class Search:
    """For rules up to the `longest`, over `columns`, which may be some `among` more."""

    def __init__(
        self, columns: Sequence[Column], among: int = 0, longest: int = MOST_CONDITIONS
    ) -> None:
        self._longest = longest
        self.columns = [each for each in columns if each.size]
        self._column_cost = math.log(max(among, len(self.columns), 1))
        tries = [each.first_tries() for each in self.columns] or [np.zeros((0, 4))]
        self._offsets = np.cumsum([0, *(each.size for each in self.columns)])
        self._firsts = np.cumsum([0, *map(len, tries)])
        shift = np.repeat(self._offsets[: len(tries)], list(map(len, tries)))
        starts, stops, negated, self._costs = np.concatenate(tries).T
        self._starts, self._stops = starts.astype(int) + shift, stops.astype(int) + shift
        self._negated = np.flatnonzero(negated)
        self._is_negated: list[bool] = negated.astype(bool).tolist()

    def strongest(self, excess: Excess) -> Rule | None:
        # Nothing can have more evidence than all the hits together.
        at_most = -np.log(excess.expected[excess.hits & excess.counted]).sum()
        if not self.columns or at_most < MARGIN + self._column_cost:
            return None
        proposed = [self._judged(each, excess) for each in self._proposed(excess)]
        proposed.sort(key=lambda each: -each.evidence)
        hopeful = [each for each in proposed[:_POLISHED] if each.evidence > _HOPELESS]
        best = max((self.polished(r, excess) for r in hopeful), key=_evidence, default=None)
        return self._widened(best, excess) if best and best.evidence >= MARGIN else None

    def cost(self, conditions: Conditions) -> float:
        """The same conditions in another order are the same rule."""
        each = sum(self._column_cost + condition.cost for condition in conditions)
        return each + math.log(self._longest / math.factorial(len(conditions)))

    def _judged(self, conditions: Conditions, excess: Excess) -> Rule:
        cost, rows = self.cost(conditions), _rows(conditions, excess.counted)
        in_order = sorted(conditions, key=lambda each: self.columns.index(each.column))
        return Rule(tuple(in_order), cost, excess.evidence(rows)[0] - cost)

    def _totals(self, rows: Array, *weights: Array) -> list[Array]:
        """For each array of weights, its sum over the members of each of the first tries."""
        found = []
        for own, sums in zip(weights, zip(*(each.sums(rows, weights) for each in self.columns))):
            upto = np.concatenate([[0], *sums]).cumsum()
            found.append(upto[self._stops] - upto[self._starts])
            found[-1][self._negated] = own.sum() - found[-1][self._negated]
        return found

    def _leading(self, scores: Array, taken: Conditions, count: int) -> list[tuple[int, int]]:
        """The columns with the best scores, each with its best try. Only words can come twice."""
        used = [each.column for each in taken if not isinstance(each.column, Terms)]
        order = np.argsort(-np.maximum.reduceat(scores, self._firsts[:-1]), kind="stable")
        free = [n for n in order[: count + len(used)].tolist() if self.columns[n] not in used]
        spans = ((n, *self._firsts[n : n + 2]) for n in free[:count])
        return [(n, start + int(scores[start:stop].argmax())) for n, start, stop in spans]

    def _proposed(self, excess: Excess) -> list[Conditions]:
        """The best few rules of each length in a beam search, by a rough score that is quick."""
        counted, beam = excess.counted, [_Tried(0, ())]
        if (step := -(-int(counted.sum()) // _PROPOSING_ROWS)) > 1:
            counted = counted & (np.random.default_rng(0).integers(step, size=len(counted)) == 0)
        proposed: list[Conditions] = []
        for _ in range(self._longest):
            longer = [each for parent in beam for each in self._longer(parent, excess, counted)]
            longer.sort(key=lambda each: each.score)
            distinct = {frozenset(map(_subject, each.conditions)): each for each in longer}
            beam = sorted(distinct.values(), key=lambda each: -each.score)[:_BEAM]
            proposed += [each.conditions for each in beam[:_POLISHED]]
        return proposed

    def _longer(self, parent: _Tried, excess: Excess, counted: Array) -> Iterator[_Tried]:
        rows = _rows(parent.conditions, counted)
        chances = excess.expected.take(rows)
        hits, expected = self._totals(rows, excess.hits.take(rows).astype(float), chances)
        expected = np.maximum(expected, 0) + 1e-6
        hits = np.maximum(hits, expected)
        surprise = hits * np.log(hits / expected) - hits + expected  # as for Poisson counts
        scores = surprise / (1 - chances.mean()) - self._costs / 2
        spent = sum(each.cost for each in parent.conditions) / 2
        for number, n in self._leading(scores, parent.conditions, _BEAM):
            start, stop = (each[n] - self._offsets[number] for each in (self._starts, self._stops))
            added = Condition(self.columns[number], (*range(start, stop),), self._is_negated[n])
            if surprise[n] > 0 and added not in parent.conditions:
                yield _Tried(scores[n] - spent, (*parent.conditions, added))

    def polished(self, rule: Rule, excess: Excess) -> Rule:
        """Drop, replace or add one condition at a time, for as long as the evidence grows."""
        for _ in range(_ROUNDS):
            before = rule
            for condition in (*before.conditions, None):
                others = tuple(each for each in rule.conditions if each != condition)
                if len(others) == self._longest:
                    continue
                way = excess.evidence(_rows(rule.conditions, excess.counted))[1]
                tried = [(*others, each) for each in self._additions(others, excess, way)]
                tried += [others] if condition and others else []
                rule = max(rule, *(self._judged(t, excess) for t in tried), rule, key=_evidence)
            if rule is before:
                break
        return rule

    def _widened(self, rule: Rule, excess: Excess) -> Rule:
        """Without a condition that adds little, or that only parts the bad from the very bad."""
        rest = excess.without(rule.members).counted
        for condition in rule.conditions if rule.conditions[1:] else ():
            others = tuple(each for each in rule.conditions if each != condition)
            wider = self._judged(others, excess)
            is_minor = wider.evidence >= _AS_GOOD * rule.evidence
            is_bad_too = excess.evidence(_rows(others, rest))[0] >= MARGIN
            if wider.evidence >= MARGIN and (is_minor or is_bad_too):
                return self._widened(wider, excess)
        return rule

    def _additions(self, others: Conditions, excess: Excess, way: int) -> list[Condition]:
        rows = _rows(others, excess.counted)
        gains = excess.gains(way, rows).astype(float)
        leading = self._leading(self._totals(rows, gains)[0] - self._costs, others, 2)
        return [self.columns[number].best(rows, gains) for number, _ in leading]


def _rows(conditions: Conditions, counted: Array) -> Array:
    return np.flatnonzero(reduce(np.logical_and, (each.members for each in conditions), counted))


def _subject(condition: Condition) -> object:
    """Two ranges of one quantity are much the same, but two words are not."""
    return condition if isinstance(condition.column, Terms) else condition.column


def _evidence(rule: Rule) -> float:
    return rule.evidence
