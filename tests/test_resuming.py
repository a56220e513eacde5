"""A training that goes back to an earlier epoch ends the run, and what it replaces is kept."""

import errno
from pathlib import Path

import numpy as np
import pytest
from helpers import refused, self_labelled, small_net, torch_logits

import boundarylens as bl
from boundarylens.recording import tracing
from boundarylens.runs.traces import traces_of

SAMPLES = self_labelled(small_net(seed=1))
BATCH = SAMPLES.take(range(48))


def record(folder, seeds, end=False, **options):
    """`seeds` has the seed of the network at each epoch."""
    with bl.Recorder(folder, SAMPLES, **options) as recorder:
        for epoch, seed in seeds.items():
            recorder.record(small_net(seed=seed), epoch, last=end and epoch == max(seeds))


def seeds_in(folder):
    run, logits = bl.Run(folder), [torch_logits(small_net(seed=n), BATCH) for n in range(12)]
    return {
        epoch: next(
            n for n in range(12) if np.allclose(each.logits, logits[n][each.indices], atol=1e-4)
        )
        for epoch, each in run.timeline(None, "train")
    }


def moved():
    return pytest.warns(bl.BoundaryLensWarning, match="moved to .*abandoned")


def test_another_path_takes_over_and_each_abandoned_one_is_a_run(tmp_path):
    record(tmp_path, {1: 1, 2: 2, 3: 3, 4: 4, 5: 5})
    with moved():
        record(tmp_path, {2: 2, 3: 7, 4: 8}, resume=True)
    with moved():
        record(tmp_path, {3.5: 9}, resume=True)
    assert seeds_in(tmp_path) == {1: 1, 2: 2, 3: 7, 3.5: 9}
    assert [trace.epoch for trace in traces_of(tmp_path)] == [1, 2, 3, 3.5]
    assert seeds_in(tmp_path / "abandoned/1") == {3: 3, 4: 4, 5: 5}
    assert seeds_in(tmp_path / "abandoned/2") == {4: 8}
    old = bl.load_model(small_net(), weights=tmp_path / "abandoned/1")
    np.testing.assert_allclose(old.scores(BATCH), torch_logits(small_net(seed=5), BATCH), atol=1e-5)


def test_a_replay_changes_nothing_until_it_ends_early(tmp_path):
    record(tmp_path, {0: 0, 1: 1, 2: 2, 3: 3})
    record(tmp_path, {0: 2, 2: 2}, resume=True)  # epoch 0 is recorded after restoring epoch 2
    assert seeds_in(tmp_path) == {0: 0, 1: 1, 2: 2, 3: 3}
    with moved():
        record(tmp_path, {2: 2}, end=True, resume=True)
    assert seeds_in(tmp_path) == {0: 0, 1: 1, 2: 2}


def test_going_back_to_an_epoch_that_was_thinned_out(tmp_path):
    record(tmp_path, {n: n for n in range(1, 9)}, timeline=1, milestones=[])
    assert list(seeds_in(tmp_path)) == [4, 8]
    with moved():
        record(tmp_path, {7: 11}, resume=True)
    assert seeds_in(tmp_path) == {4: 4, 7: 11}
    assert [trace.epoch for trace in traces_of(tmp_path)] == [1, 2, 3, 4, 5, 6, 7]


def test_a_full_disk_while_going_back_loses_nothing(tmp_path, monkeypatch):
    record(tmp_path, {1: 1, 2: 2, 3: 3})
    write = Path.write_bytes

    def fill_up(path, content):
        if "000003.weights" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with refused("No space left"):
        record(tmp_path, {2: 7}, resume=True)
    assert seeds_in(tmp_path) == {1: 1, 2: 2, 3: 3} and not list(tmp_path.glob("abandoned/*"))


def test_an_epoch_is_marked_as_the_last_afterwards(tmp_path, monkeypatch):
    monkeypatch.setattr(tracing, "_FEW_SAMPLES", 10)
    record(tmp_path, {n: n for n in range(1, 6)})
    assert traces_of(tmp_path)[-1].epoch == 4
    with refused("already at epoch 5"):
        record(tmp_path, {5: 6}, end=True)
    record(tmp_path, {5: 5}, end=True)
    assert traces_of(tmp_path)[-1].epoch == 5 and seeds_in(tmp_path)[5] == 5
