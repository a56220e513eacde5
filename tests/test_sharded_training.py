"""Recording under FSDP and DDP, with two processes on the CPU."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import blobs, refused
from torch import distributed, nn

import boundarylens as bl
from boundarylens.recording import distributed as recording

X, Y, *_ = blobs()
INPUTS, LABELS = torch.tensor(X, dtype=torch.float32), torch.tensor(Y)


def network():
    torch.manual_seed(0)
    inner = nn.Sequential(nn.Linear(7, 5), nn.BatchNorm1d(5), nn.Dropout(0.2), nn.ReLU())
    return nn.Sequential(nn.Linear(6, 7), nn.ReLU(), inner, nn.Linear(5, 3))


def wrapped(kind):
    """The model to train, and the one to record."""
    from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard

    net, cpu = network(), torch.device("cpu")
    if kind == "ddp":
        return (nn.parallel.DistributedDataParallel(net),) * 2
    if kind == "fully_shard":
        mesh = distributed.init_device_mesh("cpu", (2,))
        fully_shard(net[2], mesh=mesh)
        return (fully_shard(net, mesh=mesh),) * 2
    options = {"device_id": cpu, "use_orig_params": kind == "inner"}
    net[2] = FullyShardedDataParallel(net[2], **options)
    outer = FullyShardedDataParallel(net, **options)
    return outer, net if kind == "inner" else outer


def trained(kind, rank, folder):
    """The logits after each epoch, by the model's own call. No folder means no recording."""
    model, shown = wrapped(kind)
    optimizer, logits = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9), []
    recorder = folder and bl.Recorder(folder, (X, Y), head=list(shown.modules())[-1])
    for epoch in (1, 2):
        for rows in torch.arange(rank, 180, 2).view(-1, 3).T:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model.train()(INPUTS[rows]), LABELS[rows]).backward()
            optimizer.step()
        with torch.no_grad():
            logits.append(model.eval()(INPUTS).numpy())
        if recorder and (rank == 0 or kind != "ddp"):
            assert (recorder.record(shown, epoch) is None) == (rank > 0)
    return logits


KINDS = ("ddp", "fully_shard", "wrapper", "inner")


def one_rank(rank, folder):
    from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecision
    from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module

    meeting, patience = f"file://{folder}/meeting", timedelta(seconds=60)
    distributed.init_process_group("gloo", meeting, patience, rank=rank, world_size=2)
    for kind in KINDS:
        logits = trained(kind, rank, folder / kind)
        assert np.array_equal(logits, trained(kind, rank, None)), kind
        np.save(folder / f"{kind}-{rank}.npy", logits)
    lowered = FullyShardedDataParallel(
        network(),
        device_id=torch.device("cpu"),
        mixed_precision=MixedPrecision(torch.bfloat16, buffer_dtype=torch.bfloat16),
    )
    bl.Recorder(folder / "lowered", (X, Y)).record(lowered, 0)
    mesh = distributed.init_device_mesh("cpu", (2,))
    split = parallelize_module(network(), mesh, {"0": ColwiseParallel()})
    recorder, sharded = bl.Recorder(folder / "refused", (X, Y)), wrapped("fully_shard")[0]
    with refused("tensor-parallel"):
        recorder.record(split, 1)
    if rank == 0:
        recording._ARRIVAL = timedelta(seconds=1)
        with refused("call record on every rank"):
            recorder.record(sharded, 1)
    distributed.barrier()
    distributed.destroy_process_group()


@pytest.mark.full
def test_the_run_holds_the_whole_model_and_the_training_is_unchanged(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if Path("/sys/class/net/lo").exists() else "lo0")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    torch.multiprocessing.spawn(one_rank, (tmp_path,), nprocs=2)
    for kind in KINDS:
        run = bl.Run(tmp_path / kind)
        for epoch, expected in enumerate(np.load(tmp_path / f"{kind}-0.npy"), 1):
            stored = run.embedding(epoch)
            np.testing.assert_allclose(stored.logits, expected[stored.indices], atol=1e-5)
            reloaded = bl.load_model(network(), weights=f"{run.path}@{epoch}")
            np.testing.assert_allclose(reloaded.scores(INPUTS.numpy()), expected, atol=1e-5)
        assert (stored.features.shape[1], run.manifest["head"]) == (5, "3")
    stored = bl.Run(tmp_path / "lowered").embedding()
    expected = network().eval()(INPUTS).detach()
    np.testing.assert_allclose(stored.logits, expected[stored.indices], atol=1e-5)
