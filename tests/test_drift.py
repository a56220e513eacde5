import json

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import boundarylens as bl
from boundarylens.cli import main
from boundarylens.questions.drift.novelty import Boundaries

CENTRES = np.array([[1.5, 0, 0], [-1.5, 0, 0], [0, 2.0, 0]])


def bayes(x):
    """The best rule for `drawn` with even shares. It ignores the last column."""
    return np.asarray(x, float) @ CENTRES.T - (CENTRES**2).sum(axis=1) / 2


def drawn(seed, count=1000, shares=(1 / 3,) * 3):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, count, p=shares)
    return CENTRES[y] + rng.normal(size=(count, 3)), y


def truth(x, y, model=bayes):
    return np.mean(model(x).argmax(axis=1) == y)


def holds(score, value):
    return score.low <= value <= score.high


@pytest.fixture(scope="module")
def offset():
    x, y = drawn(1)
    x[:, 0] += 2
    return bl.drift(bayes, drawn(0), x), truth(x, y)


def test_samples_of_one_source_do_not_drift():
    pairs = [(drawn(seed, 200), drawn(100 + seed, 150)) for seed in range(30)]
    found = [bl.drift(bayes, reference, new[0]) for reference, new in pairs]
    assert sum(each.drifted for each in found) <= 1
    assert sum(holds(each.accuracy, truth(*new)) for each, (_, new) in zip(found, pairs)) >= 25


def test_a_faulty_column_is_named_and_its_cost_estimated(offset):
    found, accuracy = offset
    assert (found.drifted, found.cause, found.to_frame()["name"][0]) == (True, "inputs", "x0")
    assert accuracy < 0.7 and abs(found.accuracy.value - accuracy) < 0.05
    assert holds(found.accuracy, accuracy)
    assert found.accuracy.values.mean() == pytest.approx(found.accuracy.value)
    assert not found.gate(0.05) and found.gate(0.6)


def test_a_column_that_the_model_ignores_is_no_drift():
    found = bl.drift(bayes, drawn(0), drawn(1)[0] + [0, 0, 5])
    assert not found.drifted and found.gate(0.03)
    assert found.to_frame()[["name", "crossing"]].to_numpy().tolist() == [["x2", 0]]


def test_other_shares_are_told_from_other_inputs():
    x, y = drawn(2, shares=(0.1, 0.1, 0.8))
    found = bl.drift(bayes, drawn(0), x)
    assert found.cause == "shares" and found.to_frame()["follows_shares"].all()
    assert found.class_table()["estimated_new"].tolist() == pytest.approx([0.1, 0.1, 0.8], abs=0.05)
    assert abs(found.accuracy.value - truth(x, y)) < 0.04


def test_the_interval_admits_other_shares_that_a_weak_model_barely_shows():
    def rare(seed, share):
        rng = np.random.default_rng(seed)
        y = rng.random(600) < share
        return rng.normal(size=(600, 1)) + 0.7 * y[:, None], y

    pairs = [(rare(seed, 0.1), rare(50 + seed, 0.25)) for seed in range(10)]
    found = [bl.drift(lambda x: 0.7 * x - 2.4, known, new[0]).accuracy for known, new in pairs]
    assert sum(holds(each, 0.75) for each in found) >= 6


def test_noise_that_makes_the_model_surer_still_lowers_the_estimate():
    def mixed(seed):
        x, y = drawn(seed, 1500)
        return np.c_[x[:, :2], x[:, :2] + np.random.default_rng(seed + 9).normal(size=(1500, 2))], y

    def model(x):
        return bayes(x[:, :3])

    x, y = mixed(1)
    x[:, 0] += np.random.default_rng(3).normal(0, 3, len(x))
    found = bl.drift(model, mixed(0), x)
    assert found.drifted and abs(found.accuracy.value - truth(x, y, model)) < 0.06


def test_the_new_labels_are_never_used():
    x, y = drawn(1, 200)
    given = x, (x, y), (x, np.where(y, "unheard", "of"))
    results = [bl.drift(bayes, drawn(0, 200), each).to_dict() for each in given]
    assert results[0] == results[1] == results[2]


