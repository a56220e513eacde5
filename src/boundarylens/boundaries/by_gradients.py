"""The nearest boundary by gradients.

Each step takes the gap to a rival class as linear, projects the original sample on the plane where
it is zero, and turns part of the way toward that point. A ReLU network's nearest point lies on a
crease, where no one gradient points at it, so the turns shrink and their mean does. Several rivals
start, and the budget goes to those that stay nearest.
"""

import numpy as np

from boundarylens.boundaries.space import Space, least_move, length, shortest_of
from boundarylens.data.arrays import Array

STEPS = 100
_RIVALS = 9
# How many rivals stay in the race, and the share of the steps that they spend together.
_ROUNDS = ((5, 0.15), (3, 0.18), (2, 0.18), (1, 1.0))
_FIRST_TURN, _HALF_LIFE = 0.7, 12
_NEAR = 0.05  # of a move's length: this near the boundary, a gradient tells where it is
_STOPS = np.array([0.1, 0.3, 0.6, 0.85, 1.0, 1.15, 1.6, 4.0])


class _Race:
    """One entry for each sample and rival: its present move, and the shortest that it has had."""

    def __init__(self, space: Space, rows: Array, rivals: Array) -> None:
        self.space, self.rows, self.rivals = space, rows, rivals
        self.blocking = space.source[rows]
        self.moves = np.zeros((len(rows), space.width), space.unit.dtype)
        self.best = np.full_like(self.moves, np.nan)

    def narrow(self, width: int) -> None:
        known = length(self.best)
        guessed = np.where(self.moves.any(axis=1), 4 * length(self.moves), 1e30)
        kept = shortest_of(self.rows, np.where(np.isfinite(known), known, guessed), width)
        for name in ("rows", "rivals", "blocking", "moves", "best"):
            setattr(self, name, getattr(self, name)[kept])

    def note(self, moves: Array) -> None:
        better = length(moves) < length(self.best)
        self.best[better] = moves[better]

    def settle(self) -> None:
        """Put each move on the boundary, wherever the gradients left that in doubt."""
        far = np.flatnonzero(
            ~(np.abs(length(self.best) - length(self.moves)) < _NEAR * length(self.moves))
        )
        found = np.full_like(self.moves, np.nan)
        found[far] = self.space.crossings(self.rows[far], self.moves[far], _STOPS, bits=4)
        self.note(found)
        self.moves = np.where(np.isnan(found), self.moves, found)

    def step(self, turn: float) -> bool:
        """Returns whether the model has gradients."""
        space, rows, moves = self.space, self.rows, self.moves
        pairs = np.column_stack([self.blocking, self.rivals])
        if (found := space.model.gradients(space.points(rows, moves), pairs)) is None:
            return False
        space.gradients += len(rows)
        slopes = np.nan_to_num(found[1].reshape(len(rows), -1)[:, space.frame.columns]) * space.unit
        along = (slopes * moves).sum(axis=1)
        rise = along - np.diff(np.take_along_axis(found[0], pairs, axis=1))[:, 0]
        target = least_move(slopes, rise, space.low[rows], space.high[rows])
        # The multiple of the present move at which it meets the boundary.
        stretch = np.divide(rise, along, out=np.full_like(rise, 2), where=along > 0).clip(0.5, 2)
        trusted = np.abs(stretch - 1) < _NEAR
        if space.toward is not None:  # the class to beat is whichever leads there
            others = np.where(np.arange(found[0].shape[1]) == space.toward, -np.inf, found[0])
            self.blocking = others.argmax(axis=1)
            trusted &= self.blocking == pairs[:, 0]
        self.note(np.where(trusted, stretch, np.nan)[:, None] * moves)
        size = np.where(moves.any(axis=1), stretch * length(moves), length(target))
        turned = (1 - turn) * _unit(moves) + turn * _unit(target)
        self.moves = space.clipped(rows, size[:, None] * _unit(turned))
        return True


def _unit(moves: Array) -> Array:
    return moves / np.maximum(length(moves), 1e-30)[:, None]


def by_gradients(space: Space, rows: Array, steps: int) -> Array | None:
    """A move across for each of `rows`, NaN where none was found; None without gradients."""
    if space.own_scores.ndim == 1:
        return None
    rivals: Array = np.full((len(rows), 1), space.toward)
    if space.toward is None:
        ranking = np.argsort(-space.own_scores[rows], kind="stable")
        rivals = ranking[:, 1 : 1 + min(_RIVALS, max(1, steps // 6))]
    race = _Race(space, rows.repeat(rivals.shape[1]), rivals.ravel())
    if not race.step(1):
        return None
    left, age = steps - rivals.shape[1], 1
    for width, share in _ROUNDS:
        race.narrow(width := min(width, rivals.shape[1]))
        for _ in range(min(left, round(share * steps)) // width):
            race.step(_FIRST_TURN / (1 + age / _HALF_LIFE))
            left, age = left - width, age + 1
        race.settle()
    both = np.tile(race.rows, 2)
    moves = space.crossings(both, np.nan_to_num(np.concatenate([race.best, race.moves])), _STOPS, 8)
    return space.shortest(both, moves)[rows]
