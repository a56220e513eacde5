"""Exit status 0 means that two working models were compared, and that the limits hold."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import blobs, linear_model, refused

import boundarylens as bl
from boundarylens.data.copies import independent_rows
from boundarylens.questions.changes.chance import doubt

INPUTS, LABELS, WEIGHT, BIAS = blobs(count=400)
SOUND = linear_model(WEIGHT, BIAS)
COUNT = 2000


def constant(batch):
    return np.tile([3.0, 0, -1], (len(batch), 1))


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", x=INPUTS, y=LABELS)
    return "--data", "data.npz"


@pytest.mark.parametrize(
    "code",
    [
        "raise SystemExit",
        "def make(): sys.exit(0)",
        "def make(): return lambda x: sys.exit()",
        "def __getattr__(name): sys.exit(0)",
        "class Stop(BaseException): pass\ndef make(): raise Stop",
    ],
)
def test_a_model_that_ends_the_process_neither_passes_nor_fails_the_gate(code, data, cli, tmp_path):
    (tmp_path / "leaving.py").write_text(f"import sys\n{code}\n")
    status, out, _ = cli("diff", "test_gate:SOUND", "leaving.py:make", *data, "--max-drop", 0.5)
    assert status in (2, 3) and not out


@pytest.mark.parametrize("model", [SOUND, torch.nn.Linear(6, 3)])
def test_a_transform_that_exits_is_an_error(model):
    with refused("sys.exit"):
        bl.diff(SOUND, bl.load_model(model, transform=lambda _: sys.exit(0)), (INPUTS, LABELS))


@pytest.mark.parametrize("value", ["NULL", "none", "nan", "inf", "", "undefined", "-1"])
def test_a_limit_that_is_no_share_is_refused(value, data, cli):
    for verb, flag in [("diff", "max-drop"), ("diff", "max-class-drop"), ("compare", "fail-under")]:
        status, _, error = cli(verb, *["test_gate:SOUND"] * 2, *data, f"--{flag}={value}")
        assert status == 2 and flag in error


def test_models_at_chance_pass_no_gate(data, cli):
    for verb, limit in ("diff", "--max-drop"), ("compare", "--fail-under"):
        assert cli(verb, *["test_gate:SOUND"] * 2, *data, limit, 0.5)[0] == 0
        status, *said = cli(verb, *["test_gate:constant"] * 2, *data, limit, 0.5)
        assert status == 1 and "better than chance" in "".join(said)
    # A broken old model would excuse any new one.
    assert bl.diff(constant, SOUND, (INPUTS, LABELS)).gate(0.01).verdict == "at chance"
    assert bl.diff(SOUND, constant, (INPUTS, LABELS)).gate(0.01).verdict == "drop"
    assert not bl.diff(constant, constant, (INPUTS, 0 * LABELS)).gate(0.5)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02], [0.9, 0.07, 0.03], [0.02] * 50])
def test_guessing_is_told_from_a_little_skill(shares):
    rng = np.random.default_rng(0)

    def trusted(skill):
        labels, guesses = rng.choice(len(shares), (2, 5000), p=shares)
        return doubt("", np.where(rng.random(5000) < skill, labels, guesses), labels) is None

    assert np.mean([trusted(0) for _ in range(200)]) <= 0.02
    assert np.mean([trusted(0.15) for _ in range(50)]) >= 0.95


@pytest.mark.parametrize("threshold", [0.7, 0.998], ids=["eager", "shy"])
def test_a_model_that_finds_a_rare_class_passes_whatever_its_accuracy(threshold):
    x = np.linspace(0, 1, 5000)[:, None]
    assert bl.diff(*[lambda b: b[:, 0] > threshold] * 2, (x, x[:, 0] > 0.98)).gate(0.01)


def test_a_class_without_samples_is_not_taken_to_be_unharmed(data, cli):
    lost = linear_model(WEIGHT, BIAS - [0, 0, 999])
    found = bl.diff(SOUND, lost, (INPUTS[:800], LABELS[:800]))
    gate = found.gate(max_class_drop=0.05)
    assert gate.verdict == "too few samples" and "no sample of 2" in str(gate)
    assert found.gate(max_class_drop=0.05, classes=[0, "1"])
    np.savez("data.npz", x=INPUTS[:800], y=LABELS[:800])
    command = "diff", *["test_gate:SOUND"] * 2, *data, "--max-class-drop", 0.05
    assert [cli(*command, *more)[0] for more in ([], ["--classes", 0, 1])] == [1, 0]


def test_a_gate_on_the_command_line_costs_one_pass(cli, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setitem(globals(), "COUNTING", lambda x: asked.append(len(x)) or SOUND(x))
    np.savez(tmp_path / "data.npz", x=INPUTS, y=LABELS)
    command = "diff", "test_gate:SOUND", "test_gate:COUNTING", "--data", tmp_path / "data.npz"
    assert cli(*command, "--max-drop", 0.05, "-o", tmp_path / "changes.csv")[0] == 0
    assert sum(asked) == len(INPUTS) + 20  # and those of binding
    assert bl.diff(SOUND, SOUND, (INPUTS, LABELS), planes=False).region_agreement is None


def zipf(rng, count, size):
    shares = 1 / np.arange(1, size + 1)
    return rng.choice(size, count, p=shares / shares.sum())


def passengers(rng, count):
    deck = rng.choice(3, count, p=[0.2, 0.2, 0.6])
    columns = {"deck": deck, "name": np.array(list("abc"))[deck], "kin": rng.poisson(0.5, count)}
    return pd.DataFrame(columns | {"age": rng.normal(45 - 8 * deck, 12).round()})


COARSE = {
    "yes or no": lambda rng, n: rng.integers(0, 2, (n, 5)),
    "alike columns": lambda rng, n: rng.integers(0, 2, (n, 1)) ^ (rng.random((n, 5)) < 0.05),
    "rare flags": lambda rng, n: 1.0 * (rng.random((n, 8)) < 0.04),
    "one-hot": lambda rng, n: np.hstack([np.eye(k)[rng.integers(0, k, n)] for k in (3, 5, 7)]),
    "one age": lambda rng, n: rng.integers(20, 70, (n, 1)),
    "scaled grades": lambda rng, n: (rng.integers(0, [4, 9, 20], (n, 3)) - 1.7) / 2.9,
    "passengers": passengers,
    "replies": lambda rng, n: [f"reply {k}" for k in zipf(rng, n, 200)],
}
FINE = {
    "measurements": lambda rng, n: rng.normal(size=(n, 3)),
    "one measurement": lambda rng, n: rng.normal(size=(n, 1)),
    "flags and a price": lambda rng, n: np.c_[rng.integers(0, 2, (n, 4)), rng.random(n)],
    "many flags": lambda rng, n: rng.integers(0, 2, (n, 24)),
    "images": lambda rng, n: rng.integers(0, 256, (n, 5, 5), dtype=np.uint8),
    "sentences": lambda rng, n: [" ".join(map(str, zipf(rng, 7, 900))) for _ in range(n)],
}


def drawn(kind, rng, count):
    return bl.Samples((COARSE | FINE)[kind](rng, count), np.zeros(count, int))


@pytest.mark.parametrize("kind", [*COARSE, *FINE])
def test_natural_repeats_count_and_a_repeated_whole_does_not(kind):
    rng = np.random.default_rng(1)
    assert len(independent_rows(drawn(kind, rng, COUNT))) >= 0.97 * COUNT
    assert len(independent_rows(drawn(kind, rng, 200).subset(np.arange(COUNT) % 200))) <= 200


@pytest.mark.parametrize("kind", FINE)
def test_oversampling_and_an_uneven_join_add_no_evidence(kind):
    rng = np.random.default_rng(2)
    samples = drawn(kind, rng, 200)
    oversampled = np.r_[np.arange(200), rng.integers(0, 30, 500)]
    for rows in oversampled, np.repeat(np.arange(200), rng.geometric(0.1, 200)):
        assert 180 <= len(independent_rows(samples.subset(rows))) <= 220


def test_every_combination_of_five_answers_is_a_sound_table():
    x = np.tile(list(itertools.product([0.0, 1.0], repeat=5)), (40, 1))
    assert bl.diff(*[lambda b: b.sum(axis=1) > 2] * 2, (x, x.sum(axis=1) > 2)).gate(0.01)


def test_the_interval_covers_despite_copies_and_a_common_row_keeps_its_weight():
    rng, covered = np.random.default_rng(3), []
    old, new = (bl.load_model(lambda b, t=t: b[:, 0] > t) for t in (0.5, 0.53))
    for _ in range(100):
        x = rng.random((60, 2))[rng.integers(0, 60, 1500)]
        change = bl.diff(old, new, (x, x[:, 0] > 0.5)).accuracy_change
        covered.append(change.low <= -0.03 <= change.high)
    assert np.mean(covered) >= 0.94
    x = np.r_[rng.random((900, 2)).round(1) + rng.random((900, 2)) / 999 - 0.01, [[0.51, 0]] * 200]
    found = bl.diff(old, new, (x, x[:, 0] > 0.5))
    assert len(found.regressed) == 200 and not found.gate(0.05) and "repeat others" in str(found)
