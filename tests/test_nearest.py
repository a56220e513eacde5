import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import blobs, linear_model, self_labelled, small_net, torch_logits
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import optimize, special
from torch import nn

import boundarylens as bl

INPUTS, LABELS, WEIGHT, BIAS = blobs(classes=4, width=20, count=10, spread=4)
SAMPLES, LINEAR = bl.Samples(INPUTS, LABELS), linear_model(WEIGHT, BIAS)
NET = small_net()
UNLIMITED = {"units": "data", "bounds": (None, None)}


def exact_distances(inputs=INPUTS, weight=WEIGHT, bias=BIAS):
    found = []
    for logits in inputs @ weight.T + bias:
        own = logits.argmax()
        others = (c for c in range(len(weight)) if c != own)
        found.append(
            min((logits[own] - logits[c]) / np.linalg.norm(weight[own] - weight[c]) for c in others)
        )
    return np.array(found)


def assert_real(found, predict, inputs):
    """Every point is across on the model itself, at the distance given."""
    assert found.found.all() and np.array_equal(predict(inputs), found.source)
    assert (
        np.array_equal(predict(found.points), found.target) and (found.target != found.source).all()
    )
    moved = (found.points - inputs).reshape(len(inputs), -1)
    np.testing.assert_allclose(np.linalg.norm(moved, axis=1), found.distance, rtol=1e-3)


class Bent(nn.Module):
    """The linear model's classes, with logits that are not linear."""

    def forward(self, x):
        return torch.asinh(x @ torch.tensor(WEIGHT.T).float() + torch.tensor(BIAS).float())


def centroid_distances(batch):
    return np.linalg.norm(batch[:, None] - WEIGHT, axis=2)


SAME_BOUNDARIES = {
    "logits": (LINEAR, "closed form"),
    "bent logits": (Bent(), "gradients"),
    "probabilities": (lambda b: special.softmax(LINEAR(b) / 9, axis=1) ** 2, "queries"),
    "distances to centroids": (lambda b: -centroid_distances(b), "queries"),
    "the nearest centroid": (lambda b: centroid_distances(b).argmin(1), "queries"),
}


@pytest.mark.parametrize("kind", SAME_BOUNDARIES)
def test_flat_boundaries_are_found_to_1_percent(kind):
    model, method = SAME_BOUNDARIES[kind]
    found = bl.nearest_boundary(model, SAMPLES, **UNLIMITED)
    assert_real(found, lambda b: LINEAR(b).argmax(1), INPUTS)
    np.testing.assert_allclose(found.distance, exact_distances(), rtol=0.01)
    assert (
        method in found.method
        and method in str(found)
        and (found.gradients > 0) == (method == "gradients")
    )


@given(st.integers(2, 6), st.integers(1, 9), st.integers(0, 99), st.sampled_from([1e-3, 1, 1e4]))
def test_any_linear_model_at_any_scale(classes, width, seed, scale):
    rng = np.random.default_rng(seed)
    weight, bias, inputs = (
        rng.normal(size=(classes, width)) / scale,
        rng.normal(size=classes),
        scale * rng.normal(size=(9, width)),
    )
    found = bl.nearest_boundary(linear_model(weight, bias), inputs, units="data")
    np.testing.assert_allclose(found.distance, exact_distances(inputs, weight, bias), rtol=0.01)


def test_a_sphere_and_boxes_through_their_labels():
    inputs = np.random.default_rng(0).normal(size=(40, 5))
    radius = np.linalg.norm(inputs, axis=1)
    ball = bl.nearest_boundary(lambda b: np.linalg.norm(b, axis=1) > 2, inputs, **UNLIMITED)
    np.testing.assert_allclose(ball.distance, np.abs(radius - 2), rtol=0.02)
    corner = bl.nearest_boundary(lambda b: (b[:, :3] > -0.3).all(1), inputs, **UNLIMITED)
    short = -0.3 - inputs[:, :3]
    expected = np.where(short.max(1) < 0, -short.max(1), np.linalg.norm(short.clip(0), axis=1))
    np.testing.assert_allclose(corner.distance, expected, rtol=0.01)


