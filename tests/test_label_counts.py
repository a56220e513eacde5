"""The range of wrong labels, and estimators that are judged out of fold."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import refused
from scipy import sparse, special
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import boundarylens as bl
from boundarylens.models.refitting import NotRefitted, folds_of, out_of_fold
from boundarylens.questions.labels import second_model
from boundarylens.questions.labels.counting import counted

pytestmark = pytest.mark.filterwarnings("error::boundarylens.BoundaryLensWarning")


def table(rate, *, shares=(0.5, 0.5), apart=3.0, count=1000, tails=None, seed=0):
    rng, classes = np.random.default_rng(seed), len(shares)
    truth = rng.choice(classes, count, p=shares)
    noise = rng.standard_t(tails, (count, 6)) if tails else rng.normal(size=(count, 6))
    given, rows = truth.copy(), rng.choice(count, round(rate * count), replace=False)
    given[rows] = (truth[rows] + rng.integers(1, classes, len(rows))) % classes
    return apart * np.eye(6)[truth] + noise, given, given != truth


def holds(found, wrong):
    low, high = found.count_range
    precision = wrong[found.indices[: wrong.sum()]].mean()
    return 0 < low <= wrong.sum() <= high <= 2.5 * low and precision > 0.8


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        RandomForestClassifier(10),
        KNeighborsClassifier(1),
        LogisticRegression(class_weight="balanced"),
    ],
    ids=["tree", "forest", "neighbours", "weighted"],
)
def test_flips_are_found_and_clean_labels_are_not_whatever_the_estimator(model):
    for shares in ((0.88, 0.12), (0.25,) * 4):
        x, y, wrong = table(0.12, shares=shares, apart=3.5)
        assert holds(bl.suspect_labels(clone(model).fit(x, y), (x, y)), wrong)
        x, y, _ = table(0, shares=shares, apart=2.2, tails=3)
        clean = bl.suspect_labels(clone(model).fit(x, y), (x, y))
        assert clean.count.outcome != "found" and clean.estimated_count < 30


@pytest.mark.parametrize("base", [-2.5, 0])
@pytest.mark.parametrize("strength", [0.6, 1.2, 2.5])
def test_outcomes_are_not_wrong_labels(base, strength):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(2000, 4))
    y = rng.random(2000) < special.expit(base + strength * (x[:, 0] + np.abs(x[:, 1]) - 0.8))
    found = bl.suspect_labels(LogisticRegression().fit(x, y), (x, y))
    assert found.count.outcome != "found" and found.count_range[0] < 30


def test_a_black_box_that_is_always_sure_is_not_believed():
    x, y, _ = table(0, apart=1.8, count=2000)
    tree = DecisionTreeClassifier(random_state=0).fit(x[:1000], y[:1000])
    logits = np.log(tree.predict_proba(x[1000:]) + 1e-9)
    blind = bl.suspect_labels(bl.Embedding(None, logits, y[1000:]))
    assert blind.count.outcome == "cannot_tell" and blind.count_range[0] == 0
    x, y, wrong = table(0.1, seed=1)
    assert holds(bl.suspect_labels(lambda rows: tree.predict_proba(rows), (x, y)), wrong)


def test_the_high_end_allows_for_errors_that_prefer_ambiguous_samples():
    rng = np.random.default_rng(0)
    truth = np.arange(5000) % 10
    logits = 2 * (rng.normal(size=(5000, 10)) + 4 * np.eye(10)[truth])
    haste = rng.lognormal(0, 0.8, (5000, 1))
    given = (logits + haste * rng.gumbel(size=logits.shape)).argmax(axis=1)
    classes = (given[:, None] + np.arange(10)) % 10
    count = counted(classes, np.take_along_axis(logits, classes, 1), 10)
    assert count.outcome == "found" and 1.3 * count.estimate < np.sum(given != truth) <= count.high


def test_the_report_raises_the_alarm_only_where_the_test_can_tell():
    def report(x, y):
        return bl.analyze(LogisticRegression().fit(x, y), (x, y), effort="quick").to_dict()

    noisy, clean, vague = (
        report(*table(rate, apart=apart, count=600)[:2])
        for rate, apart in ((0.1, 3), (0, 3), (0.1, 0.7))
    )
    for found, outcome in ((noisy, "found"), (clean, "few"), (vague, "cannot_tell")):
        numbers = json.loads(json.dumps(found["suspect_labels"]["train"]))
        kinds = [each["kind"] for each in found["diagnoses"]]
        assert (numbers["outcome"], numbers["folds"]) == (outcome, 5)
        assert ("wrong_labels" in kinds) == (outcome == "found")
        assert ("wrong_labels" in found["tested"]) == (outcome != "cannot_tell")
    low, high = noisy["suspect_labels"]["train"]["count_range"]
    assert low <= 60 <= high and f"from {low} to {high}" in noisy["diagnoses"][0]["text"]


def test_the_folds_are_scikit_learns_own_with_the_same_parts():
    x, y, _ = table(0.1, shares=(0.6, 0.3, 0.1), count=300)
    names = np.array(["c", "a", "b"])[y]
    estimator = LogisticRegression(class_weight="balanced").fit(x, names)
    model = bl.load_model(estimator).bind(samples := bl.Samples(x, names))
    logits, count = out_of_fold(model, matched := model.match(samples), 60, 0)
    parts = PredefinedSplit(folds_of(matched.labels, count, 0))
    expected = cross_val_predict(estimator, x, names, cv=parts, method="decision_function")
    np.testing.assert_allclose(logits, expected, atol=1e-3)
    with pytest.raises(NotRefitted, match="too long"):
        out_of_fold(model, matched, 0, 0)


def test_refitting_leaves_the_estimator_and_the_process_alone(capsys):
    x, y, _ = table(0.1, count=300)
    forest = RandomForestClassifier(5, verbose=2).fit(x, y)
    before, state = pickle.dumps(forest), pickle.dumps(np.random.get_state())
    capsys.readouterr()
    first = bl.suspect_labels(forest, (x, y))
    assert (pickle.dumps(forest), pickle.dumps(np.random.get_state())) == (before, state)
    assert not capsys.readouterr().out
    np.random.random()
    assert (bl.suspect_labels(forest, (x, y)).scores == first.scores).all()
    assert first.folds == 5 and bl.suspect_labels(forest, (x, y), refit=False).folds is None


def test_frames_texts_sparse_rows_and_searches_are_refitted():
    x, y, wrong = table(0.1, count=600)
    words = np.array([["ant", "bee", "wasp", "moth"], ["oak", "elm", "fir", "yew"]])
    drawn = words[(y ^ wrong)[:, None], np.random.default_rng(0).integers(0, 4, (600, 5))]
    texts = [" ".join(each) for each in drawn]
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "word": drawn[:, 0]})
    frame.loc[::9, "word"] = None
    encoder = make_column_transformer((OneHotEncoder(), ["word"]), remainder="passthrough")
    for model, inputs in (
        (make_pipeline(TfidfVectorizer(), LogisticRegression()), texts),
        (make_pipeline(encoder, DecisionTreeClassifier(random_state=0)), frame),
        (LogisticRegression(), sparse.csr_matrix(x)),
        (GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=2), x),
    ):
        found = bl.suspect_labels(model.fit(inputs, y), (inputs, y))
        assert found.folds == 5 and holds(found, wrong)


def test_a_black_box_that_has_learnt_some_wrong_labels_does_not_hide_them():
    x, y, wrong = table(0.1, shares=(0.4, 0.3, 0.3))
    forest = RandomForestClassifier(20, max_depth=9, random_state=0).fit(x, y)
    assert 0.92 < forest.score(x, y) < 0.98
    found = bl.suspect_labels(lambda rows: forest.predict_proba(rows), (x, y))
    assert "second" in found.judge and holds(found, wrong)


class NeedsWeights(LogisticRegression):
    def fit(self, x, y, weights):
        return super().fit(x, y, weights)


def test_a_clone_that_fails_leaves_the_judgement_to_the_model_itself():
    x, y, wrong = table(0.1)
    model = NeedsWeights().fit(x, y, None)
    with pytest.warns(bl.BoundaryLensWarning, match="not refitted out of fold.*TypeError"):
        found = bl.suspect_labels(model, (x, y))
    assert found.folds is None and holds(found, wrong)
    with refused("not an estimator that can be refitted"):
        bl.suspect_labels(model.predict_proba, (x, y), refit=True)


def test_the_second_models_closed_form_is_leaving_each_sample_out(monkeypatch):
    monkeypatch.setattr(second_model, "_RIDGES", (1,))
    x, y, _ = table(0.1, count=60)
    samples = bl.Samples(x, y)
    found = second_model.left_out_scores(samples, y, 2, None)
    basis = second_model._basis(second_model._points(samples, None)).astype(float)
    targets = np.eye(2)[y] - np.eye(2)[y].mean(axis=0)
    for row in range(60):
        rest, theirs = np.delete(basis, row, 0), np.delete(targets, row, 0)
        weights = np.linalg.solve(rest.T @ rest + np.eye(basis.shape[1]), rest.T @ theirs)
        np.testing.assert_allclose(found[row], basis[row] @ weights, atol=1e-3)


def test_logits_of_very_many_classes_are_ranked_as_well_as_by_their_margin():
    rng = np.random.default_rng(1)
    truth, wrong = np.arange(1200) % 400, rng.random(1200) < 0.15
    logits = rng.normal(size=(1200, 400)) + 6 * np.eye(400)[truth]
    found = bl.suspect_labels(bl.Embedding(None, logits, np.where(wrong, 399 - truth, truth)))
    assert wrong[found.indices[: wrong.sum()]].mean() > 0.95