def test_samples_far_from_all_others_are_the_most_novel_however_sure_the_model_is():
    x = drawn(1, 300)[0]
    x[:5] = [12, 0, 0]
    found = bl.drift(bayes, drawn(0, 300), x)
    assert (
        set(np.argsort(found.novelty)[-5:]) == set(found.sample_table()["index"][:5]) == {*range(5)}
    )


def test_fdbd_is_the_mean_distance_to_the_boundaries_over_that_to_the_centre():
    weight, features = np.array([[1.0, 0], [-1, 0], [0, 1]]), np.array([[3.0, 1]])
    found = Boundaries.of(weight, np.zeros((1, 2)))(features, features @ weight.T)
    assert found[0] == pytest.approx((3 + 2 / 2**0.5) / 2 / 10**0.5)


def test_a_model_that_gives_only_labels_works():
    x = drawn(1)[0] + [2, 0, 0]
    found = bl.drift(lambda x: bayes(x).argmax(axis=1), drawn(0), x)
    assert found.drifted and found.accuracy.value < 0.8


def frame(seed, count=600):
    rng = np.random.default_rng(seed)
    columns = {"income": rng.normal(size=count), "home": rng.choice(["own", "rent"], count)}
    table = pd.DataFrame(columns | {"email": f"secret{seed}@example.org"})
    odds = 2 * table["income"] + np.where(table["home"] == "own", 2, -2)
    return table, np.where(rng.random(count) < special.expit(odds), "good", "bad")


@pytest.fixture(scope="module")
def pipeline():
    columns = (OneHotEncoder(handle_unknown="ignore"), ["home"]), ("passthrough", ["income"])
    return make_pipeline(make_column_transformer(*columns), LogisticRegression()).fit(*frame(0))


def test_a_respelled_category_is_found_and_an_unread_column_stays_private(pipeline, tmp_path):
    new = frame(2, 200)[0].replace("own", "<b>OWN").assign(outcome=None)
    found = bl.drift(pipeline, frame(1, 200), new[list(new)[::-1]])
    moved = found.to_frame().set_index("name")
    assert found.drifted and moved["crossing"]["home"] > 0.05 and not moved["is_read"]["email"]
    for suffix in ("html", "json", "csv"):
        found.save(tmp_path / f"drift.{suffix}")
        assert "secret" not in (tmp_path / f"drift.{suffix}").read_text()
    assert "<b>" not in (tmp_path / "drift.html").read_text()


def test_new_rows_need_neither_unread_columns_nor_a_filled_label_column(pipeline, tmp_path):
    new = frame(2, 200)[0]
    new.drop(columns="email").assign(label=None).to_csv(tmp_path / "new.csv", index=False)
    whole, bare = (bl.drift(pipeline, frame(1, 200), each) for each in (new, tmp_path / "new.csv"))
    assert bare.accuracy.value == pytest.approx(whole.accuracy.value) and bare.to_frame().empty


def test_bad_input_is_refused(pipeline, offset):
    with pytest.raises(bl.BoundaryLensError, match="reference needs labels"):
        bl.drift(bayes, drawn(0)[0], drawn(1)[0])
    with pytest.raises(bl.BoundaryLensError, match="same form"):
        bl.drift(bayes, drawn(0), drawn(1)[0][:, :2])
    with pytest.raises(bl.BoundaryLensError, match=r"lack the reference's columns .*income"):
        bl.drift(pipeline, frame(1), frame(2)[0].drop(columns="income"))
    with pytest.raises(bl.BoundaryLensError, match="share from 0 to 1"):
        offset[0].gate(5)


def test_one_sample_shows_no_drift_and_passes_no_gate():
    found = bl.drift(bayes, drawn(0), drawn(1, 1)[0])
    assert not found.drifted and found.gate(0.05).verdict == "cannot tell"


def test_copies_are_no_evidence_but_a_flood_of_one_input_is():
    assert not any(bl.drift(bayes, drawn(0), drawn(n, 60)[0].repeat(15, 0)).drifted for n in (1, 2))
    assert bl.drift(bayes, drawn(0), np.full((300, 3), 0.123)).drifted


