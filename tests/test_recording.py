import errno
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import SmallNet, images, refused, self_labelled, small_net, torch_logits
from torch.nn import functional as F

import boundarylens as bl
from boundarylens.data.samples import stratified_order
from boundarylens.recording import tracing
from boundarylens.recording.retention import Retention, parse_bytes
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.traces import traces_of

SAMPLES = self_labelled(small_net(seed=1), 96)
DATA = bl.Dataset(SAMPLES, SAMPLES.subset(slice(24)))
INPUTS, LABELS = torch.tensor(SAMPLES.take(range(96))), torch.tensor(SAMPLES.labels)


def own_loop(epochs, after_epoch, wrap=lambda net: net):
    net = wrap(small_net().train())
    optimizer = torch.optim.SGD(net.parameters(), 0.02, momentum=0.9)
    for epoch in range(epochs):
        for rows in torch.randperm(96).split(32):
            optimizer.zero_grad()
            F.cross_entropy(net(INPUTS[rows]), LABELS[rows]).backward()
            optimizer.step()
        after_epoch(net, epoch)
    return net


def test_recording_leaves_training_bit_for_bit_unchanged(tmp_path):
    def outcome(after_epoch):
        net = own_loop(3, after_epoch)
        return [v.tolist() for v in net.state_dict().values()], torch.rand(1), random.getstate()

    recorder = bl.Recorder(tmp_path, DATA, transform=lambda x: x + 0 * torch.rand(1))
    assert outcome(recorder.record) == outcome(lambda *_: None)


def test_it_keeps_milestones_a_thinning_timeline_and_the_last(tmp_path):
    seen = []
    with bl.Recorder(tmp_path, DATA, timeline=5, train_samples=40) as recorder:
        net = own_loop(38, lambda net, epoch: seen.append(recorder.record(net, epoch)))
    run = bl.Run(tmp_path)
    assert sum(not checkpoint.milestone for checkpoint in run.checkpoints[:-1]) == 5
    assert {0, 8, 16, 24, 32, 37} <= {c.epoch for c in run.checkpoints}
    for percent in (70, 90, 95):
        first = next(c for c in seen if c.train_accuracy >= percent / 100)
        assert run.checkpoint(f"{percent}%") == first and run.has_weights(first)
    stored = run.embedding()
    np.testing.assert_allclose(
        stored.counts, np.bincount(SAMPLES.labels, minlength=4) * 40 / 96, atol=2
    )
    np.testing.assert_allclose(
        stored.logits, torch_logits(net.eval(), INPUTS[stored.indices].numpy()), atol=1e-4
    )
    with refused("kept no epoch 35; the nearest are"):
        run.checkpoint(35)


@pytest.mark.parametrize("budget", [30_000, 90_000, 250_000])
def test_it_stays_within_its_budget(budget, tmp_path):
    recorder, sizes = bl.Recorder(tmp_path, DATA, budget=budget), []
    own_loop(
        20,
        lambda net, epoch: (recorder.record(net, epoch), sizes.append(recorder.run.disk_bytes())),
    )
    assert budget / 2 < max(sizes) <= budget
    assert recorder.run.checkpoint().epoch == 19 and recorder.run.has_weights() == (budget > 30_000)


def test_it_logs_and_warns_of_an_accuracy_far_from_its_own(tmp_path):
    logged = []
    recorder = bl.Recorder(tmp_path, DATA, mean=9, log=logged.append)
    with pytest.warns(bl.BoundaryLensWarning, match="reports 100.0%.*mean, std"):
        checkpoint = recorder.record(small_net(seed=1), 0, accuracy=100)
    assert checkpoint.reported_accuracy == 1
    assert (
        logged[0]["train_accuracy"] == checkpoint.train_accuracy
        and "worst_pair_overlap" in logged[0]
    )


def test_a_recorder_that_lacks_the_loops_preprocessing_refuses(tmp_path):
    def record(folder, seeds, **options):
        with bl.Recorder(tmp_path / folder, DATA, **options) as recorder:
            return [recorder.record(small_net(seed=s), n, accuracy=1) for n, s in enumerate(seeds)]

    with pytest.warns(bl.BoundaryLensWarning), refused("never measured more.*mean=0"):
        record("unstated", [2, 2, 2])
    with pytest.warns(bl.BoundaryLensWarning):
        assert all(record("stated", [2, 2, 2], mean=0))
    with pytest.warns(bl.BoundaryLensWarning):
        assert all(record("collapsed", [1, 2, 2, 2]))  # seed 1 made the labels


