"""A threshold moves a two-class model's boundary for every result, as the user's own rule does."""

import json

import numpy as np
import pytest
import torch
from scipy import special
from sklearn import datasets, ensemble, linear_model, model_selection, pipeline, preprocessing, svm

import boundarylens as bl
from boundarylens.cli import main

X, CODES = datasets.make_classification(400, n_features=4, flip_y=0.2, random_state=3)
Y = np.array(["kept", "lost"])[CODES]
FOREST = ensemble.RandomForestClassifier(10, random_state=0).fit(X[:200], Y[:200])
LINEAR = linear_model.LogisticRegression().fit(X, Y)


def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))


@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_a_tie_goes_to_the_second_class_and_keeps_its_probability(threshold):
    own, model = FOREST.predict_proba(X), bl.load_model(FOREST, threshold=threshold)
    assert np.sum(own[:, 1] == threshold) > 5
    found = bl.embed(model, (X, Y))
    assert np.array_equal(found.predictions, own[:, 1] >= threshold)
    for probabilities in (found.probabilities, model.probabilities(X)):
        assert np.allclose(probabilities, own, rtol=0, atol=2e-7)
        assert np.array_equal(probabilities[:, 1] >= threshold, own[:, 1] >= threshold)
    assert model.threshold == found.threshold == found.binding.threshold == threshold
    assert f"'lost' is predicted from a probability of {threshold} up" in str(found.binding)


def test_a_tie_in_single_precision_falls_as_in_the_users_code():
    given = np.array([0.7, np.nextafter(np.float32(0.7), 0), 0.2, 0.9], np.float32)
    model = bl.load_model(lambda x: x[:, 0], threshold=0.7)
    assert model.scores(given[:, None]).argmax(axis=1).tolist() == [1, 0, 0, 1]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(),
        linear_model.SGDClassifier(loss="modified_huber", alpha=0.1, random_state=0),
        ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=10),
        svm.SVC(probability=True, random_state=0),
        model_selection.FixedThresholdClassifier(linear_model.LogisticRegression(), threshold=0.8),
    ],
)
def test_the_threshold_is_on_predict_proba(estimator):
    own = estimator.fit(X, Y).predict_proba(X)
    found = bl.embed(bl.load_model(estimator, threshold=0.3), (X, Y))
    assert np.array_equal(found.predictions, own[:, 1] >= 0.3)
    assert np.allclose(found.probabilities, own, atol=1e-6)


@pytest.mark.parametrize(
    ("wrapper", "options"),
    [
        ("Fixed", {}),
        ("Fixed", {"threshold": 0.3, "pos_label": "kept"}),
        ("Fixed", {"threshold": 1.0, "response_method": "decision_function"}),
        ("Fixed", {"threshold": 1.0, "response_method": "decision_function", "pos_label": "kept"}),
        ("Tuned", {"cv": 2, "thresholds": 10}),
    ],
)
def test_a_threshold_wrapper_keeps_its_probabilities_and_its_embedding(wrapper, options):
    kind = {"Fixed": "FixedThresholdClassifier", "Tuned": "TunedThresholdClassifierCV"}[wrapper]
    last = getattr(model_selection, kind)(linear_model.LogisticRegression(), **options)
    estimator = pipeline.make_pipeline(preprocessing.StandardScaler(), last).fit(X, Y)
    found, own = bl.embed(estimator, (X, Y)), estimator.predict_proba(X)
    assert np.array_equal(np.array(found.class_names)[found.predictions], estimator.predict(X))
    assert np.allclose(found.probabilities, own, atol=1e-6)
    assert np.array_equal(found.predictions, own[:, 1] >= bl.load_model(estimator).threshold)
    assert np.allclose(found.head(found.features), found.logits, atol=1e-4)


@pytest.mark.parametrize("threshold", [0.0, 1.0])
def test_a_wrappers_threshold_may_be_at_either_end(threshold):
    forest = ensemble.RandomForestClassifier(3, random_state=0)
    estimator = model_selection.FixedThresholdClassifier(forest, threshold=threshold).fit(X, CODES)
    model = bl.load_model(estimator)
    assert np.array_equal(model.scores(X).argmax(axis=1), estimator.predict(X))


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_row_exactly_on_the_threshold_can_be_flipped(wrapped):
    model, tied = bl.load_model(FOREST, threshold=0.3), 1
    if wrapped:  # its threshold is on the first class, which then wins a tie
        options = {"threshold": 0.3, "pos_label": "kept"}
        fixed = model_selection.FixedThresholdClassifier(FOREST, **options).fit(X[:200], Y[:200])
        model, tied = bl.load_model(fixed), 0
    rows = X[FOREST.predict_proba(X)[:, tied] == 0.3][:2]
    found = bl.nearest_boundary(model, rows, reference=X)
    assert found.source.tolist() == [tied] * 2 and found.found.all()
    assert (FOREST.predict_proba(found.points)[:, tied] < 0.3).all()


