"""What earlier releases wrote and promised. The files in stored/ are never regenerated."""

import json
import shutil

import numpy as np
import pytest
from surface import STORED, attributes, flags, signatures

import boundarylens as bl


def released_and_now(part):
    now = part()
    for name, released in json.loads((STORED / f"{part.__name__}.json").read_text()).items():
        yield name, released.split(), now[name].split()


def test_every_released_call_still_works():
    for name, before, after in released_and_now(signatures):
        positional = [each for each in before if each[0] != "*"]
        assert after[: len(positional)] == positional, name
        assert set(before) <= set(after), name
        assert all(each.endswith("=") for each in set(after) - set(before)), name


def test_every_released_command_line_still_works():
    for verb, before, after in released_and_now(flags):
        assert {each for each in before if each[-1] != "!"} <= set(after), verb
        assert {each for each in after if each[-1] == "!"} <= set(before), verb


def test_what_was_public_stays_public():
    for kind, before, after in released_and_now(attributes):
        assert set(before) <= set(after), kind


def test_a_run_of_format_1_opens_whole():
    run = bl.Run(STORED / "run-v1")
    assert [checkpoint.epoch for checkpoint in run.checkpoints] == [0, 1, 2]
    assert run.data.train.mislabeled.sum() == 4 and run.class_names == ("a", "b", "c")
    for checkpoint in run.checkpoints:
        stored = run.embedding(checkpoint, "test")
        again = bl.load_model(f"{run.path}@{checkpoint.epoch}").features(
            run.data.test.take(range(12))
        )
        np.testing.assert_allclose(
            np.hstack(again), np.hstack([stored.features, stored.logits]), atol=1e-4
        )
        assert stored.accuracy == checkpoint.test_accuracy
    assert len(bl.analyze(run, effort="quick").to_dict()["pairs"][0]["timeline"]) == 3


def test_an_unfinished_run_of_format_1_resumes(tmp_path):
    folder = shutil.copytree(STORED / "run-v1", tmp_path / "run")
    run = bl.train(bl.Recipe(**bl.Run(folder).notes["recipe"]), folder, data=STORED / "data.npz")
    assert run.checkpoints[:3] == bl.Run(STORED / "run-v1").checkpoints
    assert run.checkpoint().epoch == 3 and run.checkpoint().test_accuracy == 1


def test_results_of_format_1_open():
    run = bl.Run(STORED / "run-v1")
    score, planes = bl.Score.load(STORED / "score-v1.json"), bl.sample_planes(run.data.test, 5)
    assert (score - bl.fragmentation(run, planes)).value == pytest.approx(0, abs=0.2)
    picture = bl.BoundaryMap.load(STORED / "map-v1.npz")
    assert np.mean(picture.labels == bl.plane_map(run, planes[0], resolution=20).labels) > 0.99
    assert bl.Comparison.load(STORED / "comparison-v1.json").names == ("run-v1", "run-v1@1")


def test_a_map_of_format_3_opens_with_its_binding():
    assert bl.BoundaryMap.load(STORED / "map-v3.npz").binding.classes == "name"
    assert bl.BoundaryMap.load(STORED / "map-v2.npz").binding is None
