"""A run's verdict, on learning curves whose shape is known."""

import numpy as np
import pytest

import boundarylens as bl
from boundarylens.questions.health.findings import _finding
from boundarylens.questions.health.result import PairCurve, Story
from boundarylens.questions.health.verdict import Curves, _paying, health, learning_curves

LABELS = np.arange(2000) % 4


def curves(accuracies, losses, seed=0, only=None):
    """Most samples keep their difficulty from epoch to epoch. `only` is the class that moves."""
    rng = np.random.default_rng(seed)
    difficulty = np.tile(rng.random(2000), (len(accuracies), 1))
    difficulty = np.where(
        rng.random(difficulty.shape) < 0.2, rng.random(difficulty.shape), difficulty
    )
    levels = np.where(only in (None,) or only == LABELS, np.c_[accuracies], max(accuracies))
    return Curves(
        LABELS, difficulty < levels, np.c_[losses] * rng.exponential(size=difficulty.shape)
    )


def story(train, test, memorised=0.0, overlaps=None, underfits=False):
    epochs = np.arange(1, len(test.hits) + 1)
    found = health(epochs, train, test, lambda: memorised, underfits)
    pair = overlaps and PairCurve("a / b", dict(zip(epochs, overlaps)))
    told = Story("net", tuple("abcd"), epochs, {}, pair, found, "net@best")
    return found, str(_finding(told, found, 0))


FITTING = curves([0.6, 0.8, 0.9, 1, 1], [1, 0.5, 0.3, 0.1, 0.01])
FALLING = [1, 0.8, 0.7, 0.6, 0.5]


@pytest.mark.parametrize(
    ("train", "accuracy", "loss", "verdict", "phrase"),
    [
        (FITTING, [0.6, 0.82, 0.78, 0.76, 0.74], [1, 0.5, 0.6, 0.7, 0.9], "overfits", "epoch 2: "),
        (FITTING, [0.6, 0.8, 0.8, 0.8, 0.8], [1, 0.5, 0.6, 0.7, 0.9], "overfits", "test loss rose"),
        (FITTING, [0.6, 0.8, 0.84, 0.9, 0.9], [1, 0.5, 0.6, 0.7, 0.8], "healthy", "levelled off"),
        (
            FITTING,
            [0.6, 0.99, 0.99, 0.99, 0.99],
            [1, 0.02, 0.03, 0.04, 0.05],
            "healthy",
            "levelled",
        ),
        (FITTING, [0.6, 0.7, 0.8, 0.85, 0.9], FALLING, "improving", "Keep the last"),
        (None, [0.4, 0.5, 0.6, 0.6, 0.6], FALLING, "healthy", "levelled off"),
        (None, [0.3, 0.4, 0.5, 0.55, 0.62], FALLING, "improving", "More epochs"),
        (None, [0.6, 0.9, 0.8, 0.5, 0.3], [1, 0.3, 0.6, 1, 2], "degrades", "worse after epoch 2"),
    ],
)
def test_each_shape_gets_its_verdict(train, accuracy, loss, verdict, phrase):
    found, text = story(train or curves(accuracy, loss, seed=1), curves(accuracy, loss))
    assert found.verdict == verdict and phrase in text
    assert ("overfits" in text) == (verdict == "overfits")


def test_a_small_rise_in_loss_is_overfitting_only_with_memorised_labels():
    test = curves([0.6, 0.8, 0.8, 0.8, 0.8], [1, 0.6, 0.62, 0.65, 0.67])
    assert [story(FITTING, test, share)[0].verdict for share in (0, 0.08)] == [
        "healthy",
        "overfits",
    ]


def test_the_luckiest_of_many_level_checkpoints_is_rarely_an_alarm():
    train = curves([1] * 40, [0.01] * 40)
    runs = (curves([0.85] * 40, [0.5] * 40, seed) for seed in range(100))
    assert sum(story(train, test)[0].verdict == "overfits" for test in runs) <= 4


def test_the_class_that_pays_is_named_and_vanishing_overlap_is_called_memorising():
    test, vanishing = (
        curves([0.6, 0.9, 0.8, 0.7, 0.5], FALLING[::-1], only=2),
        [0.3, 0.2, 0.1, 0, 0],
    )
    found, text = story(FITTING, test, overlaps=vanishing)
    assert (
        next(iter(found.paying)) == 2 and found.paying[2].low < -0.4 < found.paying[2].high + 0.02
    )
    assert "test samples found: c -" in text and "That is memorising" in text
    assert "memorising" not in story(FITTING, test, overlaps=[0.2] * 5)[1]
    rising = curves([0.6, 0.7, 0.8, 0.85, 0.9], FALLING)
    assert "memorising" not in story(FITTING, rising, overlaps=vanishing)[1]


def test_the_loss_is_the_cross_entropy():
    embedding = bl.Embedding(None, np.log([[0.5, 0.25, 0.25], [0.1, 0.8, 0.1]]) + 7, [0, 2])
    _, found = learning_curves([(1, {"train": embedding})])
    assert found["train"].loss == pytest.approx([-np.log(0.5 * 0.1) / 2])
    assert found["train"].accuracy == [0.5]


def test_no_class_is_said_to_pay_by_chance_among_many():
    rng, labels = np.random.default_rng(0), np.arange(40_000) % 200
    hits = rng.random((3, len(labels))) < 0.7
    hits[-1, labels < 2] = False
    assert set(_paying(Curves(labels, hits, 1.0 - hits), 0, fell=True)) == {0, 1}
    assert set(_paying(Curves(labels, hits, 1.0 - hits), 0, fell=False)) == {0, 1}


def test_low_curves_are_underfitting_only_once_that_has_been_shown():
    low = curves([0.4, 0.5, 0.6, 0.6, 0.6], FALLING)
    verdicts = [story(low, low, underfits=shown)[0].verdict for shown in (False, True)]
    assert verdicts == ["healthy", "underfits"]
