"""A quick report asks the model about a sample of a large training split, and says so."""

import numpy as np
import pytest
import torch
from helpers import page_text

import boundarylens as bl

TRAIN, TEST, COPIES = 9000, 600, 60


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, TRAIN + TEST, p=[0.8, 0.19, 0.01])
    inputs = (rng.normal(size=(len(labels), 12)) + 2.5 * np.eye(3, 12)[labels]).astype(np.float32)
    copied = rng.choice(TRAIN, COPIES, replace=False)
    inputs[-COPIES:], labels[-COPIES:] = inputs[copied], labels[copied]
    return bl.Dataset(
        *(bl.Samples(inputs[s], labels[s]) for s in (slice(TRAIN), slice(TRAIN, None)))
    )


def network():
    net = torch.nn.Linear(12, 3)
    net.load_state_dict({"weight": 2.5 * torch.eye(3, 12), "bias": torch.tensor([4.0, 2.5, 0])})
    return net


@pytest.fixture(scope="module")
def report(data):
    return bl.analyze({"a": network(), "b": lambda x: x[:, :3]}, data, effort="quick")


def test_each_figure_from_the_sample_says_so(report, tmp_path):
    text = " ".join(report.to_frame()[["claim", "evidence"]].agg(" ".join, axis=1))
    assert "of a sample of 3,000" in text and "3,000 sampled training labels" in text
    assert "boundarylens labels ranks all 9,000" in text
    assert "stratified sample of 3,000 of the 9,000" in " ".join(report.notes)
    report.save(tmp_path / "a.html")
    assert "among a sample of 3,000" in page_text(tmp_path / "a.html")


def test_the_sample_is_stratified_and_keeps_the_datas_own_numbers(report, data):
    found = report.to_dict()
    ranking = found["suspect_labels"]["train"]
    assert (ranking["sample_count"], ranking["drawn_from"]) == (3000, TRAIN)
    assert max(each["index"] for each in ranking["suspects"]) > 3000
    for each in ranking["suspects"]:
        assert each["row"] == each["index"] and each["label"] == str(data.train.labels[each["row"]])
    labels = report._results["confusion"][0].splits["train"].labels
    assert np.abs(np.bincount(labels) - np.bincount(data.train.labels) / 3).max() < 2
    assert found["accuracy"]["test"] == bl.embed(network(), data.test).accuracy


def test_copies_are_sought_among_all_the_training_samples(report):
    leak = next(each for each in report.diagnoses if each.kind == "leak")
    assert leak.text.startswith(f"{COPIES} of the {TEST} test samples")


def test_every_model_has_a_plane_and_an_explanation(report):
    found = report.to_dict()
    assert all(each["errors"]["explanations"] for each in (found, *found["other_models"]))
    assert [each.title for each in report._results["further"].planes[0].maps[:2]] == ["a", "b"]


def test_a_model_without_errors_explains_its_closest_call():
    inputs = np.c_[np.r_[-np.arange(1, 41), np.arange(0.25, 40)], np.arange(80) % 7]
    found = bl.analyze(lambda x: x[:, :1] * [-1, 1], (inputs, inputs[:, 0] > 0), effort="quick")
    assert [each["index"] for each in found.to_dict()["errors"]["explanations"]] == [40]


def test_other_efforts_and_a_lone_split_use_every_sample(data):
    for given, effort in ((data, "standard"), (data.train, "quick")):
        found = bl.analyze(network(), given, effort=effort)
        assert found.to_dict()["suspect_labels"]["train"]["sample_count"] == TRAIN
        assert "stratified" not in " ".join(found.notes)
