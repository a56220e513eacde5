import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, linear_model, refused
from PIL import Image

import boundarylens as bl
from boundarylens.files import csv_text
from boundarylens.questions.changes.answers import Answers
from boundarylens.questions.changes.changes import Changes
from boundarylens.questions.changes.gate import failed_checks
from boundarylens.questions.changes.retraining import against_seeds
from boundarylens.results.paired import paired_interval

NAMES = ["cat", "=dog", "<b>|fox"]
INPUTS, LABELS, WEIGHT, BIAS = blobs(count=1500, spread=2.5)
SAMPLES = bl.Samples(INPUTS, LABELS, NAMES)
OLD, BIASED = linear_model(WEIGHT, BIAS), linear_model(WEIGHT, BIAS - [0, 12, 0])


def jittered(size, seed=0, model=OLD):
    """Noise that is a function of the input, as rounding is."""
    waves = 50 * np.random.default_rng(seed).normal(size=(6, 3))
    return lambda batch: model(batch) + size * np.sin(batch @ waves)


def as_labels(model):
    return lambda batch: model(batch).argmax(1)


def test_the_counts_and_tables_equal_a_plain_loop():
    new = jittered(6, model=BIASED)
    found, groups = bl.diff(OLD, new, SAMPLES), {"regressed": [], "fixed": [], "still_wrong": []}
    before, after = OLD(INPUTS).argmax(1), new(INPUTS).argmax(1)
    for index, (label, a, b) in enumerate(zip(LABELS, before, after)):
        if a != b:
            groups["regressed" if a == label else "fixed" if b == label else "still_wrong"].append(
                index
            )
    assert all(rows and getattr(found, kind).tolist() == rows for kind, rows in groups.items())
    assert found.accuracy_change.value == pytest.approx(
        np.mean(after == LABELS) - np.mean(before == LABELS)
    )
    assert found.negative_flip_rate.value == len(groups["regressed"]) / len(LABELS)
    for c, row in found.to_frame().iterrows():
        recall = [np.mean(each[c == LABELS] == c) for each in (before, after)]
        precision = [np.mean(LABELS[each == c] == c) for each in (before, after)]
        for name, (a, b) in (("recall", recall), ("precision", precision)):
            assert [row[f"{name}_{k}"] for k in ("old", "new", "change")] == pytest.approx(
                [a, b, b - a]
            )
            assert row[f"{name}_low"] < b - a < row[f"{name}_high"]
    for move in found.move_table().itertuples():
        assert move.samples == np.sum(
            (before == NAMES.index(move.old)) & (after == NAMES.index(move.new))
        )


@pytest.mark.parametrize("kind", [lambda model: model, as_labels], ids=["scores", "labels"])
def test_a_bias_is_a_shift_that_fails_and_noise_is_jitter_that_passes(kind):
    broken, sound = (bl.diff(kind(OLD), kind(new), SAMPLES) for new in (BIASED, jittered(0.5)))
    gate = broken.gate(0.2, 0.04)
    assert (gate.verdict, [check.class_index for check in gate.checks]) == ("drop", [1])
    assert re.search("recall of =dog .* real drop.* shifted one way", str(gate))
    assert {(each.kind, each.classes[0]) for each in broken.shifts} == {("shift", 1)}
    assert sound.gate(0.01, 0.04) and sound.shifts[0].kind == "jitter"
    assert "shifted" not in str(sound) and "No class is missed more" in str(sound)
    if kind is not as_labels:
        assert broken.shifts[0].size == pytest.approx(12, rel=1e-3)


def test_another_temperature_does_not_change_the_size_of_a_shift():
    found = bl.diff(OLD, lambda batch: BIASED(batch) / 5, SAMPLES)
    assert found.shifts[0].size == pytest.approx(12, rel=1e-3)
    assert "same class as" in str(bl.diff(OLD, lambda batch: OLD(batch) / 5, SAMPLES))


