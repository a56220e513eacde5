"""The curves along a threshold, the suggested one, and a whole report at a threshold."""

import json
import re

import numpy as np
import pytest
from scipy import special
from sklearn import calibration, datasets, ensemble, linear_model, metrics, svm

import boundarylens as bl
from boundarylens.cli import main
from boundarylens.inquiry.subjects import subjects_of
from boundarylens.questions import causes
from boundarylens.questions.threshold import in_report, view
from boundarylens.report.payload import Payload
from boundarylens.results.intervals import proportion_interval

X, CODES = datasets.make_classification(700, n_features=4, class_sep=0.4, random_state=3)
Y = np.array(["kept", "lost"])[CODES]
TRAIN, TEST = (X[:300], Y[:300]), (X[300:], Y[300:])
FOREST = ensemble.RandomForestClassifier(10, random_state=0).fit(*TRAIN)


def outputs(count, seed, scale=1.0, shift=0.0):
    """Logits that are calibrated unless they are scaled or shifted."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(-1.5, 2, count)
    return bl.Embedding(None, scale * logits + shift, rng.random(count) < special.expit(logits))


def assert_counts_as_the_user_would(table, probabilities, is_member):
    said = probabilities >= np.asarray(table["threshold"])[:, None]
    assert np.array_equal(table["false_negatives"], (~said & is_member).sum(axis=1))
    assert np.array_equal(table["false_positives"], (said & ~is_member).sum(axis=1))


class OwnRule:
    """The user's own comparison, as a model that knows nothing of thresholds."""

    def __call__(self, x):
        return np.where(FOREST.predict_proba(x)[:, 1] >= 0.3, "lost", "kept")


def test_every_number_of_a_report_is_that_of_the_users_own_rule():
    data = bl.Dataset(bl.Samples(*TRAIN), bl.Samples(*TEST))
    analysis = bl.analyze(bl.load_model(FOREST, threshold=0.3), data, effort="quick")
    report, own = analysis.to_dict(), FOREST.predict_proba(TEST[0])
    said, is_lost = own[:, 1] >= 0.3, TEST[1] == "lost"
    assert np.sum(own[:, 1] == 0.3) > 10
    assert report["accuracy"] == {
        "train": np.mean(OwnRule()(TRAIN[0]) == TRAIN[1]),
        "test": np.mean(said == is_lost),
    }
    assert report["accuracy_interval"]["test"] == list(
        proportion_interval(np.sum(said == is_lost), 400)
    )
    balanced = metrics.balanced_accuracy_score(is_lost, said)
    assert report["balanced_accuracy"]["value"] == pytest.approx(balanced)
    assert report["pairs"][0]["errors"] == np.sum(said != is_lost)
    assert report["thresholds"]["threshold"] == 0.3
    assert report["thresholds"]["second_class"] == "lost"
    lost = report["thresholds"]["classes"][0]
    assert lost["now"]["recall"]["value"] == metrics.recall_score(is_lost, said)
    assert lost["now"]["precision"]["value"] == metrics.precision_score(is_lost, said)
    assert_counts_as_the_user_would(lost["curve"], own[:, 1], is_lost)
    bins = lost["calibration"]
    places = np.searchsorted(bins["from"], own[:, 1], side="right") - 1
    assert bins["probability"] == pytest.approx(np.bincount(places, own[:, 1]) / bins["samples"])
    assert bins["share"] == pytest.approx(np.bincount(places, is_lost) / np.bincount(places))
    assert report["errors"]["explanations"]
    for told in report["errors"]["explanations"]:
        assert list(told["probabilities"].values()) == pytest.approx(own[told["index"]], abs=1e-6)
        assert told["prediction"] == OwnRule()(TEST[0][[told["index"]]])[0]
    model = analysis._results["boundaries"][0]
    shown = model.maps[0].map
    assert np.array_equal(shown.point_predictions, said[shown.point_rows])
    second = np.where(shown.labels, shown.confidence, 1 - shown.confidence)
    assert second[shown.labels == 1].min() == pytest.approx(0.3, abs=0.02)
    averaged = model.maps[-1].map  # of ten neighbours' probabilities, which are tenths
    second = np.where(averaged.labels, averaged.confidence, 1 - averaged.confidence)
    assert np.allclose(second, second.round(2), rtol=0, atol=1e-5)
    assert np.array_equal(averaged.labels, second.round(2) >= 0.3)
    pair = analysis._results["confusion"][0].pairs[0]
    expected = own[pair.rows["test"]][:, list(pair.classes)]
    assert np.allclose(pair.decisions[-1]["test"].probabilities, expected, atol=1e-6)
    assert any("lost from a probability of 0.3 up" in each for each in analysis.findings)


