"""One class against the rest: what each threshold on its probability would find and miss."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.embedding.embedding import Embedding
from boundarylens.results.intervals import proportion_intervals
from boundarylens.results.wording import between, percent

CHOOSING, CHECKING = 0, 1
_HUNDREDTHS = np.arange(1, 100) / 100
_QUANTILES, _CROWDED, _FEWEST_IN_A_CROWD = 40, 0.05, 3
_LOWEST, _HIGHEST = 1e-6, 0.9999
_BIN_EDGES = (0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99)
_FEWEST_IN_A_BIN = 15


class Share(NamedTuple):
    """A share with its 95 % interval. It is NaN where there is nothing to take a share of."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: int, count: int) -> Self:
        return cls(
            hits / count if count else np.nan, *map(float, proportion_intervals(hits, count))
        )

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "undefined"
        return f"{percent(self.value)} ({between(self.low, self.high)})"


@dataclass(frozen=True)
class Outcome:
    """Of the class's `members` a rule has `found` some, and of the `others` some are `false`."""

    members: int
    others: int
    found: int
    false: int

    @property
    def missed(self) -> int:
        return self.members - self.found

    @property
    def recall(self) -> Share:
        return Share.of(self.found, self.members)

    @property
    def precision(self) -> Share:
        return Share.of(self.found, self.found + self.false)

    def to_dict(self) -> dict[str, Any]:
        counts = {"true_positives": self.found, "false_negatives": self.missed}
        counts |= {"false_positives": self.false, "true_negatives": self.others - self.false}
        return counts | {"recall": self.recall._asdict(), "precision": self.precision._asdict()}


@dataclass(frozen=True, eq=False)
class Curve:
    """`counts[half, is a member, is predicted now, level]` counts the samples.

    A sample's level is the number of `thresholds` that its probability reaches. One half of the
    samples chooses a threshold, and the other checks it. `sums` adds up each level's probabilities.
    """

    index: int
    thresholds: Array
    counts: Array
    sums: Array

    @classmethod
    def of(cls, answers: Embedding, index: int, values: Array, slack: Array, halves: Array) -> Self:
        is_member, is_said = answers.labels == index, answers.predictions == index
        own = answers.threshold if index == 1 else None
        thresholds = _thresholds((values + slack)[is_member & (halves == CHOOSING)], own)
        levels, size = levels_of(thresholds, values + slack), len(thresholds) + 1
        if own is not None:  # there the model itself has said on which side each sample is
            at = np.searchsorted(thresholds, own)
            levels = np.where(is_said, np.maximum(levels, at + 1), np.minimum(levels, at))
        cells = np.ravel_multi_index((halves, is_member, is_said, levels), (2, 2, 2, size))
        counts = np.bincount(cells, minlength=8 * size).reshape(2, 2, 2, size)
        return cls(index, thresholds, counts, np.bincount(levels, values, size))

    @cached_property
    def reaching(self) -> Array:
        """Like `counts`, but of the samples that reach each threshold."""
        return self.counts[..., ::-1].cumsum(axis=-1)[..., -2::-1]

    def outcome(self, position: int | None, half: int | None = None) -> Outcome:
        """At one of the thresholds or, with None, of the model's predictions as they are."""
        chosen = slice(None) if half is None else slice(half, half + 1)
        now = self.counts[chosen].sum(axis=(0, 3))
        said = now[:, 1] if position is None else self.reaching[chosen, ..., position].sum((0, 2))
        return Outcome(int(now[1].sum()), int(now[0].sum()), int(said[1]), int(said[0]))

    def to_frame(self) -> pd.DataFrame:
        false, found = self.reaching.sum(axis=(0, 2))
        others, members = self.counts.sum(axis=(0, 2, 3))
        columns = {"threshold": self.thresholds}
        for name, count in {"recall": members, "precision": found + false}.items():
            low, high = proportion_intervals(found, count)
            value = found / np.where(count, count, np.nan)
            columns |= {name: value, f"{name}_low": low, f"{name}_high": high}
        errors = {"false_negatives": (members - found, members), "false_positives": (false, others)}
        for name, (wrong, count) in errors.items():
            low, high = proportion_intervals(wrong, count)
            columns |= {name: wrong, f"{name}_low": count * low, f"{name}_high": count * high}
        return pd.DataFrame(columns)

    def to_dict(self) -> dict[str, Any]:
        tables = {"curve": self.to_frame(), "calibration": self.calibration()}
        return {"now": self.outcome(None).to_dict()} | {
            name: table.to_dict("list") for name, table in tables.items()
        }

    def calibration(self) -> pd.DataFrame:
        """Ranges of probability, each joined to the next until it has enough samples."""
        others, members = self.counts.sum(axis=(0, 2))
        ends, sizes = [0], np.r_[0, np.cumsum(others + members)]
        for end in levels_of(self.thresholds, np.array(_BIN_EDGES)):
            if min(sizes[end] - sizes[ends[-1]], sizes[-1] - sizes[end]) >= _FEWEST_IN_A_BIN:
                ends.append(end)
        count, hits, total = (
            np.add.reduceat(e, ends) for e in (others + members, members, self.sums)
        )
        edges = np.r_[0, self.thresholds, 1][[*ends, -1]]
        low, high = proportion_intervals(hits, count)
        return pd.DataFrame(
            {"from": edges[:-1], "to": edges[1:], "samples": count, "probability": total / count}
            | {"share": hits / count, "share_low": low, "share_high": high}
        )


def levels_of(thresholds: Array, probabilities: Array) -> Array:
    return np.searchsorted(thresholds, probabilities, side="right")


def _thresholds(members: Array, own: float | None) -> Array:
    """Every hundredth, and more where the members' probabilities crowd between two of those."""
    bins = np.bincount(levels_of(_HUNDREDTHS, members), minlength=100)
    is_crowded = bins >= max(_FEWEST_IN_A_CROWD, _CROWDED * len(members))
    marks = np.quantile(members, np.arange(_QUANTILES) / _QUANTILES, method="lower")
    marks = marks[is_crowded[levels_of(_HUNDREDTHS, marks)] & (marks >= _LOWEST)]
    marks = np.minimum(marks, _HIGHEST)
    # Rounded down, so that it is short to write and still takes in that member.
    scale = 10 ** np.maximum(3, 1 + np.ceil(-np.log10(np.minimum(marks, 1 - marks))))
    return np.unique(
        [*_HUNDREDTHS, *np.floor(marks * scale) / scale, *([] if own is None else [own])]
    )