def test_too_few_samples_are_told_from_a_drop_and_the_number_named_is_enough():
    few = bl.diff(OLD, jittered(0.5), SAMPLES.subset(slice(0, None, 30))).gate(max_drop=0.012)
    assert few.verdict == "too few samples" and not few
    needed = few.checks[0].samples_needed
    assert 150 < needed < len(SAMPLES) and f"About {needed:,} samples" in str(few)
    rows = np.random.default_rng(0).permutation(len(SAMPLES))[:needed]
    assert bl.diff(OLD, jittered(0.5), SAMPLES.subset(rows)).gate(max_drop=0.012)
    with refused("such as 0.01"):
        bl.diff(OLD, OLD, SAMPLES).gate(max_drop=2)


def simulated(rng, classes, each, lost, gained):
    """Two models of about 85 % accuracy. `lost` and `gained` are shares, or one for each class."""
    labels = np.repeat(np.arange(classes), each)
    lost, gained = (np.broadcast_to(share, classes)[labels] for share in (lost, gained))
    draw, wrong = (
        rng.random(len(labels)),
        (labels + rng.integers(1, classes, len(labels))) % classes,
    )
    regressed, fixed, hopeless = draw < lost, draw > 1 - gained, np.abs(draw - 0.5) < 0.06
    old, new = (np.where(flipped | hopeless, wrong, labels) for flipped in (fixed, regressed))
    names = tuple(map(str, range(classes)))
    return Changes(*(Answers("", names, found, None, labels) for found in (old, new)))


