"""Which classes are taken for one another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from boundarylens.data.arrays import Array
from boundarylens.embedding.embedding import Embedding
from boundarylens.results.intervals import Interval, proportion_interval

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Interference:
    """The confusion matrix C with each row divided by its sum; a pair's rate is C[i,j] + C[j,i]."""

    counts: sparse.csr_array
    class_names: tuple[str, ...]

    @cached_property
    def totals(self) -> Array:
        return self.counts.sum(axis=1)

    @cached_property
    def _rates(self) -> sparse.csr_array:
        return sparse.csr_array(self.counts / np.maximum(self.totals, 1)[:, None])

    @cached_property
    def matrix(self) -> Array:
        """Rows are true classes, so the diagonal is recall. A class without samples has zeros."""
        return self._rates.toarray()

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every pair of classes that have samples, worst first."""
        return self.worst(len(self.class_names) ** 2)

    def worst(self, count: int) -> list[Pair]:
        """The first `count` of `pairs`, without listing the rest."""
        both = sparse.triu(self._rates + self._rates.T, 1).tocoo()
        keep = (self.totals[both.row] > 0) & (self.totals[both.col] > 0)
        rows, columns, rates = both.row[keep], both.col[keep], both.data[keep]
        order = np.lexsort((columns, rows, -rates))[:count]
        found = dict.fromkeys(zip(rows[order].tolist(), columns[order].tolist()))
        present = np.flatnonzero(self.totals).tolist()
        for position, first in enumerate(present):  # then the pairs that are never confused
            if len(found) >= count:
                break
            found |= dict.fromkeys((first, second) for second in present[position + 1 :])
        return list(found)[:count]

    def nearest_third(self, pair: Sequence[int], among: Iterable[int]) -> int | None:
        """The other class that is most confused with the two together."""
        rates = (self._rates + self._rates.T)[list(pair)].sum(axis=0)
        others = [int(index) for index in among if index not in pair]
        return max(others, key=lambda index: rates[index], default=None)

    def errors(self, a: int, b: int) -> int:
        """The number of samples of either class that were taken for the other."""
        return int(self.counts[a, b] + self.counts[b, a])

    def rate(self, a: int, b: int) -> float:
        return float(self._rates[a, b] + self._rates[b, a])

    def interval(self, a: int, b: int) -> Interval:
        """95 % for `rate`: the two directions' Wilson intervals, added in quadrature."""
        ways = [(int(self.counts[i, j]), int(self.totals[i])) for i, j in ((a, b), (b, a))]
        reach = np.array([np.subtract(proportion_interval(k, n), k / n) for k, n in ways])
        below, above = np.linalg.norm(reach, axis=0)
        return max(0.0, self.rate(a, b) - float(below)), self.rate(a, b) + float(above)


def interference(embedding: Embedding) -> Interference:
    """Count the confusions, best on test samples.

    >>> logits = np.eye(3)[[0, 1, 2, 1, 2, 2]]
    >>> interference(Embedding(None, logits, [0, 1, 1, 2, 2, 2])).pairs[0]
    (1, 2)
    """
    size = len(embedding.class_names)
    ones = np.ones(len(embedding), dtype=np.int64)
    counts = sparse.csr_array((ones, (embedding.labels, embedding.predictions)), (size, size))
    return Interference(counts, embedding.class_names)
