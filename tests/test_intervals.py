"""Each kind of interval, in a seeded simulation with a known truth."""

from itertools import combinations

import numpy as np
import pytest
from helpers import blob_embedding, blobs, refused
from scipy import sparse, stats

import boundarylens as bl
from boundarylens.embedding.forecast import pair_correlation_interval
from boundarylens.embedding.interference import Interference
from boundarylens.planes.comparison import POINTS, until_precise
from boundarylens.planes.grid_scores import region_interval
from boundarylens.results.intervals import (
    mean_interval,
    median_difference,
    median_interval,
    proportion_interval,
    share_interval,
)
from boundarylens.studies.results import estimate


def coverage(interval, truth, repeats=1500):
    rng = np.random.default_rng(0)
    low, high = np.array([interval(rng) for _ in range(repeats)]).T
    assert (high > low).all()
    return np.mean((low <= truth) & (truth <= high))


def compared(agreement, precision):
    """compare's stopping rule, on triplets whose true agreement is drawn by `agreement`."""

    def interval(rng):
        values = until_precise(
            lambda n: rng.binomial(POINTS, agreement(rng, n))[:, None] / POINTS, precision
        )
        low, high = share_interval(values[:, 0])
        assert high - low <= 2 * precision
        return low, high

    return interval


def confused(rng):
    a, b = rng.binomial(1000, [0.09, 0.05])
    return Interference(sparse.csr_array([[1000 - a, a], [b, 1000 - b]]), ("a", "b")).interval(0, 1)


def over_seeds(rng):
    """Runs differ by seed, and all are measured on the same triplets."""
    values = rng.normal(size=(3, 1)) + 5 * rng.normal(size=50) + rng.normal(size=(3, 50))
    found = estimate(
        lambda s: np.mean([s.units(values[seed]).mean() for seed in s.seeds]), range(3)
    )
    return found.low, found.high


KINDS = {
    "reproducibility, 500 triplets": (lambda r: share_interval(r.beta(10, 3, 500)), 10 / 13),
    "reproducibility, 50 triplets": (lambda r: share_interval(r.beta(10, 3, 50)), 10 / 13),
    "reproducibility near 0.95": (lambda r: share_interval(r.beta(19, 1, 200)), 0.95),
    "compare": (compared(lambda r, n: r.beta(10, 3, n), 0.01), 10 / 13),
    "compare near 0.97": (compared(lambda r, n: r.beta(9.7, 0.3, n), 0.005), 0.97),
    "fragmentation, 100": (lambda r: region_interval(1 + r.negative_binomial(6, 0.5, 100)), 7),
    "fragmentation, 20": (lambda r: region_interval(1 + r.negative_binomial(6, 0.5, 20)), 7),
    "paired difference": (lambda r: mean_interval(r.poisson(7, 100) - r.poisson(6, 100)), 1),
    "margin, 100": (lambda r: median_interval(r.lognormal(size=100)), 1),
    "margin, 16": (lambda r: median_interval(r.lognormal(size=16)), 1),
    "difference of margins": (
        lambda r: median_difference(
            *np.exp(r.normal(size=40) + r.normal(size=(2, 40))) * [[2], [1]]
        ),
        1,
    ),
    "accuracy": (lambda r: proportion_interval(r.binomial(1000, 0.92), 1000), 0.92),
    "interference": (confused, 0.14),
    "a study's estimate": (over_seeds, 0),
}


@pytest.mark.parametrize("kind", KINDS)
def test_covers_the_truth_93_to_97_percent_of_the_time(kind):
    assert 0.93 <= coverage(*KINDS[kind], 400 if "margins" in kind else 1500) <= 0.97


@pytest.mark.parametrize("class_share", [0.2, 0.6])
@pytest.mark.parametrize(
    ("classes", "most"), [(4, 1), (6, 0.99), (10, 0.97), pytest.param(20, 0.985, id="20 of 100")]
)
def test_the_forecast_interval_covers_the_correlation_over_all_classes(classes, most, class_share):
    pairs = np.array(list(combinations(range(classes), 2)))

    def interval(rng):
        def correlated(count):
            return rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], count)

        own = np.sqrt(class_share / 2) * correlated(classes)[pairs].sum(axis=1)
        return pair_correlation_interval(
            pairs, *(own + np.sqrt(1 - class_share) * correlated(len(pairs))).T
        )

    repeats = 600 if classes == 10 else 250
    assert 0.93 <= coverage(interval, 6 / np.pi * np.arcsin(0.35), repeats) <= most


def test_a_forecast_refuses_3_classes_and_covers_all_the_pairs_of_100():
    with refused("needs 4 classes"):
        bl.forecast(blob_embedding(), blob_embedding(seed=1))
    train, test = (blob_embedding(classes=100, count=30, seed=seed) for seed in (0, 1))
    centres, confusion = blobs(classes=100)[2], bl.interference(test).matrix
    a, b = np.triu_indices(100, 1)
    # Separation estimates the distance between two centres, which is known here.
    distances = np.linalg.norm(centres[a] - centres[b], axis=1)
    truth = stats.spearmanr(distances, confusion[a, b] + confusion[b, a]).statistic
    found = [bl.forecast(train, test, measure="separation", seed=seed) for seed in range(6)]
    assert all(len(each.pairs) == 190 and each.high < 0 for each in found)
    assert sum(each.low <= truth <= each.high for each in found) >= 5


NEARLY_ALIKE = {
    "always": (lambda r, n: np.ones(n), 1.0),
    "a few wide disputes": (lambda r, n: 1 - 0.4 * (r.random(n) < 0.005), 0.998),
    "thin disputes everywhere": (lambda r, n: 1 - r.exponential(0.001, n), 0.999),
    "both": (lambda r, n: 1 - r.exponential(2e-4, n) - 0.8 * (r.random(n) < 0.002), 0.9982),
}


@pytest.mark.parametrize("case", NEARLY_ALIKE)
def test_models_that_almost_always_agree_are_covered_with_some_width(case):
    agreement, truth = NEARLY_ALIKE[case]
    assert coverage(lambda r: share_interval(agreement(r, 100)), truth, 500) >= 0.93
    assert coverage(compared(agreement, 0.005), truth, 500) >= 0.93


def test_equal_values_still_give_an_interval():
    assert region_interval(np.ones(50)) == (1, pytest.approx(1.074))
    low, high = share_interval(np.full(50, 0.5))
    assert low < 0.5 < high


def test_wilsons_interval_is_newcombes_worked_example():
    assert proportion_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
