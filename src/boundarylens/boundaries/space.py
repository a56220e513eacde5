"""Where a search for a boundary may move each sample, and what the model says there."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import VALUES_AT_ONCE, Array, chunks
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, explained, unknown
from boundarylens.planes.columns import numeric_columns
from boundarylens.planes.margins import halvings_at_once
from boundarylens.planes.plane import blendable, require_numbers

UNITS = ("data", "std")
_EXAMINED, _FEWEST_FOR_A_RANGE = 2048, 30
_NEAR_ZERO = 1e-9


@dataclass(frozen=True, eq=False)
class Frame:
    """The values of an input that may move, with each one's valid range and unit of distance.

    `examples` are some of the data's inputs, from which a search can start.
    """

    columns: Array
    low: Array
    high: Array
    unit: Array
    examples: Array

    @classmethod
    def of(cls, model: Classifier, samples: Samples, units: str, bounds: Any) -> "Frame":
        require_numbers(samples)
        columns = np.flatnonzero(numeric_columns(model, samples))
        if model.takes_tokens or not len(columns):
            raise no_boundary(model)
        if units not in UNITS:
            raise unknown("units", units, UNITS)
        if units == "std":
            raise BoundaryLensError("units='std' needs a table of several rows; use units='data'")
        count = min(len(samples), _EXAMINED, max(32, VALUES_AT_ONCE // int(np.prod(samples.shape))))
        examples = blendable(samples, np.linspace(0, len(samples) - 1, count).astype(int))
        values = np.ma.masked_invalid(_numbers(examples, columns))
        low, high = _valid_range(values, samples)
        if bounds is not None:
            low, high = (end[columns] for end in checked_bounds(bounds, samples.shape))
        return cls(columns, low, high, np.ones(len(columns)), examples)


def no_boundary(model: Classifier) -> BoundaryLensError:
    return BoundaryLensError(
        f"{model.name} reads only token ids, text or categories, and no input lies between "
        "two of those, so there is no nearest boundary; use explain, which does without one"
    )


def checked_bounds(bounds: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The low and the high end for each value of an input. An end that is None is open."""
    with explained(f"cannot use bounds={bounds!r}", "pass (low, high), for all or each value"):
        low, high = (np.broadcast_to(np.asarray(end, float), shape).ravel() for end in bounds)
    if (low > high).any():
        n = int(np.argmax(low > high))
        raise BoundaryLensError(
            f"the bounds of value {n} run from {low[n]:g} down to {high[n]:g}; "
            "pass bounds=(low, high)"
        )
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


def _numbers(inputs: Array, columns: Array) -> Array:
    flat = inputs.reshape(len(inputs), -1)
    return flat[:, columns].astype(np.float32 if inputs.ndim > 3 else np.float64)


def _valid_range(values: np.ma.MaskedArray, samples: Samples) -> tuple[Array, Array]:
    """Pixels stay in the range that images have. In a table, a column that is never negative stays
    so, and one of shares stays at most 1. What was merely observed is no limit."""
    least, most, ones = (
        values.min(axis=0).filled(0),
        values.max(axis=0).filled(0),
        np.ones(values.shape[1]),
    )
    if samples.kind == "image":
        return min(0, least.min()) * ones, max(1, most.max()) * ones
    positive = (least >= 0) & (len(values) >= _FEWEST_FOR_A_RANGE)
    floor = least * _NEAR_ZERO  # the model may take the logarithm of what is never zero
    return np.where(positive, floor, -np.inf), np.where(positive & (most <= 1), 1, np.inf)