def test_an_own_architecture_is_analysed_from_its_features_and_reloaded_with_its_code(tmp_path):
    net = own_loop(8, bl.Recorder(tmp_path / "run", DATA).record)
    analysis = bl.analyze(tmp_path / "run", effort="quick")
    assert len(analysis.to_dict()["pairs"][0]["timeline"]) == 8
    assert any("file.py:factory --weights" in note for note in analysis.notes)
    whole = bl.analyze(
        bl.load_model(SmallNet(), weights=tmp_path / "run"), effort="quick"
    ).to_dict()
    assert whole["fragmentation"] and len(whole["checkpoints"]) == 8
    reloaded = bl.load_model(SmallNet(), weights=f"{tmp_path}/run@7")
    np.testing.assert_allclose(
        reloaded.scores(INPUTS.numpy()), torch_logits(net.eval(), INPUTS.numpy()), atol=1e-5
    )


def test_nothing_recorded_is_overwritten(tmp_path):
    first = bl.Recorder(tmp_path, DATA)
    first.record(small_net(), 5)
    with refused("another recorder"):
        bl.Recorder(tmp_path, DATA)
    first.close()
    with refused("other samples"):
        bl.Recorder(tmp_path, (images(seed=3), [0, 1] * 24))
    with refused("already at epoch 5"), bl.Recorder(tmp_path, DATA) as again:
        again.record(small_net(), 5)
    with bl.Recorder(tmp_path, DATA, resume=True) as resumed:
        assert [resumed.record(small_net(), epoch) is None for epoch in (5, 6)] == [True, False]


@pytest.mark.parametrize("part", ["trace", "features", "weights", "json"])
def test_a_full_disk_loses_nothing(part, tmp_path, monkeypatch):
    recorder, write = bl.Recorder(tmp_path, DATA), Path.write_bytes
    recorder.record(small_net(), 0)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    def fill_up(path, content):
        write(path, content[:10] if part in path.name else content)
        if part in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, refused("No space left"):
        patch.setattr(Path, "write_bytes", fill_up)
        recorder.record(small_net(), 1)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    assert recorder.record(small_net(), 1).epoch == 1


def test_a_run_is_read_while_it_is_written_and_thinned(tmp_path):
    recorder = bl.Recorder(tmp_path, SAMPLES, timeline=1, milestones=[])
    own_loop(2, recorder.record)
    run = bl.Run(tmp_path)
    listed = run.checkpoints
    recorder.record(small_net(), 2)
    assert [checkpoint.epoch for checkpoint, _ in run.history(listed)] == [0]
    assert run.checkpoint().epoch == 2


def test_a_run_moves_and_a_newer_format_is_refused(runs, tmp_path):
    moved = shutil.copytree(runs[0].path, tmp_path / "moved")
    assert bl.embed(moved, bl.Run(moved).data.test).accuracy == runs[0].checkpoint().test_accuracy
    (moved / "run.json").write_text(json.dumps(runs[0].manifest | {"version": 2}))
    for opening in (bl.Run, bl.analyze, lambda path: bl.Recorder(path, DATA)):
        with refused("format 2.*upgrade"):
            opening(moved)


def rank_in_training(rank, folder):
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/meeting", rank=rank, world_size=2
    )
    recorder, written = bl.Recorder(folder / "run", DATA), []
    own_loop(
        2,
        lambda net, epoch: written.append(recorder.record(net, epoch)),
        torch.nn.parallel.DistributedDataParallel,
    )
    (folder / f"rank-{rank}").write_text(str(sum(each is not None for each in written)))
    torch.distributed.destroy_process_group()


def test_under_ddp_only_rank_zero_writes(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if Path("/sys/class/net/lo").exists() else "lo0")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    torch.multiprocessing.spawn(rank_in_training, (tmp_path,), nprocs=2)
    assert [(tmp_path / f"rank-{rank}").read_text() for rank in (0, 1)] == ["2", "0"]
    assert bl.load_model(SmallNet(), weights=tmp_path / "run").origin[1].epoch == 1


def test_a_reopened_run_keeps_its_settings_and_the_users_own_files_cost_it_nothing(tmp_path):
    with bl.Recorder(tmp_path, SAMPLES, timeline=2, budget="1 MB", milestones=[]) as recorder:
        own_loop(4, recorder.record)
    (tmp_path / "last.pt").write_bytes(bytes(2_000_000))
    with bl.Recorder(tmp_path, SAMPLES) as recorder:
        recorder.record(small_net(), 4)
    assert [c.epoch for c in recorder.run.checkpoints if recorder.run.has_weights(c)] == [0, 2, 4]
    with refused("recorded with mean=None"):
        bl.Recorder(tmp_path, SAMPLES, mean=0.5)