def test_the_scores_between_samples_and_a_diff_are_those_of_the_users_own_rule():
    model, samples = bl.load_model(FOREST, threshold=0.3), bl.Samples(*TEST)
    planes, options = bl.sample_planes(samples, 3), {"resolution": 12, "exact": True}
    assert bl.reproducibility(model, OwnRule(), planes, **options).value == 1
    assert bl.reproducibility(model, FOREST, planes, **options).value < 1
    assert not len(bl.diff(model, OwnRule(), samples).changed)


def test_groups_drift_and_cues_follow_the_threshold_and_name_its_class():
    model = bl.load_model(FOREST, threshold=0.3)
    moved = bl.drift(model, TEST, TEST[0][::2])
    assert moved.to_dict()["reference_accuracy"] == np.mean(OwnRule()(TEST[0]) == TEST[1])
    for found in (moved, bl.weak_groups(model, TEST), bl.cues(model, TEST, queries=400)):
        assert "the class 'lost' is predicted from a probability of 0.3 up" in str(found)


def test_a_threshold_gives_no_confidence_to_a_model_that_has_none():
    x = np.random.default_rng(0).normal(size=(1200, 2))
    y = np.where(x[:, 1] > 0.8, np.arange(1200) % 2, x[:, 0] > 0)
    model = bl.load_model(lambda x: (x[:, 0] > 0) * 1.0, output="probabilities", threshold=0.2)
    assert bl.weak_groups(model, (x, y))[0].expected_errors is None


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestClassifier(20, random_state=0),
        linear_model.LogisticRegression(),
        linear_model.SGDClassifier(loss="log_loss", alpha=0.05, random_state=0),
        calibration.CalibratedClassifierCV(linear_model.RidgeClassifier(), cv=2),
    ],
)
def test_one_class_against_the_rest_is_counted_on_predict_proba(estimator):
    x, y = datasets.make_classification(500, n_informative=4, n_classes=4, random_state=0)
    own = estimator.fit(x[:200], y[:200]).predict_proba(x[200:])
    found = bl.choose_threshold(estimator, (x[200:], y[200:]), positive=2)
    assert_counts_as_the_user_would(found.to_frame(), own[:, 2], y[200:] == 2)
    assert found.setting is None


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("positive", ["kept", "lost"])
@pytest.mark.parametrize("model", [FOREST, svm.SVC(probability=True, random_state=0), svm.SVC()])
def test_the_printed_setting_does_what_the_curve_says(model, positive):
    found = bl.choose_threshold(model.fit(*TRAIN), TEST, positive=positive, cost_ratio=1.5)
    value, logits = re.search(r"threshold=([\d.]+)(, output)?", str(found)).groups()
    loaded = bl.load_model(model, threshold=float(value), output=logits and "logits")
    frame = bl.embed(loaded, TEST).to_frame()
    said, is_member = frame["prediction"] == positive, frame["label"] == positive
    row = found.to_frame().set_index("threshold").loc[found.threshold]
    assert row["false_negatives"] == np.sum(is_member & ~said)
    assert row["false_positives"] == np.sum(said & ~is_member)


