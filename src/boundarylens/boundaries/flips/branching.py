"""Branch and bound over boxes, many at a time, for the cheapest point of a puzzle.

A box is known by how far its nearest point has moved in each direction, and by what each leaf
would cost on top of that. It is dropped if the best leaves that it can still afford, one from each
tree, do not add up. Otherwise it is split where those leaves pull hardest: one part moves at least
that far, and the other stays short. Costs are whole numbers, so that a leaf holds the nearest
point exactly if it costs nothing more.

A number has two directions. A category has one, which runs through its options from the most
promising on. The first step costs the change, and each later one next to nothing, so a box holds
all the options that are left until the leaves disagree enough about them.
"""

import time
from typing import NamedTuple

import numpy as np

from boundarylens.boundaries.flips.puzzle import Axis, Puzzle, tree_starts
from boundarylens.data.arrays import Array

HEADROOM = 1 + 1e-4  # of a puzzle's budget over the costs that must be ruled out
_WHOLE_BUDGET, _NEVER = 1 << 27, np.int32(1 << 30)
_A_LEVER = 16  # added for each lever that moves, so that of equal costs the fewest win
_NEXT_OPTION, _ITS_PULL = 1, 0.1  # a later step's cost, and the share of the rest that it pulls as
_VALUES_AT_ONCE, _MOST_BOXES, _FEWEST_BOXES = 1 << 17, 192, 8
_PULLING_TREES = 24
_WORTH_DROPPING, _WORTH_RESTARTING = 0.7, 0.5


class _Table:
    """Some of the leaves. On each track, a leaf `begins` and `ends` at a cost, which is negative on
    the far side of the row. A number's direction is one track, and a category's has one an option.
    """

    def __init__(self, tree: Array, gains: Array, begins: Array, ends: Array) -> None:
        self.tree, self.gains, self.begins, self.ends = tree, gains, begins, ends
        self.by_leaf, self.starts = begins.T.ravel(), tree_starts(tree)
        # Within each tree the best leaf has the lowest rank, and one past the end stands for none.
        self.order = np.array([np.lexsort((-each, tree)) for each in gains])
        self.ranks = self.order.argsort().astype(np.int32)
        none = np.full((len(gains), 1), -np.inf)
        self.ranked = np.hstack([np.take_along_axis(gains, self.order, 1), none])

    def only(self, kept: Array) -> "_Table":
        parts = self.tree, self.gains, self.begins, self.ends
        return _Table(*(each.take(kept, axis=-1) for each in parts))


class _Boxes(NamedTuple):
    table: _Table
    extra: Array  # (boxes, leaves)
    moved: Array  # (boxes, directions), as a cost
    track: Array  # (boxes, directions)

    def part(self, which: Array | slice) -> "_Boxes":
        return _Boxes(self.table, *(each[which] for each in self[1:]))


