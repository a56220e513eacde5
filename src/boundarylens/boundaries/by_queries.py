"""The nearest boundary of a model that can only be asked.

Rays toward other samples and along the axes find some points across. Each round then measures the
tilt of the boundary at such a point and aims at it squarely, which suits smooth models, and takes
back each coordinate as far as it can, which suits trees.
"""

import numpy as np

from boundarylens.boundaries.space import Space, length, shortest_of
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array

_NARROW = 64  # values an input, up to which every axis is tried
_EXAMPLES, _NEAREST, _STARTS = 256, 8, 4
_FIRST_LOOK = np.array([1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])
_AROUND = np.array([0.25, 0.5, 0.75, 1])
_GAIN = 0.998


def by_queries(space: Space, rows: Array, rounds: int, rng: np.random.Generator) -> Array:
    """A move across for each of `rows`, and NaN where none was found."""
    own, narrow = rows, space.width <= _NARROW
    rows, moves = _starts(space, rows, _STARTS if narrow else 1, rng)
    smooth, busy = _is_smooth(space, rows, moves), np.ones(len(rows), bool)
    for number in range(rounds):
        if number == 2:
            kept = shortest_of(rows, length(moves), 2)
            rows, moves, busy = rows[kept], moves[kept], busy[kept]
        if not busy.any():
            break
        before = length(moves)
        if narrow and not smooth:
            moves[busy] = _taken_back(space, rows[busy], moves[busy])
        moves[busy] = _aimed(space, rows[busy], moves[busy], smooth, rng)
        busy &= (length(moves) < _GAIN * before) | (not narrow)
    return space.shortest(rows, moves)[own]


