"""The flips of a table's rows: reading the rules, searching, and what the result says of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from boundarylens.boundaries.flips.by_queries import by_queries
from boundarylens.boundaries.flips.by_trees import TreeSearch
from boundarylens.boundaries.flips.constraints import constrained
from boundarylens.boundaries.flips.levers import FEWEST_FOR_A_RANGE, Levers, read_levers
from boundarylens.boundaries.flips.plausibility import Plausibility
from boundarylens.boundaries.flips.reference import evenly
from boundarylens.boundaries.flips.rows import TIE, Rows
from boundarylens.boundaries.flips.wording import worded
from boundarylens.boundaries.nearest_result import NearestBoundary
from boundarylens.boundaries.search import BY_QUERIES, Search
from boundarylens.boundaries.space import UNITS, Frame, no_boundary
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import VALUES_AT_ONCE, Array, batches
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, summary, unknown
from boundarylens.limits import check_count
from boundarylens.planes.columns import column_roles
from boundarylens.planes.plane import blendable
from boundarylens.progress import progress_bar

TIME_LIMIT = 5.0  # seconds a row, for the exact search
_ROWS_AT_ONCE, _VALUES_AT_ONCE = 64, 1 << 18
_COMPARED_ROWS, _STARTING_ROWS = 5000, 1024
_MOST_ALTERNATIVES, _TRIES_AN_ALTERNATIVE = 20, 3


@dataclass(frozen=True)
class Request:
    """What the caller of `nearest_boundary` asks of a table.

    `known` has the model's class for each row of the reference, if it has been asked already.
    """

    toward: int | None
    steps: int | None
    seed: int
    units: str | None
    bounds: Any
    fixed: Any = None
    allowed: Mapping[Any, Any] = field(default_factory=dict)
    alternatives: int = 0
    time_limit: float = TIME_LIMIT
    known: Array | None = None


class TableSearch:
    """For a bound model. `real` are the rows of the reference, in the columns of `samples`."""

    def __init__(
        self, model: Classifier, samples: Samples, real: Samples, request: Request, is_given: bool
    ) -> None:
        self.model, self.samples, self.request, self.notes = model, samples, request, list[str]()
        check_count("alternatives", request.alternatives, 0, _MOST_ALTERNATIVES)
        if not request.time_limit > 0:
            raise BoundaryLensError(
                f"time_limit is a number of seconds above zero, not {request.time_limit!r}"
            )
        self._search = Search(model, samples, request.steps, request.seed)
        cells, self.inputs = (blendable(each, np.arange(len(each))) for each in (real, samples))
        most = min(_COMPARED_ROWS, max(32, VALUES_AT_ONCE // samples.shape[0]))
        examples = cells[evenly(len(cells), most)]
        if (known := request.known) is None:
            self._classes = predictions(model.scores(examples))
        else:
            self._classes = known[evenly(len(known), len(cells))][evenly(len(cells), most)]
        is_enough = len(cells) >= (2 if is_given else FEWEST_FOR_A_RANGE)
        has_range = is_enough and len(np.unique(self._classes)) > 1
        if not has_range:
            self.notes.append(
                f"The rows are too few or too much alike to show each column's range, so the "
                f"changes may leave it; pass {'a wider reference' if is_given else 'reference='}, "
                "such as the training data."
            )
        roles = column_roles(model, real)
        found = read_levers(samples, self.inputs, cells, roles, has_range=has_range)
        if model.takes_tokens or not found:
            raise no_boundary(model)
        found = constrained(found, samples, request.bounds, request.allowed, request.fixed)
        self.levers = levers = Levers(found, _units(request.units, real))
        numbers, columns = levers.numbers
        limits = (each[numbers] for each in (levers.of("low"), levers.of("high"), levers.unit))
        self.frame = Frame(columns, *limits, examples[evenly(len(examples), _STARTING_ROWS)])  # type: ignore[call-arg]
        self._real = levers.coded(examples)
        self._plausibility = Plausibility(levers, self._real, self._classes)
        self._trees = self._tree_search()

    def _tree_search(self) -> TreeSearch | None:
        try:
            if (ensemble := getattr(self.model, "_trees", lambda: None)()) is None:
                return None
            return TreeSearch(self.model, ensemble, self.levers, self.inputs, self._real)
        except Exception as error:  # a library's trees may be of any kind, and queries always work
            why = summary(error)
            self.notes.append(f"The trees were only asked, not searched exactly, because {why}.")
            return None

    def results(self, **shared: Any) -> NearestBoundary:
        """`shared` are the fields of the result that do not depend on the search."""
        count, parts = len(self.inputs), []
        size = int(np.clip(_VALUES_AT_ONCE // max(len(self.levers), 1024), 1, _ROWS_AT_ONCE))
        with progress_bar(f"Flips of {self.model.name}", count, "rows") as bar:
            for part in batches(count, size):
                parts.append(self._flips(self.inputs[part]))
                bar.update(part.stop - part.start)
        first, *others = (self._result(each, shared) for each in zip(*parts))
        beforehand = len(self._real) * (self.request.known is None) + (
            self._trees.queries if self._trees else 0
        )
        return replace(
            first,
            alternatives=tuple(others),
            queries=beforehand + sum(each.queries for each in (first, *others)),
            gradients=sum(each.gradients for each in (first, *others)),
        )

    def _flips(self, inputs: Array) -> list[Rows]:
        """The cheapest, and then each alternative: it leaves the largest change of each earlier
        flip alone, or the next largest if nothing flips without that."""
        held = np.zeros((len(inputs), len(self.levers)), bool)
        found = [self._searched(inputs, held)]
        for _ in range(self.request.alternatives):
            sizes = self.levers.squared(found[-1].own, found[-1].best, self.levers.spread)
            ranking, every = np.argsort(-sizes, kind="stable"), np.arange(len(inputs))
            rows = Rows(self.model, self.levers, inputs, self.request.toward, held | True)
            rows.target[:], rows.is_proven[:] = -1, False
            for lever in ranking.T[:_TRIES_AN_ALTERNATIVE]:
                if len(which := every[(rows.target < 0) & (sizes[every, lever] > 0)]):
                    more = held[which] | (lever[which, None] == np.arange(len(self.levers)))
                    rows.adopt(which, self._searched(inputs[which], more))
                    held[which] |= more & (rows.target[which, None] >= 0)
            found.append(rows)
        return found

    def _searched(self, inputs: Array, held: Array) -> Rows:
        rows = Rows(self.model, self.levers, inputs, self.request.toward, held)
        if self._trees:
            self._trees(rows, np.flatnonzero(~rows.is_proven), self.request.time_limit)
        left = np.flatnonzero(~rows.is_proven & (rows.target < 0))
        starts = evenly(len(self._real), _STARTING_ROWS)
        by_queries(rows, left, self._search, self.frame, self._real[starts], self._classes[starts])
        return rows

    def _result(self, parts: tuple[Rows, ...], shared: dict[str, Any]) -> NearestBoundary:
        own, best, source, target, floor, is_proven = (
            np.concatenate([getattr(rows, name) for rows in parts])
            for name in ("own", "best", "source", "target", "floor", "is_proven")
        )
        found, levers = target >= 0, self.levers
        points = levers.written(self.inputs, own, best)
        points[~found] = np.nan
        distance = np.where(found, np.sqrt(levers.squared(own, best).sum(axis=1)), np.nan)
        lower = np.fmin(np.sqrt(floor / (1 + TIE * len(levers))), distance)
        to_real, plausibility = self._plausibility(best, target)
        words = [each for rows in parts for each in worded(rows, self.samples)]
        return NearestBoundary(
            *(distance, points, source, target, found),
            queries=sum(rows.queries for rows in parts),
            gradients=sum(rows.gradients for rows in parts),
            method=" and ".join({m: None for rows in parts for m in rows.methods}) or BY_QUERIES,
            units=levers.units,
            class_names=self.model.names(),
            frame=self.frame,
            engine=self.model.engine,
            proven=is_proven,
            lower_bound=np.where(is_proven & found, distance, lower),
            real_distance=to_real,
            plausibility=plausibility,
            notes=tuple(self.notes),
            worded=words,
            **shared,
        )


def _units(units: str | None, real: Samples) -> str:
    if units is not None and units not in UNITS:
        raise unknown("units", units, UNITS)
    if units == "std" and len(real) < 2:
        raise BoundaryLensError(
            "units='std' needs a table of several rows; pass some as reference=, or use "
            "units='data'"
        )
    # The columns of a sparse matrix are counts or weights in one unit.
    return units or ("std" if len(real) > 1 and not real.is_sparse else "data")
