"""What a search for the nearest boundary returns. A kind of input may have a subclass."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.boundaries.space import Frame
from boundarylens.data.arrays import Array
from boundarylens.data.frames import as_frame
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.files import PathLike, check_suffix, json_ready, write_csv, write_json
from boundarylens.results.binding import Binding
from boundarylens.results.display import Displayed
from boundarylens.results.intervals import median_interval
from boundarylens.results.scores import Protocol, Score

FORMATS = (".csv", ".json")
_FORMAT_VERSION = 1
_OF_TABLES = ("proven", "lower_bound", "real_distance", "plausibility")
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
        labelled: Whether the samples came with labels.
        proven: For a table, whether it is proven that no allowed change is smaller, or, for a row
            without a point, that none flips it.
        lower_bound: For a table, a distance within which no allowed change flips the row.
        real_distance: For a table, the distance in standard deviations from each point to the
            nearest real row that the model puts in the same class.
        plausibility: For a table, the share of those real rows that are at least as far from their
            own nearest. Near 0, the flipped row is like no real one.
        alternatives: For a table, a further result for each alternative that was asked for.
        notes: What limited the search, in sentences.
        worded: For a table, what `changes` and `describe` give for each row.
        layout: A data frame with the index and the columns of the one that was given.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> rows = np.array([[2.1, 1.05], [-0.6, -3.3]])
        >>> found = bl.nearest_boundary(lambda x: 3 * x[:, 0] + 4 * x[:, 1], rows, units="data")
        >>> found.describe(0), [name for name, before, after in found.changes(0)]
        ('x0 2.1 to 0.8, x1 1.1 to -0.7', ['x0', 'x1'])
        >>> found.to_frame()["target"].tolist()
        ['0', '1']
        >>> found.save("flips.csv")
        >>> found.to_dict()["flips"][0]["change"]
        'x0 2.1 to 0.8, x1 1.1 to -0.7'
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
    _: KW_ONLY
    labelled: bool = True
    proven: Array | None = None
    lower_bound: Array | None = None
    real_distance: Array | None = None
    plausibility: Array | None = None
    alternatives: tuple["NearestBoundary", ...] = ()
    notes: tuple[str, ...] = ()
    worded: list[tuple[list[tuple[str, Any, Any]], str]] | None = None
    layout: pd.DataFrame | None = None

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
        if samples.quantities is None:
            return points.tolist() if samples.kind == "text" else points
        dtypes = samples.dtypes or (samples.inputs.dtype,) * samples.shape[0]
        frame = as_frame(points, samples.columns or list(range(len(dtypes))), dtypes)
        if self.layout is None or len(self.layout) != len(frame):
            return frame
        own = [name for name in self.layout.columns if str(name) in frame.columns]
        return frame[list(map(str, own))].set_axis(own, axis=1).set_axis(self.layout.index)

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
        parts = {"right": self._score(right), "wrong": self._score(~right)} if self.labelled else {}
        whole = self._score(np.ones(len(right), bool))
        return replace(
            whole, parts={name: part for name, part in parts.items() if len(part.values)}
        )

    @cached_property
    def by_class(self) -> dict[str, Score]:
        """The same for the samples of each label, or without labels of each predicted class."""
        labels = self.samples.labels if self.labelled else self.source
        return {
            self.class_names[c]: self._score(labels == c) for c in np.unique(labels[self.found])
        }

    def changes(self, index: int) -> list[tuple[str, Any, Any]]:
        """List the columns that must change for a table's row to get another class.

        Args:
            index: The row's position in `samples`.

        Returns:
            Each column's name with its value before and after. The largest move, in standard
            deviations, comes first.
        """
        return list(self._worded(index)[0])

    def describe(self, index: int) -> str:
        """Say what would give a table's row another class, such as "income 41,200 to 44,900".

        The model has confirmed the change as it is printed.

        Args:
            index: The row's position in `samples`.
        """
        words = self._worded(index)[1]
        if self.found[index]:
            return words or "no change"
        is_proven = self.proven is not None and self.proven[index]
        return "no allowed change flips it" if is_proven else "no change was found"

    def _worded(self, index: int) -> tuple[list[tuple[str, Any, Any]], str]:
        if self.worded is None:
            raise BoundaryLensError("only a table's rows have columns to name; see .points")
        return self.worded[index]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each sample, with its classes, its distance and any change in words."""
        names, samples = np.array([*self.class_names, None], dtype=object), self.samples
        columns = {"row": samples.ids.row}
        if self.labelled:
            columns["label"] = names[samples.labels]
        columns |= {"source": names[self.source], "target": names[self.target]}
        columns["distance"] = self.distance
        if self.worded is not None or samples.kind == "text":
            columns["change"] = np.array([self.describe(index) for index in range(len(samples))])
        of_tables = {name: getattr(self, name) for name in _OF_TABLES}
        return pd.DataFrame(columns | {k: v for k, v in of_tables.items() if v is not None})

    def _records(self) -> list[dict[str, Any]]:
        """Each sample's flip and then its alternatives, with the changed row or text as `new`."""
        records = []
        for rank, result in enumerate((self, *self.alternatives)):
            new = result.counterfactuals if "change" in (frame := result.to_frame()) else None
            if isinstance(new, pd.DataFrame):
                new = new.set_axis(list(map(str, new.columns)), axis=1)
                cells = new.astype(object).where(new.notna(), None).to_dict("records")
                new = [{name: _storable(cell) for name, cell in row.items()} for row in cells]
            for n, record in enumerate(frame.astype(object).to_dict("records")):
                if not rank or result.found[n]:
                    record |= {"alternative": rank} if self.alternatives else {}
                    record = json_ready(record | ({} if new is None else {"new": new[n]}))
                    records.append((n, record))
        return [record for _, record in sorted(records, key=lambda each: each[0])]

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes as JSON, with an entry in "flips" for each flip."""
        return {
            "format": "boundarylens-flips",
            "version": _FORMAT_VERSION,
            "model": self.model,
            "method": self.method,
            "units": self.units,
            "threshold": self.binding.threshold,
            "notes": list(self.notes),
            "flips": self._records(),
        }

    def save(self, path: PathLike) -> None:
        """Write each flip and its alternatives to a file, with the changed row or text.

        Args:
            path: The file to write. It ends in .csv or .json.
        """
        if check_suffix(path, FORMATS) == ".json":
            write_json(path, self.to_dict())
            return
        records = self._records()
        for record in records:
            new = record.pop("new", {})
            cells = new if isinstance(new, dict) else {"text": new}
            record |= {f"new_{name}": cell for name, cell in cells.items()}
        write_csv(path, list(records[0]), [list(each.values()) for each in records])

    def __repr__(self) -> str:
        is_exact = self.proven is not None and self.proven[self.found].all()
        sentences = [
            f"A boundary of {self.model} was found for {self.found.sum():,} of {len(self.found):,} "
            f"samples by {self.method}, with {self.gradients:,} gradients and {self.queries:,} "
            "queries."
        ]
        if len(self.score.values):
            bound = "" if is_exact else "at most "
            sentences.append(f"The median distance is {bound}{self.score.text}, in {self.unit}.")
        if self.proven is not None:
            if shortest := np.sum(self.proven & self.found):
                sentences.append(
                    f"For {shortest:,} it is proven that no allowed change is smaller."
                )
            if stuck := np.sum(self.proven & ~self.found):
                sentences.append(f"For {stuck:,} it is proven that no allowed change flips them.")
            if open_ := np.sum(~self.proven & ~self.found):
                sentences.append(f"For {open_:,} no flip was found, though one may exist.")
        sentences += self.binding.threshold_sentences()
        return " ".join([*sentences, *self.notes])


def _storable(cell: Any) -> Any:
    """A date or any other object becomes its text."""
    return cell if cell is None or isinstance(cell, str | int | float | np.number) else str(cell)