def test_the_suggestion_follows_the_costs_also_when_the_probabilities_are_off():
    assert bl.choose_threshold(outputs(20_000, 0), cost_ratio=4).threshold == pytest.approx(
        0.2, 0.2
    )
    shifted = bl.choose_threshold(outputs(20_000, 0, shift=2), cost_ratio=4)
    assert shifted.threshold == pytest.approx(special.expit(special.logit(0.2) + 2), abs=0.06)
    assert "is clearly cheaper" in str(shifted)
    narrow = bl.choose_threshold(outputs(20_000, 0, scale=0.005), recall=0.8)
    assert 0.8 < narrow.recall.value < 0.9


def test_a_wanted_recall_holds_on_the_samples_that_did_not_choose_it():
    found = [bl.choose_threshold(outputs(1500, seed), recall=0.8) for seed in range(30)]
    assert np.mean([each.recall.value >= 0.8 for each in found]) >= 0.85
    assert np.mean([each.recall.value for each in found]) < 0.88
    assert "not assured" in str(bl.choose_threshold(outputs(100, 0), recall=0.99))


def test_the_check_is_not_flattered_by_the_choice():
    rng, savings = np.random.default_rng(0), []
    for _ in range(40):  # the scores say nothing, so no threshold saves anything
        noise = bl.Embedding(None, rng.normal(size=200), np.arange(200) % 2)
        savings.append(bl.choose_threshold(noise).to_dict()["saving"]["value"])
    assert abs(np.mean(savings)) < 2.5 * np.std(savings) / np.sqrt(40)


@pytest.mark.parametrize("shift", [-2.5, 2.5])
def test_the_advice_on_a_misplaced_threshold_names_one_that_mends_it(shift):
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 2
    logits = rng.normal(4 * labels - 2, 2) + shift

    def diagnosis(threshold):
        (subject,) = subjects_of(bl.Embedding(None, logits, labels, threshold=threshold))
        found = causes.QUESTION.findings([causes.testing._from_answers(subject)])
        return next((each for each in found if each.kind == "threshold"), None)

    advised = float(re.search(r"threshold=([\d.]+) ", (first := diagnosis(None)).step)[1])
    assert first.level == "act" and special.logit(advised) == pytest.approx(shift, abs=0.8)
    assert diagnosis(advised) is None
    chosen = diagnosis(0.45)  # someone's choice, so it is no alarm
    again = float(re.search(r"threshold=([\d.]+) ", chosen.step)[1])
    assert chosen.level == "note" and special.logit(again) == pytest.approx(shift, abs=0.8)


def test_a_report_on_many_classes_keeps_the_worst_and_counts_the_rest():

    rng, labels = np.random.default_rng(0), np.arange(4500) % 150
    logits = rng.normal(size=(4500, 150)) + 5 * np.eye(150)[labels] * (labels != 77)[:, None]
    found = in_report._counted(subjects_of(bl.Embedding(None, logits, labels))[0], 0)
    view([found], page := Payload([], [], None))
    assert found.curves[0].index == 77 and "leave out 130 of the classes" in page.notes[0]
    assert len(page.packer.encoded(page.data)) < 20_000


def test_the_command_prints_and_writes_the_suggestion(tmp_path, capsys):
    found = outputs(400, 0)
    found = bl.Embedding(None, found.logits, found.labels)
    np.savez(file := tmp_path / "outputs.npz", logits=found.logits, y=found.labels)
    expected = bl.choose_threshold(found, recall=0.7, positive=0)
    for suffix in (".json", ".csv", ".html"):
        out = str(tmp_path / f"out{suffix}")
        assert not main(["threshold", str(file), "--recall", "0.7", "--positive", "0", "-o", out])
        assert str(expected) in capsys.readouterr().out
    assert json.loads((tmp_path / "out.json").read_text())["setting"] == expected.setting


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recall": 90}, "share up to 1"),
        ({"cost_ratio": 0}, "above 0"),
        ({"recall": 0.9, "cost_ratio": 2}, "one goal"),
        ({}, "--positive"),
        ({"positive": 2}, "at least 4"),
    ],
)
def test_a_goal_that_cannot_be_served_is_refused(options, message):
    labels = np.array([0, 1] * 10 + [2])
    with pytest.raises(bl.BoundaryLensError, match=message):
        bl.choose_threshold(bl.Embedding(None, np.eye(3)[labels], labels), **options)
