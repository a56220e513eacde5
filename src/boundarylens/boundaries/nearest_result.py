"""What a search for the nearest boundary returns. A kind of input may have a subclass."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.boundaries.space import Frame
from boundarylens.data.arrays import Array
from boundarylens.data.frames import as_frame
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.results.binding import Binding
from boundarylens.results.display import Displayed
from boundarylens.results.intervals import median_interval
from boundarylens.results.scores import Protocol, Score

_NAMED_CHANGES = 4
_UNITS = {"data": "L2 in data space", "std": "standard deviations", "words": "words"}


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
        units: Whether distances are in the units of the "data", in standard deviations ("std") or
            in "words".
        class_names: The name of each class index.
        samples: The samples that were measured.
        indices: Their positions among all the samples that were given.
        fingerprint: A digest of the samples that were given.
        frame: The columns, scales and bounds within which a search of numbers moved.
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
    frame: Frame | None
    model: str
    engine: str
    seed: int
    binding: Binding

    @property
    def unit(self) -> str:
        """The unit of the distances, in words."""
        return _UNITS[self.units]

    @cached_property
    def counterfactuals(self) -> Any:
        """Each point in the form of the samples, or the sample itself where none was found.

        That is a data frame for a table, a list for texts, and otherwise an array.
        """
        samples, points = self.samples, self.points.copy()
        points[~self.found] = samples.take(np.flatnonzero(~self.found))
        if samples.quantities is not None:
            return as_frame(points, samples.column_names(), samples.dtypes)
        return points.tolist() if samples.kind == "text" else points

    def _score(self, chosen: Array) -> Score:
        # A sample that is in the class `toward` already has crossed nothing.
        rows = np.flatnonzero(chosen & self.found & (self.source != self.target))
        values, (low, high) = self.distance[rows], median_interval(self.distance[rows])
        how = f"upper bounds by {self.method}" + f", in {self.unit}" * (self.units != "data")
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
        if self.samples.quantities is None or self.frame is None:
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
        if samples.quantities is not None or samples.kind == "text":
            columns["change"] = np.array([self.describe(index) for index in range(len(samples))])
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        median = (
            f" The median distance is at most {self.score.text}, in {self.unit}."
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
