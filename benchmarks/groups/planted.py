"""A model and samples with a known weak group, and how well a found group matches it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import boundarylens as bl
from benchmarks.causes.group_faults import SHARES
from benchmarks.causes.truth import Unsuitable, require

_HARM, _FEWEST_ADDED = 0.15, 15
_ATTEMPTS = 40


@dataclass(frozen=True)
class Planted:
    """`before` and `after` say which samples are wrong without and with the fault."""

    model: Any
    samples: bl.Samples
    members: np.ndarray
    before: np.ndarray
    after: np.ndarray
    truth: str

    def __post_init__(self) -> None:
        added = (self.after.astype(int) - self.before)[self.members]
        require(SHARES[0] <= self.members.mean() <= SHARES[1], "the group has another size")
        require(added.sum() >= max(_FEWEST_ADDED, _HARM * len(added)), "the fault does no harm")

    @property
    def harmed(self) -> np.ndarray:
        """Whether each sample is of a class that loses at least 15 points in the group."""
        labels, added = self.samples.labels, self.after.astype(int) - self.before
        sums = np.bincount(labels, self.members * (added - _HARM))
        return (sums > 0)[labels]

    def jaccard(self, indices: np.ndarray) -> float:
        found = np.isin(np.arange(len(self.members)), indices)
        both, either = found & self.members & self.harmed, (found | self.members) & self.harmed
        return float(both.sum() / either.sum())


def first_suitable(plant: Callable[[np.random.Generator], Planted], seed: int) -> Planted:
    for attempt in range(_ATTEMPTS):
        try:
            return plant(np.random.default_rng([seed, attempt]))
        except Unsuitable:
            continue
    raise Unsuitable(f"the fault never took effect with the seed {seed}")


def stored(probabilities: np.ndarray, labels: np.ndarray, features: Any = None) -> bl.Embedding:
    return bl.Embedding(features, np.log(probabilities + 1e-9), labels)