class Space:
    """Some samples in a frame. A move is a vector over the frame's columns, in its units.

    It counts what it asks. `rows` say which sample each move starts from.
    """

    def __init__(self, model: Classifier, inputs: Array, frame: Frame, toward: int | None) -> None:
        self.model, self.inputs, self.frame, self.toward = model, inputs, frame, toward
        self.origins = _numbers(inputs, frame.columns)
        self.unit = frame.unit.astype(self.origins.dtype)
        self.limit(frame.low, frame.high)
        self._least = np.fmin(frame.low, self.origins).astype(self.origins.dtype)
        self._most = np.fmax(frame.high, self.origins).astype(self.origins.dtype)
        self.queries, self.gradients = len(inputs), 0
        self.own_scores = model.scores(inputs)
        self.source = predictions(self.own_scores)

    def limit(self, low: Array, high: Array) -> None:
        """A missing cell stays missing, and a value outside the range is not pushed into it."""
        self.low, self.high = (
            keep((end - self.origins) / self.frame.unit, 0).astype(self.unit.dtype)
            for keep, end in ((np.fmin, low), (np.fmax, high))
        )

    @property
    def width(self) -> int:
        return self.origins.shape[1]

    def clipped(self, rows: Array, moves: Array) -> Array:
        return np.clip(moves, self.low[rows], self.high[rows])

    def moves_to(self, rows: Array, inputs: Array) -> Array:
        """As far toward these inputs as the movable values go."""
        return self.clipped(
            rows,
            np.nan_to_num((_numbers(inputs, self.frame.columns) - self.origins[rows]) / self.unit),
        )

    def points(self, rows: Array, moves: Array, *, valid: bool = True) -> Array:
        values = self.origins[rows] + moves * self.unit
        if valid:
            np.maximum(values, self._least[rows], out=values)
            np.minimum(values, self._most[rows], out=values)
        if self.width == self.inputs[0].size and self.inputs.dtype.kind == "f":
            return values.astype(self.inputs.dtype, copy=False).reshape(-1, *self.inputs.shape[1:])
        points = self.inputs[rows].reshape(len(rows), -1)
        points[:, self.frame.columns] = values
        return points.reshape(len(rows), *self.inputs.shape[1:])

    def scores(self, rows: Array, moves: Array, *, valid: bool = True) -> Array:
        self.queries += len(rows)
        parts = chunks(len(rows), self.inputs[0].size)
        found = [self.model.scores(self.points(rows[p], moves[p], valid=valid)) for p in parts]
        return np.concatenate(found) if found else self.own_scores[:0]

    def is_across(self, rows: Array, classes: Array) -> Array:
        return classes != self.source[rows] if self.toward is None else classes == self.toward

    def crosses(self, rows: Array, moves: Array) -> Array:
        return self.is_across(rows, predictions(self.scores(rows, moves)))

    def first_across(self, rows: Array, starts: Array, rays: Array, stops: Array) -> Array:
        """For each ray, the position in `stops` (rays, n) of the first at which `starts + stop *
        ray` is across, or n."""
        across = np.ones((len(rows), stops.shape[1] + 1), bool)
        for part in chunks(len(rows), self.width * stops.shape[1]):
            moves = starts[part, None] + stops[part, :, None].astype(rays.dtype) * rays[part, None]
            found = self.crosses(rows[part].repeat(stops.shape[1]), moves.reshape(-1, self.width))
            across[part, :-1] = found.reshape(-1, stops.shape[1])
        return across.argmax(axis=1)

    def reach(
        self, rows: Array, rays: Array, stops: Array, bits: int, starts: Array | None = None
    ) -> Array:
        """The multiple of each ray at which it is first across, or infinity.

        It looks at the ascending `stops`, and then narrows that step by `bits` halvings.
        """
        starts = np.zeros_like(rays) if starts is None else starts
        first = self.first_across(rows, starts, rays, np.tile(stops, (len(rows), 1)))
        near, far = np.append(0, stops)[first], np.append(stops, np.inf)[first]
        hit = np.flatnonzero(np.isfinite(far) & (far > 0))
        at_once = halvings_at_once(self.model, len(hit), bits)
        for _ in range(-(-bits // at_once) if len(hit) else 0):
            inner = np.linspace(near[hit], far[hit], 2**at_once + 1).T
            first = self.first_across(rows[hit], starts[hit], rays[hit], inner[:, 1:-1])
            near[hit], far[hit] = (inner[np.arange(len(hit)), first + n] for n in (0, 1))
        return far

    def crossings(self, rows: Array, rays: Array, stops: Array, bits: int) -> Array:
        """The move along each ray that is first across, or NaN. See `reach`."""
        reach = self.reach(rows, rays, stops, bits).astype(rays.dtype)
        return self.clipped(rows, np.where(np.isfinite(reach), reach, np.nan)[:, None] * rays)

    def shortest(self, rows: Array, moves: Array) -> Array:
        """For every sample, the shortest of its moves, or NaN."""
        result, kept = np.full_like(self.low, np.nan), shortest_of(rows, length(moves))
        result[rows[kept]] = moves[kept]
        return result


def length(moves: Array) -> Array:
    """Infinite for a move that was not found, which is NaN."""
    return np.nan_to_num(np.linalg.norm(moves, axis=-1), nan=np.inf, posinf=np.inf)


def least_move(slopes: Array, rise: Array, low: Array, high: Array) -> Array:
    """The shortest moves between `low` and `high` that raise linear functions by `rise`.

    Each is a multiple of its slopes, cut off at the limits. Where that cannot rise enough, it is
    the move that rises most.

    >>> least_move(np.ones((1, 2)), np.array([4.0]), -np.ones((1, 2)), np.array([[1.0, 9.0]]))
    array([[1., 3.]])
    """
    multiple, moves, free = np.zeros(len(slopes), slopes.dtype), np.zeros_like(slopes), slopes
    for _ in range(30):  # Newton's method, which the cut-offs keep from overshooting
        short, steepness = rise - (slopes * moves).sum(axis=1), (free * free).sum(axis=1)
        if not (going := (short > 1e-5 * np.abs(rise)) & (steepness > 0)).any():
            break
        multiple[going] += short[going] / steepness[going]
        moves = np.clip(wanted := multiple[:, None] * slopes, low, high)
        free = slopes * (moves == wanted)
    return moves


def shortest_of(rows: Array, lengths: Array, keep: int = 1) -> Array:
    """The positions of the `keep` shortest finite lengths of each sample, grouped by sample."""
    order = np.lexsort((lengths, rows))
    rank = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    return order[(rank < keep) & np.isfinite(lengths[order])]
