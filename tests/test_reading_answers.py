"""Labels, scores by name and outputs in pairs are read rightly, or refused with a way out."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import blobs, linear_model, refused
from scipy import special

import boundarylens as bl

X, Y, WEIGHT, BIAS = blobs(spread=0.5)
PERFECT = linear_model(WEIGHT, BIAS)
WORDS = np.array(["yak", "bee", "cow"])
TWO = X[Y < 2], Y[Y < 2]


def giving(labels):
    return lambda x: np.array(labels)[PERFECT(x).argmax(1)]


def accuracy(model, data, **options):
    return bl.embed(bl.load_model(model, **options), data).accuracy


@pytest.mark.parametrize("labels", [WORDS, np.arange(3), np.arange(3) - 1])
def test_one_class_that_is_always_given_is_right(labels):
    assert accuracy(giving(labels), (X[Y == 0], labels[Y[Y == 0]])) == 1


@pytest.mark.parametrize("names", [["01", "02", "03"], [1.0, 2.0, 3.0]])
def test_a_number_is_one_class_however_it_is_written(names, tmp_path):
    table = pd.DataFrame(X).add_prefix("x").assign(label=np.array(["01", "02", "03"])[Y])
    table[Y < 2].to_csv(tmp_path / "t.csv", index=False)
    assert accuracy(PERFECT, tmp_path / "t.csv", class_names=names) == 1
    assert accuracy(giving(names), tmp_path / "t.csv") == 1


def test_a_label_that_may_be_another_spelling_is_refused():
    with refused("samples of 'cow' the label 'calf'.*class_names"):
        accuracy(giving(["yak", "bee", "calf"]), (X, WORDS[Y]))
    every = [*WORDS, "calf"]
    assert accuracy(giving(["yak", "bee", "calf"]), (X, WORDS[Y]), class_names=every) == 2 / 3
    with refused("samples of '0' the label '-1'"):
        accuracy(giving([-1, 1, 1]), TWO)


def test_an_argmax_is_not_read_as_names_where_the_first_class_is_absent():
    data = X[Y > 0], Y[Y > 0] + 1
    assert accuracy(giving([0, 1, 2]), data, class_names=[1, 2, 3]) == 1
    assert accuracy(giving([1, 2, 3]), (TWO[0], TWO[1] + 1), class_names=[1, 2, 3]) == 1


def test_labels_from_one_that_fit_as_indices_are_refused(cli, tmp_path):
    np.savez(tmp_path / "d.npz", x=np.eye(3)[TWO[1]], y=TWO[1] + 1)
    (tmp_path / "same.py").write_text("def build(): return lambda x: 3 * x")
    model, rest = f"{tmp_path}/same.py:build", ("--data", tmp_path / "d.npz", "--max-drop", "0.1")
    status, _, error = cli("diff", model, model, *rest)
    assert status == 2 and "seem to be its outputs 0, 1" in error and "MODEL,class_names=" in error
    assert cli("diff", *[f"{model},class_names=1/2/3"] * 2, *rest)[0] == 0
    assert accuracy(PERFECT, (X[Y > 0], Y[Y > 0])) == 1


def test_an_output_for_the_background_is_not_taken_for_the_first_class():
    def model(x):
        return np.pad(PERFECT(x), ((0, 0), (1, 0)), constant_values=-99)

    with refused("seem to be its outputs 1, 2, 3"):
        accuracy(model, (X, Y))
    assert accuracy(model, (X, Y), class_names=["none", 0, 1, 2]) == 1


def pair(x):
    return PERFECT(x)[:, :2]


def test_a_confidence_is_not_the_probability_of_the_second_class():
    def model(x):
        return {"labels": pair(x).argmax(1), "scores": special.softmax(pair(x), 1).max(1)}

    with refused("scores="):
        accuracy(model, TWO)
    assert accuracy(model, TWO, scores="labels") == 1
    assert accuracy(lambda x: (pair(x).argmax(1), special.softmax(pair(x), 1)[:, 1]), TWO) == 1
    with refused("topk"):
        accuracy(lambda x: torch.tensor(PERFECT(x)).topk(3), (X, Y))


def test_two_features_beside_one_logit_are_not_the_scores():
    with refused("scores="):
        accuracy(lambda x: (np.diff(pair(x)), x[:, 4:]), TWO)
    assert accuracy(lambda x: (np.diff(pair(x)), x[:, 4:]), TWO, scores=0) == 1
    assert accuracy(lambda x: (pair(x), special.expit(np.diff(pair(x)))), TWO) == 1


def pipeline(names, top=None):
    def answers(row):
        return [{"label": names[n], "score": row[n]} for n in np.argsort(-row)[:top]]

    return lambda x: [answers(row) for row in x]


@pytest.mark.parametrize("top", [None, 1])
def test_a_pipelines_numbered_labels_are_output_indices(top):
    labels = np.arange(48) % 12
    model = pipeline([f"LABEL_{n}" for n in range(12)], top)
    assert accuracy(model, (3 * np.eye(12)[labels], labels)) == 1


def test_classes_that_are_scored_by_name_have_no_order():
    model, scores = pipeline(WORDS), PERFECT(X)
    with refused("in no order.*class_names"):
        accuracy(model, (scores, Y))
    assert accuracy(model, (scores, Y), class_names=WORDS) == 1
    assert accuracy(model, (scores, WORDS[Y]), class_names=WORDS[::-1]) == 1
    with refused("cannot rename"):
        accuracy(model, (scores, Y), class_names=["a", "b", "c"])


def test_a_label_does_not_depend_on_a_far_sample_in_its_batch():
    def model(x):
        return (x / np.abs(x).max() + [0, 0, 0.3]).argmax(1)

    labels = np.arange(90) % 3
    x = np.eye(3)[labels]
    x[5] *= 1000
    assert accuracy(model, (x, labels)) == 1
