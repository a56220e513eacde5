"""Which classes are taken for one another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.embedding.embedding import Embedding
from boundarylens.results.display import Displayed
from boundarylens.results.intervals import Interval, proportion_interval
from boundarylens.results.wording import between, percent

Pair = tuple[int, int]
_PRINTED = 5


@dataclass(frozen=True, eq=False)
class Interference(Displayed):
    """Which classes a model takes for one another, as `interference` returns it.

    A pair's rate is the share of the first class that is taken for the second, plus the share of
    the second that is taken for the first. It therefore runs from 0 to 2.

    Attributes:
        counts: The confusion matrix as a sparse array, with a row for each true class.
        class_names: The name of each class index.

    Examples:
        >>> import boundarylens as bl
        >>> logits = [[9, 0, 0], [0, 9, 0], [0, 9, 0], [0, 0, 9]]
        >>> found = bl.interference(bl.Embedding(None, logits, ["cat", "cat", "dog", "ship"]))
        >>> found.pairs[0], found.rate("cat", "dog")
        ((0, 1), 0.5)
        >>> [round(end, 2) for end in found.interval("cat", "dog")]
        [0.09, 1.39]
        >>> found.to_frame()[["a", "b", "a_as_b", "b_as_a"]].values.tolist()
        [['cat', 'dog', 1, 0]]
    """

    counts: sparse.csr_array
    class_names: tuple[str, ...]

    _plotter = "interference"

    def __repr__(self) -> str:
        lines = [
            f"{self.class_names[a]} / {self.class_names[b]}: {self.errors(a, b):,} taken for the "
            f"other, a rate of {percent(self.rate(a, b))} ({between(*self.interval(a, b))})"
            for a, b in self.worst(_PRINTED)
            if self.errors(a, b)
        ]
        footer = "A pair's rate is the sum of its two directions' error rates; 95 % intervals."
        return "\n".join([*lines, footer]) if lines else "No two of the classes are confused."

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each pair that is ever confused, worst first, with its 95 % interval."""
        names, counts = self.class_names, self.counts.todok()
        rows = [
            (names[a], names[b], counts[a, b], counts[b, a], self.rate(a, b), *self.interval(a, b))
            for a, b in self.worst(counts.nnz)
            if counts[a, b] or counts[b, a]
        ]
        return pd.DataFrame(rows, columns=["a", "b", "a_as_b", "b_as_a", "rate", "low", "high"])

    def _indices(self, a: ClassRef, b: ClassRef) -> Pair:
        # Negative indices count from the end, as they do in `matrix`.
        first, second = (
            class_index(c, self.class_names) if isinstance(c, str) else c for c in (a, b)
        )
        return first, second

    @cached_property
    def totals(self) -> Array:
        """The number of samples in each class."""
        return self.counts.sum(axis=1)

    @cached_property
    def _rates(self) -> sparse.csr_array:
        return sparse.csr_array(self.counts / np.maximum(self.totals, 1)[:, None])

    @cached_property
    def matrix(self) -> Array:
        """The confusion matrix with each true class's row divided by its sum, or zero if empty."""
        return self._rates.toarray()

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every pair of classes that have samples, worst first."""
        return self.worst(len(self.class_names) ** 2)

    def worst(self, count: int) -> list[Pair]:
        """Up to `count` of the most confused pairs, worst first."""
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
        """The other class that is most confused with a pair, or None if there is none."""
        return next(iter(self.thirds(pair, among)), None)

    def thirds(self, pair: Sequence[int], among: Iterable[int]) -> list[int]:
        """The other classes, those that are most confused with a pair first."""
        rates = (self._rates + self._rates.T)[list(pair)].sum(axis=0)
        others = [int(index) for index in among if index not in pair]
        return sorted(others, key=lambda index: -rates[index])

    def errors(self, a: ClassRef, b: ClassRef) -> int:
        """The number of samples of either class that were taken for the other."""
        a, b = self._indices(a, b)
        return int(self.counts[a, b] + self.counts[b, a])

    def rate(self, a: ClassRef, b: ClassRef) -> float:
        """Return the share of `a` taken for `b` plus the share of `b` taken for `a`.

        Args:
            a: The first class, as a name or as a model output index.
            b: The second class.
        """
        a, b = self._indices(a, b)
        return float(self._rates[a, b] + self._rates[b, a])

    def interval(self, a: ClassRef, b: ClassRef) -> Interval:
        """Return the 95 % interval of `rate`, from the two directions' Wilson intervals.

        Args:
            a: The first class, as a name or as a model output index.
            b: The second class.
        """
        a, b = self._indices(a, b)
        ways = [(int(self.counts[i, j]), int(self.totals[i])) for i, j in ((a, b), (b, a))]
        reach = np.array([np.subtract(proportion_interval(k, n), k / n) for k, n in ways])
        below, above = np.linalg.norm(reach, axis=0)
        return max(0.0, self.rate(a, b) - float(below)), self.rate(a, b) + float(above)


@checked
def interference(embedding: Embedding) -> Interference:
    """Rank the pairs of classes by how often a model takes one for the other.

    Args:
        embedding: An embedding from `embed(model, samples)`. Test samples tell the most.

    Returns:
        An `Interference`, for `plot.interference`.

    Examples:
        >>> import boundarylens as bl
        >>> logits = [[9, 0, 0], [0, 9, 0], [0, 9, 0], [0, 0, 9]]
        >>> found = bl.interference(bl.Embedding(None, logits, ["cat", "cat", "dog", "ship"]))
        >>> found.pairs[0], found.matrix[0].tolist()
        ((0, 1), [0.5, 0.5, 0.0])
    """
    size = len(embedding.class_names)
    ones = np.ones(len(embedding), dtype=np.int64)
    counts = sparse.csr_array((ones, (embedding.labels, embedding.predictions)), (size, size))
    return Interference(counts, embedding.class_names)