@pytest.mark.parametrize("kind", ["logits", "bent logits", "the nearest centroid"])
def test_toward_a_class(kind):
    found, logits = (
        bl.nearest_boundary(SAME_BOUNDARIES[kind][0], SAMPLES, toward=2, **UNLIMITED),
        LINEAR(INPUTS),
    )
    assert (LINEAR(found.points).argmax(1) == 2).all() and len(found.score.values) == np.sum(
        found.source != 2
    )
    for row in range(0, 40, 4):
        inside = {
            "type": "ineq",
            "fun": lambda move, z=logits[row]: z[2] - z + (WEIGHT[2] - WEIGHT) @ move,
        }
        expected = (
            optimize.minimize(lambda move: move @ move, np.zeros(20), constraints=inside).fun ** 0.5
        )
        assert found.distance[row] == pytest.approx(
            expected, rel=0.01 if kind == "logits" else 0.1, abs=1e-6
        )


def test_pixels_stay_in_range_and_gradients_beat_queries_and_rays():
    samples = self_labelled(NET, 8)
    inputs = samples.take(range(8))
    models = NET, lambda b: torch_logits(NET, b)
    graded, asked = (bl.nearest_boundary(model, samples, steps=40) for model in models)
    for found in (graded, asked):
        assert_real(found, lambda b: torch_logits(NET, b).argmax(1), inputs)
        assert (
            found.points.shape == inputs.shape and 0 <= found.points.min() < found.points.max() <= 1
        )
    assert graded.gradients <= 40 * 8 and all(weight.grad is None for weight in NET.parameters())
    assert graded.distance.mean() < asked.distance.mean() < 2.5 * graded.distance.mean()
    assert asked.score.value < bl.margin(NET, samples).value


def test_a_sample_without_a_boundary_enters_no_statistic():
    inputs = np.column_stack([np.linspace(0.1, 0.9, 40), np.arange(40) % 2 * 5.0])
    frame = pd.DataFrame(inputs, columns=["share", "kind"]).astype({"kind": "category"})
    # Rows of the second kind would need a share above 1.
    found = bl.nearest_boundary(
        lambda b: 9 * (b["share"] - 0.5 - b["kind"].astype(float)),
        (frame, np.arange(40) % 2),
        fixed="kind",
        **UNLIMITED | {"bounds": (0, 1)},
    )
    assert found.found.tolist() == [True, False] * 20 and (found.target[1::2] == -1).all()
    assert np.isnan(found.distance[1::2]).all() and np.isnan(found.points[1::2].astype(float)).all()
    assert found.score.value == pytest.approx(np.median(np.abs(inputs[::2, 0] - 0.5)), rel=0.01)
    assert "20 more without a point" in str(found.score) and list(found.by_class) == ["0"]
    nothing = bl.nearest_boundary(lambda b: np.zeros(len(b), int), SAMPLES)
    assert not nothing.found.any() and np.isnan(nothing.score.value) and "0 of 40" in str(nothing)


def loans(count=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"income": rng.normal(40_000, 9000, count), "debt": rng.normal(5, 1, count)}
    )
    frame["region"], frame.loc[::7, "debt"] = rng.choice(["north", "south"], count), np.nan
    frame.loc[1] = 41_200, 6, "south"

    def model(frame):
        rows = np.asarray(frame)
        income, debt = np.nan_to_num(rows[:, :2].astype(float), nan=5).T
        return (income - 40_000) / 1000 - 4.9 * (rows[:, 2] == "south") - (debt - 6) / 1e3

    return frame.assign(label=np.where(model(frame.to_numpy()) > 0, "yes", "no")), model


