"""Reproducibility among many models, from a few grid points on many triplets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, combinations_with_replacement, product
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.data.classes import ClassRef
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, explained, unknown
from boundarylens.files import PathLike, check_format, read_json, write_json
from boundarylens.limits import check_count
from boundarylens.planes.alignment import SharedClasses
from boundarylens.planes.plane import Planes, blend_weights
from boundarylens.planes.sampling import TripletStream
from boundarylens.planes.texts import engine_between, require_one_tokenizer
from boundarylens.progress import progress_bar
from boundarylens.recomputing import recomputed
from boundarylens.results.binding import Binding
from boundarylens.results.display import Displayed
from boundarylens.results.intervals import Interval, share_interval, shared_sample_effect
from boundarylens.results.scores import Protocol, Score

RESOLUTION = 50
POINTS = 4  # one in each quarter of the grid
FINEST_PRECISION = 0.0005
_FIRST_ROUND = 256
_FEW_SAMPLES = 2  # from this effect on, the interval is mostly that of the samples
_FORMAT_VERSION = 1

Cell = tuple[int, int]


def _interval(values: Array, triplets: Any) -> Interval:
    return share_interval(values, shared_sample_effect(values, triplets))


@dataclass(frozen=True, eq=False)
class Comparison(Displayed):
    """How far each two of several models agree between the samples, as `compare` returns it.

    For groups of runs, the agreement is the mean over pairs of different runs. The 95 % intervals
    also cover the choice of samples, so few samples keep them wide.

    Attributes:
        names: The names of the models or groups, in the order of the matrix.
        values: For each (row, column) of the matrix, the agreement on every plane.
        queries: The number of inputs that each model was asked about.
        protocol: How the agreement was measured.
        engines: For each model, whether the "original" answered or a faster, "fused" copy.
        bindings: For each model, how it was called and how its answers were read.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> rival = linear_model.RidgeClassifier().fit(x, y)
        >>> found = bl.compare({"ours": model, "rival": rival}, (x, y), precision=0.05)
        >>> list(found.to_frame())
        ['a', 'b', 'agreement', 'low', 'high']
        >>> found.save("comparison.json")
        >>> bl.Comparison.load("comparison.json").score(0, 1).models
        ('ours', 'rival')
    """

    names: tuple[str, ...]
    values: Mapping[Cell, Array]
    queries: tuple[int, ...]
    protocol: Protocol
    engines: tuple[str, ...] = ()
    bindings: tuple[Binding, ...] = ()

    _plotter = "comparison"

    def _table(self, number: Callable[[Array], float]) -> Array:
        table = np.ones((len(self.names),) * 2)  # a lone model agrees with itself
        for (row, column), values in self.values.items():
            table[row, column] = table[column, row] = number(values)
        return table

    @property
    def matrix(self) -> Array:
        """The share of points on which each two models agree."""
        return self._table(np.mean)

    @property
    def low(self) -> Array:
        """The lower ends of the 95 % intervals of `matrix`."""
        return self._table(lambda values: _interval(values, self.protocol.triplets)[0])

    @property
    def high(self) -> Array:
        """The upper ends of the 95 % intervals of `matrix`."""
        return self._table(lambda values: _interval(values, self.protocol.triplets)[1])

    def score(self, a: ClassRef, b: ClassRef) -> Score:
        """Return one cell of the matrix as a `Score`. Two of them subtract as a paired difference.

        Args:
            a: One model or group, by name or by position.
            b: The other.
        """
        row, column = sorted(map(self._position, (a, b)))
        if (row, column) not in self.values:
            raise BoundaryLensError(f"{self.names[row]} is one model; name two different ones")
        values, names = self.values[row, column], (self.names[row], self.names[column])
        interval = _interval(values, self.protocol.triplets)
        return Score(
            float(values.mean()), *interval, values, 2 * self.queries[0], self.protocol, names
        )

    def _position(self, reference: ClassRef) -> int:
        if not isinstance(reference, str):
            return check_count("a model's position", reference, 0, len(self.names) - 1)
        if reference not in self.names:
            raise unknown("model", reference, self.names)
        return self.names.index(reference)

    def __repr__(self) -> str:
        scores = (self.score(*cell) for cell in self.values)
        lines = [
            f"{' / '.join(s.models)}: {s.value:.4f} ({s.low:.4f} to {s.high:.4f})" for s in scores
        ]
        footer = f"{self.protocol}, {self.queries[0]:,} queries a model; 95 % intervals"
        if any(
            shared_sample_effect(v, self.protocol.triplets) > _FEW_SAMPLES
            for v in self.values.values()
        ):
            footer += ", which only more samples would narrow"
        return "\n".join([*lines, footer])

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each two models or groups, with their agreement and its interval."""
        scores = (self.score(*cell) for cell in self.values)
        rows = [(*score.models, score.value, score.low, score.high) for score in scores]
        return pd.DataFrame(rows, columns=["a", "b", "agreement", "low", "high"])

    def to_dict(self) -> dict[str, Any]:
        """Return the numbers as the JSON file has them."""
        return {
            "format": "boundarylens-comparison",
            "version": _FORMAT_VERSION,
            "names": self.names,
            **{key: getattr(self, key).tolist() for key in ("matrix", "low", "high")},
            "queries": self.queries,
            "engines": self.engines,
            "bindings": [asdict(each) for each in self.bindings],
            "protocol": self.protocol.to_dict(),
            "cells": [{"cell": c, "values": v.tolist()} for c, v in self.values.items()],
        }

    def save(self, path: PathLike) -> None:
        """Write the matrix, its values and its protocol as JSON.

        Args:
            path: The file to write.
        """
        write_json(path, self.to_dict())

    @classmethod
    def load(cls, path: PathLike) -> "Comparison":
        """Read a comparison from a file.

        Args:
            path: A file that `save` wrote.
        """
        record = read_json(path)
        check_format(record, path, "comparison", _FORMAT_VERSION)
        with explained(f"{path} is damaged", "run the comparison again"):
            values = {tuple(each["cell"]): np.array(each["values"]) for each in record["cells"]}
            protocol = Protocol.from_dict(record["protocol"])
            names, queries = tuple(record["names"]), tuple(record["queries"])
            bindings = tuple(map(Binding.from_dict, record.get("bindings", ())))
            return cls(names, values, queries, protocol, tuple(record.get("engines", ())), bindings)