@pytest.mark.parametrize(("classes", "each"), [(10, 1000), (10, 50), (100, 100), (100, 20)])
@pytest.mark.parametrize(("lost", "gained"), [(0.005, 0.004), (0.035, 0.03), (0.1, 0.0)])
def test_the_paired_intervals_cover_at_least_94_percent(classes, each, lost, gained):
    rng, covered = np.random.default_rng(0), []
    # Errors fall evenly on the other classes, so precision changes just as recall does.
    for _ in range(1200 // classes):
        table = simulated(rng, classes, each, lost, gained).class_table()
        ends = ((table[f"{name}_low"], table[f"{name}_high"]) for name in ("recall", "precision"))
        covered.append(
            [np.mean((low <= gained - lost) & (gained - lost <= high)) for low, high in ends]
        )
    down, up, _ = rng.multinomial(classes * each, [lost, gained, 1 - lost - gained], 20_000).T
    low, high = paired_interval(up, down, classes * each)
    assert (
        min(*np.mean(covered, axis=0), np.mean((low <= gained - lost) & (gained - lost <= high)))
        >= 0.94
    )


@pytest.mark.parametrize("classes", [10, 100])
@pytest.mark.parametrize("churn", [0, 0.03])
def test_the_gate_passes_at_most_5_percent_of_drops_just_past_the_limit(classes, churn):
    rng, each, first = np.random.default_rng(0), 10_000 // classes, np.arange(classes) == 0

    def passes(lost, gained, *limits, count=120):
        trials = (simulated(rng, classes, each, lost, gained) for _ in range(count))
        return np.mean([not failed_checks(trial, *limits) for trial in trials])

    assert passes(churn + 0.0101, churn, 0.01, None) <= 0.05
    # The other classes do not change at all, which is the likeliest way to slip through.
    assert passes(first * (churn + 0.0801), first * churn, None, 0.08) <= 0.05
    assert passes(churn, churn, 0.01, None, count=20) >= 0.9


@pytest.mark.parametrize("others", [1, 3])
def test_a_baseline_excuses_another_seed_but_not_damage(others):
    def seed(number):
        tilt = np.random.default_rng(number).normal(0, 1, 3)
        return jittered(6, number, linear_model(WEIGHT, BIAS + tilt))

    def answers(model):
        return Answers("", tuple(NAMES), model(INPUTS).argmax(1), None, LABELS)

    draws = ([answers(seed(10 * n + k)) for k in range(2 + others)] for n in range(60))
    assert np.mean([bool(against_seeds(Changes(*d[:2]), d[2:]).exceeded) for d in draws]) <= 0.1
    baseline = [seed(n) for n in range(2, 2 + others)]
    assert "within what retraining" in str(bl.diff(seed(0), seed(1), SAMPLES, baseline=baseline))
    broken = bl.diff(seed(0), lambda b: seed(1)(b) - [0, 40, 0], SAMPLES, baseline=baseline)
    assert broken.baseline.classes[0] == 1 and "exceeds what retraining" in str(broken)


@pytest.mark.parametrize(
    "data", [SAMPLES, (INPUTS, LABELS), INPUTS], ids=["names", "indices", "none"]
)
def test_classes_in_another_order_are_matched_by_name(data):
    old = bl.load_model(OLD, class_names=NAMES)
    new = bl.load_model(lambda b: BIASED(b)[:, [2, 0, 1]], class_names=[NAMES[2], "Cat", NAMES[1]])
    found, expected = bl.diff(old, new, data), bl.diff(OLD, BIASED, SAMPLES)
    assert np.array_equal(found.changed, expected.changed)
    assert found.shifts[0].size == pytest.approx(expected.shifts[0].size)
    assert found.region_agreement.value == expected.region_agreement.value


def test_classes_that_cannot_be_matched_are_named():
    old, data = bl.load_model(OLD, class_names=NAMES), (INPUTS, LABELS)
    with refused("cannot be matched by name: only .* has cat, and only .* has lion"):
        bl.diff(old, bl.load_model(OLD, class_names=["lion", *NAMES[1:]]), data)
    with refused("3 classes but .* has 4 without names"):
        bl.diff(OLD, lambda b: OLD(b)[:, [0, 1, 2, 2]], data)
    assert "probably in another order" in str(bl.diff(OLD, lambda b: OLD(b)[:, [1, 2, 0]], data))
    assert "another order" not in str(bl.diff(OLD, BIASED, data))
    wider = bl.load_model(lambda b: np.c_[OLD(b), 9 * b[:, 0]], class_names=[*NAMES, "owl"])
    assert "owl" in bl.diff(old, wider, data).move_table()["new"].tolist()


def test_texts_and_models_that_answer_in_words(tmp_path):
    texts, labels = ["good", "bad", "not good", "not bad"] * 10, ["yes", "no", "no", "yes"] * 10

    def old(batch):
        return ["yes" if "good" in text else "no" for text in batch]

    def new(batch):
        return ["yes" if ("good" in text) != ("not" in text) else "no" for text in batch]

    found = bl.diff(old, new, (texts, labels))
    assert (len(found.fixed), len(found.regressed), found.region_agreement) == (20, 0, None)
    found.save(tmp_path / "d.html")
    assert "not bad" in (tmp_path / "d.html").read_text()
    bare = bl.diff(old, new, texts)
    assert np.array_equal(bare.changed, found.changed) and "cannot be judged" in str(bare)
    for judgement in (lambda: bare.regressed, lambda: bare.gate(0.01)):
        with refused("without labels"):
            judgement()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(INPUTS, columns=list("uvwxyz")).add_prefix("f")
    frame.to_csv("bare.csv", index=False)
    split = np.where(np.arange(len(frame)) % 3, "test", "train")
    frame.assign(label=LABELS, split=split).to_csv("rows.csv", index=False)
    np.savez("bare.npz", x=INPUTS)
    return "test_diff:OLD,name=old", "test_diff:BIASED,name=new"


def test_the_command_gates_and_writes_each_kind_of_file(files, tmp_path, cli):
    command = "diff", *files, "--data", "rows.csv", "--class-names", *NAMES
    outputs = [word for end in ("html", "md", "csv", "json") for word in ("-o", f"d.{end}")]
    status, out, _ = cli(*command, "--max-class-drop", 0.04, *outputs)
    assert status == 1 and "The recall of =dog" in out and out.count("in favour of") == 2
    assert [cli(*command, *gate)[0] for gate in ([], ["--max-drop", 0.3], ["--max-drop", 5])] == [
        0,
        0,
        2,
    ]
    record = json.loads((tmp_path / "d.json").read_text())
    assert (record["gate"]["passed"], record["gate"]["verdict"]) == (False, "drop")
    assert 0.5 < record["region_agreement"]["value"] < 1
    rows = list(csv.DictReader((tmp_path / "d.csv").read_text("utf-8-sig").splitlines()))
    changed = np.flatnonzero(
        (OLD(INPUTS).argmax(1) != BIASED(INPUTS).argmax(1)) & (np.arange(4500) % 3 > 0)
    )
    assert [(int(r["row"]), r["file"]) for r in rows] == [(n, f"rows.csv:{n + 2}") for n in changed]
    assert {row["old"] for row in rows} == {"'=dog"}
    page, markdown = ((tmp_path / f"d.{end}").read_text() for end in ("html", "md"))
    assert "<b>" not in page and page.count("<figure>") == 3 and r"\<b\>\|fox" in markdown
    assert markdown.splitlines()[2].startswith("- No, new") and "The gate fails" in markdown


@pytest.mark.parametrize("data", ["bare.csv", "bare.npz"])
def test_the_command_without_labels(data, files, cli):
    record = json.loads(cli("diff", *files, "--data", data, "--json", "-o", "d.html")[1])
    assert len(record["samples"]) == len(bl.diff(OLD, BIASED, SAMPLES).changed)
    assert record["accuracy_change"] is None and "no labels" in record["findings"][2]
    status, _, error = cli("diff", *files, "--data", data, "--max-drop", 0.01)
    assert status == 2 and "needs labels" in error


def test_a_folder_of_unlabelled_images_names_its_files(tmp_path):
    for level in (10, 100, 200):
        Image.new("L", (4, 4), level).save(tmp_path / f"{level}.png")
    found = bl.diff(*(lambda b, t=t: b.mean((1, 2, 3)) > t for t in (0.2, 0.6)), tmp_path)
    assert found.sample_table()["file"].tolist() == [str(tmp_path / "100.png")]


def test_each_model_sees_each_sample_once():
    seen = []
    bl.diff(
        OLD, lambda batch: (seen.append(len(batch)), BIASED(batch))[1], SAMPLES, planes=False
    ).to_dict()
    assert len(SAMPLES) <= sum(seen) <= len(SAMPLES) + 24


def test_a_report_on_two_models_leads_with_their_diff(tmp_path):
    few = SAMPLES.subset(slice(0, None, 5))
    analysis = bl.analyze({"old": OLD, "new": BIASED}, few, effort="quick")
    assert analysis.findings[0].startswith("No, new should not replace old")
    assert len(analysis.to_dict()["diffs"][0]["samples"]) == len(bl.diff(OLD, BIASED, few).changed)
    analysis.save(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert page.index("model=1&amp;at=changes") < page.index('id="changes"')
    parts = [bl.embed(OLD, SAMPLES.subset(slice(n, None, 7))) for n in (0, 6)]
    assert "different samples" in " ".join(bl.analyze(parts, effort="quick").notes)


def test_compare_covers_the_choice_of_few_samples():
    rng, weight = np.random.default_rng(5), np.random.default_rng(2).normal(size=(2, 3, 5))
    models = [bl.load_model(linear_model(weight[0] + k * weight[1], 0)) for k in (0, 0.3)]

    def compared(count, precision):
        inputs = rng.normal(size=(count, 5))
        return bl.compare(models, (inputs, np.arange(count) % 3), precision=precision)

    truth, found = compared(50_000, 0.002).matrix[0, 1], [compared(60, 0.015) for _ in range(60)]
    assert np.mean([each.low[0, 1] <= truth <= each.high[0, 1] for each in found]) >= 0.88
    assert "more samples" in str(found[0])


def test_the_difference_of_two_margins_is_that_of_their_medians():
    first, second = (bl.margin(model, SAMPLES, count=60) for model in (OLD, BIASED))
    difference = first - second
    assert difference.value == first.value - second.value != np.median(difference.values)
    assert difference.low < difference.value < difference.high


def test_a_class_named_minus_one_is_exported_as_that_number():
    assert csv_text(["label"], [["-1"], ["-1+A1"]]).split()[1:] == ["-1", "'-1+A1"]


def test_the_region_agreement_of_a_table_keeps_its_category_codes_whole():
    frame = pd.DataFrame(
        {"code": np.arange(300) % 3, "size": INPUTS[:300, 0], "age": INPUTS[:300, 1]}
    )

    def strict(threshold):
        def model(rows):
            assert not (rows[:, 0] % 1).any()
            return np.c_[rows.sum(axis=1), np.full(len(rows), threshold)]

        return model

    samples, old, new = bl.Samples(frame, np.arange(300) % 2), strict(0.0), strict(0.3)
    with pytest.warns(bl.BoundaryLensWarning):
        expected = bl.compare([old, new], samples).score(0, 1)
    assert bl.diff(old, new, samples).region_agreement.value == pytest.approx(
        expected.value, abs=0.02
    )
