"""The refinement for costly models, against the dense grid, and its kriging against slow sums."""

import numpy as np
import pytest
from helpers import linear_model
from scipy.interpolate import RBFInterpolator
from test_planes import UNIT, islands

import boundarylens as bl
from boundarylens.planes import grids
from boundarylens.planes.kriging import Kriging, stretch_across_ridges
from boundarylens.planes.regions import count_regions


@pytest.fixture(autouse=True)
def every_model_is_costly(monkeypatch):
    monkeypatch.setattr(grids, "_COSTLY", -1)


def both(model, plane=UNIT, resolution=123):
    return (bl.plane_map(model, plane, resolution=resolution, exact=e) for e in (False, True))


def relu_net(classes):
    rng = np.random.default_rng(0)
    first, bias, second = (
        rng.normal(size=(2, 200)),
        rng.normal(size=200),
        rng.normal(size=(200, classes)),
    )

    def model(points):
        return np.maximum(6 * (points - 0.5) @ first + bias, 0) @ second / 10

    return model


def test_kriging_equals_scipys_interpolation_and_its_roughness_is_that_of_leaving_one_out():
    rng = np.random.default_rng(0)
    known, wanted, values = (rng.normal(size=(1, *shape)) for shape in ((20, 2), (5, 2), (20, 2)))
    kriging = Kriging(known, wanted)
    expected = RBFInterpolator(known[0], values[0], kernel="cubic", degree=2)(wanted[0])
    np.testing.assert_allclose((kriging.weights @ values)[0], expected, atol=1e-5)
    gap, squares = np.diff(values)[0, :, 0], []
    for n in range(20):
        without = Kriging(np.delete(known, n, 1), known[:, [n]])
        miss = without.weights[0, 0] @ np.delete(gap, n) - gap[n]
        squares.append(miss**2 / without.variance.item())
    roughness = np.average(squares, weights=(1 + (known[0] ** 2).sum(1)) ** -2)
    np.testing.assert_allclose(
        kriging.roughness_of_gaps(values)[0], [[0, roughness], [roughness, 0]], rtol=1e-4
    )


def test_the_error_that_kriging_states_is_the_error_that_it_makes():
    rng = np.random.default_rng(0)
    places, kinks = rng.normal(size=(300, 41, 2)), rng.normal(size=(300, 2, 400))
    places[:, 0] = 0
    folds = np.abs(places @ kinks + rng.uniform(-4, 4, (300, 1, 400)))
    values = folds @ rng.normal(size=(300, 400, 2))
    kriging = Kriging(places[:, 1:], places[:, :1])
    misses = np.diff(kriging.weights @ values[:, 1:] - values[:, :1]).ravel()
    stated = np.sqrt(kriging.variance[:, 0] * kriging.roughness_of_gaps(values[:, 1:])[:, 0, 1])
    assert 0.55 < np.mean(np.abs(misses) < stated) < 0.8  # 68 % for a normal distribution


def test_distance_counts_for_more_across_a_ridge_than_along_it():
    known = np.random.default_rng(0).normal(size=(1, 30, 2))
    stretch = stretch_across_ridges(known, known @ [[1, -1, 0.1], [1, -1, -0.1]])[0]
    across, along = np.linalg.norm([[1, 1], [1, -1]] @ stretch, axis=1)
    assert across > 3 * along and abs(np.linalg.det(stretch)) == pytest.approx(1)


@pytest.mark.parametrize("classes", [3, 1000])
def test_a_relu_network_takes_fewer_queries_than_on_lattices(classes, monkeypatch):
    refined, dense = both(relu_net(classes), resolution=203)
    assert np.sum(refined.labels != dense.labels) <= 8  # 99.98 %
    assert np.quantile(np.abs(refined.confidence - dense.confidence), 0.99) < 0.03
    monkeypatch.setattr(grids, "_COSTLY", 1e9)
    on_lattices = bl.plane_map(relu_net(classes), UNIT, resolution=203)
    in_both = 17**2 + refined.audit.points
    assert refined.queries - in_both < 0.8 * (on_lattices.queries - in_both)


@pytest.mark.parametrize(
    "bias", [[0, 0, 0, 0], [0, 0, 0, -1e9], [1e4] * 4], ids=["plain", "masked", "offset"]
)
def test_a_linear_model_is_exact_up_to_the_edges(bias):
    weight = np.array([[1, 0.3], [-0.7, 1], [0.2, -1], [-1, -0.4]]) * 30
    refined, dense = both(linear_model(weight, bias - weight.sum(1) * 0.47))
    assert np.array_equal(refined.labels, dense.labels) and len(np.unique(dense.labels)) > 2
    np.testing.assert_allclose(refined.confidence, dense.confidence, atol=0.01)
    assert refined.queries < 500


def test_a_tie_everywhere_is_no_doubt():
    refined, dense = both(lambda points: np.tile([-3.0, 2.0, 2.0], (len(points), 1)))
    assert np.array_equal(refined.labels, dense.labels) and refined.queries < 400


def test_islands_are_found_even_under_the_first_step():
    found = bl.plane_map(islands((0.2, 0.2, 0.1), (0.47, 0.53, 0.015)), UNIT, resolution=200)
    assert count_regions(found.labels) == 3


def test_a_failed_audit_starts_again_from_a_finer_lattice():
    def ripples(points):
        wave = (np.sin(16 * np.pi * points) ** 2).prod(axis=1)
        return np.column_stack([np.full(len(points), 0.6), wave])

    refined, dense = both(ripples, resolution=129)
    assert refined.audit.rounds > 1
    assert np.mean(refined.labels == dense.labels) >= 0.9998


def test_noisy_logits_cost_queries_rather_than_agreement():
    smooth = relu_net(3)
    refined, dense = both(lambda x: smooth(x) + 0.05 * np.sin(1e5 * x.prod(1)[:, None] * [1, 2, 3]))
    assert np.mean(refined.labels == dense.labels) >= 0.999
    assert refined.queries < dense.queries / 2
