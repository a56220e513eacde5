"""Chance, thresholds, underfitting and overlap, each planted and on a healthy twin."""

import json
import warnings

import numpy as np
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import boundarylens as bl
from boundarylens.embedding.chance import Guessing
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Budget
from boundarylens.inquiry.effort import effort_named
from boundarylens.inquiry.subjects import embedded, subjects_of
from boundarylens.questions.causes import findings, learners, testing
from boundarylens.questions.causes.gain import Gain
from boundarylens.questions.causes.threshold import mending_shift

pytestmark = pytest.mark.filterwarnings("ignore:.*chance")


def gaussians(seed, shares=(1, 1, 1), apart=2.0, count=900):
    """Inputs, labels, and the function that gives the best logits there can be."""
    rng, shares = np.random.default_rng(seed), np.array(shares) / sum(shares)
    labels = rng.choice(len(shares), count, p=shares)
    inputs = apart * np.eye(len(shares) + 3)[labels] + rng.normal(size=(count, len(shares) + 3))
    return inputs, labels, lambda x: apart * x[:, : len(shares)] + np.log(shares)


def splits(**options):
    (*train, best), (*test, _) = gaussians(0, **options), gaussians(1, **options)
    return (tuple(train), tuple(test)), best


def causes(model, data=None):
    subject = embedded(subjects_of(model)[0], data and bl.load_data(data))
    inquiry = Inquiry([subject], effort_named("quick"), 0, (), Budget())
    inquiry.results["causes"] = testing.from_answers(inquiry)
    (found,) = testing.with_second_models(inquiry)
    return found, " ".join(map(str, findings([found])))


def test_the_spread_of_guessing_is_that_of_shuffled_answers():
    rng = np.random.default_rng(0)
    labels, said = rng.choice(3, 400, p=[0.7, 0.2, 0.1]), rng.choice(3, 400, p=[0.5, 0.1, 0.4])
    scores = [Guessing.of(rng.permutation(said), labels).z for _ in range(2000)]
    assert abs(np.mean(scores)) < 0.15 and np.std(scores) == pytest.approx(1, abs=0.05)


def test_a_modest_model_on_unequal_classes_is_not_at_chance():
    cells = [300, 25, 80, 45]
    assert stats.fisher_exact(np.reshape(cells, (2, 2))).pvalue < 1e-9
    labels, said = np.repeat([0, 0, 1, 1], cells), np.repeat([0, 1, 0, 1], cells)
    found, _ = causes(bl.Embedding(None, np.eye(2)[said], labels))
    assert found.fault is None and "chance" in found.tested


def test_too_few_samples_are_no_alarm_and_no_test():
    found, text = causes(bl.Embedding(None, np.eye(2)[[0, 1] * 5 + [1, 0]], [0, 1] * 6))
    assert found.fault is None and "chance" not in found.tested and "too few" in text


def test_at_chance_the_labels_stay_in_doubt_only_if_a_second_model_fails_too():
    data, best = splits()
    found, text = causes(lambda x: x[:, 3:], data)
    assert found.fault == "chance" and "do tell" in text and "labels that" not in text
    shuffled = tuple((x, np.roll(y, 1)) for x, y in data)
    found, text = causes(best, shuffled)
    assert found.fault == "chance" and "do tell" not in text and "labels that" in text


def test_two_swapped_classes_of_many_are_named():
    data, best = splits(shares=[1] * 8, apart=4)
    found, text = causes(lambda x: best(x)[:, [0, 1, 5, 3, 4, 2, 6, 7]], data)
    assert found.fault == "chance" and found.renumbering.moves == {2: 5, 5: 2}
    assert "read class 2 as class 5, class 5 as class 2" in text


@pytest.mark.parametrize("shares", [(1, 1, 1, 1), (3, 1), (6, 3, 1)])
@pytest.mark.parametrize("bias", [3.5, -3.5])
def test_a_planted_bias_is_named_and_the_shift_does_what_is_said(shares, bias):
    inputs, labels, best = gaussians(2, shares, count=2000)
    logits = best(inputs) + bias * np.eye(len(shares))[0]
    found, _ = causes(bl.Embedding(None, logits, labels))
    shift = found.shift
    assert found.fault == "threshold" and (shift.index == 0 or len(shares) == 2)
    assert abs(shift.logits * (-1) ** shift.index + bias) < 1.6
    mended = (logits + shift.logits * np.eye(len(shares))[shift.index]).argmax(axis=1)
    assert shift.gain.plain.after == pytest.approx(np.mean(mended == labels))
    assert shift.gain.balanced.after == pytest.approx(balanced_accuracy_score(labels, mended))


