"""Branch and bound over boxes, many at a time, for the cheapest point of a puzzle.

A box is known by how far its nearest point has moved in each direction, and by what each leaf
would cost on top of that. It is dropped if the best leaves that it can still afford, one from each
tree, do not add up. Otherwise it is split where those leaves pull hardest: one part moves at least
that far, and the other stays short. Costs are whole numbers, so that a leaf holds the nearest
point exactly if it costs nothing more.
"""

import time
from typing import NamedTuple

import numpy as np

from boundarylens.boundaries.flips.puzzle import Puzzle, tree_starts
from boundarylens.data.arrays import Array

_WHOLE_BUDGET, _NEVER = 1 << 27, 1 << 30
_A_LEVER = 16  # added for each lever that moves, so that of equal costs the fewest win
_VALUES_AT_ONCE, _MOST_BOXES, _FEWEST_BOXES = 1 << 17, 128, 8
_WORTH_DROPPING, _WORTH_RESTARTING = 0.7, 0.5


class _Table:
    """Some of the leaves. Along each direction, a leaf `begins` and `ends` at a cost, which is
    negative on the far side of the row. `takes` has a row for each category of each lever."""

    def __init__(self, tree: Array, gains: Array, begins: Array, ends: Array, takes: Array) -> None:
        self._parts = tree, gains, begins, ends, takes
        self.begins, self.ends, self.takes = begins, ends, takes
        self.by_leaf, self.starts = np.ascontiguousarray(begins.T), tree_starts(tree)
        self.gains = gains
        # Within each tree the best leaf has the lowest rank, and one past the end stands for none.
        order = np.array([np.lexsort((-each, tree)) for each in gains])
        self.ranks = order.argsort().astype(np.int32)
        self.order = np.pad(order, ((0, 0), (0, 1)))
        self.ranked = np.pad(
            np.take_along_axis(gains, order, 1), ((0, 0), (0, 1)), constant_values=-np.inf
        )

    def only(self, kept: Array) -> "_Table":
        return _Table(*(each.take(kept, axis=-1) for each in self._parts))


class _Boxes(NamedTuple):
    table: _Table
    extra: Array  # (boxes, leaves)
    moved: Array  # (boxes, directions), as a cost
    category: Array  # (boxes, directions), the cell of a category that has changed

    def part(self, which: Array | slice) -> "_Boxes":
        return _Boxes(self.table, *(each[which] for each in self[1:]))


