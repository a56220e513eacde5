"""The nearest boundary by gradients.

Each step takes the gap to a rival class as linear, projects the original sample on the plane where
it is zero, and moves part of the way there. A ReLU network's nearest point lies on a crease, where
no one gradient points at it, so the steps shrink and their mean does. Several rivals start, and the
budget goes to those that stay nearest.
"""

import numpy as np

from boundarylens.boundaries.space import Space, least_move, length, shortest_of
from boundarylens.data.arrays import Array

STEPS = 100
# How many rivals stay in the race, and the share of the steps that they spend together.
_ROUNDS = ((9, 0.09), (5, 0.15), (3, 0.18), (2, 0.18), (1, 1.0))
_FIRST_DAMPING, _HALF_LIFE = 0.7, 5
_STOPS = np.array([0.97, 1.0, 1.01, 1.03, 1.1, 1.3, 2.0, 4.0])


def by_gradients(space: Space, rows: Array, steps: int) -> Array | None:
    """A move across for each of `rows`, NaN where none was found; None without gradients."""
    own, scores = rows, space.own_scores
    if scores.ndim == 1:
        return None
    rivals: Array = np.full((len(rows), 1), space.toward)
    if space.toward is None:
        rivals = np.argsort(-scores[rows], kind="stable")[
            :, 1 : 1 + min(_ROUNDS[0][0], max(1, steps // 10))
        ]
    rows, rivals = rows.repeat(rivals.shape[1]), rivals.ravel()
    moves = np.zeros((len(rows), space.width), space.unit.dtype)
    best, distance, left, age = moves.copy(), np.full(len(rows), np.inf), steps, 0
    blocking = space.source[rows]
    for width, share in _ROUNDS:
        if len(rows) > width * len(own):
            kept = shortest_of(rows, np.minimum(distance, 1e300), width)
            rows, rivals, blocking, moves, best, distance = (
                each[kept] for each in (rows, rivals, blocking, moves, best, distance)
            )
        width = len(rows) // len(own)
        for _ in range(min(left, max(width, round(share * steps))) // width):
            found = space.model.gradients(
                space.points(rows, moves), np.column_stack([blocking, rivals])
            )
            if found is None:
                return None
            space.gradients += len(rows)
            slopes = (
                np.nan_to_num(found[1].reshape(len(rows), -1)[:, space.frame.columns]) * space.unit
            )
            each = np.arange(len(rows))
            along = (slopes * moves).sum(axis=1)
            rise = found[0][each, blocking] - found[0][each, rivals] + along
            target = least_move(slopes, rise, space.low[rows], space.high[rows])
            # Where the present direction meets the boundary, if it is near enough to tell.
            stretch = np.divide(
                rise, along, out=np.full(len(rows), np.inf), where=(along > 0) & (rise > 0)
            )
            guess = np.where(
                np.isfinite(stretch[:, None]), np.minimum(stretch, 4)[:, None] * moves, target
            )
            doubt = np.where(np.isfinite(stretch), 1 + np.abs(np.minimum(stretch, 4) - 1) / 2, 2)
            estimate = np.where(guess.any(axis=1), length(guess) * doubt, np.inf)
            if space.toward is not None:  # the class to beat is whichever leads there
                leaders = np.where(
                    np.arange(scores.shape[1]) == space.toward, -np.inf, found[0]
                ).argmax(axis=1)
                estimate[leaders != blocking], blocking = np.inf, leaders
            better = estimate < distance
            best[better], distance[better] = guess[better], estimate[better]
            damping = _FIRST_DAMPING / (1 + age / _HALF_LIFE) if age else 1
            moves = space.clipped(rows, _blend(moves, target, guess, damping))
            left, age = left - width, age + 1
    rows, rays = np.tile(rows, 2), np.concatenate([best, moves])
    reach = space.reach(rows, rays, _STOPS, bits=6)
    found_moves = space.clipped(rows, np.where(np.isfinite(reach), reach, np.nan)[:, None] * rays)
    result = np.full((len(space.inputs), space.width), np.nan, rays.dtype)
    kept = shortest_of(rows, length(found_moves))
    result[rows[kept]] = found_moves[kept]
    return result[own]


def _blend(moves: Array, target: Array, guess: Array, damping: float) -> Array:
    """Turn toward the target, and keep the length that reaches the boundary."""
    turned = (1 - damping) * moves + damping * target
    if damping == 1:
        return turned
    size = np.minimum(length(guess), 2 * length(turned))
    return turned * (size / np.maximum(length(turned), 1e-30))[:, None]
