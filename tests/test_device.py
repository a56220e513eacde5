"""Work on a device agrees with plain torch on the CPU, and how much faster than a plain loop it is.

`make test-gpu` names CUDA as the device, and otherwise it is the CPU. This file stands alone, since
a machine with a GPU may lack what the other tests need. The speeds are printed, and never judged.
"""

import copy
import os
import time

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import boundarylens as bl
from boundarylens.planes.plane import blend_weights

DEVICE = os.environ.get("BOUNDARYLENS_TEST_DEVICE", "cpu")
ON_GPU = DEVICE != "cpu"
SIDE, PLANES, WIDTH = (200, 20, 32) if ON_GPU else (101, 3, 16)
MEAN, STD = 0.29, 0.35


@pytest.fixture(autouse=True, scope="module")
def device_is_there():
    assert not ON_GPU or torch.cuda.is_available(), "torch finds no CUDA device"


@pytest.fixture(scope="module")
def data():
    whole = bl.load_data("fashion-mnist-sample")
    return whole if ON_GPU else bl.Dataset(whole.train.subset(slice(1500)), whole.test)


def untrained():
    torch.manual_seed(0)
    return bl.build_network("cnn", (1, 28, 28), classes=10, width=WIDTH)


def plainly_trained(data, device, epochs):
    net = untrained().to(device)
    inputs, labels = torch.tensor(data.train.take(range(len(data.train)))), data.train.labels
    rows = torch.utils.data.TensorDataset(inputs, torch.tensor(labels))
    optimizer = torch.optim.SGD(net.parameters(), 0.05, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        for batch, given in torch.utils.data.DataLoader(rows, 50, shuffle=True):
            optimizer.zero_grad()
            F.cross_entropy(net((batch.to(device) - MEAN) / STD), given.to(device)).backward()
            optimizer.step()
        schedule.step()
    return net.cpu().eval()


@pytest.fixture(scope="module")
def net(data, device_is_there):
    return plainly_trained(data, "cpu", 2)


@pytest.fixture(scope="module")
def model(net):
    return bl.load_model(net, mean=MEAN, std=STD, device=DEVICE)


@torch.no_grad()
def plain_logits(net, inputs, device):
    own = copy.deepcopy(net).to(device)
    batches = torch.as_tensor(inputs).split(256)
    return torch.cat([own((each.to(device) - MEAN) / STD).cpu() for each in batches]).numpy()


def plain_grid(net, plane, side, device):
    up, across = np.divmod(np.arange(side**2), side)
    weights = blend_weights(plane.shape, plane.padding, across / (side - 1), up / (side - 1))
    points = np.tensordot(weights.astype(np.float32), plane.anchors, 1)
    return plain_logits(net, points, device).argmax(axis=1).reshape(side, side)


def raced(title, ours, plain):
    """Our result, and the plain loop's on the CPU. On a GPU a first call takes the set-up."""
    seconds, found = [], []
    for work in (ours, lambda: plain(DEVICE)):
        if ON_GPU:
            work()
        start = time.perf_counter()
        found.append(work())  # each returns arrays, and so has waited for the device
        seconds.append(time.perf_counter() - start)
    print(f"\n{title} on {DEVICE}: {seconds[0]:.3f} s, the plain loop {seconds[1]:.3f} s")
    return found[0], plain("cpu") if ON_GPU else found[1]


def test_embeddings(net, model, data):
    inputs = data.test.take(range(len(data.test)))
    found, logits = raced(
        "embed", lambda: bl.embed(model, data.test), lambda d: plain_logits(net, inputs, d)
    )
    assert found.binding and model.bind(data.test).device.startswith(DEVICE)
    assert next(net.parameters()).is_cpu
    np.testing.assert_allclose(found.logits, logits, atol=1e-3)
    with torch.no_grad():
        features = net.features((torch.tensor(inputs) - MEAN) / STD).mean((2, 3))
    np.testing.assert_allclose(found.features, features, atol=1e-3)


def test_a_plane(net, model, data):
    plane = bl.sample_planes(data.test, 1, kind="distinct")[0]
    found, labels = raced(
        "a plane",
        lambda: bl.plane_map(model, plane, resolution=SIDE),
        lambda device: plain_grid(net, plane, SIDE, device),
    )
    assert len(np.unique(labels)) > 1 and np.mean(found.labels == labels) > 0.999
    exact = bl.plane_map(model, plane, resolution=30, exact=True)
    assert np.mean(exact.labels == plain_grid(net, plane, 30, "cpu")) > 0.998


def test_scores(net, model, data):
    planes, other = bl.sample_planes(data.test, PLANES), plainly_trained(data, "cpu", 1)
    rival = bl.load_model(other, mean=MEAN, std=STD, device=DEVICE)

    def plain(device):
        grids = [[plain_grid(each, p, 50, device) for p in planes] for each in (net, other)]
        return np.mean(np.equal(*grids), axis=(1, 2))

    found, shares = raced("a score", lambda: bl.reproducibility(model, rival, planes), plain)
    np.testing.assert_allclose(found.values, shares, atol=0.003)
    on_cpu = bl.load_model(net, mean=MEAN, std=STD, device="cpu", accelerate=False)
    for score in (
        lambda each: bl.fragmentation(each, planes),
        lambda each: bl.margin(each, data.test, count=20),
    ):
        assert score(model).value == pytest.approx(score(on_cpu).value, rel=0.03)


def test_gradients(net, model, data):
    inputs, pairs = data.test.take(range(512)), np.tile([[0, 6]], (512, 1))

    def plain(device):
        own, found = copy.deepcopy(net).to(device), []
        for batch in torch.tensor(inputs).split(256):
            logits = own(((points := batch.to(device).requires_grad_()) - MEAN) / STD)
            found += torch.autograd.grad((logits[:, 6] - logits[:, 0]).sum(), points)
        return torch.cat(found).cpu().numpy()

    found, expected = raced("gradients", lambda: model.gradients(inputs, pairs)[1], plain)
    errors, sizes = (
        np.linalg.norm(e.reshape(512, -1), axis=1) for e in (found - expected, expected)
    )
    assert np.quantile(errors / sizes, 0.95) < 1e-3  # rounding flips a ReLU here and there
    nearest = bl.nearest_boundary(model, data.test.subset(slice(4)), steps=20)
    assert nearest.found.all() and nearest.gradients
    assert (plain_logits(net, nearest.points, "cpu").argmax(axis=1) == nearest.target).all()


def test_recording(net, data, tmp_path):
    placed, folders = copy.deepcopy(net).to(DEVICE).train(), iter(range(9))
    inputs = data.test.take(range(len(data.test)))

    def recorded():
        folder = tmp_path / str(next(folders))
        with bl.Recorder(folder, data, mean=MEAN, std=STD) as recorder:
            checkpoint = recorder.record(placed, 1)
        return recorder.run.embedding(checkpoint, "test")

    def plain(device):
        plain_logits(net, data.train.take(range(len(data.train))), device)
        return plain_logits(net, inputs, device)

    found, logits = raced("recording", recorded, plain)
    np.testing.assert_allclose(found.logits, logits[found.indices], atol=0.02)
    assert placed.training and next(placed.parameters()).device.type == DEVICE


def test_training(data, tmp_path):
    settings = {"model": "cnn", "width": WIDTH, "epochs": 4, "batch_size": 50, "lr": 0.05}
    recipe = bl.Recipe(**settings, schedule="cosine", mean=[MEAN], std=[STD], device=DEVICE)
    folders, inputs = iter(range(9)), data.test.take(range(len(data.test)))
    run, trained = raced(
        "training",
        lambda: bl.train(recipe, tmp_path / str(next(folders)), data=data),
        lambda device: plainly_trained(data, device, 4),
    )
    accuracy = np.mean(plain_logits(trained, inputs, "cpu").argmax(axis=1) == data.test.labels)
    on_cpu = bl.embed(bl.load_model(run, device="cpu"), data.test).accuracy
    assert accuracy > 0.7 and on_cpu == pytest.approx(accuracy, abs=0.04)
    assert run.checkpoints[-1].test_accuracy == pytest.approx(on_cpu, abs=0.03)
