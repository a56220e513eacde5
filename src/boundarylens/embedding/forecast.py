"""Whether pairs that stay mixed in training are the ones confused at test time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.embedding.complexity import overlap, separation
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.interference import Pair, interference
from boundarylens.embedding.projection import each_pair, principal_projection
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.results.display import Displayed
from boundarylens.results.intervals import Interval, Z, jackknife_variance

MEASURES = {"overlap": overlap, "separation": separation}
FEWEST_CLASSES = 4
_MOST_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Forecast(Displayed):
    """How well training predicts the confusions at test time, as `forecast` returns it.

    Attributes:
        value: Spearman's correlation between `training` and `confusion`. It is NaN if either is the
            same for every pair, as overlap is once training has fitted every sample.
        low: The lower end of its 95 % interval.
        high: The upper end of its 95 % interval.
        measure: Either "overlap" or "separation".
        pairs: The pairs of class indices.
        training: Each pair's measure on the training samples.
        confusion: Each pair's rate of confusion on the test samples, as in `interference`.
        class_names: The name of each class index.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.make_blobs(400, centers=5, cluster_std=2, random_state=0)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x[:200], y[:200])
        >>> train, test = bl.embed(model, (x[:200], y[:200])), bl.embed(model, (x[200:], y[200:]))
        >>> list(bl.forecast(train, test).to_frame())
        ['a', 'b', 'overlap', 'confusion']
    """

    value: float
    low: float
    high: float
    measure: str
    pairs: Sequence[Pair]
    training: Array
    confusion: Array
    class_names: tuple[str, ...]

    _plotter = "forecast"

    def __repr__(self) -> str:
        return (
            f"training {self.measure} against test confusion: {self.value:.2f} "
            f"(95 %: {self.low:.2f} to {self.high:.2f}); {len(self.pairs)} pairs"
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each pair, with its training measure and its test confusion."""
        a, b = np.array(self.class_names, dtype=object)[np.array(self.pairs).T]
        return pd.DataFrame(
            {"a": a, "b": b, self.measure: self.training, "confusion": self.confusion}
        )


@checked
def forecast(
    train: Embedding, test: Embedding, *, measure: str = "overlap", seed: int = 0
) -> Forecast:
    """Test whether the classes that are mixed in training are the ones confused at test time.

    It needs at least four classes. With more than 20, it uses the pairs of 20 drawn at random.

    Args:
        train: The embedding of the training samples, from `embed` or `Run.embedding`. It may be of
            an early checkpoint.
        test: The final model's embedding of the test samples, from `embed` or `Run.embedding`.
        measure: Either "overlap", the share of a pair's samples that lie among the other class, or
            "separation", the distance between the two classes' centres.
        seed: The seed of the random choices.

    Returns:
        A `Forecast` with the rank correlation over the pairs and its 95 % interval.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.make_blobs(400, centers=5, cluster_std=2, random_state=0)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x[:200], y[:200])
        >>> train, test = bl.embed(model, (x[:200], y[:200])), bl.embed(model, (x[200:], y[200:]))
        >>> bl.forecast(train, test).value > 0.5
        True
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

    with each_pair(measured, pairs, train) as found:
        training = np.array(list(found))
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
    # Leaving out a class counts each pair's own noise twice, so the known variance of independent
    # pairs is taken off. With few classes the jackknife is noisy, so the variance has a floor.
    # These weights give the coverage that tests/test_intervals.py checks.
    independent, least = 1.06 / (len(pairs) - 3), max(0.2, 20 / len(np.unique(pairs)) ** 2)
    half = Z * np.sqrt(max(1.4 * variance - 1.2 * independent, least * independent))
    return float(np.tanh(centre - half)), float(np.tanh(centre + half))