class Branching:
    """`known` has each lever's squared cost in the best point so far, if there is one."""

    def __init__(self, puzzle: Puzzle, known: Array | None) -> None:
        self._puzzle, self._scale = puzzle, _WHOLE_BUDGET / puzzle.budget
        self._limit = _WHOLE_BUDGET + _A_LEVER * len(puzzle.axes)
        if known is not None:
            self._limit = min(self._limit, int(self._whole(known).sum()))
        self._first_limit, self.best = self._limit, None
        begins, ends, takes = [], [], [np.ones((0, len(puzzle.tree)), bool)]
        self._cells: list[tuple[int, Array, int]] = []  # each direction's axis, costs and sign
        first_option, options = [], []
        for n, axis in enumerate(puzzle.axes):
            costs = self._whole(axis.costs)
            if axis.takes is None:
                steps = np.arange(len(costs)) - axis.own
                costs = _rising(costs * np.sign(steps), axis.own)
                first, last = costs[axis.first], costs[axis.last]
                for sign, begin, end in ((1, first, last), (-1, -last, -first)):
                    self._cells.append((n, sign * costs, sign))
                    begins.append(np.maximum(begin, 0))
                    ends.append(end)
                first_option += [0, 0]
                options += [0, 0]
            else:
                self._cells.append((n, costs, 0))
                begins.append(np.where(axis.takes[0], 0, max(1, costs[-1])))
                ends.append(np.full(len(puzzle.tree), _NEVER))
                first_option.append(sum(map(len, takes)))
                options.append(len(costs) - 1)
                takes.append(axis.takes)
        self._is_category = np.array([sign == 0 for *_, sign in self._cells])
        self._first_option, self._options = np.array(first_option), np.array(options)
        shape = len(begins), len(puzzle.tree)
        limits = (np.array(each, np.int32).reshape(shape) for each in (begins, ends))
        table = _Table(puzzle.tree, puzzle.gains, *limits, np.concatenate(takes))  # type: ignore[call-arg]
        self._trees = len(table.starts)
        still = np.zeros((1, len(begins)), np.int32)
        self._stack = [_Boxes(table, table.begins.sum(axis=0, dtype=np.int32)[None], still, still)]

    def _whole(self, costs: Array) -> Array:
        whole = np.minimum(np.ceil(costs * self._scale), 2 * _WHOLE_BUDGET).astype(np.int64)
        return whole + _A_LEVER * (costs > 0)

    def run(self, deadline: float) -> bool:
        """Whether it finished. It also stops at a point so much cheaper that a smaller puzzle pays.

        `best` is then the cheapest point found, if any is cheaper than the known one.
        """
        while self._stack:
            if time.monotonic() > deadline or self._limit < _WORTH_RESTARTING * self._first_limit:
                return False
            self._split(self._next())
        return True

    def _next(self) -> _Boxes:
        stack = self._stack
        boxes = stack.pop()
        size = np.clip(_VALUES_AT_ONCE // boxes.extra.shape[1], _FEWEST_BOXES, _MOST_BOXES)
        while stack and len(boxes.extra) < size / 2 and stack[-1].table is boxes.table:
            boxes = _Boxes(boxes.table, *map(np.concatenate, zip(boxes[1:], stack.pop()[1:])))
        if len(boxes.extra) > size:
            stack.append(boxes.part(slice(size, None)))
            boxes = boxes.part(slice(size))
        return boxes

    def _split(self, boxes: _Boxes) -> None:
        table, need = boxes.table, self._puzzle.need[:, None]
        spent = boxes.moved.sum(axis=1, dtype=np.int32)
        affords = boxes.extra < (self._limit - spent)[:, None]
        count = affords.shape[1]
        hidden = ~affords * np.int32(count)
        tops = np.array(
            [np.minimum.reduceat(hidden + r, table.starts, axis=1) for r in table.ranks]
        )
        sums = np.arange(len(need))[:, None, None]
        best = table.ranked[sums, np.minimum(tops, count)]
        kept = np.flatnonzero((best.sum(axis=2) >= need).all(axis=0))
        if not len(kept):
            return
        boxes, spent, tops, best = boxes.part(kept), spent[kept], tops[:, kept], best[:, kept]
        held = np.flatnonzero(boxes.extra == 0).reshape(len(kept), self._trees) % count
        now = table.gains[:, held]
        lack = need - now.sum(axis=2)
        if (is_done := (lack <= 0).all(axis=0)).any():
            self._note(boxes, np.where(is_done, spent, _NEVER).argmin())
        every, worst = np.arange(len(kept)), lack.argmax(axis=0)
        gain = (best - now)[worst, every].astype(np.float32)
        wanted = table.by_leaf[table.order[worst[:, None], tops[worst, every]]]
        pull = np.sqrt(np.maximum(wanted - boxes.moved[:, None], 0), dtype=np.float32)
        force = np.matmul(gain[:, None], pull)[:, 0]
        direction = force.argmax(axis=1)
        # The cut is the median, by gain, of how far the best leaves want to go that way.
        wanted, gain = wanted[every, :, direction], gain * (pull[every, :, direction] > 0)
        order = every[:, None], wanted.argsort(axis=1)
        running = gain[order].cumsum(axis=1)
        cut = wanted[order][every, (running >= running[:, -1:] / 2).argmax(axis=1)]
        going = np.flatnonzero(~is_done & (spent < self._limit) & (force[every, direction] > 0))
        if not len(going):
            return
        boxes = boxes.part(going) if len(going) < len(kept) else boxes
        leaves = np.flatnonzero(affords[kept[going]].any(axis=0))
        if len(leaves) < _WORTH_DROPPING * count and len(going) >= _FEWEST_BOXES / 2:
            boxes = boxes._replace(table=table.only(leaves), extra=boxes.extra.take(leaves, axis=1))
        self._stack.append(self._children(boxes, direction[going], cut[going]))

    def _children(self, boxes: _Boxes, direction: Array, cut: Array) -> _Boxes:
        """For each box, those that move as far as the cut, and then the one that stays short."""
        table = boxes.table
        counts = 1 + np.where(self._is_category[direction], self._options[direction], 1)
        parent = np.arange(len(cut)).repeat(counts)
        stays = counts.cumsum() - 1
        begins, at = table.begins[direction], cut[:, None]
        before = boxes.moved[np.arange(len(cut)), direction][:, None]
        extra = np.empty((len(parent), begins.shape[1]), np.int32)
        extra[stays] = np.maximum(boxes.extra, (begins >= at) * np.int32(_NEVER))
        saved = np.minimum(np.maximum(begins, before), at) - before
        onward = np.maximum(boxes.extra - saved, (table.ends[direction] < at) * np.int32(_NEVER))
        goes = np.delete(np.arange(len(parent)), stays)
        extra[goes] = onward if len(goes) == len(cut) else onward[parent[goes]]
        moved, category, way = boxes.moved[parent], boxes.category[parent], direction[parent[goes]]
        moved[goes, way] = cut[parent[goes]]
        if (chooses := self._is_category[way]).any():
            goes, way = goes[chooses], way[chooses]
            category[goes, way] = cell = stays[parent[goes]] - goes
            extra[goes] = np.where(table.takes[self._first_option[way] + cell], extra[goes], _NEVER)
        return _Boxes(table, extra, moved, category)

    def _note(self, boxes: _Boxes, box: int) -> None:
        cells = np.array([axis.own for axis in self._puzzle.axes], int)
        for direction in np.flatnonzero(boxes.moved[box]):
            n, costs, sign = self._cells[direction]
            number = np.argmax(costs == boxes.moved[box, direction])
            cells[n] = number if sign else boxes.category[box, direction]
        self._limit, self.best = int(boxes.moved[box].sum()), self._puzzle.point(cells)


def _rising(costs: Array, own: int) -> Array:
    """Signed costs, moved away from zero where rounding made two of them equal.

    >>> _rising(np.array([-5, -5, 0, 7, 7, 20]), 2).tolist()
    [-6, -5, 0, 7, 8, 20]
    """
    steps = np.arange(len(costs)) - own
    level = costs - steps
    down, up = np.minimum.accumulate(level[own::-1]), np.maximum.accumulate(level[own:])
    return np.r_[down[:0:-1], up] + steps