def test_a_networks_head_blends_and_gradients_follow():
    net, x = network(), X.astype(np.float32)
    own = torch.softmax(net(torch.from_numpy(x)), 1).detach().numpy()
    model = bl.load_model(net, threshold=0.4)
    found = bl.embed(model, (x, CODES))
    assert 0 < found.predictions.mean() < 1
    assert np.array_equal(found.predictions, own[:, 1] >= 0.4)
    assert np.allclose(found.head(found.features), found.logits, atol=1e-4)
    blends = model.blend_scores(x[None, :2], np.zeros(2, int), np.eye(2, dtype=np.float32))
    assert np.allclose(blends, found.logits[:2], atol=1e-5)
    flips = bl.nearest_boundary(model, (x[:4], CODES[:4]))
    at = torch.softmax(net(torch.from_numpy(flips.points[flips.found]).float()), 1)[:, 1]
    assert flips.found.any() and np.allclose(at.detach(), 0.4, atol=0.01)


@pytest.mark.filterwarnings("ignore:.*no better than chance")
def test_a_cache_keeps_each_threshold_apart(tmp_path):
    net = network()
    for threshold in (0.4, None, 0.45, 0.4):
        cached, plain = (
            bl.embed(bl.load_model(net, threshold=threshold, cache=cache), (X, CODES))
            for cache in (tmp_path, None)
        )
        assert np.allclose(cached.logits, plain.logits, atol=1e-6)


@pytest.mark.parametrize("estimator", [FOREST, LINEAR])
def test_a_map_shows_the_moved_boundary_and_the_models_own_probability(estimator, tmp_path):
    model = bl.load_model(estimator, threshold=0.3)
    bl.feature_map(model, (X, Y), [0, 1], at=0, resolution=30).save(tmp_path / "map.npz")
    found = bl.BoundaryMap.load(tmp_path / "map.npz")
    rows = np.tile(X[0], (900, 1))
    rows[:, :2] = np.stack(np.meshgrid(found.x, found.y), -1).reshape(-1, 2)
    own, labels = estimator.predict_proba(rows), found.labels.ravel()
    assert np.array_equal(labels, own[:, 1] >= 0.3)
    assert np.allclose(found.confidence.ravel(), own[np.arange(900), labels], atol=1e-5)
    assert found.confidence.min() < 0.45 and found.sureness.min() > 0.4999
    assert "'lost'" in found.notes[-1]


def test_a_plane_an_explanation_and_the_decision_space_show_own_probabilities():
    model, own = bl.load_model(LINEAR, threshold=0.3), LINEAR.predict_proba(X)
    row = int(np.flatnonzero((own[:, 1] > 0.3) & (own[:, 1] < 0.45))[0])
    told = bl.explain(model, (X, Y), row).to_dict()
    assert told["probabilities"]["lost"] == pytest.approx(own[row, 1], abs=1e-6)
    cloud = bl.decision_space(bl.embed(model, (X, Y)), 0, 1)
    assert np.allclose(cloud.points, own[cloud.rows], atol=1e-6)
    plane = bl.Plane(X[0], X[1], X[row])
    moved, plain = (bl.plane_map(m, plane, resolution=20, exact=True) for m in (model, LINEAR))
    second = [np.where(m.labels, m.confidence, 1 - m.confidence) for m in (moved, plain)]
    assert np.allclose(*second, atol=1e-5) and np.array_equal(moved.labels, second[1] >= 0.3)


def test_stored_outputs_and_runs_take_a_threshold(tmp_path):
    logits = LINEAR.decision_function(X)
    np.savez(tmp_path / "outputs.npz", logits=logits, y=CODES)
    out = tmp_path / "report.json"
    flags = "--threshold", "0.3", "--effort", "quick", "-o", str(out)
    assert not main(["analyze", str(tmp_path / "outputs.npz"), *flags])
    accuracy = json.loads(out.read_text())["accuracy"]
    assert np.mean((special.expit(logits) >= 0.3) == CODES) in accuracy.values()
    net = network()
    bl.Recorder(tmp_path / "run", (X, CODES)).record(net, 1)
    model = bl.load_model(net, weights=tmp_path / "run", threshold=0.4)
    stored = model.origin[0].embedding()
    assert np.allclose(stored.logits, bl.embed(model, (X, CODES)).logits[stored.indices], atol=1e-2)


def test_a_loaded_model_can_be_given_another_threshold_and_stays_as_it_was():
    first = bl.load_model(LINEAR, threshold=0.2)
    before = first.scores(X)
    second = bl.load_model(first, threshold=0.6)
    assert np.array_equal(second.scores(X).argmax(axis=1), LINEAR.predict_proba(X)[:, 1] >= 0.6)
    assert np.array_equal(first.scores(X), before)


@pytest.mark.parametrize(
    ("model", "threshold", "message"),
    [
        (LINEAR, 30, "between 0 and 1"),
        (LINEAR, float("nan"), "between 0 and 1"),
        (lambda x: x[:, 0] > 0, 0.3, "gives only labels"),
        (lambda x: x[:, :3], 0.3, "two classes, and .* has 3"),
        (svm.LinearSVC().fit(X, CODES), 0.3, "no predict_proba.*--output logits"),
    ],
)
def test_a_threshold_that_means_nothing_is_refused(model, threshold, message):
    with pytest.raises(bl.BoundaryLensError, match=message):
        bl.embed(bl.load_model(model, threshold=threshold), (X, CODES))
