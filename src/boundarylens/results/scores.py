"""A measured number with its interval and the protocol behind it."""

import html
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.files import PathLike, check_format, read_json, write_json
from boundarylens.results.audit import Audit
from boundarylens.results.binding import Binding
from boundarylens.results.intervals import mean_interval, median_difference
from boundarylens.results.wording import rounded

ANCHORS = ("first", "second", "third")  # the columns of a table of triplets
_FORMAT_VERSION = 1

_NOT_FINITE = {"value": np.nan, "low": -np.inf, "high": np.inf}


@dataclass(frozen=True, eq=False)
class Protocol:
    """How a score was measured. Only scores of equal protocols can be compared.

    `data` is a digest of the samples. Fields that do not apply to the measure are None.
    """

    measure: str
    data: str
    seed: int | None = None
    # Planes
    kind: str | None = None
    triplets: Array | None = None
    padding: float | None = None
    resolution: int | None = None
    exact: bool | None = None
    points: int | None = None  # on each plane, where the grid is sampled
    # Rays
    samples: Array | None = None
    directions: int | None = None
    toward: str | None = None
    max_distance: float | None = None
    # Other scores over samples
    method: str | None = None
    centre: str | None = None  # "mean", where it is not their median

    @property
    def title(self) -> str:
        """The measure's name as a person reads it."""
        return f"ray {self.measure}" if self.directions else self.measure.replace("_", " ")

    def differences(self, other: "Protocol") -> list[str]:
        names = (each.name for each in fields(self))
        return [n for n in names if not np.array_equal(getattr(self, n), getattr(other, n))]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Protocol) and not self.differences(other)

    def __str__(self) -> str:
        seed = "" if self.seed is None else f", seed {self.seed}"
        if self.triplets is None:
            how = self.method and f", {self.method}"
            if self.directions:
                how = f", {self.directions} directions toward {self.toward}"
                how += f", up to {rounded(self.max_distance or 0)}"
            return f"{len(np.asarray(self.samples)):,} samples{seed}{how or ''}"
        grid = f"{self.resolution} x {self.resolution}"
        how = f"{grid}, {'exact' if self.exact else 'refined'}"
        how = f"{self.points} points each of {grid}" if self.points else how
        return f"{len(self.triplets):,} triplets ({self.kind}{seed}), {how}"

    def to_dict(self) -> dict[str, Any]:
        values = {key: value for key, value in asdict(self).items() if value is not None}
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in values.items()}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Protocol":
        arrays = {k: np.array(v) for k, v in values.items() if isinstance(v, list)}
        return cls(**{**values, **arrays})