def sampled_places(count: int, rng: np.random.Generator) -> Array:
    """(count, 4, 2) fractions of the grid. Every grid point is equally likely to be drawn."""
    half = RESOLUTION // 2
    quarters = half * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    return (quarters + (rng.random((count, POINTS, 2)) * half).astype(int)) / (RESOLUTION - 1)


def sampled_labels(model: Classifier, planes: Planes, places: Array) -> Array:
    """The model's class at each place, shaped (planes, points)."""
    found = []
    for rows, anchors in planes.chunks(model=model):
        weights = blend_weights(
            planes.shapes[rows, None], planes.padding, *places[rows].transpose(2, 0, 1)
        )
        groups = np.repeat(np.arange(len(anchors)), POINTS)
        found.append(predictions(model.blend_scores(anchors, groups, weights.reshape(-1, 3))))
    return np.concatenate(found).reshape(-1, POINTS)


def group_agreement(first: Sequence[Array], second: Sequence[Array] | None = None) -> Array:
    """On each triplet, the mean agreement over pairs between two groups, or within one."""
    pairs = combinations(first, 2) if second is None else product(first, second)
    return np.mean([(a == b).mean(axis=1) for a, b in pairs], axis=0)


def until_precise(
    draw: Callable[[int], Array],
    precision: float,
    interval: Callable[[Array], Interval] = share_interval,
) -> Array:
    """Draw rows of shares until each column's interval has at most that half-width, or would have
    it if the samples behind the rows were not so few."""

    def width(column: Array) -> float:
        whole, own = (np.ptp(each(column)) / 2 for each in (interval, share_interval))
        return own if whole**2 > _FEW_SAMPLES * own**2 else whole

    values = draw(_FIRST_ROUND)
    while (widest := max(map(width, values.T))) > precision:
        short = len(values) * ((widest / precision) ** 2 - 1)
        values = np.vstack([values, draw(int(np.clip(short, len(values) / 32, len(values))))])
    return values


@recomputed
def compare(
    groups: Mapping[str, Sequence[Classifier]],
    samples: Samples,
    precision: float,
    kind: str,
    seed: int,
    labeled: bool = True,
) -> Comparison:
    if not FINEST_PRECISION <= precision <= 0.5:
        raise BoundaryLensError(
            f"precision must be from {FINEST_PRECISION} to 0.5, not {precision}"
        )
    models = [model for group in groups.values() for model in group]
    if len(models) < 2 or not all(groups.values()):
        raise BoundaryLensError("a comparison needs at least two models, and no empty group")
    stream = TripletStream(samples, kind, seed)
    shared = SharedClasses(models, samples, labeled)
    models = shared.models
    require_one_tokenizer(models, samples)
    members = np.split(np.arange(len(models)), np.cumsum([len(g) for g in groups.values()])[:-1])
    cells = [
        (row, column)
        for row, column in combinations_with_replacement(range(len(groups)), 2)
        if row != column or len(members[row]) > 1
    ]
    rng, drawn = np.random.default_rng([seed, 1]), []

    def draw(count: int) -> Array:
        planes, places = stream.draw(count), sampled_places(count, rng)
        drawn.append(planes)
        labels = []
        for number, model in enumerate(models):
            labels.append(shared.translate(number, sampled_labels(model, planes, places)))
            bar.update(count * POINTS)
        by_group = [[labels[number] for number in group] for group in members]
        return np.column_stack(
            [group_agreement(by_group[r], None if r == c else by_group[c]) for r, c in cells]
        )

    def triplets() -> Array:
        return np.concatenate([planes.triplets for planes in drawn])

    with progress_bar("Comparing", None, "queries") as bar:
        values = until_precise(draw, precision, lambda column: _interval(column, triplets()))
    protocol = drawn[0].protocol("reproducibility", resolution=RESOLUTION, points=POINTS)
    protocol = replace(protocol, triplets=triplets())
    queries = (POINTS * len(values),) * len(models)
    engines, bindings = zip(*((engine_between(model, samples), model.binding) for model in models))
    return Comparison(
        tuple(groups), dict(zip(cells, values.T)), queries, protocol, engines, bindings
    )
