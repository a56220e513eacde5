"""A grid of a model whose scores change in steps, as those of trees do, from few queries.

Splines cannot follow steps, but steps along the features cross a small tile from edge to edge.
So a tile near a boundary is filled in from its four edges (a Coons patch), which is exact for any
sum of a function of x and one of y. The model is then asked wherever the lead of the top class is
smaller than the edges' departure from such a sum. A forest takes as long for one call as for
thousands of rows, so all this happens in three rounds.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.planes.answers import Answers, Asking, PlaneGrid
from boundarylens.planes.refinement import top_two
from boundarylens.results.audit import Audit

_TILE = 8
_NEAR = 0.5  # a tile is opened where a corner's lead is under this share of the corners' spread
_SAFETY = 0.5
_AUDITED, _TOLERATED = 1500, 2  # a map that is wrong at one point in 200 passes once in 50
_RAMP = np.linspace(0, 1, _TILE + 1, dtype=np.float32)
_EDGE = np.pad(np.zeros((_TILE - 1,) * 2, bool), 1, constant_values=True)


def _tiles(grid: Array) -> Array:
    """A view shaped (..., tile row, tile column, row, column); neighbours share an edge."""
    windows = sliding_window_view(grid, (_TILE + 1,) * 2, (-2, -1), writeable=True)
    return windows[..., ::_TILE, ::_TILE, :, :]


class _Known:
    """The answers so far, on a grid that repeats its last row and column to fill whole tiles."""

    def __init__(self, answers: Answers, classes: int) -> None:
        self._answers, resolution = answers, answers.resolution
        side = -(-(resolution - 1) // _TILE) * _TILE + 1
        self._line = np.minimum(np.arange(side), resolution - 1)
        self.labels = np.full((side, side), -1, np.int8)
        self.probabilities = np.zeros((classes, side, side), np.float32)

    def learn(self, wanted: Array) -> Asking[None]:
        rows, columns = np.divmod(np.flatnonzero(wanted & (self.labels < 0)), len(wanted))
        points = self._line[rows] * self._answers.resolution + self._line[columns]
        yield from self._answers.ask(np.unique(points))
        self.labels[rows, columns] = self._answers.labels[points]
        scores = self._answers.scores(points).T.copy()
        self.probabilities[:, rows, columns] = special.softmax(scores, axis=0)


def _open_tiles(known: _Known, seeds: Array) -> Asking[tuple[Array, Array]]:
    """Ask for the edges of the tiles that a boundary may cross. Returns those tiles, and the ones
    into which their edges then show a boundary to run."""
    wanted = np.zeros(known.labels.shape, bool)
    wanted[::_TILE, ::_TILE] = wanted[tuple(seeds.T)] = True
    yield from known.learn(wanted)
    corners = _tiles(known.probabilities)[..., ::_TILE, ::_TILE]
    corners = np.stack([corners[..., i, j] for i in (0, 1) for j in (0, 1)], axis=1)
    leader, lead = top_two(corners)
    is_mixed = (leader != leader[0]).any(axis=0)
    opened = is_mixed | (lead.min(axis=0) <= _NEAR * np.ptp(corners, axis=1).sum(axis=0))

    def surprises() -> tuple[Array, Array, Array]:
        """The closed tiles with a point of another class than their corners, and those points."""
        points = np.array(np.divmod(np.flatnonzero(known.labels >= 0), len(known.labels)))
        labels, tiles, odd = known.labels[*points], np.zeros_like(opened), False
        for shift in (0, 1):  # a point on an edge belongs to two tiles
            tile = np.clip((points - shift) // _TILE, 0, len(opened) - 1)
            found = (labels != leader[0][*tile]) & ~opened[*tile]
            tiles[*tile[:, found]], odd = True, odd | found
        return tiles, points[0, odd], points[1, odd]

    tiles, rows, columns = surprises()
    # Such a point may lie in a thin strip, which only a look along its row and column finds.
    wanted[rows, ::_TILE] = wanted[::_TILE, columns] = True
    opened |= tiles
    _tiles(wanted)[opened] |= _EDGE
    yield from known.learn(wanted)
    return opened, surprises()[0]


def _from_edges(tiles: Array) -> tuple[Array, Array]:
    """Tiles, shaped (classes, tiles, row, column), filled in from their edges; and each's error."""
    below, above, left, right = tiles[..., 0, :], tiles[..., -1, :], tiles[..., 0], tiles[..., -1]
    upward = below[..., None, :] + _RAMP[:, None] * (above - below)[..., None, :]
    left, right = left - upward[..., 0], right - upward[..., -1]
    filled = upward + left[..., None] + _RAMP * (right - left)[..., None]
    error = np.maximum(
        np.ptp(above - below, axis=-1), np.ptp(tiles[..., -1] - tiles[..., 0], axis=-1)
    )
    return filled, error.sum(axis=0)


def stepped_grid(resolution: int, classes: int, seeds: Array) -> Asking[PlaneGrid | None]:
    """None means that the audit failed.

    `seeds` are the (row, column) of the samples: a tree makes an island only around a sample.
    """
    known = _Known(answers := Answers(resolution), classes)
    opened, overlooked = yield from _open_tiles(known, seeds)
    nearest = (np.arange(len(known.labels)) + _TILE // 2) // _TILE
    labels = known.labels[::_TILE, ::_TILE].take(nearest, 1).take(nearest, 0)
    top = known.probabilities[:, ::_TILE, ::_TILE].max(axis=0)
    confidence = _between(_between(top).T).T.copy()
    filled, error = _from_edges(_tiles(known.probabilities)[:, opened])
    leader, lead = top_two(filled)
    wanted = np.zeros(labels.shape, bool)
    _tiles(labels)[opened], _tiles(confidence)[opened] = leader, filled.max(axis=0).clip(0, 1)
    _tiles(wanted)[opened] = lead <= _SAFETY * error[:, None, None] + 1e-5
    _tiles(wanted)[overlooked] = True

    inside, rng = np.s_[:resolution, :resolution], np.random.default_rng(0)
    doubtful = np.flatnonzero(wanted[inside])
    points, errors = yield from answers.audit(labels[inside], _AUDITED, rng, beside=doubtful)
    if errors > _TOLERATED:
        return None
    return answers.finish(labels[inside], confidence[inside], Audit(len(points), errors))


def _between(corners: Array) -> Array:
    """Straight lines from each row of the tiles' corners to the next."""
    steps = corners[:-1, None] + _RAMP[:-1, None] * np.diff(corners, axis=0)[:, None]
    return np.vstack([steps.reshape(-1, corners.shape[1]), corners[-1]])
