"""Labels in all their forms, and matching them to a model's outputs."""

import numpy as np
import pytest
from helpers import blobs, linear_model, refused

import boundarylens as bl

INPUTS, LABELS, WEIGHT, BIAS = blobs(classes=2, spread=0.3)
MODEL = linear_model(WEIGHT, BIAS)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (np.array(["cat", "dog"])[LABELS].tolist(), ("cat", "dog")),
        (2 * LABELS - 1, ("-1", "1")),
        (LABELS + 99, ("99", "100")),
        (LABELS + 1.0, ("1", "2")),
        (np.eye(2)[LABELS], ("0", "1")),
        (LABELS[:, None], ("0", "1")),
        (LABELS == 1, ("False", "True")),
    ],
)
def test_two_classes_however_they_are_written(labels, names):
    samples = bl.Samples(INPUTS, labels)
    embedding = bl.embed(MODEL, samples)
    assert (embedding.accuracy, embedding.class_names) == (1, names)
    assert bl.embed(MODEL, samples.subset(LABELS == 1)).accuracy == 1
    if np.ndim(labels) == 1:
        same_words = bl.embed(
            lambda batch: np.asarray(labels)[[0, -1]][MODEL(batch).argmax(1)], samples
        )
        assert same_words.accuracy == 1


@pytest.mark.parametrize("spelling", [int, str])
def test_three_classes_of_a_thousand_keep_their_indices(spelling):
    inputs, labels, weight, bias = blobs(spread=0.3)
    chosen, head, offsets = np.array([7, 281, 999]), np.zeros((1000, 6)), np.full(1000, -50.0)
    head[chosen], offsets[chosen] = weight, bias
    samples = bl.Samples(inputs, [spelling(label) for label in chosen[labels]])
    result = bl.analyze(linear_model(head, offsets), samples, effort="quick").to_dict()
    assert result["accuracy"]["test"] == 1
    assert [pair["indices"] for pair in result["pairs"]] == [[7, 281], [7, 999], [281, 999]]


def test_names_are_matched_whatever_their_order_case_or_synonym():
    model = bl.load_model(MODEL, class_names=["Tabby, tabby cat", "beagle"])
    samples = bl.Samples(INPUTS, np.array(["tabby_cat", "Beagle"])[LABELS])
    assert bl.embed(model, samples).accuracy == 1


def test_names_that_do_not_match_are_not_passed_over_in_silence():
    model = bl.load_model(MODEL, class_names=["cat", "dog"])
    with refused("no class of its own for 'chat', 'chien'"):
        bl.embed(model, bl.Samples(INPUTS, LABELS, ["chat", "chien"]))
    with refused("no class of its own for 'wolf'"):
        bl.embed(model, bl.Samples(INPUTS, LABELS, ["dog", "wolf"]))
    with refused("3 classes .* 2 outputs"):
        bl.embed(MODEL, bl.Samples(INPUTS, np.arange(120) % 3))


def test_chance_accuracy_warns_of_preprocessing_and_class_order():
    with pytest.warns(bl.BoundaryLensWarning, match="preprocessing.*class order"):
        analysis = bl.analyze(MODEL, (INPUTS, 1 - LABELS), effort="quick")
    assert "fit the classes in another order" in analysis.findings[0]


def test_a_split_that_lacks_a_class_is_numbered_like_the_other():
    words = np.array(["cat", "dog"])[LABELS]
    for labels in (words, LABELS + 99, 2 * LABELS - 1):
        data = bl.load_data(((INPUTS, labels), (INPUTS[60:], labels[60:])))
        assert bl.embed(MODEL, data.test).accuracy == 1


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS[1:], "120 inputs but 119 labels"),
        (LABELS + 0.5, "not a whole number"),
        (np.ones((120, 2)), "not one-hot"),
        (["a", None] * 60, "sample 1 has no label"),
    ],
)
def test_what_is_not_a_label_is_refused(labels, message):
    with refused(message):
        bl.Samples(INPUTS, labels)
