"""A plane that stops at a limit is whole, and knows about how right it is."""

import json

import numpy as np
import pytest
from helpers import refused
from test_doubts import relu_net
from test_planes import UNIT

import boundarylens as bl
from boundarylens import deadline
from boundarylens.planes.answers import answered
from boundarylens.planes.refinement import evaluate_grid

NET = relu_net(40)


def dense(model, resolution):
    return bl.plane_map(model, UNIT, resolution=resolution, exact=True).labels


@pytest.mark.parametrize("resolution", [100, 300])
def test_more_queries_give_a_better_picture_and_the_estimate_follows(resolution):
    truth, right = dense(NET, resolution), []
    for most in (49, 150, 400):
        found = bl.plane_map(NET, UNIT, resolution=resolution, max_queries=most)
        right.append(np.mean(found.labels == truth))
        assert found.queries == most and found.audit is None and found.confidence.min() > 0
        assert found.agreement == pytest.approx(right[-1], abs=0.02 if most > 49 else 0.06)
        assert f"rough picture from {most} queries" in found.notes[-1]
    assert right == sorted(right) and right[-1] > 0.975


def test_choosing_the_points_beats_a_lattice_of_as_many():
    truth, line = dense(NET, 101), np.arange(101)
    nearest = 5 * np.round(line / 5).astype(int)
    found = bl.plane_map(NET, UNIT, resolution=101, max_queries=21**2)
    wrong = np.mean(found.labels != truth)
    assert wrong < np.mean(truth[np.ix_(nearest, nearest)] != truth) / 4


def test_a_model_that_gives_labels_stops_with_its_latest_lattice():
    def labels(points):
        return NET(points).argmax(axis=1)

    found = bl.plane_map(labels, UNIT, resolution=200, max_queries=1500)
    assert found.queries == 1500 and found.confidence is None
    assert found.agreement == pytest.approx(np.mean(found.labels == dense(labels, 200)), abs=0.03)


def test_an_ample_limit_gives_the_audited_map():
    found = bl.plane_map(NET, UNIT, resolution=120, max_queries=10**6, budget=1000)
    assert found.agreement is None and found.audit.points and not found.notes
    assert np.mean(found.labels == dense(NET, 120)) > 0.999


def test_a_budget_is_kept_and_the_models_share_it(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(deadline.time, "monotonic", lambda: now[0])

    def slow(points):
        now[0] += 0.1 * len(points) * (len(points) > 8)  # its first trials are free
        return NET(points)

    maps = bl.plane_maps({"a": slow, "b": lambda x: slow(x)}, UNIT, budget=60)
    assert 57 < now[0] <= 61 and all(280 < each.queries < 320 for each in maps)
    assert bl.disagreement(*maps).agreement < maps[0].agreement


@pytest.mark.parametrize("costly", [False, True])
def test_every_picture_on_the_way_has_its_estimate(costly):
    up, across = np.divmod(np.arange(129**2), 129)
    logits, shown = NET(np.c_[across, up] / 128), []
    answered(evaluate_grid(129, exact=False, costly=costly, show=shown.append), logits.__getitem__)
    right = [np.mean(each.labels.ravel() == logits.argmax(axis=1)) for each in shown]
    errors = np.abs(np.array([each.agreement for each in shown]) - right)
    assert len(shown) > 4 and errors.max() < 0.1 and np.median(errors) < 0.015


def test_a_rough_map_is_stored_and_the_command_says_how_rough(cli, runs, fashion_file, tmp_path):
    bl.plane_map(NET, UNIT, max_queries=60).save(tmp_path / "a.npz")
    assert 0.5 < bl.BoundaryMap.load(tmp_path / "a.npz").agreement < 1
    command = "plane", runs[0].path, "--data", fashion_file, "-o", tmp_path / "a.png"
    assert "estimated" in cli(*command, "--max-queries", 80)[1]
    (found,) = json.loads(cli(*command, "--max-queries", 80, "--json")[1])["maps"]
    assert found["queries"] == 80 and found["audit"] is None and found["agreement"] > 0.8


def test_limits_that_make_no_sense_are_refused():
    for options, words in [
        ({"max_queries": 10}, "max_queries"),
        ({"budget": 0}, "number of seconds"),
        ({"budget": 5, "exact": True}, "cannot stop early"),
    ]:
        with refused(words):
            bl.plane_map(NET, UNIT, **options)
