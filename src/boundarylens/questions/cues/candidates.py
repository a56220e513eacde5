"""What may be a class's cue: how to tell which samples have it, and how to put it into others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples

LEAST_SHARE = 0.25  # of a class has each of its regions and columns


@dataclass(frozen=True, eq=False)
class Drawn:
    """Some `rows` of one split, with about as many of each class, and their `labels`."""

    split: str
    samples: Samples
    rows: Array
    labels: Array

    def take(self, positions: Array | slice) -> Array:
        return self.samples.take(self.rows[positions])


class Carrier(ABC):
    """A part or a property of an input that can move to another.

    `name` is for a table, and `phrase` for a sentence. `extent` orders those that overlap.
    """

    name: str
    phrase: str
    extent = 0.0
    is_narrow = True
    mask: Array | None = None

    @abstractmethod
    def put(self, donors: Array, hosts: Array) -> Array:
        """Each host with its donor's cue."""

    def removed(self, hosts: Array, lacking: Array) -> Array:
        """The hosts without the cue, given as many samples that lack it."""
        return self.put(lacking, hosts)

    def masks(self, images: Array) -> Array | None:
        """Where it lies in some images that have it, if it has a place."""
        return None if self.mask is None else np.array([self.mask] * len(images))

    def overlaps(self, other: "Carrier") -> bool:
        return self.name == other.name


@dataclass(frozen=True, eq=False)
class Candidate:
    """An input has the cue of the class `label` if `meter` gives it more than `cut`.

    `strengths` has the meter's readings for each split that was drawn, the training split first.
    Those of the training samples are taken without the help of their own labels.
    """

    label: int
    carrier: Carrier
    meter: Callable[[Array], Array]
    cut: float
    strengths: Sequence[Array]
    values: str = ""

    def has(self, split: int) -> Array:
        return self.strengths[split] > self.cut


def telling_cut(strengths: Array, is_own: Array, stray: float = 3) -> tuple[float, float]:
    """The cut above which lie many of a class and few of the others, and how well it does that.

    A share of the others counts `stray` times as much as one of the class.

    >>> telling_cut(np.array([0, 0, 1, 5, 7]), np.array([False, True, False, True, True]))[0]
    3.0
    """
    order = np.argsort(-strengths)
    ranked, own = strengths[order], np.cumsum(is_own[order])
    rest = np.arange(1, len(order) + 1) - own
    merits = own / own[-1] - stray * rest / max(1, rest[-1])
    allowed = np.flatnonzero((ranked[:-1] > ranked[1:]) & (own[:-1] >= LEAST_SHARE * own[-1]))
    if not len(allowed):
        return np.inf, -np.inf
    best = allowed[merits[allowed].argmax()]
    return float(ranked[best : best + 2].mean()), float(merits[best])