def test_a_table_keeps_its_fixed_columns_and_gaps_and_says_what_would_flip_a_row():
    frame, model = loans()
    search = partial(bl.nearest_boundary, model, frame[:15], reference=frame, fixed=["region"])
    plain, scaled = search(units="data"), search()
    assert plain.found.all() and (plain.points[:, 2] == frame["region"][:15]).all()
    assert np.isnan(plain.points[::7, 1].astype(float)).all()
    assert scaled.describe(1).startswith("income 41,200 to 45,000")
    assert scaled.distance[1] == pytest.approx(3700 / frame["income"].std(ddof=0), rel=0.01)
    assert scaled.to_frame().loc[1, ["source", "target"]].tolist() == ["no", "yes"]
    bounded = search(bounds=(1, [44_000, 9, 1]))
    assert not bounded.found[1]


def test_right_and_wrong_samples_and_classes_are_scored_apart():
    labels = np.where(np.arange(40) < 7, 3, LINEAR(INPUTS).argmax(1))
    found, wrong = (
        bl.nearest_boundary(LINEAR, (INPUTS, labels), **UNLIMITED),
        labels != LINEAR(INPUTS).argmax(1),
    )
    assert found.score.parts["wrong"].value == np.median(found.distance[wrong])
    assert found.by_class["3"].value == np.median(found.distance[labels == 3])
    reported = bl.analyze(LINEAR, (INPUTS, labels), effort="quick").to_dict()
    rows = reported["boundary_distance"]["protocol"]["samples"]
    np.testing.assert_allclose(
        reported["boundary_distance"]["values"], found.distance[rows], rtol=1e-3
    )
    assert (
        sum(each["count"] for each in reported["errors"]["boundary_distance_by_class"].values())
        == 12
    )


def test_one_sample_alone():
    one = SAMPLES.subset([0])
    assert bl.nearest_boundary(LINEAR, one).distance == pytest.approx(
        exact_distances()[:1], rel=0.01
    )
    with pytest.warns(bl.BoundaryLensWarning, match="random directions"):
        assert "ray margin" in str(bl.margin(LINEAR, one))


