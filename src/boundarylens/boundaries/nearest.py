"""For each sample, the nearest input that the model puts in another class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.boundaries import by_gradients, by_queries, exact
from boundarylens.boundaries.space import Frame, Space, length
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array, batches
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import MAX_ARRAY_BYTES, check_count, check_seed
from boundarylens.planes.plane import blendable
from boundarylens.progress import progress_bar
from boundarylens.recomputing import recomputed
from boundarylens.results.binding import Binding
from boundarylens.results.display import Displayed
from boundarylens.results.intervals import median_interval
from boundarylens.results.scores import Protocol, Score

_VALUES_AT_ONCE, _SAMPLES_AT_ONCE = 1 << 18, 256
# A point just across could fall back with the rounding of another batch size or device.
_OVERSHOOTS = (1.0005, 1.002, 1.0, 1.01, 1.05)
_NAMED_CHANGES = 4
_STEPS_A_ROUND = 8  # of the search by queries
_BY_QUERIES = "a search by queries"
USUAL_WORK = 5e7  # multiplications an input, above which fewer samples are looked at


@dataclass(frozen=True, eq=False)
class NearestBoundary(Displayed):
    """The nearest change of class for each sample, as `nearest_boundary` returns it.

    Attributes:
        distance: The L2 distance from each sample to its point. It is an upper bound, since a
            nearer point may exist, and it is NaN where none was found.
        points: The inputs at which the class changes, in the layout of `samples.inputs`.
        source: The class that the model predicts for each sample.
        target: The class that it predicts at each point, or -1 where none was found.
        found: Whether a point was found for each sample.
        queries: The number of inputs that the model was asked about.
        gradients: The number of gradients that were computed.
        method: How the points were found.
        units: Whether distances are in the units of the "data" or in standard deviations, "std".
        class_names: The name of each class index.
        samples: The samples that were measured.
        indices: Their positions among all the samples that were given.
        fingerprint: A digest of the samples that were given.
        frame: The columns, scales and bounds within which the search moved.
        model: The model's name.
        engine: Whether the "original" model answered, or a faster, "fused" copy.
        seed: The seed of the search.
        binding: How the model was called and how its answers were read.

    Examples:
        >>> import boundarylens as bl
        >>> data = [[2.1, 1.05], [-0.6, -3.3]], [1, 0]
        >>> found = bl.nearest_boundary(lambda x: 3 * x[:, 0] + 4 * x[:, 1], data)
        >>> found.describe(0), [name for name, before, after in found.changes(0)]
        ('x0 2.1 to 0.8, x1 1.1 to -0.7', ['x0', 'x1'])
        >>> found.to_frame()["target"].tolist()
        ['0', '1']
    """

    distance: Array
    points: Array
    source: Array
    target: Array
    found: Array
    queries: int
    gradients: int
    method: str
    units: str
    class_names: tuple[str, ...]
    samples: Samples
    indices: Array  # of `samples` among all that were given
    fingerprint: str
    frame: Frame
    model: str
    engine: str
    seed: int
    binding: Binding

    def _score(self, chosen: Array) -> Score:
        # A sample that is in the class `toward` already has crossed nothing.
        rows = np.flatnonzero(chosen & self.found & (self.source != self.target))
        values, (low, high) = self.distance[rows], median_interval(self.distance[rows])
        how = f"upper bounds by {self.method}" + (
            ", in standard deviations" * (self.units == "std")
        )
        if missing := int(np.sum(chosen & ~self.found)):
            how += f"; {missing:,} more without a point found"
        protocol = Protocol(
            "boundary_distance", self.fingerprint, self.seed, samples=self.indices[rows], method=how
        )
        value = float(np.median(values)) if len(rows) else np.nan
        return Score(
            value,
            max(low, 0),
            high,
            values,
            self.queries,
            protocol,
            (self.model,),
            engines=(self.engine,),
            bindings=(self.binding,),
        )

    @cached_property
    def score(self) -> Score:
        """The median distance of those found. Its `parts` are the "right" and "wrong" samples'."""
        right = self.source == self.samples.labels
        parts = {"right": self._score(right), "wrong": self._score(~right)}
        whole = self._score(np.ones(len(right), bool))
        return replace(
            whole, parts={name: part for name, part in parts.items() if len(part.values)}
        )

    @cached_property
    def by_class(self) -> dict[str, Score]:
        """The same for the samples of each label."""
        labels = self.samples.labels
        return {
            self.class_names[c]: self._score(labels == c) for c in np.unique(labels[self.found])
        }

    def changes(self, index: int) -> list[tuple[str, float, float]]:
        """List the columns that must change for a table's row to get another class.

        Args:
            index: The row's position in `samples`.

        Returns:
            Each column's name with its value before and after. The largest move, in standard
            deviations, comes first.
        """
        if self.samples.quantities is None:
            raise BoundaryLensError("only a table's rows have columns to name; see .points")
        columns, names = self.frame.columns, self.samples.column_names()
        before, after = (
            each[columns].astype(float)
            for each in (self.samples.take([index])[0], self.points[index])
        )
        spread = (
            np.ma.masked_invalid(self.frame.examples[:, columns].astype(float))
            .std(axis=0)
            .filled(0)
        )
        moved = np.nan_to_num(np.abs(after - before)) / np.where(spread > 0, spread, 1)
        order = np.argsort(-moved, kind="stable")[: np.count_nonzero(moved)]
        return [(names[columns[n]], float(before[n]), float(after[n])) for n in order]

    def describe(self, index: int) -> str:
        """Say what would give a table's row another class, such as "income 41,200 to 44,900".

        Args:
            index: The row's position in `samples`.
        """
        changes = self.changes(index)
        words = [f"{name} {' to '.join(told_apart(*values))}" for name, *values in changes]
        if rest := len(words[_NAMED_CHANGES:]):
            words[_NAMED_CHANGES:] = [
                f"and smaller changes to {rest} more column{'s' * (rest > 1)}"
            ]
        return ", ".join(words) or ("no change" if self.found[index] else "no change was found")

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each sample, with its classes, its distance and any change in words."""
        names, samples = np.array([*self.class_names, None], dtype=object), self.samples
        columns = {
            "row": samples.ids.row,
            "label": names[samples.labels],
            "source": names[self.source],
        }
        columns |= {"target": names[self.target], "distance": self.distance}
        if samples.quantities is not None:
            columns["change"] = np.array([self.describe(index) for index in range(len(samples))])
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        unit = "standard deviations" if self.units == "std" else "L2 in data space"
        median = (
            f" The median distance is at most {self.score.text}, in {unit}."
            if len(self.score.values)
            else ""
        )
        return (
            f"A boundary of {self.model} was found for {self.found.sum():,} of {len(self.found):,} "
            f"samples by {self.method}, with {self.gradients:,} gradients and {self.queries:,} "
            f"queries.{median}"
        )


def told_apart(before: float, after: float) -> tuple[str, str]:
    """With enough digits to show the change, and the second rounded away from the first.

    >>> told_apart(41200, 44873.2), told_apart(0.5, 0.49987)
    (('41,200', '44,900'), ('0.50000', '0.49987'))
    """
    digits = 1 - int(np.floor(np.log10(abs(after - before) or 1)))
    away = np.ceil if after > before else np.floor
    rounded = away(np.round(after * 10.0**digits, 6)) / 10.0**digits
    return f"{before:,.{max(0, digits)}f}", f"{rounded:,.{max(0, digits)}f}"


@recomputed
def nearest_boundary(
    model: Classifier,
    samples: Samples,
    toward: ClassRef | None = None,
    steps: int | None = None,
    seed: int = 0,
    units: str = "data",
    bounds: Any = None,
    rows: Array | None = None,
) -> NearestBoundary:
    """Of `rows`, or of all the samples. The valid range and the units come from all of them."""
    model = model.bind(samples)
    whole = model.match(samples)
    samples, names = whole if rows is None else whole.subset(rows), whole.class_names or ()
    if len(samples) * 4 * np.prod(samples.shape) > MAX_ARRAY_BYTES:
        raise BoundaryLensError(
            f"the points would take over {MAX_ARRAY_BYTES >> 30} GB; pass fewer samples"
        )
    goal = None if toward is None else class_index(toward, names)
    search = _Search(
        model, whole, None if steps is None else check_count("steps", steps, 1, 10**6), seed
    )
    frame, parts = Frame.of(model, whole, units, bounds), []
    size = int(np.clip(_VALUES_AT_ONCE // max(len(frame.columns), 1024), 1, _SAMPLES_AT_ONCE))
    with (
        model.active(frame.examples, 100 * len(samples)),
        progress_bar(f"Nearest boundaries of {model.name}", len(samples), "samples") as bar,
    ):
        for part in batches(len(samples), size):
            space = Space(model, blendable(samples, np.r_[part]), frame, goal)
            parts.append((*search(space), space.source, [space.queries], [space.gradients]))
            bar.update(len(space.inputs))
    distance, points, target, source, queries, gradients = map(np.concatenate, zip(*parts))
    return NearestBoundary(
        *(distance, points, source, target, target >= 0, int(queries.sum()), int(gradients.sum())),
        method=" and ".join(search.used) or _BY_QUERIES,
        units=units,
        class_names=model.names(),
        samples=samples,
        indices=np.arange(len(whole)) if rows is None else rows,
        fingerprint=whole.fingerprint(),
        frame=frame,
        model=model.name,
        engine=model.engine,
        seed=seed,
        binding=model.binding,
    )


class _Search:
    """Tries the methods in turn, each on the samples for which the model has confirmed no point."""

    def __init__(self, model: Classifier, samples: Samples, steps: int | None, seed: int) -> None:
        self._steps, self._rng = steps, np.random.default_rng(check_seed(seed))
        self._tree = exact.lone_tree(model, samples)
        self.used: dict[str, None] = {}

    def _methods(self, space: Space) -> Iterator[tuple[str, Callable[[Array], Array | None]]]:
        if tree := self._tree:
            yield "the tree's own leaves", lambda rows: exact.across_a_tree(space, rows, *tree)
        elif (slopes := exact.linear_slopes(space)) is not None:
            yield (
                "the closed form of a linear model",
                partial(exact.across_a_linear_boundary, space, slopes=slopes),
            )
        else:
            yield (
                "gradients",
                partial(by_gradients.by_gradients, space, steps=self._steps or by_gradients.STEPS),
            )
        rounds = -(-(self._steps or by_gradients.STEPS) // _STEPS_A_ROUND)
        yield _BY_QUERIES, partial(by_queries.by_queries, space, rounds=rounds, rng=self._rng)

    def __call__(self, space: Space) -> tuple[Array, Array, Array]:
        """The distance to each point, the point, and its class."""
        there = space.source == space.toward
        points, target = np.full_like(space.inputs, np.nan), np.where(there, space.source, -1)
        points[there] = space.inputs[there]
        for method, find in self._methods(space):
            if not len(rows := np.flatnonzero(target < 0)) or (moves := find(rows)) is None:
                continue
            for overshoot in _OVERSHOOTS:
                left = np.isfinite(length(moves)) & (target[rows] < 0)
                tried, stretched = rows[left], overshoot * moves[left]
                classes = predictions(space.scores(tried, stretched))
                if (across := space.is_across(tried, classes)).any():
                    points[tried[across]] = space.points(tried[across], stretched[across])
                    target[tried[across]], self.used[method] = classes[across], None
        distance = length(space.moves_to(np.arange(len(target)), points).astype(np.float64))
        return np.where(target >= 0, distance, np.nan), points, target


def affordable(
    model: Classifier, samples: Samples, count: int, fewest: int, *, weigh: bool = True
) -> int:
    """How many samples to search from. Without gradients, a wide input costs tenfold.

    `weigh` is False for a count that already allows for a heavy model.
    """
    share = (
        min(1, USUAL_WORK / max(model.multiplications, 1)) if weigh and model.device == "cpu" else 1
    )
    if np.prod(samples.shape) > 256 and samples.kind != "text":
        pairs = np.array([[0, 1]])
        share /= 1 if model.gradients(blendable(samples, np.arange(1)), pairs) else 10
    return max(fewest, int(share * count))
