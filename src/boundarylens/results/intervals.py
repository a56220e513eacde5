"""95 % intervals. Their coverage is checked by simulation in tests/test_intervals.py."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

Interval = tuple[float, float]

Z = 1.959963984540054
_UNSEEN = 3.7  # events that 2.5 % of samples miss altogether: -ln(0.025)
_WELL_SEEN = 5.0  # whole units' worth of exceptions from which the sample speaks for itself


def t_quantile(degrees: float, among: int = 1) -> float:
    """For a 95 % interval or, by Bonferroni's rule, for `among` of them that hold together."""
    return float(special.stdtrit(degrees, 1 - 0.025 / among))


def proportion_interval(hits: int, count: int) -> Interval:
    """Wilson's interval for a share of independent samples."""
    low, high = stats.binomtest(hits, count).proportion_ci(method="wilson")
    return float(low), float(high)


def proportion_intervals(hits: ArrayLike, counts: ArrayLike) -> tuple[Any, Any]:
    """The same for many shares at once. A share of no samples has NaN.

    >>> bool(np.allclose(proportion_intervals(3, 10), proportion_interval(3, 10)))
    True
    """
    hits, counts = np.asarray(hits), np.where(counts, counts, np.nan)
    centre, reach = hits + Z**2 / 2, Z * np.sqrt(hits * (1 - hits / counts) + Z**2 / 4)
    low, high = (centre - reach) / (counts + Z**2), (centre + reach) / (counts + Z**2)
    return np.where(hits == 0, 0 * counts, low), np.where(hits == counts, 1.0, high)


def mean_interval(values: ArrayLike, *, step: float = 1.0, among: int = 1) -> Interval:
    """Student's interval with Hall's (1992) correction for skew.

    When every value is the same, it allows for as many unseen values one `step` away as a
    sample of this size could have missed.
    """
    data = np.asarray(values, dtype=np.float64)
    count, mean = len(data), float(data.mean())
    if np.ptp(data) == 0:
        return mean - step * _UNSEEN / count, mean + step * _UNSEEN / count
    spread = data.std(ddof=1)
    skew = np.mean(((data - mean) / spread) ** 3) / np.sqrt(count)
    quantiles = np.array([1.0, -1.0]) * t_quantile(count - 1, among)
    if abs(skew) > 1e-6:
        quantiles = 3 / skew * (np.cbrt(1 + skew * (quantiles - skew / 6)) - 1)
    low, high = mean - quantiles * spread / np.sqrt(count)
    return float(low), float(high)


def share_interval(values: ArrayLike, effect: float = 1.0) -> Interval:
    """An interval for the mean of shares in [0, 1], such as agreement per triplet.

    Each end is a quantile of the beta distribution that has the mean's first two moments.
    When the exceptions seen add up to less than a few whole units, the sample says little
    about rare large ones, so one unit at the far extreme is counted in, by degrees. `effect`
    multiplies the variance of units that are not independent.
    """
    data = np.asarray(values, dtype=np.float64)
    return 1 - _upper_end(1 - data, effect), _upper_end(data, effect)


def _upper_end(data: np.ndarray, effect: float) -> float:
    count, total = len(data), float(data.sum())
    if count < 2 or total >= count:
        return 1.0
    extra = max(0.0, 1 - total / _WELL_SEEN)
    mean = (total + extra) / (count + extra)
    squares = float(((data - mean) ** 2).sum()) + extra * (1 - mean) ** 2
    widening = (t_quantile(count - 1) / Z) ** 2
    variance = effect * widening * squares / (count + extra) / (count - 1)
    if np.ptp(data) == 0 and extra == 0:
        return min(1.0, mean + (1 - mean) * _UNSEEN / count)
    size = max(mean * (1 - mean) / variance - 1, 1.0)
    return float(special.betaincinv(mean * size, (1 - mean) * size, 0.975))


def median_interval(values: ArrayLike) -> Interval:
    """Between order statistics, interpolated so that small samples are not over-covered."""
    data = np.sort(np.asarray(values, dtype=np.float64))
    count = len(data)
    if count < 6:  # even the extremes of so few miss the median too often
        return -np.inf, np.inf
    ranks = np.arange(count)
    below = special.bdtr(ranks, count, 0.5)  # chance that the median lies under each value
    rank = float(np.interp(0.025, below, ranks))
    low, high = np.interp([rank, count - 1 - rank], ranks, data)
    return float(low), float(high)


def median_difference(first: ArrayLike, second: ArrayLike) -> Interval:
    """For the first median minus the second, by resampling the pairs of values."""
    pairs = np.array([first, second], dtype=np.float64)
    if pairs.shape[1] < 6:
        return -np.inf, np.inf
    rng, count = np.random.default_rng(0), pairs.shape[1]
    draws = [np.median(pairs[:, rng.integers(count, size=(100, count))], axis=2) for _ in range(10)]
    low, high = np.percentile(np.subtract(*np.hstack(draws)), [2.5, 97.5])
    return float(low), float(high)


def shared_sample_effect(values: np.ndarray, triplets: Any) -> float:
    """The factor by which triplets that share a sample raise the variance of their mean.

    More triplets of the same few samples say little more about the data that those came from.
    """
    errors = values - values.mean()
    by_sample = np.bincount(np.ravel(triplets), np.repeat(errors, 3))
    own = float(errors @ errors)
    return max(1.0, float(by_sample @ by_sample) / own - 2) if own else 1.0


def jackknife_variance(replicates: ArrayLike) -> float:
    """The variance of a statistic, from its values with each unit left out in turn."""
    values = np.asarray(replicates, dtype=np.float64)
    return float((len(values) - 1) * values.var())