def test_large_weights_do_not_push_out_the_timeline():
    kept = [Checkpoint(n, n, 0.9, milestone=n % 3 == 0) for n in range(12)]
    sizes = {(c, "features"): 12 for c in kept} | {(c, "weights"): 345 for c in kept}
    removals = Retention(budget=1450).removals(kept, lambda *key: sizes[key], 0)
    assert {part for _, part in removals} == {"weights"} and len(removals) == 9


def test_quantisation_observers_do_not_see_the_recorded_samples(tmp_path):
    net = torch.nn.Sequential(torch.ao.quantization.FakeQuantize(), small_net())
    net(INPUTS / 2)
    before = {key: value.tolist() for key, value in net.state_dict().items()}
    bl.Recorder(tmp_path, DATA).record(net, 0)
    assert {key: value.tolist() for key, value in net.state_dict().items()} == before


def test_mistaken_arguments_are_named(tmp_path):
    with refused("notes.*pass a dict"):
        bl.Recorder(tmp_path, DATA, notes="first try")
    with refused("cannot log to a str"):
        bl.Recorder(tmp_path, DATA, log="tensorboard")
    with refused("the model first"):
        bl.Recorder(tmp_path, DATA).record(3, small_net())
    with refused("unknown trace 'all'.*every"):
        bl.Recorder(tmp_path, DATA, trace="all")


@pytest.mark.parametrize(("budget", "weights"), [("1 MB", True), (105_000, True), (70_000, False)])
def test_the_best_checkpoint_outlasts_the_others(budget, weights, tmp_path, cli):
    recorder = bl.Recorder(tmp_path, DATA, timeline=1, milestones=[], budget=budget)
    for epoch, seed in enumerate([0, 2, 3, 1, 4, 5, 6, 7]):  # seed 1 made the labels
        recorder.record(small_net(seed=seed), epoch)
        assert recorder.run.disk_bytes() <= parse_bytes(budget)
    run = recorder.run
    assert (run.checkpoint("best").epoch, run.checkpoint("best").test_accuracy) == (3, 1)
    assert run.has_weights("best") == weights and run.has_weights()
    assert "@best is epoch 3, with 100.00 %. That figure is optimistic" in cli("info", tmp_path)[1]
    if weights:
        best = bl.load_model(SmallNet(), weights=f"{tmp_path}@best")
        assert bl.embed(best, DATA.test).accuracy == 1


def test_without_test_samples_no_checkpoint_is_the_best(tmp_path):
    bl.Recorder(tmp_path, SAMPLES).record(small_net(), 1)
    with refused("without test samples"):
        bl.Run(tmp_path).checkpoint("best")


def test_a_large_set_is_traced_ever_more_rarely_and_at_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(tracing, "_FEW_SAMPLES", 50)
    for mode, expected in (("auto", [1, 2, 3, 4, 6, 9, 11]), ("off", []), ("every", range(1, 12))):
        recorder, net = bl.Recorder(tmp_path / mode, DATA, trace=mode), small_net()
        for epoch in range(1, 12):
            recorder.record(net, epoch, last=epoch == 11)
        assert [trace.epoch for trace in traces_of(tmp_path / mode)] == list(expected)


def test_a_trace_that_a_kill_left_without_its_checkpoint_is_swept(tmp_path):
    with bl.Recorder(tmp_path, DATA) as recorder:
        own_loop(3, recorder.record)
    recorder.run.checkpoint().file(tmp_path, "record").unlink()
    bl.Recorder(tmp_path, DATA)
    assert [trace.epoch for trace in traces_of(tmp_path)] == [0, 1]


def test_resuming_with_another_label_for_an_unfollowed_sample_is_refused(tmp_path):
    with bl.Recorder(tmp_path, SAMPLES, train_samples=8) as recorder:
        recorder.record(small_net(), 1)
    with bl.Recorder(tmp_path, SAMPLES, train_samples=8) as again:
        unfollowed = np.setdiff1d(np.arange(96), again.run.indices())[0]
        changed = SAMPLES.subset(slice(None))
        changed.labels[unfollowed] = (changed.labels[unfollowed] + 1) % 4
    with refused("other (labels|samples)"):
        bl.Recorder(tmp_path, changed, train_samples=8).record(small_net(), 2)


def test_a_sample_that_only_the_trace_meets_does_not_end_the_training(tmp_path):
    def choke(batch):
        return batch / (batch != INPUTS[unfollowed]).flatten(1).any(1).view(-1, 1, 1, 1)

    followed = stratified_order(SAMPLES.labels, 0)[:8]
    unfollowed = np.setdiff1d(np.arange(1, 12), followed)[0]
    recorder = bl.Recorder(tmp_path, SAMPLES, train_samples=8, transform=choke)
    with pytest.warns(bl.BoundaryLensWarning, match="stops tracing"):
        assert recorder.record(small_net(), 1).epoch == 1
    assert not traces_of(tmp_path)