def reviews(seed, count=400):
    rng = np.random.default_rng(seed)
    y, filler = rng.integers(2, size=count), [f"w{n}" for n in range(40)]
    cues = np.array([["awful", "poor"], ["great", "fine"]])[y, rng.integers(2, size=count)]
    return [" ".join([*rng.choice(filler, 5), cue]) for cue in cues], y


def test_a_word_matters_only_if_the_model_rests_on_it():
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(*reviews(0))
    texts = reviews(2)[0]
    signed = bl.drift(model, reviews(1), [f"{text} regards" for text in texts])
    assert not signed.drifted and signed.to_frame()["name"].tolist() == ["regards"]
    slang = bl.drift(model, reviews(1), [text.replace("great", "sick") for text in texts])
    assert slang.drifted and slang.to_frame()["name"][0] == "great"
    assert slang.accuracy.value < 0.97


def pictures(seed, count=200):
    rng = np.random.default_rng(seed)
    y, x = rng.integers(2, size=count), rng.uniform(0.2, 0.6, (count, 1, 6, 6))
    x[:, 0, :3] += 0.2 * y[:, None, None]
    return x.astype(np.float32), y


def by_top_half(x):
    return 40 * (x[:, 0, :3].mean(axis=(1, 2)) - 0.5)[:, None]


def test_darker_images_are_named():
    found = bl.drift(by_top_half, pictures(0), 0.7 * pictures(1)[0])
    assert found.cause == "inputs" and "brightness" in found.to_frame()["name"].tolist()
    assert holds(found.accuracy, 0.5)


def test_the_verb_is_a_gate(tmp_path, capsys):
    code = "def make():\n    return lambda x: 3 * __import__('numpy').asarray(x)[:, :1]\n"
    (tmp_path / "model.py").write_text(code)
    for name, seed, shift in (("known", 0, 0), ("same", 1, 0), ("moved", 1, 3)):
        x, y = drawn(seed, 600, (0.5, 0.5, 0))
        table = pd.DataFrame(x + np.array([shift, 0, 0]), columns=list("abc"))
        (table if shift else table.assign(paid=1 - y)).to_csv(tmp_path / f"{name}.csv", index=False)
    command = ["drift", f"{tmp_path}/model.py:make", "--data", f"{tmp_path}/known.csv"]
    command += ["--label", "paid", "--max-drop", "0.05", "--new"]
    assert main([*command, f"{tmp_path}/same.csv"]) == 0
    assert "The gate passes" in capsys.readouterr().out
    assert main([*command, f"{tmp_path}/moved.csv", "--json"]) == 1
    found = json.loads(capsys.readouterr().out)
    assert (found["gate"]["passed"], found["moved"][0]["name"]) == (False, "a")


def diagnosed(model, train, test):
    analysis = bl.analyze(model, bl.Dataset(bl.Samples(*train), bl.Samples(*test)), effort="quick")
    return analysis, [each.level for each in analysis.diagnoses if each.kind == "drift"]


def test_a_report_blames_drift_only_where_the_inputs_moved_and_that_costs():
    train, (x, y) = drawn(0, 600), drawn(1, 600)
    memoriser = DecisionTreeClassifier(random_state=0).fit(*train)
    for inputs, drifted in (
        (x, False),
        (x + np.array([0, 0, 4]), False),
        (x + np.array([2, 0, 0]), True),
    ):
        analysis, levels = diagnosed(memoriser, train, (inputs, y))
        assert analysis.to_dict()["drift"]["drifted"] == drifted == ("act" in levels)
    assert analysis.diagnoses[0].kind == "drift" and "x0" in analysis.diagnoses[0].text


def test_other_shares_in_the_test_split_are_no_alarm():
    analysis, levels = diagnosed(bayes, drawn(0, 400), drawn(1, 400, (0.1, 0.1, 0.8)))
    moved = pd.DataFrame(analysis.to_dict()["drift"]["moved"])
    assert "act" not in levels and moved[moved["kind"] == "column"]["follows_shares"].all()
