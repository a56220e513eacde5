"""Whether pairs that stay mixed in training are the ones confused at test time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

from boundarylens.data.arrays import Array
from boundarylens.embedding.complexity import overlap, separation
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.interference import Pair, interference
from boundarylens.embedding.projection import principal_projection
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.results.intervals import Interval, Z, jackknife_variance

MEASURES = {"overlap": overlap, "separation": separation}
FEWEST_CLASSES = 4
_MOST_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Forecast:
    """Spearman's correlation, over `pairs`, between `training` values and test `confusion`.

    It is NaN when either is the same for every pair, as overlap is once training has fitted all.
    """

    value: float
    low: float
    high: float
    measure: str
    pairs: Sequence[Pair]
    training: Array
    confusion: Array
    class_names: tuple[str, ...]

    def __repr__(self) -> str:
        return (
            f"training {self.measure} against test confusion: {self.value:.2f} "
            f"(95 %: {self.low:.2f} to {self.high:.2f}); {len(self.pairs)} pairs"
        )


def forecast(
    train: Embedding, test: Embedding, *, measure: str = "overlap", seed: int = 0
) -> Forecast:
    """Correlate a checkpoint's training embedding with the final model's test confusion.

    Past 20 classes, the pairs are those of 20 classes drawn at random.
    """
    if measure not in MEASURES:
        raise unknown("measure", measure, MEASURES)
    if len(train.counts) != len(test.counts):
        raise BoundaryLensError("the two embeddings have different classes; use one model's")
    present = np.flatnonzero((train.counts > 0) & (test.counts > 0))
    if len(present) < FEWEST_CLASSES:
        raise BoundaryLensError(
            f"a correlation over pairs needs {FEWEST_CLASSES} classes with samples in both "
            f"splits, but there are {len(present)}; compare the pairs' maps instead"
        )
    chosen = np.sort(np.random.default_rng(seed).permutation(present)[:_MOST_CLASSES])
    pairs, confusions = list(combinations(chosen.tolist(), 2)), interference(test)

    def measured(pair: Pair) -> float:
        rows = train.rows(pair)
        points = principal_projection(train, pair, 2).scores(train, rows)
        return MEASURES[measure](points, train.labels[rows] == pair[1])

    training = np.array([measured(pair) for pair in pairs])
    confusion = np.array([confusions.rate(*pair) for pair in pairs])
    interval = pair_correlation_interval(np.array(pairs), training, confusion)
    value = rank_correlation(training, confusion)
    return Forecast(value, *interval, measure, pairs, training, confusion, train.class_names)


def rank_correlation(first: Array, second: Array) -> float:
    if not (np.ptp(first) > 0 and np.ptp(second) > 0):
        return float("nan")
    return float(stats.spearmanr(first, second).statistic)


def pair_correlation_interval(pairs: Array, first: Array, second: Array) -> Interval:
    """Pairs that share a class are not independent, so this is a jackknife over classes."""

    def fisher(keep: Array | slice) -> float:
        return float(
            np.arctanh(np.clip(rank_correlation(first[keep], second[keep]), -0.999, 0.999))
        )

    centre = fisher(slice(None))
    variance = jackknife_variance([fisher((pairs != c).all(axis=1)) for c in np.unique(pairs)])
    if np.isnan(variance):
        return (centre, centre) if np.isnan(centre) else (-1.0, 1.0)
    # Leaving out a class counts each pair's own noise twice; that of independent pairs is known.
    # The weights are set by simulation. With few classes the jackknife is too noisy to go low.
    independent, least = 1.06 / (len(pairs) - 3), max(0.2, 20 / len(np.unique(pairs)) ** 2)
    half = Z * np.sqrt(max(1.4 * variance - 1.2 * independent, least * independent))
    return float(np.tanh(centre - half)), float(np.tanh(centre + half))
