"""A diff finds the groups that got worse, gates on them, and tells ranking from threshold."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import page_text, refused
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score

import boundarylens as bl
from boundarylens.questions.changes.ranking import paired_areas

COUNT = 6000
RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "sex": RNG.choice(["f", "m"], COUNT, p=[1 / 3, 2 / 3]),
        "age": RNG.integers(18, 61, COUNT),
        "site": RNG.choice([f"<b>{n}" for n in range(30)], COUNT),
    }
)
TRUTH = RNG.normal(-0.5, 3, COUNT)
LABELS = (RNG.random(COUNT) < expit(TRUTH)).astype(int)
UNUSED = RNG.random((COUNT, 3))
GROUP = PEOPLE.eval("sex == 'f' and age > 49").to_numpy()  # about 500


def seed(number, noise=0.4):
    return TRUTH + np.random.default_rng(number + 1).normal(0, noise, COUNT)


def harmed(leads, group=GROUP, loss=0.3, label=1):
    own = group & (label == LABELS)
    right = np.random.default_rng(0).permutation(np.flatnonzero(own & ((leads > 0) == label)))
    return np.where(np.isin(np.arange(COUNT), right[: round(loss * own.sum())]), -leads, leads)


def model(leads, **options):
    def lookup(rows):
        return np.outer(leads[rows[:, 0].astype(int)], [0, 1])

    return bl.load_model(lookup, output="logits", **options)


def samples(metadata=PEOPLE):
    return bl.Samples(np.c_[np.arange(COUNT), UNUSED], LABELS, ["no", "yes"], metadata=metadata)


def diff(old, new, data=None):
    return bl.diff(model(old, name="a"), model(new, name="b"), data or samples(), planes=False)


@pytest.mark.parametrize("number", range(3))
def test_a_loss_in_one_group_fails_the_gate_and_another_seed_passes(number):
    old, new = seed(number), seed(number + 10)
    sound, found = diff(old, new), diff(old, harmed(new, label=number % 2))
    gate = sound.gate(max_group_drop=0.05)
    assert gate.passed and not sound.groups and 0 < len(gate.unchecked) < gate.group_checks
    assert found.gate(max_drop=0.03, max_class_drop=0.05)
    gate = found.gate(0.03, 0.05, max_group_drop=0.05)
    worst = gate.checks[0]
    assert (gate.verdict, worst.class_index) == ("drop", number % 2)
    assert worst.group.startswith("sex is f and age over")


def test_a_check_has_the_numbers_of_its_group():
    old, new = seed(0), harmed(seed(1), PEOPLE.site.eq("<b>7").to_numpy(), 0.6)
    table = diff(old, new).gate(max_group_drop=0.05).to_frame().set_index("group")
    for row in table.loc[["site is <b>7"]].to_dict("records"):
        own = PEOPLE.site.eq("<b>7") & (
            pd.isna(row["class_index"]) | (row["class_index"] == LABELS)
        )
        before, after = (np.mean(((each > 0) == LABELS)[own]) for each in (old, new))
        assert (row["samples"], row["change"]) == (own.sum(), pytest.approx(after - before))
        assert (row["verdict"] == "drop") == (row["class_index"] != 0)


@pytest.mark.parametrize(
    ("size", "loss", "verdict"),
    [
        (60, 0.1, "unchecked"),
        (60, 0.7, "drop"),
        (3000, 0.045, "too few samples"),
        (3000, 0.06, "drop"),
    ],
)
def test_a_small_group_fails_only_on_a_clear_drop(size, loss, verdict):
    group = np.arange(COUNT) < size
    found = diff(TRUTH, harmed(TRUTH, group, loss), samples({"first": group}))
    gate = found.gate(max_group_drop=0.05)
    own = gate.to_frame().query("group == 'first is True' and class_index == 1")
    assert (own.verdict.tolist(), gate.passed) == ([verdict], verdict == "unchecked")


def test_numbered_sites_and_missing_values_are_groups():
    site = PEOPLE.site.str[3:].astype(int).replace(29, np.nan)
    for group, words in ((site == 7, "site is 7"), (site.isna(), "site is missing")):
        found = diff(TRUTH, harmed(TRUTH, group.to_numpy(), 0.5), samples({"site": site}))
        assert found.gate(max_group_drop=0.05).checks[0].group == words


def test_copies_prove_no_drop_in_a_group():
    new = harmed(TRUTH, group := np.arange(COUNT) < 12, 0.5)
    rows = np.r_[np.arange(COUNT), np.tile(np.arange(12), 40)]
    found = diff(TRUTH, new, samples({"first": group}).subset(rows))
    assert found.gate(max_group_drop=0.05).passed and not found.groups


def test_a_gate_on_groups_needs_metadata():
    with refused("--metadata"):
        diff(TRUTH, TRUTH, samples(None)).gate(max_group_drop=0.05)


def test_the_group_that_got_worse_is_named_everywhere(tmp_path):
    old, new = seed(0), harmed(seed(1))
    found = diff(old, new)
    (group,) = found.groups
    assert (group.description, group.classes) == ("sex is f and age over 49", ("yes",))
    assert group.indices.tolist() == np.flatnonzero(GROUP & (LABELS == 1)).tolist()
    assert group.low < -0.3 < group.high < 0 and found.answer == "no"
    gate = found.gate(max_group_drop=0.05)
    found.save(tmp_path / "diff.html", gate=gate)
    assert "<b>" not in (page := (tmp_path / "diff.html").read_text()) and "&lt;b&gt;" in page
    assert "Where sex is f and age over 49" in page_text(tmp_path / "diff.html")
    record = json.loads(json.dumps(found.to_dict(gate)))
    assert record["groups"][0]["samples"] == len(group.indices) and record["gate"]["unchecked"]


def test_a_report_calls_such_a_group_a_regression():
    models = {"a": model(seed(0)), "b": model(harmed(seed(1)))}
    embeddings = {name: bl.embed(each, samples()) for name, each in models.items()}
    found = bl.analyze(embeddings, effort="quick").to_dict()
    (text,) = (each["text"] for each in found["diagnoses"] if each["kind"] == "regression")
    assert "much worse where sex is f and age over 49" in text


def test_a_word_can_be_the_group():
    texts = [f"{n} {'refund' if own else 'abcdef'[n % 6]}" for n, own in enumerate(GROUP)]
    old, new = (
        lambda batch, own=leads: np.outer(own[[int(text.split()[0]) for text in batch]], [0, 1])
        for leads in (seed(0), harmed(seed(1)))
    )
    (group,) = bl.diff(old, new, (texts, LABELS), planes=False).groups
    assert group.description == 'text has "refund"'


@pytest.mark.parametrize(
    ("new", "kind"),
    [
        (seed(1), "same"),
        (3 * seed(0), "same"),
        (seed(1) - 1.5, "threshold"),
        (seed(1, noise=1.5), "worse"),
        (seed(1, noise=1.5) + 1, "worse"),
    ],
)
def test_a_worse_ranking_is_told_from_another_threshold(new, kind):
    found = diff(old := seed(0), new)
    assert found.ranking.kind == kind and not found.groups
    areas = [roc_auc_score(LABELS, each) for each in (old, new)]
    assert [found.ranking.old, found.ranking.new] == pytest.approx(areas, abs=1e-6)
    assert diff(new, old).ranking.kind == kind.replace("worse", "better")


def test_the_interval_of_the_change_in_area_covers():
    rng, is_positive = np.random.default_rng(0), np.arange(200) < 50
    shared = 1.5 * is_positive + rng.normal(size=(400, 1, 200))
    found = [paired_areas(e, is_positive) for e in shared + rng.normal(0, 0.5, (400, 2, 200))]
    covered = np.mean([abs(areas[1] - areas[0]) < 1.96 * spread for areas, spread in found])
    assert 0.93 <= covered <= 0.99


def test_each_model_keeps_its_own_threshold_and_the_matching_one_restores_the_answers():
    fitted = LogisticRegression().fit(inputs := TRUTH[:, None], LABELS)
    old, new = (bl.load_model(fitted, threshold=each) for each in (0.3, 0.7))
    found = bl.diff(old, new, (inputs, LABELS), planes=False)
    chances = fitted.predict_proba(inputs)[:, 1]
    assert found.changed.tolist() == np.flatnonzero((chances >= 0.3) & (chances < 0.7)).tolist()
    assert found.gate(max_class_drop=0.05).verdict == "drop"
    assert found.ranking.kind == "threshold"
    assert found.ranking.matching_threshold == pytest.approx(0.3, abs=0.002)


def test_no_threshold_is_named_for_scores_that_are_not_probabilities():
    old = LogisticRegression().fit(inputs := TRUTH[:, None], LABELS)
    new = RidgeClassifier(class_weight={0: 4}).fit(inputs, LABELS)
    found = bl.diff(old, new, (inputs, LABELS), planes=False)
    assert (found.ranking.kind, found.ranking.matching_threshold) == ("threshold", None)
    assert "With another threshold" in repr(found)


def test_the_command_gates_on_the_named_columns(cli, tmp_path):
    PEOPLE.assign(n=range(COUNT), label=LABELS).to_csv(path := tmp_path / "a.csv", index=False)
    words = "diff", "test_diff_groups:OLD", "test_diff_groups:NEW", "--max-group-drop", 0.05
    status, out, _ = cli(*words, "--data", path, "--metadata", *PEOPLE)
    assert status == 1 and "Where sex is f and age over" in out


OLD, NEW = (
    lambda rows, own=leads: np.outer(own[rows[:, 0].astype(int)], [0, 1])
    for leads in (seed(0), harmed(seed(1)))
)