class Branching:
    """`known` has each lever's squared cost in the best point so far, if there is one.

    With an `optimism` below 1, a box is credited with only that share of what it might gain. The
    search then finds good points far sooner, and proves nothing.
    """

    def __init__(self, puzzle: Puzzle, known: Array | None, optimism: float = 1) -> None:
        self._puzzle, self._scale, self._optimism = puzzle, _WHOLE_BUDGET / puzzle.budget, optimism
        self._limit = _WHOLE_BUDGET
        if known is not None:
            self._limit = min(self._limit, int(self._whole(known).sum()))
        self._first_limit = self._limit
        self.best: Array | None = None
        # For each direction its axis, and a number's cost for each cell or a category's cells.
        self._directions: list[tuple[int, Array]] = []
        tracks = []
        for n, axis in enumerate(puzzle.axes):
            for cells, *own in (self._number if axis.takes is None else self._category)(axis):
                self._directions.append((n, cells))
                tracks.append(own)
        self._is_category = np.array(
            [puzzle.axes[n].takes is not None for n, _ in self._directions]
        )
        self._first = np.cumsum([0, *(len(begins) for begins, _ in tracks)])[:-1]
        none = np.zeros((1, len(puzzle.tree)), np.int32)  # a last track, on which nothing begins
        begins, ends = (np.vstack([*(t[k] for t in tracks), none], dtype=np.int32) for k in (0, 1))
        extra = begins[self._first].sum(axis=0, dtype=np.int32)[None]
        still = np.zeros((1, len(tracks)), np.int32)
        table = _Table(puzzle.tree, puzzle.gains, begins, ends)
        self._stack = [_Boxes(table, extra, still, self._first[None])]

    def _whole(self, costs: Array) -> Array:
        whole = np.minimum(np.ceil(costs * self._scale), 2 * _WHOLE_BUDGET).astype(np.int32)
        return whole + _A_LEVER * (costs > 0)

    def _number(self, axis: Axis) -> list[tuple[Array, Array, Array]]:
        side = np.sign(np.arange(len(axis.costs)) - axis.own)
        costs = _rising(self._whole(axis.costs) * side, axis.own)
        first, last = costs[axis.first][None], costs[axis.last][None]
        return [(costs, np.maximum(first, 0), last), (-costs, np.maximum(-last, 0), -first)]

    def _category(self, axis: Axis) -> list[tuple[Array, Array, Array]]:
        assert axis.takes is not None
        gains = np.where(axis.takes[1:], self._puzzle.gains.sum(axis=0), -np.inf)
        promise = np.maximum.reduceat(gains, tree_starts(self._puzzle.tree), axis=1).sum(axis=1)
        cells = np.r_[0, 1 + np.argsort(-promise, kind="stable")]
        takes, steps = axis.takes[cells], np.full((len(cells), 1), _NEXT_OPTION)
        steps[0] = self._whole(np.ones(1))
        later = takes[::-1].cumsum(axis=0)[::-1] > takes
        return [(cells, ~takes * steps, np.where(later, _NEVER, -1))]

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
        size = min(max(_VALUES_AT_ONCE // boxes.extra.shape[1], _FEWEST_BOXES), _MOST_BOXES)
        while stack and len(boxes.extra) < size / 2 and stack[-1].table is boxes.table:
            boxes = _Boxes(boxes.table, *map(np.concatenate, zip(boxes[1:], stack.pop()[1:])))
        if len(boxes.extra) > size:
            stack.append(boxes.part(slice(size, None)))
            boxes = boxes.part(slice(size))
        return boxes

    def _split(self, boxes: _Boxes) -> None:
        table, need, count = boxes.table, self._puzzle.need[:, None], boxes.extra.shape[1]
        spent = boxes.moved.sum(axis=1, dtype=np.int32)
        affords = boxes.extra < (self._limit - spent)[:, None]
        hidden = ~affords * np.int32(count)
        tops = np.array([np.minimum.reduceat(hidden + r, table.starts, 1) for r in table.ranks])
        best = np.array([g.take(each, mode="clip") for g, each in zip(table.ranked, tops)])
        kept = np.flatnonzero((best.sum(axis=2) >= need).all(axis=0))
        held = np.flatnonzero((boxes.extra == 0)[kept]).reshape(-1, len(table.starts))
        held -= count * np.arange(len(kept))[:, None]
        now = table.gains.take(held, axis=1)
        lack, gain = need - now.sum(axis=2), best[:, kept] - now
        if (is_done := (lack <= 0).all(axis=0)).any():
            self._note(boxes, kept[is_done][spent[kept[is_done]].argmin()])
        goes_on = ~is_done & (spent[kept] < self._limit)
        if self._optimism < 1:
            goes_on &= (self._optimism * gain.sum(axis=2) >= lack).all(axis=0)
        if not len(places := np.flatnonzero(goes_on)):
            return
        worst, kept = lack[:, places].argmax(axis=0), kept[places]
        boxes, leaves = boxes.part(kept), table.order[worst[:, None], tops[worst, kept]]
        direction, cut = self._cuts(boxes, leaves, gain[worst, places], self._limit - spent[kept])
        leaves = np.flatnonzero(affords[kept].any(axis=0))
        if len(leaves) < _WORTH_DROPPING * count and len(kept) >= _FEWEST_BOXES / 2:
            boxes = boxes._replace(table=table.only(leaves), extra=boxes.extra.take(leaves, axis=1))
        self._stack.append(self._children(boxes, direction, cut))

    def _cuts(self, boxes: _Boxes, leaves: Array, gain: Array, left: Array) -> tuple[Array, Array]:
        """The direction in which these leaves pull hardest, and the median of how far."""
        table, every = boxes.table, np.arange(len(gain))
        if gain.shape[1] > _PULLING_TREES:
            most = every[:, None], gain.argpartition(-_PULLING_TREES)[:, -_PULLING_TREES:]
            leaves, gain = leaves[most], gain[most]
        wanted = table.by_leaf.take(leaves[..., None] * len(table.begins) + boxes.track[:, None])
        has_changed = self._is_category & (boxes.moved > 0)
        pull = (wanted - (boxes.moved * ~has_changed)[:, None]).astype(np.float32)
        np.sqrt(np.maximum(pull, 0, out=pull), out=pull)
        force = np.matmul(gain[:, None].astype(np.float32), pull)[:, 0]
        direction = np.where(has_changed, force * np.sqrt(_ITS_PULL * left)[:, None], force).argmax(
            1
        )
        wanted, weight = wanted[every, :, direction], gain * np.sqrt(pull[every, :, direction])
        order = every[:, None], wanted.argsort(axis=1)
        running = weight[order].cumsum(axis=1)
        return direction, wanted[order][every, (running >= running[:, -1:] / 2).argmax(axis=1)]

    def _children(self, boxes: _Boxes, direction: Array, cut: Array) -> _Boxes:
        """For each box, the one that moves as far as the cut, and then the one that stays short."""
        table, every = boxes.table, np.arange(len(cut))
        track, is_category = boxes.track[every, direction], self._is_category[direction]
        begins, at, moved = table.begins[track], cut[:, None], boxes.moved[every, direction]
        before = (moved * ~is_category)[:, None]
        onward = boxes.extra + before
        onward -= np.minimum(np.maximum(begins, before), at)
        onward[is_category] += table.begins[track[is_category] + 1] > 0
        extra = np.empty((2 * len(cut), begins.shape[1]), np.int32)
        np.maximum(onward, (table.ends[track] < at) * _NEVER, out=extra[::2])
        np.maximum(boxes.extra, (begins >= at) * _NEVER, out=extra[1::2])
        children = _Boxes(
            table, extra, boxes.moved.repeat(2, axis=0), boxes.track.repeat(2, axis=0)
        )
        children.moved[2 * every, direction] = np.maximum(moved, cut)
        children.track[2 * every, direction] += is_category
        return children

    def _note(self, boxes: _Boxes, box: int) -> None:
        cells = np.array([axis.own for axis in self._puzzle.axes], int)
        for direction in np.flatnonzero(boxes.moved[box]):
            n, along = self._directions[direction]
            if self._is_category[direction]:
                cells[n] = along[boxes.track[box, direction] - self._first[direction]]
            else:
                cells[n] = np.argmax(along == boxes.moved[box, direction])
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
