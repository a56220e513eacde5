"""A grid of a model whose scores change in steps, as those of trees do, from few queries.

Splines cannot follow steps, but steps along the features cross a small tile from edge to edge.
So a tile near a boundary is filled in from its four edges (a Coons patch), which is exact for any
sum of a function of x and one of y. The model is then asked wherever the lead of the top class is
smaller than the edges' departure from such a sum. A forest takes as long for one call as for
thousands of rows, so all this happens in three calls.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.planes.answers import PlaneGrid
from boundarylens.planes.refinement import top_two
from boundarylens.results.audit import Audit

_TILE = 8
_NEAR = 0.5  # a tile is opened where a corner's lead is under this share of the corners' spread
_SAFETY = 0.5
_AUDITED, _TOLERATED = 500, 2
_RAMP = np.linspace(0, 1, _TILE + 1, dtype=np.float32)
_EDGE = np.pad(np.zeros((_TILE - 1,) * 2, bool), 1, constant_values=True)


def _tiles(grid: Array) -> Array:
    """A view shaped (..., tile row, tile column, row, column); neighbours share an edge."""
    windows = sliding_window_view(grid, (_TILE + 1,) * 2, (-2, -1), writeable=True)
    return windows[..., ::_TILE, ::_TILE, :, :]


class _Known:
    """The answers so far, on a grid that repeats its last row and column to fill whole tiles."""

    def __init__(self, ask: Callable[[Array], Array], resolution: int, classes: int) -> None:
        self._ask, self._resolution, self.queries = ask, resolution, 0
        side = -(-(resolution - 1) // _TILE) * _TILE + 1
        self.labels = np.full((side, side), -1, np.int8)
        self.probabilities = np.zeros((classes, side, side), np.float32)

    def learn(self, wanted: Array) -> None:
        rows, columns = np.divmod(np.flatnonzero(wanted & (self.labels < 0)), len(wanted))
        if len(rows):
            last = self._resolution - 1
            scores = self._ask(np.minimum(rows, last) * (last + 1) + np.minimum(columns, last))
            self.labels[rows, columns] = predictions(scores)
            self.probabilities[:, rows, columns] = special.softmax(scores.T.copy(), axis=0)
            self.queries += len(rows)


def _open_tiles(known: _Known, seeds: Array) -> tuple[Array, Array]:
    """Ask for the edges of the tiles that a boundary may cross. Returns those tiles, and the ones
    into which their edges then show a boundary to run."""
    wanted = np.zeros(known.labels.shape, bool)
    wanted[::_TILE, ::_TILE] = wanted[tuple(seeds.T)] = True
    known.learn(wanted)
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
    known.learn(wanted)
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


def stepped_grid(
    ask: Callable[[Array], Array], resolution: int, classes: int, seeds: Array
) -> PlaneGrid | None:
    """`ask` gives the scores at flat grid positions. None means that the audit failed.

    `seeds` are the (row, column) of the samples: a tree makes an island only around a sample.
    """
    known = _Known(ask, resolution, classes)
    opened, overlooked = _open_tiles(known, seeds)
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

    rows, columns = np.random.default_rng(0).integers(resolution, size=(2, _AUDITED))
    unasked = ~wanted[rows, columns] & (known.labels[rows, columns] < 0)
    audited = rows[unasked], columns[unasked]
    wanted[audited] = True
    known.learn(wanted)
    errors = int(np.sum(known.labels[audited] != labels[audited]))
    if errors > _TOLERATED:
        return None
    asked = np.divmod(np.flatnonzero(known.labels >= 0), len(labels))
    labels[asked], confidence[asked] = (
        known.labels[asked],
        known.probabilities[:, *asked].max(axis=0),
    )
    inside = np.s_[:resolution, :resolution]
    audit = Audit(int(unasked.sum()), errors)
    return PlaneGrid(labels[inside].astype(np.int32), confidence[inside], known.queries, audit)


def _between(corners: Array) -> Array:
    """Straight lines from each row of the tiles' corners to the next."""
    steps = corners[:-1, None] + _RAMP[:-1, None] * np.diff(corners, axis=0)[:, None]
    return np.vstack([steps.reshape(-1, corners.shape[1]), corners[-1]])