@dataclass(frozen=True, eq=False)
class Score:
    """A measured value with its 95 % interval, and the protocol that it was measured by.

    `a - b` is the paired difference of two scores, with an interval of its own. Only scores of the
    same protocol can be subtracted or ordered.

    Attributes:
        value: The mean or the median of `values`.
        low: The lower end of the interval.
        high: The upper end of the interval.
        values: The value for each plane or sample.
        queries: The number of inputs that the models were asked about.
        protocol: The measure, the data and the settings.
        models: The names of the models.
        outputs: For each model, whether it gave "logits", "probabilities" or "labels".
        audit: The result of checking the points that were interpolated rather than queried.
        capped: For a ray margin, the share of the rays that crossed nothing.
        parts: The same score for groups of the samples, by the group's name.
        engines: For each model, whether the "original" answered or a faster, "fused" copy.
        bindings: For each model, how it was called and how its answers were read.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> score = bl.fragmentation(model, bl.sample_planes((x, y), 10))
        >>> list(score.to_frame())
        ['first', 'second', 'third', 'value']
        >>> score.save("score.json")
        >>> (bl.Score.load("score.json") - score).value
        0.0
    """

    value: float
    low: float
    high: float
    values: Array
    queries: int
    protocol: Protocol
    models: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    audit: Audit | None = None
    capped: float | None = None
    parts: Mapping[str, "Score"] = field(default_factory=dict)
    engines: tuple[str, ...] = ()
    bindings: tuple[Binding, ...] = ()

    @property
    def text(self) -> str:
        """The value with its interval in brackets."""
        return f"{rounded(self.value)} ({rounded(self.low)} to {rounded(self.high)})"

    def __float__(self) -> float:
        return self.value

    def _check_comparable(self, other: "Score") -> None:
        if differences := self.protocol.differences(other.protocol):
            raise BoundaryLensError(
                f"these scores come from different protocols (they differ in "
                f"{listing(differences)}); measure both in the same way, on the same planes"
            )

    def __sub__(self, other: "Score") -> "Score":
        if not isinstance(other, Score):
            return NotImplemented
        self._check_comparable(other)
        paired, reach = self.values - other.values, self.protocol.max_distance or np.inf
        if self.protocol.triplets is None and self.protocol.centre != "mean":
            value, interval = self.value - other.value, median_difference(self.values, other.values)
        else:
            value, interval = float(paired.mean()), mean_interval(paired)
        low, high = np.clip(interval, -reach, reach).tolist()
        measure = f"{self.protocol.measure} difference"
        protocol = Protocol.from_dict(self.protocol.to_dict() | {"measure": measure})
        named = self.models + other.models, self.outputs + other.outputs
        queries, engines = self.queries + other.queries, self.engines + other.engines
        how: Any = {"engines": engines, "bindings": self.bindings + other.bindings}
        return Score(value, low, high, paired, queries, protocol, *named, **how)

    def _other_value(self, other: "Score | float") -> float:
        if isinstance(other, Score):
            self._check_comparable(other)
        return float(other)

    def __lt__(self, other: "Score | float") -> bool:
        return self.value < self._other_value(other)

    def __le__(self, other: "Score | float") -> bool:
        return self.value <= self._other_value(other)

    def __gt__(self, other: "Score | float") -> bool:
        return self.value > self._other_value(other)

    def __ge__(self, other: "Score | float") -> bool:
        return self.value >= self._other_value(other)

    def facts(self) -> dict[str, str]:
        """Return what `print` says, as a dict from headings to texts."""
        value, low, high = (rounded(each, 4) for each in (self.value, self.low, self.high))
        facts = {
            self.protocol.measure: f"{value} (95 %: {low} to {high})",
            "protocol": f"{self.protocol}, {self.queries:,} queries",
        }
        if self.engines:
            facts["ran on"] = ", ".join(self.engines)
        if self.audit and self.audit.points:
            facts["audit"] = str(self.audit)
        if self.capped is not None:
            facts["rays that crossed nothing"] = f"{rounded(100 * self.capped)} %"
        for name, part in self.parts.items():
            facts[name] = part.facts()[part.protocol.measure]
        return facts

    def _titled_facts(self) -> dict[str, str]:
        facts = self.facts()
        return {self.protocol.title: facts.pop(self.protocol.measure)} | facts

    def __repr__(self) -> str:
        return "; ".join(f"{name}: {fact}" for name, fact in self._titled_facts().items())

    def _repr_html_(self) -> str:
        facts = {"models": ", ".join(self.models)} | self._titled_facts()
        cells = (map(html.escape, row) for row in facts.items())
        return f"<table>{''.join(f'<tr><th>{k}</th><td>{v}</td></tr>' for k, v in cells)}</table>"

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each plane or sample, with the samples' positions and the value."""
        triplets, samples = self.protocol.triplets, self.protocol.samples
        columns = {"sample": samples} if triplets is None else dict(zip(ANCHORS, triplets.T))
        return pd.DataFrame(columns | {"value": self.values})

    def to_dict(self) -> dict[str, Any]:
        """Return the score as plain values that JSON can hold."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "values": self.values.tolist(),
            "protocol": self.protocol.to_dict(),
            "audit": self.audit and asdict(self.audit),
            "bindings": [asdict(each) for each in self.bindings],
            "parts": {name: part.to_dict() for name, part in self.parts.items()},
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Score":
        rebuilt: dict[str, Any] = {
            # JSON has no NaN or infinity, so they were stored as null.
            **{key: absent for key, absent in _NOT_FINITE.items() if values[key] is None},
            "values": np.array([np.nan if each is None else each for each in values["values"]]),
            "protocol": Protocol.from_dict(values["protocol"]),
            **{key: tuple(values.get(key, ())) for key in ("models", "outputs", "engines")},
            "audit": values["audit"] and Audit(**values["audit"]),
            "bindings": tuple(map(Binding.from_dict, values.get("bindings", ()))),
            "parts": {name: cls.from_dict(part) for name, part in values["parts"].items()},
        }
        return cls(
            **{e.name: values[e.name] for e in fields(cls) if e.name not in rebuilt} | rebuilt
        )

    def save(self, path: PathLike) -> None:
        """Write the score, its values and its protocol as JSON.

        Args:
            path: The file to write.
        """
        header = {"format": "boundarylens-score", "version": _FORMAT_VERSION}
        write_json(path, header | self.to_dict())

    @classmethod
    def load(cls, path: PathLike) -> "Score":
        """Read a score from a file.

        Args:
            path: A file that `save` wrote.
        """
        record = read_json(path)
        check_format(record, path, "score", _FORMAT_VERSION)
        with explained(f"{path} is damaged", "measure the score again"):
            return cls.from_dict(record)
