"""Studies of models that are trained already."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import blobs
from torch import nn

import boundarylens as bl

INPUTS, LABELS, WEIGHT, BIAS = blobs()
STUDY = """
title = "Listed"
[recipe]
data = "data.npz"
device = "cpu"
[axes.model]
sound = { trained = "net.py:build,weights=sound.pt" }
other = { trained = "net.py:build,weights=other.pt" }
run = { trained = "net.py:build,weights=run" }
[protocol]
agreement_triplets = 50
resolution = 10
predecessor = 90
[[figures]]
name = "maps"
kind = "pair-maps"
[[figures]]
name = "matrix"
kind = "matrix"
[[claims]]
text = "accuracy"
published = ""
negligible = 0.01
more = { measure = "test_accuracy", where = { model = "sound" } }
less = { measure = "test_accuracy", where = { model = "other" } }
[[claims]]
text = "agreement"
published = ""
above = 0.9
more = { measure = "reproducibility", where = { model = "sound" }, against = { model = "other" } }
[[claims]]
text = "history"
published = ""
more = { measure = "predecessor_fidelity", where = { model = "run" } }
[[claims]]
text = "no history"
published = ""
more = { measure = "predecessor_fidelity", where = { model = "sound" } }
"""


def state(order=(0, 1, 2)):
    return {"weight": torch.tensor(WEIGHT[[*order]]), "bias": torch.tensor(BIAS[[*order]])}


@pytest.fixture
def folder(tmp_path):
    np.savez(tmp_path / "data.npz", x_train=INPUTS, y_train=LABELS, x_test=INPUTS, y_test=LABELS)
    (tmp_path / "net.py").write_text("import torch\ndef build():\n    return torch.nn.Linear(6, 3)")
    (tmp_path / "s.toml").write_text(STUDY)
    torch.save(state(), tmp_path / "sound.pt")
    torch.save(state(), tmp_path / "other.pt")
    net, recorder = nn.Linear(6, 3), bl.Recorder(tmp_path / "run", tmp_path / "data.npz")
    net.load_state_dict(state())
    for epoch in (1, 2):
        recorder.record(net, epoch)
    return tmp_path


def study(folder):
    with ThreadPoolExecutor(1) as executor:
        return bl.run_study(folder / "s.toml", folder / "out", executor=executor)


def test_a_copy_and_a_damaged_model_get_opposite_verdicts(folder):
    record = study(folder)
    assert [each["verdict"] for each in record["claims"]] == [
        *("no effect", "holds", "holds", "not tested")
    ]
    assert [figure["problem"] for figure in record["figures"]] == [None, None]
    assert "the verdict is about that model" in (folder / "out" / "report.html").read_text()

    torch.save(state((1, 0, 2)), folder / "other.pt")  # the same file, so it must be noticed
    accuracy, agreement, *_ = study(folder)["claims"]
    correct = [
        ((INPUTS @ WEIGHT.T + BIAS)[:, order].argmax(1) == LABELS).mean()
        for order in ([0, 1, 2], [1, 0, 2])
    ]
    assert (accuracy["verdict"], agreement["verdict"]) == ("holds", "fails")
    assert accuracy["value"] == pytest.approx(correct[0] - correct[1], abs=1e-5)
    assert agreement["low"] < agreement["value"] < agreement["high"]


def test_a_level_may_list_more_models_than_there_are_seeds(folder, cli):
    names = [f"net.py:build,weights=sound.pt,name={n}" for n in "abcde"]
    (folder / "s.toml").write_text(
        STUDY.replace('"net.py:build,weights=sound.pt"', json.dumps(names))
    )
    plan = json.loads(cli("study", folder / "s.toml", "--dry-run", "--json")[1])
    assert [run["name"] for run in plan["runs"]][3:6] == [
        *("sound, model 4", "sound, model 5", "other, model 1")
    ]


def test_a_model_that_cannot_be_loaded_fails_alone(folder):
    (folder / "other.pt").unlink()
    record = study(folder)
    assert [run["status"] for run in record["runs"]] == ["done", "failed", "done"]
    assert "other.pt" in record["runs"][1]["reason"]
    assert [each["verdict"] for each in record["claims"]][:3] == [
        *("inconclusive", "inconclusive", "holds")
    ]
