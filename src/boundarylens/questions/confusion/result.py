"""What one model confuses, as the page and the JSON take it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.embedding.balance import balanced_accuracy
from boundarylens.embedding.clouds import Cloud
from boundarylens.embedding.evolution import PairSnapshot
from boundarylens.embedding.forecast import Forecast
from boundarylens.embedding.hard_samples import HardSamples
from boundarylens.embedding.interference import Interference, Pair
from boundarylens.results.shares import Share
from boundarylens.runs.checkpoint import Checkpoint


@dataclass(frozen=True, eq=False)
class Decisions:
    """What the model says of a pair's samples. `gap` is positive toward the second class."""

    predictions: Array
    gap: Array
    probabilities: Array
    boundary: tuple[float, float]


@dataclass(frozen=True, eq=False)
class PairView:
    """A pair at each checkpoint if it is `followed`, and otherwise at the last.

    `snapshots` is empty for a model without an embedding.
    """

    classes: Pair
    followed: bool
    rows: Mapping[str, Array]
    snapshots: Sequence[PairSnapshot]
    decisions: Sequence[Mapping[str, Decisions]]


@dataclass(frozen=True, eq=False)
class Split:
    """The samples behind the views. `samples` may hold only the first of them, or be None."""

    title: str
    labels: Array
    ids: Identities
    samples: Samples | None


@dataclass(frozen=True, eq=False)
class ModelContent:
    """The views' axes come from the split "train", which is the only one if the data has one.

    `confusions` has each split's at every checkpoint, or else just the model's.
    """

    name: str
    class_names: tuple[str, ...]
    accuracy: Mapping[str, Share]
    confusions: Sequence[Mapping[str, Interference]]
    ranked: Sequence[Pair]
    splits: Mapping[str, Split]
    checkpoints: Sequence[Checkpoint]
    pairs: Sequence[PairView]
    triples: Sequence[Cloud]
    hard: Mapping[str, HardSamples]
    forecasts: Sequence[tuple[Checkpoint | None, Forecast]]
    is_training_sampled: bool = False

    @property
    def held_out(self) -> str:
        """The key in `accuracy` of the samples that the findings are about."""
        return "test" if "test" in self.accuracy else "train"

    @property
    def samples(self) -> str:
        """What a sentence calls them."""
        return "test samples" if len(self.accuracy) == 2 else "samples"

    def hard_records(self, split: str) -> list[dict[str, Any]]:
        ids, table = self.splits[split].ids, self.hard[split]
        return [
            asdict(each) | {"file": each.file and ids.record(row)["file"]}
            for each, row in zip(table, table.rows)
        ]

    @property
    def interference(self) -> Interference:
        return self.confusions[-1].get("test") or self.confusions[-1]["train"]

    @property
    def balanced_accuracy(self) -> tuple[float, float, float]:
        """On the held-out samples, with the ends of its 95 % interval."""
        return balanced_accuracy(self.interference.counts.diagonal(), self.interference.totals)

    @property
    def headline_forecast(self) -> tuple[Checkpoint | None, Forecast] | None:
        """Of the latest checkpoint that still has overlap to rank, not of the best one."""
        defined = [(c, f) for c, f in self.forecasts if not math.isnan(f.value)]
        unfitted = [(c, f) for c, f in defined if c is None or c.train_accuracy < 0.99]
        return (unfitted or defined)[-1] if defined else None