class TestExplain:
    def test_an_image_of_a_run(self, runs, model, fashion, tmp_path):
        train, test = (bl.embed(model, split) for split in (fashion.train, fashion.test))
        index = int(np.flatnonzero(test.predictions != test.labels)[0])
        found = bl.explain(runs[0], fashion, index)
        record, names = found.to_dict(), test.class_names
        assert [record["prediction"], record["runner_up"]] == [
            names[c] for c in np.argsort(-test.logits[index])[:2]
        ]
        for group, c in zip(
            record["neighbors"], (test.labels[index], test.predictions[index]), strict=True
        ):
            distances = np.linalg.norm(train.features - test.features[index], axis=1)
            assert (
                group["rows"]
                == np.argsort(np.where(train.labels == c, distances, np.inf))[:4].tolist()
            )
        assert record["history"]["predictions"] == [
            names[bl.embed(f"{runs[0].path}@{epoch}", fashion.test).predictions[index]]
            for epoch in range(7)
        ]
        plane, boundary = found.evidence.plane, found.evidence.crossing
        at = [
            plane.labels[
                np.abs(plane.y).argmin(), np.abs(plane.x - k * boundary.distance[0]).argmin()
            ]
            for k in (0, 1.3)
        ]
        assert at == [test.predictions[index], test.labels[index]]
        assert bl.explain(runs[0], None, index).to_dict()["history"] == record["history"]
        found.save(tmp_path / "e.html")
        assert (
            "wrongly predicts" in (tmp_path / "e.html").read_text()
            and "<img" in found._repr_html_()
        )

    def test_a_sample_that_the_run_did_not_record_is_followed_through_its_weights(self, runs):
        unseen = bl.load_data("fashion-mnist-sample").test.subset(slice(900, 920))
        history = bl.explain(runs[0], unseen, 3).evidence.history
        logits = bl.embed(f"{runs[0].path}@2", unseen).logits[3]
        assert (
            history.epochs.tolist() == list(range(7)) and history.predictions[2] == logits.argmax()
        )

    @pytest.mark.parametrize(
        ("right", "story"),
        [
            ("0011", "right since epoch 3"),
            ("0000", "never"),
            ("0110", "once, and has had it wrong since epoch 4"),
            ("1011", "right again since epoch 3"),
        ],
    )
    def test_the_history_in_words(self, right, story, tmp_path):
        data, net = (np.float32([[1], [-1], [2]]), [1, 0, 1]), nn.Linear(1, 2, bias=False)
        with bl.Recorder(tmp_path, data) as recorder:
            for epoch, is_right in enumerate(right, 1):
                net.weight.data = torch.tensor([[0], [1.0 if is_right == "1" else -1.0]])
                recorder.record(net, epoch)
        assert story in bl.explain(bl.load_model(net, weights=tmp_path), data, 0).findings[-1]

    def test_a_row(self, tmp_path):
        frame, model = loans()
        found = bl.explain(model, frame, 1)
        assert "makes it yes: income 41,200 to 45,000" in str(
            found
        ) and "of 20 other samples" in str(found)
        assert all(1 not in group["rows"] for group in found.to_dict()["neighbors"])
        found.save(tmp_path / "e.svg")

    def test_a_text_and_a_model_of_labels_say_what_is_left_out(self, tmp_path):
        texts = ["good film", "bad film", "a good story", "a $bad$ story", "not a good story"]
        found = bl.explain(
            lambda b: ["up" if "good" in t else "down" for t in b],
            (texts, ["up", "down"] * 2 + ["down"]),
            4,
        )
        assert [group["rows"][0] for group in found.to_dict()["neighbors"]] == [3, 2]
        assert "labels only" in found.notes[0]
        found.save(tmp_path / "e.png")

    def test_the_command_finds_a_sample_by_its_file(self, tmp_path, cli, monkeypatch):
        monkeypatch.chdir(tmp_path)
        for name, level in (("dark/1", 20), ("dark/2", 90), ("light/1", 200), ("light/3", 120)):
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (4, 4), level).save(f"data/{name}.png")
        (tmp_path / "m.py").write_text("def f(b): return 40 * (b.mean((1, 2, 3)) - 0.5)")
        command = "explain", "m.py:f", "--data", "data", "--sample"
        status, out, _ = cli(*command, "3.png", "--json", "-o", "e.png")
        record = json.loads(out)
        assert (status, record["index"], record["label"], record["prediction"]) == (
            0,
            3,
            "light",
            "dark",
        )
        assert record["nearest_boundary"]["distance"] == pytest.approx(
            4 * (0.5 - 120 / 255), rel=0.01
        )
        for sample, message in (("1.png", "could be"), ("9.png", "does not name"), (4, "0 to 3")):
            status, _, error = cli(*command, sample)
            assert status == 2 and message in error


def test_a_hard_sample_reads_as_a_sentence():
    logits = np.array([[0, 2.0, 1], [3, 1, 0], [0, 1, 5]])
    embedding = bl.Embedding(None, logits, [0, 0, 1], ["a", "b", "c"])
    assert str(bl.hard_samples(embedding)).splitlines()[:3] == [
        "Sample 2, labelled b, is taken for c, 4 logits across their boundary.",
        "Sample 0, labelled a, is taken for b, 2 logits across their boundary.",
        "Sample 1, labelled a, is predicted rightly, 2 logits short of the boundary with b.",
    ]
    assert "taken for c, and 1 logits short of the boundary with a" in str(
        bl.hard_samples(embedding, "a", "b")
    )


def test_a_tree_behind_a_scaling_is_measured_in_the_units_of_the_data():
    from sklearn.tree import DecisionTreeClassifier

    inputs = np.array([[0.1], [0.3], [0.7], [0.9]], np.float32)
    tree = DecisionTreeClassifier().fit(inputs / 0.1, [0, 0, 1, 1])
    found = bl.nearest_boundary(bl.load_model(tree, std=0.1), inputs, units="data")
    assert found.distance == pytest.approx([0.4, 0.2, 0.2, 0.4], rel=0.02)


def test_a_score_with_an_unbounded_interval_is_read_back(tmp_path):
    score = bl.nearest_boundary(LINEAR, SAMPLES.subset(slice(3))).score
    score.save(tmp_path / "score.json")
    assert score.high == np.inf and repr(bl.Score.load(tmp_path / "score.json")) == repr(score)
