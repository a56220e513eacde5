"""Weak groups: found where they were planted, named in the user's terms, and absent otherwise."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

import boundarylens as bl
from boundarylens.cli import main
from boundarylens.questions.groups.conditions import Condition, columns_of
from boundarylens.questions.groups.excess import Excess
from boundarylens.questions.groups.rules import find_rules

JOBS = ["Sales", "Farming", "Nursing", "Teaching", "Mining"]


def people(count=3000, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"job": rng.choice(JOBS, count), "hours": rng.integers(20, 55, count)}
    frame = pd.DataFrame(columns | {"skill": rng.normal(size=count)})
    return frame, (4 * frame["skill"] + rng.logistic(size=count) > 0).to_numpy(int)


def planted(frame):
    return ((frame["job"] == "Sales") & (frame["hours"] > 42)).to_numpy()


def logits(values):
    return np.c_[np.zeros(len(values)), values]


def broken(frame):
    """It reads every column, and has the sign wrong in one group."""
    known = 1e-3 * (frame["job"].map(JOBS.index) + frame["hours"] / 50)
    return logits(known + np.where(planted(frame), -4, 4) * frame["skill"])


def answers(wrong, labels, features=None):
    """Those of a model that is equally sure, whether it is wrong or not."""
    sure = np.random.default_rng(5).uniform(1, 4, len(labels))
    said = (labels + wrong) % (labels.max() + 1)
    return bl.Embedding(features, np.eye(labels.max() + 1)[said] * sure[:, None], labels)


def jaccard(group, members):
    found = np.isin(np.arange(len(members)), group.indices)
    return (found & members).sum() / (found | members).sum()


@pytest.fixture(scope="module")
def found():
    return bl.weak_groups(broken, people())


def test_a_rule_is_found_in_the_columns_own_units(found):
    (frame, labels), first = people(), found[0]
    wrong = broken(frame).argmax(1) != labels
    assert (first.description, first.failing) == ("job is Sales and hours over 42", True)
    assert first.indices.tolist() == np.flatnonzero(planted(frame)).tolist()
    assert first.error_rate.value == wrong[planted(frame)].mean()
    assert first.other_error_rate == wrong[~planted(frame)].mean()
    assert first.expected_errors < first.errors / 4


def test_a_group_where_the_model_is_rightly_unsure_is_hard_and_comes_later(found):
    assert [each.failing for each in found] == [True, False]
    assert found[1].description.startswith("skill over -0.")


def test_the_interval_pays_for_the_search(found):
    rate = found[0].error_rate
    plain = 1.96 * rate.values.std() / len(rate.values) ** 0.5
    assert rate.low < rate.value - 2 * plain < rate.value < rate.high


def test_errors_at_random_give_no_group():
    frame, labels = people(600)
    samples = bl.Samples(frame, labels)
    draws = np.random.default_rng(0).random((25, 600)) < 0.2
    assert not any(bl.weak_groups(answers(wrong, labels), samples) for wrong in draws)


def test_copies_are_no_evidence():
    frame, labels = people(150)
    rows, wrong = np.tile(np.arange(150), 20), np.random.default_rng(0).random(150) < 0.2
    outputs = bl.Embedding(None, answers(wrong, labels).logits[rows], labels[rows])
    assert not bl.weak_groups(outputs, (frame.iloc[rows], labels[rows]))


def test_an_overconfident_model_has_no_failing_group():
    frame, labels = people()
    groups = bl.weak_groups(
        bl.Embedding(None, logits(60 * frame["skill"]), labels), (frame, labels)
    )
    assert [each.failing for each in groups] == [False]


@pytest.mark.parametrize("classes", [2, 4])
def test_an_unpruned_forest_is_not_blamed_where_the_labels_are_a_toss(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 5))
    y = (3 * x[:, 2:] @ rng.normal(size=(3, classes)) + rng.gumbel(size=(4000, classes))).argmax(1)
    is_toss = (x[:, 0] > 0.5) & (x[:, 1] > 0.5)
    y[is_toss] = rng.integers(classes, size=is_toss.sum())
    forest = RandomForestClassifier(20, random_state=0).fit(x[:2000], y[:2000])
    groups = bl.weak_groups(forest, (x[2000:], y[2000:]))
    assert max(jaccard(each, is_toss[2000:]) for each in groups) > 0.7
    assert not any(each.failing for each in groups)


def test_without_a_confidence_only_mostly_wrong_groups_fail():
    groups = bl.weak_groups(lambda frame: broken(frame).argmax(1), people())
    assert [(each.failing, each.expected_errors) for each in groups] == [
        (True, None),
        (False, None),
    ]


def test_a_group_is_restricted_to_the_class_that_suffers():
    frame, labels = people()
    labels = np.where(planted(frame), np.arange(len(frame)) % 2, labels)
    said = logits(np.where(planted(frame), -3, 4 * frame["skill"]))
    first = bl.weak_groups(bl.Embedding(None, said, labels), (frame, labels))[0]
    assert first.description == "job is Sales and hours over 42, labelled 1"
    assert first.indices.tolist() == np.flatnonzero(planted(frame) & (labels == 1)).tolist()
    assert (first.classes, first.error_rate.value) == (("1",), 1)


def test_metadata_is_searched_and_a_column_that_the_model_ignores_is_not():
    frame, labels = people()
    frame["site"] = np.random.default_rng(1).choice(["north", "south", "east", "west"], len(frame))
    labels = labels ^ (frame["site"] == "east").to_numpy()

    def model(rows):
        return logits(4 * rows["skill"])

    assert "site" not in str(bl.weak_groups(model, (frame, labels)))
    samples = bl.Samples(frame[["job", "skill"]], labels, metadata=frame[["site"]])
    assert bl.weak_groups(model, samples)[0].description == "site is east"


def test_a_wide_table_is_searched_by_its_telling_columns():
    rng = np.random.default_rng(0)
    x, labels = rng.random((800, 300)) < 0.1, rng.integers(2, size=800)
    samples = bl.Samples(sparse.csr_array(x.astype(float)), labels)
    groups = bl.weak_groups(answers(x[:, 250] | (rng.random(800) < 0.05), labels), samples)
    assert groups[0].description == "x250 is 1"
    assert "240 columns" in groups._repr_html_()


def test_dark_images_are_named_and_shown(tmp_path):
    rng = np.random.default_rng(0)
    images, labels = rng.integers(256, size=(600, 16, 16, 3), dtype=np.uint8), np.arange(600) % 3
    is_dark = rng.random(600) < 0.08
    images[is_dark] -= images[is_dark].clip(max=60)
    groups = bl.weak_groups(answers(is_dark | (rng.random(600) < 0.03), labels), (images, labels))
    assert groups[0].description.startswith("brightness at most 0.")
    assert jaccard(groups[0], is_dark) > 0.9
    groups.save(tmp_path / "groups.html")
    assert (tmp_path / "groups.html").read_text().count('class="on-light"') == 2


def test_a_region_is_found_in_a_narrow_direction_of_the_embedding():
    rng = np.random.default_rng(0)
    labels, members = rng.integers(4, size=2000), rng.random(2000) < 0.06
    features = rng.normal(size=(2000, 16)) * np.r_[[10] * 8, [0.3] * 8]
    features[:, 12] += 3 * members
    wrong = rng.random(2000) < np.where(members, 0.7, 0.05)
    first = bl.weak_groups(answers(wrong, labels, features))[0]
    assert first.description == "a region of the embedding"
    assert jaccard(first, members) > 0.9


@pytest.mark.parametrize(
    ("holds", "description"),
    [
        (lambda text: "w1 w2" in text, 'text has "w1 w2"'),
        (lambda text: "rare" in text or "odd" in text, 'text has "odd" or "rare"'),
        (lambda text: len(text.split()) > 11, "length in words is 12"),
    ],
)
def test_texts_are_grouped_by_words_phrases_and_length(holds, description):
    rng = np.random.default_rng(0)
    words, chances = [*(f"w{n}" for n in range(10)), "rare", "odd"], [0.099] * 10 + [0.005] * 2
    texts = [" ".join(rng.choice(words, rng.integers(2, 13), p=chances)) for _ in range(1500)]
    labels, wrong = np.arange(1500) % 2, np.array([holds(text) for text in texts])
    assert bl.weak_groups(answers(wrong, labels), (texts, labels))[0].description == description


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("scale", [1e-4, 1, 1e7])
def test_a_conditions_words_select_its_members(dtype, scale):
    values = (np.random.default_rng(0).normal(size=500).round(2) * scale * 3).astype(dtype)
    frame = pd.DataFrame({"v": np.r_[values, dtype(1)]})
    (column,) = columns_of(frame, bins=16)
    for each in column.each_bin():
        query = each.text.replace("over", ">").replace("at most", "<=").replace("but", "and v")
        assert frame.eval(query.replace("is", "==")).tolist() == each.members.tolist()


def test_dates_gaps_and_rare_names_are_worded():
    days = ["2024-01-05", "2024-03-09", None] * 3
    frame = pd.DataFrame({"day": days, "who": [*"aaabbb", "Ann", "Bo", "Cy"], "id": [*"rstuvwxyz"]})
    day, who = columns_of(frame)
    expected = ["day is 2024-01-05", "day is 2024-03-09", "day is missing", "who is a", "who is b"]
    assert [each.text for each in day.each_bin() + who.each_bin()] == expected
    assert Condition(who, (0,), negated=True).text == "who is not a"


def test_rules_are_found_from_regressed_minus_fixed_samples():
    frame, _ = people()
    draw = np.random.default_rng(1).random(len(frame))
    regressed, fixed = draw < np.where(planted(frame), 0.4, 0.04), draw > 0.96
    rules = find_rules(columns_of(frame), Excess.of(regressed, 0.5, counted=regressed | fixed))
    assert [each.text for each in rules] == ["job is Sales and hours over 42"]


def test_every_format_is_written_and_names_stay_text(tmp_path):
    frame, labels = people()
    named = frame.rename(columns={"job": "=<b>$job"})
    groups = bl.weak_groups(bl.Embedding(None, broken(frame), labels), (named, labels))
    for suffix in ("csv", "json", "html", "png"):
        groups.save(tmp_path / f"groups.{suffix}")
    assert pd.read_csv(tmp_path / "groups.csv")["samples"][0] == planted(frame).sum()
    assert not pd.read_csv(tmp_path / "groups.csv")["description"][0].startswith("=")
    record = json.loads((tmp_path / "groups.json").read_text())
    assert record["groups"][0]["indices"] == groups[0].indices.tolist()
    assert "<b>$job" not in (tmp_path / "groups.html").read_text()
    assert (tmp_path / "groups.png").read_bytes().startswith(b"\x89PNG")


def test_either_split_can_be_searched():
    (frame, labels), (other, others) = people(), people(1500, seed=1)
    data = bl.Dataset(bl.Samples(frame, labels), bl.Samples(other, others))
    for split, rows in (("train", frame), ("test", other)):
        first = bl.weak_groups(broken, data, split=split)[0]
        assert first.indices.tolist() == np.flatnonzero(planted(rows)).tolist()


def test_bad_input_is_refused():
    frame, labels = people(200)
    with pytest.raises(bl.BoundaryLensError, match="split"):
        bl.weak_groups(broken, (frame, labels), split="validation")
    with pytest.raises(bl.BoundaryLensError, match="nothing to group them by"):
        bl.weak_groups(bl.Embedding(None, broken(frame), labels))


def alarms(said, frame, labels):
    outputs = {"train": said[:1500], "test": said[1500:]}, np.split(labels, 2)
    source = {k: bl.Embedding(None, v, y) for (k, v), y in zip(outputs[0].items(), outputs[1])}
    data = bl.Dataset(*map(bl.Samples, (frame[:1500], frame[1500:]), outputs[1]))
    analysis = bl.analyze(source, data, effort="quick")
    return [each.kind for each in analysis.diagnoses if each.level != "note"], analysis


def test_a_failing_group_is_the_reports_only_alarm():
    frame, labels = people()
    kinds, analysis = alarms(broken(frame), frame, labels)
    assert kinds == ["weak_group"]
    assert "weak_group" in analysis.tested
    first = analysis.to_dict()["weak_groups"]["groups"][0]
    assert first["description"] == "job is Sales and hours over 42"


def test_a_group_that_a_threshold_explains_is_no_alarm_of_its_own():
    frame, labels = people()
    kinds, analysis = alarms(broken(frame) + np.array([0, 6]), frame, labels)
    assert analysis.to_dict()["weak_groups"]["groups"][0]["failing"]
    assert len(kinds) == 1
    assert kinds != ["weak_group"]


def test_the_verb_prints_and_writes_the_groups(tmp_path, capsys):
    frame, labels = people()
    frame.assign(label=labels).to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "net.py").write_text(
        "import numpy as np\n"
        "def make():\n"
        "    return lambda x: np.c_[0 * x[:, 1], np.where(x[:, 0] > 51, -4, 4) * x[:, 1]]\n"
    )
    data = "--data", str(tmp_path / "people.csv"), "--metadata", "job"
    assert not main(["groups", f"{tmp_path}/net.py:make", *data, "-o", str(tmp_path / "g.json")])
    assert "fails on a group: hours over 51." in capsys.readouterr().out
    assert "the metadata" in json.loads((tmp_path / "g.json").read_text())["searched"]