def _starts(space: Space, rows: Array, keep: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The shortest first crossings, with one for each class before a second for any."""
    examples = space.frame.examples
    examples = examples[rng.permutation(len(examples))[:_EXAMPLES]]
    classes = predictions(space.model.scores(examples))
    space.queries += len(examples)
    rays = []
    for row in rows:
        moves = space.moves_to(np.full(len(examples), row), examples)
        sizes = np.where(space.is_across(row, classes), length(moves), np.inf)
        firsts = shortest_of(classes, sizes)
        chosen = np.union1d(
            firsts[np.argsort(sizes[firsts])[:_NEAREST]], shortest_of(0 * classes, sizes, _NEAREST)
        )
        far = 2 * np.abs(moves).max(axis=0)
        far = np.where(
            far > 0, far, 8 * (np.nanmax(np.abs(space.origins[row] / space.unit), initial=0) or 1)
        )
        others = (
            np.diag(far)
            if space.width <= _NARROW
            else far * rng.normal(size=(2 if len(chosen) else 16, space.width))
        )
        rays.append(np.vstack([moves[chosen], others, -others]).astype(moves.dtype))
    rows = rows.repeat([len(each) for each in rays])
    moves = space.crossings(rows, np.vstack(rays), _FIRST_LOOK, 4)
    rows, moves = (each[shortest_of(rows, length(moves), 4 * keep)] for each in (rows, moves))
    landing = predictions(space.scores(rows, moves))
    first = np.zeros(len(rows), bool)
    first[np.unique(np.column_stack([rows, landing]), axis=0, return_index=True)[1]] = True
    kept = shortest_of(rows, length(moves) * np.where(first & (keep > 1), 0.3, 1), keep)
    return rows[kept], _shortened(space, rows[kept], moves[kept], moves[kept, None])


def _shortened(space: Space, rows: Array, moves: Array, rays: Array) -> Array:
    """Each move, or the first crossing along one of its `rays` if that is nearer."""
    rays = rays * (length(moves)[:, None] / np.maximum(length(rays), 1e-30))[..., None]
    found = space.crossings(rows.repeat(rays.shape[1]), rays.reshape(-1, space.width), _AROUND, 9)
    choices = np.concatenate([moves[:, None], found.reshape(rays.shape)], axis=1)
    return choices[np.arange(len(rows)), length(choices).argmin(axis=1)]


def _is_smooth(space: Space, rows: Array, moves: Array) -> bool:
    """Whether scores change between nearby points. A forest's stay level."""
    if space.own_scores.ndim == 1 or not len(rows):
        return False
    here, near = (space.scores(rows, share * moves) for share in (0.9, 0.901))
    return bool(np.mean((here != near).any(axis=1)) >= 0.75)


def _aimed(
    space: Space, rows: Array, moves: Array, smooth: bool, rng: np.random.Generator
) -> Array:
    """Along the boundary's normal, as far as a few directions show it."""
    count, sizes = len(rows), length(moves)
    directions = _directions(space, moves, rng)
    each, slopes = rows.repeat(directions.shape[1]), np.zeros(directions.shape[:2])
    step = sizes[:, None, None] * (min(0.5, 0.01 * np.sqrt(space.width)) if smooth else 0.1)
    nudged = space.clipped(each, (moves[:, None] + step * directions).reshape(-1, space.width))
    if smooth:
        here, there = (
            space.scores(rows, moves),
            space.scores(each, nudged).reshape(count, len(slopes.T), -1),
        )
        runner_up, leader = np.argsort(here, kind="stable")[:, -2:].T
        gains = (there - here[:, None])[np.arange(count), :, leader]
        slopes = gains - (there - here[:, None])[np.arange(count), :, runner_up]
    else:
        # Of a plane, one over the multiple of a ray that reaches it is linear in the ray.
        reach = space.reach(np.r_[rows, each], np.r_[moves, nudged], np.array([0.75, 1.5]), 12)
        slopes = (1 / reach[count:]).reshape(count, -1) - 1 / reach[:count, None]
    normals = np.einsum("nk,nkd->nd", slopes, directions).astype(moves.dtype)
    normals *= (sizes / np.maximum(length(normals), 1e-30))[:, None]
    return _shortened(
        space, rows, moves, np.stack([normals, normals + moves, normals + 4 * moves], axis=1)
    )


def _directions(space: Space, moves: Array, rng: np.random.Generator) -> Array:
    """For each move, its own direction and some at right angles to it and to one another."""
    count, shape = min(space.width, _NARROW), space.inputs.shape[1:]
    noise = rng.standard_normal((count, space.width))
    if len(shape) == 3 and space.width == np.prod(shape) > _NARROW:
        # Image models respond most to blotches of a few pixels, so those are worth most tries.
        side = max(2, min(shape[1:]) // 28)
        coarse = rng.standard_normal((count, shape[0], *(each // side + 2 for each in shape[1:])))
        top, left = rng.integers(side, size=2)
        blotches = coarse.repeat(side, 2).repeat(side, 3)[
            ..., top : top + shape[1], left : left + shape[2]
        ]
        noise = blotches.reshape(count, -1)
    basis = np.linalg.qr(noise.T)[0].T.astype(moves.dtype)
    own = moves / np.maximum(length(moves), 1e-30)[:, None]
    # A reflection turns the first of the basis into the move's direction.
    mirror = basis[0] - own
    mirror /= np.maximum(length(mirror), 1e-30)[:, None]
    return basis - 2 * (mirror @ basis.T)[..., None] * mirror[:, None]


def _taken_back(space: Space, rows: Array, moves: Array) -> Array:
    """Each coordinate alone as far back as stays across, and then as many as go together."""
    which, axis = np.nonzero(moves)
    rays = (np.arange(space.width) == axis[:, None]) * moves[which]
    needed = space.reach(rows[which], rays, np.array([0.0, 1.0]), 9, starts=moves[which] - rays)
    least = moves.copy()
    least[which, axis] *= np.minimum(needed, 1)
    rank = np.argsort(np.argsort(least**2 - moves**2, kind="stable"))
    tries = np.where(
        rank[:, None] <= np.arange(space.width)[:, None], least[:, None], moves[:, None]
    )
    across = space.crosses(rows.repeat(space.width), tries.reshape(-1, space.width)).reshape(
        rank.shape
    )
    choices = np.concatenate([moves[:, None], np.where(across[..., None], tries, np.nan)], axis=1)
    return choices[np.arange(len(rows)), length(choices).argmin(axis=1)]