def test_a_rare_class_that_is_ranked_well_is_a_threshold_and_not_chance():
    data, best = splits(shares=(24, 1), apart=0.8, count=2500)
    found, text = causes(best, data)
    assert found.fault == "threshold" and "hardly ever predicts class 1" in text
    inputs, labels = data[1]
    assert found.shift.auc == pytest.approx(roc_auc_score(labels, np.diff(best(inputs))), abs=1e-4)
    assert causes(lambda x: x[:, 2:4] + [5, 0], data)[0].fault == "chance"


def test_no_weighting_of_the_classes_is_taken_for_a_misplaced_threshold():
    alarms = 0
    for seed in range(200):
        shares = np.array([(1, 1), (3, 1), (1,) * 6, (8, 3, 1)][seed % 4])
        inputs, labels, best = gaussians(seed, shares, 1.6)
        logits = best(inputs) - (seed // 4 % 2) * np.log(shares)
        alarms += mending_shift(bl.Embedding(None, logits, labels)) is not None
    assert alarms <= 2


def test_shifted_test_samples_are_not_blamed_on_training():
    (train, (inputs, labels)), best = splits(shares=[1] * 5, apart=4)
    _, text = causes(best, (train, (inputs + 4 * np.eye(8)[2], labels)))
    assert "predicts class 2 too often" in text and "whether the test samples differ" in text


def test_low_accuracy_is_overlap_for_the_best_model_and_underfitting_for_a_weak_one():
    data, best = splits(apart=1.3)
    assert causes(best, data)[0].fault == "overlap"
    (train, test), _ = splits(apart=2.5, shares=[1] * 5)
    stump = DecisionTreeClassifier(max_depth=3, random_state=0).fit(*train)
    assert [causes(stump, each)[0].fault for each in ((train, test), test)] == ["underfits"] * 2


def test_a_model_that_memorises_is_beaten_but_does_not_underfit():
    (train, test), _ = splits(apart=1.3)
    tree = DecisionTreeClassifier(random_state=0).fit(*train)
    for data in ((train, test), test):
        found, text = causes(tree, data)
        assert found.fault is None and "second model beats" in text


def test_copies_within_one_split_give_the_second_model_no_lead():
    inputs, labels, best = gaussians(0, apart=1, count=150)
    found, _ = causes(best, (np.tile(inputs, (10, 1)), np.tile(labels, 10)))
    assert found.second.gain.size < 0.02


def test_balanced_weights_are_no_fault():
    (train, test), _ = splits(shares=(9, 1), apart=1.4, count=2000)
    model = LogisticRegression(class_weight="balanced").fit(*train)
    assert causes(model, (train, test))[0].fault == "overlap"


def test_a_trade_between_the_two_accuracies_is_no_clear_gain():
    labels = (np.arange(1000) < 100) * 1
    timid, eager = np.arange(1000) < 30, np.arange(1000) < 250
    assert not Gain.of(timid, eager, labels).is_clear and not Gain.of(eager, timid, labels).is_clear
    assert Gain.of(timid, labels, labels).is_clear


def test_the_discriminant_agrees_with_a_plain_one():
    ((inputs, labels), (fresh, _)), _ = splits(shares=(3, 2, 1))
    ours = dict(learners.scores_of(inputs, labels, fresh, 0))["a linear discriminant"]
    plain = LinearDiscriminantAnalysis().fit(inputs, labels).predict_proba(fresh)
    assert np.abs(ours - plain).max() < 0.02


def test_texts_and_images_get_a_second_model():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    texts = [
        f"w{rng.integers(30)} {('bad', 'good')[y]} {'a' if y ^ (n % 10 < 3) else 'b'}"
        for n, y in enumerate(labels)
    ]
    found, _ = causes(
        lambda batch: [[t[-1] == "b", t[-1] == "a"] for t in batch],
        ((texts[:200], labels[:200]), (texts[200:], labels[200:])),
    )
    assert found.fault == "underfits" and "word counts" in found.second.learner
    images = (rng.random((400, 1, 40, 40)) + 0.4 * labels[:, None, None, None]).astype("f4")
    found, _ = causes(
        lambda x: 4 * (x[:, 0, 0, 0] - 0.7),
        ((images[:200], labels[:200]), (images[200:], labels[200:])),
    )
    assert found.fault == "underfits" and found.second.gain.plain.after == 1


def test_the_page_the_terminal_and_the_json_agree_and_any_kind_is_a_check(cli, tmp_path):
    inputs, labels, best = gaussians(0, apart=4)
    for name, bias in (("sound", 0), ("biased", 16)):
        np.savez(tmp_path / f"{name}.npz", logits=best(inputs) + bias * np.eye(3)[0], y=labels)

    def run(name, *flags):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return cli("analyze", tmp_path / f"{name}.npz", "-o", tmp_path / "r.html", *flags)

    status, printed, _ = run("sound", "--fail-on", "chance", "Threshold")
    assert status == 0 and printed.startswith("Nothing was found wrong")
    status, _, said = run("sound", "--fail-on", "overfits")
    assert status == 1 and "could not be made" in said
    assert run("sound", "--fail-on", "bias")[0] == 2 and run("biased")[0] == 0
    status, printed, said = run("biased", "--json", "--fail-on", "chance,threshold")
    diagnoses = json.loads(printed)["diagnoses"]
    assert status == 1 and "threshold fails" in said and "chance" not in said
    assert [diagnoses[0][key] for key in ("kind", "level", "model")] == [
        "threshold",
        "act",
        "biased.npz",
    ]
    terminal, page = " ".join(run("biased")[1].split()), (tmp_path / "r.html").read_text()
    for each in diagnoses:
        assert (
            each["text"] in terminal
            and each["text"].partition(":")[0].replace(" %", "\xa0%") in page
        )


def kinds(model, data):
    return [each.kind for each in bl.analyze(model, data, effort="quick").diagnoses]


@pytest.mark.parametrize("cause", ["underfits", "weak_group"])
def test_a_weak_model_does_not_blame_the_labels(cause):
    (train, test), best = splits(shares=[1] * 6, apart=5, count=1200)
    lost = 0.15  # of the samples look to it like any class, and it is sure of them all the same

    def weak(x):
        scrambled = np.roll(best(x), 2, axis=1)
        scattered, together = 1000 * x[:, 6:7] % 1 < lost, x[:, 6:7] > stats.norm.isf(lost)
        return np.where(scattered if cause == "underfits" else together, scrambled, best(x))

    found = kinds(weak, (train, test))
    assert found[0] == cause and "wrong_labels" not in found


def test_a_model_that_wrong_labels_have_spoilt_is_not_said_to_underfit():
    ((inputs, labels), test), _ = splits(shares=[1] * 6, apart=4, count=900)
    given = np.where(np.arange(900) % 6, labels, (labels + 1 + np.arange(900) % 5) % 6)
    tree = DecisionTreeClassifier(max_depth=7, random_state=0).fit(inputs, given)
    analysis = bl.analyze(tree, ((inputs, given), test), effort="quick")
    assert [each.kind for each in analysis.diagnoses if each.level != "note"] == ["wrong_labels"]
    assert "Training on wrong labels" in str(analysis) and "underfits" not in analysis.tested


def test_photographs_on_which_quick_models_are_level_are_not_said_to_overlap():
    fashion = bl.load_data("fashion-mnist-sample")
    flat = fashion.train.take(range(2000)).reshape(2000, -1)
    linear = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2)
    linear.fit(flat, fashion.train.labels[:2000])
    data = bl.Dataset(fashion.train.subset(slice(2000)), fashion.test)
    found, _ = causes(lambda x: linear.decision_function(x.reshape(len(x), -1)), data)
    assert found.second.shared > 0.55 and found.fault is None and "overlap" not in found.tested
