"""The findings of a report, on models that are broken on purpose and on sound ones."""

import json
import re

import numpy as np
import pytest
from helpers import blobs, linear_model

import boundarylens as bl
from boundarylens.report.finding import Finding, leading

NAMES = ["ant", "bee", "cow", "doe"]
LABELS = np.repeat(np.arange(4), 200)


def answers(*mistakes):
    """Right but for (label, prediction, count) each."""
    predictions, used = LABELS.copy(), [0] * 4
    for label, prediction, count in mistakes:
        predictions[200 * label + used[label] :][:count] = prediction
        used[label] += count
    return bl.Embedding(None, 5 * np.eye(4)[predictions], LABELS, NAMES)


def confusion(test, train=None):
    source = {"net": {"train": train or answers(), "test": test}}
    return next(f for f in bl.analyze(source, effort="quick").findings if " confuses " in f)


BOTH_WAYS = (0, 1, 30), (1, 0, 24)


def test_each_direction_has_its_own_rate_and_interval():
    text = confusion(answers(*BOTH_WAYS, (2, 3, 4)))
    assert text.startswith("net confuses ant and bee most: on the test samples it takes")
    assert "15.0 % (10.7 to 20.6 %) of ant for bee, and 12.0 % (8.2 to 17.2 %) of bee" in text
    assert "clearly confused less" in text and "as often" not in text


def test_pairs_that_the_samples_cannot_rank_are_named_as_ties():
    assert "cow / doe may be confused as often" in confusion(answers(*BOTH_WAYS, (2, 3, 45)))


@pytest.mark.parametrize(
    ("test", "train", "step"),
    [
        (BOTH_WAYS, (), "far better in training"),
        (BOTH_WAYS, BOTH_WAYS, "in training too"),
        (((0, 1, 3), (1, 0, 2)), (), "whether their labels can be told apart"),
    ],
)
def test_the_next_step_follows_from_the_evidence(test, train, step):
    assert step in confusion(answers(*test), answers(*train))


def test_a_model_without_errors_gets_no_confusion_and_no_class_to_look_at():
    text = str(bl.analyze({"train": answers(), "test": answers()}, effort="quick"))
    assert "confuses" not in text and "Look at" not in text and "makes no error" in text


def test_a_handful_of_suspects_does_not_lead_but_many_do():
    for count, start in ((16, "net is right"), (400, "About")):
        labels = np.arange(count) % 2
        sureness = np.random.default_rng(0).uniform(4, 6, (count, 1))
        logits = sureness * np.eye(2)[np.where(np.arange(count) < count / 8, 1 - labels, labels)]
        found = bl.analyze({"net": bl.Embedding(None, logits, labels)}, effort="quick").findings
        assert found[0].startswith(start) and "labels" in " ".join(found)


def test_of_many_models_the_damaged_one_leads_and_no_fault_is_left_out():
    models = {f"m{n}": answers((0, 1, n + 1)) for n in range(3)} | {"hurt": answers((2, 3, 90))}
    models |= {f"worn{n}": answers((3, 0, 20 + n)) for n in range(6)}
    found = bl.analyze(models, effort="quick").findings
    assert len(found) == 8 and found[0].startswith("No, hurt should not replace m0")
    assert "falls for cow" in found[0] and "gets wrong now" in found[0]
    assert any(each.startswith("m0 is right on") for each in found)
    assert not any(re.match("m[12]", each) for each in found)


def test_findings_are_ordered_by_level_and_then_by_what_is_at_stake():
    kinds = [("note", 0.5), ("act", 0.01), ("stop", 0), ("act", 0.2)]
    found = [Finding("health", 0, "", "", "", {}, *kind) for kind in kinds]
    assert [found.index(each) for each in leading(found)] == [2, 3, 1, 0]


def test_score_differences_are_paired_and_say_whether_they_are_real():
    inputs, labels, weight, bias = blobs(spread=2)
    sound = linear_model(weight, bias)
    models = {"a": sound, "same": lambda b: sound(b), "rough": lambda b: sound(b + 9 * np.sin(b))}
    result = bl.analyze(models, (inputs, labels), effort="quick").to_dict()
    rows = {r["model"]: r for r in result["score_differences"] if r["measure"] == "fragmentation"}
    rough = result["other_models"][1]["fragmentation"]["value"] - result["fragmentation"]["value"]
    assert rows["rough"]["value"] == pytest.approx(rough) and rows["rough"]["real"]
    assert rows["same"]["value"] == 0 and not rows["same"]["real"]


@pytest.mark.parametrize("kind", ["shuffled", "noise"])
def test_a_control_plane_names_its_classes(kind):
    inputs, labels, weight, bias = blobs()
    plane = bl.sample_planes(bl.Samples(inputs, labels, NAMES[:3]), 1, kind=kind)[0]
    found = bl.plane_map(linear_model(weight, bias), plane, resolution=10)
    assert found.class_names == tuple(NAMES[:3]) and found.point_labels is None


def test_the_details_name_the_command_the_data_and_the_training_seeds(runs, cli, tmp_path):
    _, out, _ = cli(
        "analyze", runs[1].path, "--effort=quick", "-o", tmp_path / "a b.json", "--json"
    )
    result = json.loads(out)
    assert re.fullmatch(
        r"boundarylens analyze .* -o '.*a b.json' --json", result["provenance"]["command"]
    )
    assert result["provenance"]["data"].startswith("400 training samples and 200 test samples")
    assert result["facts"]["training seeds"].startswith(
        "1 for the initial weights, 1 for the order"
    )
    assert "in Python" in bl.analyze(answers(), effort="quick").to_dict()["provenance"]["command"]


def test_of_two_models_only_one_reports_the_wrong_labels():
    labels = np.arange(800) % 2
    sure = np.random.default_rng(0).uniform(3, 6, (800, 1))
    logits = sure * np.eye(2)[np.where(np.arange(800) < 100, 1 - labels, labels)]
    blurred = logits + np.random.default_rng(1).normal(0, 1.6, logits.shape)
    models = {"blurred": blurred, "sharp": logits}
    found = bl.analyze(
        {k: bl.Embedding(None, v, labels) for k, v in models.items()}, effort="quick"
    )
    said = [(each.kind, each.model) for each in found.diagnoses if "labels" in each.kind]
    assert said == [("wrong_labels", "sharp")]
