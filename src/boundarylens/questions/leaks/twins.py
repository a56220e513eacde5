"""What a search for copies gives, whatever the inputs are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.samples import Samples

NO_PAIRS = np.empty((0, 2), np.int64)
_SPREAD = 40


@dataclass(frozen=True, eq=False)
class Twins:
    """`inputs` numbers the distinct inputs of the pooled samples by their first occurrence.

    Of those that are `examined`, the `distinctive` ones are too unusual to repeat by chance. `near`
    has pairs of them that differ slightly, and are much closer than chance would bring them.
    """

    inputs: Array
    distinctive: Array
    near: Array

    def families(self) -> tuple[Array, Array]:
        """For each sample, a number that its twins share, and whether chance is ruled out."""
        count = len(self.distinctive)
        links = sparse.coo_array((np.ones(len(self.near)), tuple(self.near.T)), (count, count))
        family = connected_components(links, directed=False)[1]
        is_common = (np.bincount(self.inputs) > 1) & ~self.distinctive
        return family[self.inputs], (np.bincount(family, is_common) == 0)[family][self.inputs]


@dataclass(frozen=True)
class Pool:
    """The training samples, and then any test samples. `check` may end the work."""

    splits: Sequence[Samples]
    check: Callable[[], None] = lambda: None

    def __len__(self) -> int:
        return sum(map(len, self.splits))

    @property
    def train(self) -> Samples:
        return self.splits[0]

    def batches(self, values_each: int, splits: slice = slice(None)) -> Iterator[tuple[int, Array]]:
        """Each batch's first position and its inputs, as they are stored."""
        for start, split in list(zip((0, len(self.train)), self.splits))[splits]:
            for part in chunks(len(split), values_each):
                self.check()
                yield start + part.start, split.inputs[np.arange(part.start, part.stop)]

    def take(self, positions: Array) -> Array:
        is_test = positions >= len(self.train)
        rows = positions[~is_test], positions[is_test] - len(self.train)
        self.check()
        parts = [split.take(own) for split, own in zip(self.splits, rows) if len(own)]
        return np.concatenate(parts)[np.argsort(np.argsort(is_test, kind="stable"))]


def spread(count: int) -> Array:
    return np.unique(np.linspace(0, count - 1, _SPREAD).astype(int))


def examined(inputs: Array) -> Array:
    """The inputs that repeat, and a few more, which show whether a copy would have stood out."""
    counts = np.bincount(inputs)
    return np.union1d(np.flatnonzero(counts > 1), spread(len(counts)))


def firsts(numbers: Array) -> Array:
    """Where each number occurs first."""
    return np.unique(numbers, return_index=True)[1]
