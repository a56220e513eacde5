"""One row's flip as a choice of one cell on each lever, such that the leaves there add up."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from boundarylens.boundaries.flips.leaves import Leaves
from boundarylens.boundaries.flips.probes import Probes
from boundarylens.boundaries.flips.rows import Rows
from boundarylens.data.arrays import Array


class Goal(NamedTuple):
    """Each row of `weights` (sums, classes) times the leaves' total must reach its `need`."""

    weights: Array
    need: Array


@dataclass(frozen=True, eq=False)
class Axis:
    """The cells that one lever may go to, with their `values` and squared `costs`.

    A leaf takes a number's cells from `first` to `last`. Of a category, whose `own` cell comes
    first, it takes those for which `takes` (cells, leaves) is true.
    """

    lever: int
    values: Array
    costs: Array
    own: int
    first: Array
    last: Array
    takes: Array | None = None

    def refuses(self, cell: int) -> Array:
        return (self.first > cell) | (self.last < cell) if self.takes is None else ~self.takes[cell]

    def totals(self, leaves: Array, gains: Array) -> Array:
        """At each cell, the sum of the gains of those of the leaves that take it."""
        if self.takes is not None:
            return self.takes[:, leaves] @ gains
        size, ends = len(self.costs) + 1, (self.first[leaves], self.last[leaves] + 1)
        return np.subtract(*(np.bincount(end, gains, size) for end in ends)).cumsum()[:-1]


@dataclass(frozen=True, eq=False)
class Puzzle:
    """The `gains` (sums, leaves) of the leaves at a point must each add up to their `need`.

    It has only the cells and leaves that points below its `budget` can reach. `own` is the row.
    """

    axes: list[Axis]
    tree: Array
    gains: Array
    need: Array
    budget: float
    own: Array

    @cached_property
    def levers(self) -> Array:
        return np.array([axis.lever for axis in self.axes], int)

    def point(self, cells: Array) -> Array:
        point = self.own.copy()
        point[self.levers] = [axis.values[cell] for axis, cell in zip(self.axes, cells)]
        return point


def tree_starts(tree: Array) -> Array:
    return np.flatnonzero(np.diff(tree, prepend=-1))


class Puzzles:
    """Makes one row's puzzles. `reach` is at most the cost of each leaf's nearest point."""

    def __init__(self, rows: Rows, row: int, probes: Probes, leaves: Leaves) -> None:
        self._leaves, self.own, levers = leaves, rows.own[row], rows.levers
        self._numbers, self._categories = [], []
        self.reach, self.most = np.zeros(len(leaves.tree)), 0.0
        for n, (values, own) in enumerate(zip(probes.values, self.own)):
            if not len(probes.owned[n]):
                continue
            if own != own:
                self.reach[~leaves.takes[leaves.start[n + 1] - 1]] = np.inf
            elif levers.is_category[n]:
                options = np.r_[own, rows.options(row, n)]
                places = leaves.start[n] + values.searchsorted(options)
                self._categories.append((n, options, places))
                refuses = ~leaves.takes[places[0]]
                self.reach += refuses if len(options) > 1 else np.where(refuses, np.inf, 0)
                self.most += 1
            else:
                is_inside = (values >= rows.low[row, n]) & (values <= rows.high[row, n])
                is_allowed = is_inside & (levers.rounded(values, 0, n) == values) | (values == own)
                values, below = values[is_allowed], np.r_[0, is_allowed.cumsum()]
                costs = ((values - own) / levers.unit[n]) ** 2
                self._numbers.append((n, values, costs, below))
                up = np.r_[costs * (values > own), np.inf][below]
                down = np.r_[np.inf, costs * (values < own)][below[1:]]
                self.reach += up.take(leaves.first[leaves.number[n]], mode="clip")
                self.reach += down.take(leaves.last[leaves.number[n]], mode="clip")
                self.most += costs.max()

    def may_reach(self, goal: Goal, budget: float) -> bool:
        """Whether it would be enough if each tree had the whole budget to itself."""
        kept = np.flatnonzero(self.reach < budget)
        gains = goal.weights @ self._leaves.values[kept].T
        best = np.maximum.reduceat(gains, tree_starts(self._leaves.tree[kept]), axis=1)
        return bool((best.sum(axis=1) >= goal.need).all())

    def within(self, goal: Goal, budget: float) -> Puzzle:
        leaves, kept = self._leaves, np.flatnonzero(self.reach < budget)
        is_open, ends = np.ones(len(kept), bool), []
        for n, _, _, below in self._numbers:
            first = below.take(leaves.first[leaves.number[n], kept], mode="clip")
            last = below.take(leaves.last[leaves.number[n], kept] + 1, mode="clip") - 1
            is_open &= first <= last
            ends.append((first, last))
        kept, axes = kept[is_open], []
        for (n, values, costs, _), (first, last) in zip(self._numbers, ends):
            own = int(values.searchsorted(self.own[n]))
            axes.append(_number(n, values, costs, own, first[is_open], last[is_open]))
        for n, options, places in self._categories if budget > 1 else ():
            takes = leaves.takes[places].take(kept, axis=1)
            # Of categories that the trees treat alike, the first will do.
            alike = {bytes(np.packbits(takes[cell])): cell for cell in range(len(takes))[::-1]}
            cells = np.sort(list(alike.values()))
            axes.append(Axis(n, options[cells], (cells > 0) * 1.0, 0, kept, kept, takes[cells]))
        gains = goal.weights @ leaves.values[kept].T
        axes = [axis for axis in axes if len(axis.costs) > 1 or axis.refuses(axis.own).any()]
        return Puzzle(axes, leaves.tree[kept], gains, goal.need, budget, self.own)


def _number(lever: int, values: Array, costs: Array, own: int, first: Array, last: Array) -> Axis:
    """With only the cells that are some leaf's nearest."""
    is_needed = np.zeros(len(costs), bool)
    is_needed[np.minimum(np.maximum(first, own), last)] = is_needed[own] = True
    count = is_needed.cumsum()
    first, last = (count - is_needed)[first], count[last] - 1
    return Axis(lever, values[is_needed], costs[is_needed], int(count[own]) - 1, first, last)
