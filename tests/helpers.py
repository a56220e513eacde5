"""Small models and data with known answers, and the checks that several files share."""

import base64
import gzip
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import boundarylens as bl


def refused(match):
    return pytest.raises(bl.BoundaryLensError, match=match)


def blobs(classes=3, width=6, count=60, spread=1.0, seed=0):
    """Gaussian classes, and the linear head that is best for them."""
    rng = np.random.default_rng(seed)
    centres = 2 * np.random.default_rng(1).normal(size=(classes, width))
    labels = np.repeat(np.arange(classes), count)
    inputs = centres[labels] + spread * rng.normal(size=(len(labels), width))
    return inputs.astype(np.float32), labels, centres, -0.5 * (centres**2).sum(axis=1)


def blob_embedding(names=None, **options):
    features, labels, weight, bias = blobs(**options)
    return bl.Embedding(features, features @ weight.T + bias, labels, names, head=(weight, bias))


def linear_model(weight, bias):
    return lambda batch: batch.reshape(len(batch), -1) @ weight.T + bias


class SmallNet(nn.Module):
    """Has what must be put back: batch norm, dropout and a residual sum."""

    def __init__(self, classes=4):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 6, 3, padding=1), nn.BatchNorm2d(6), nn.ReLU())
        self.branch = nn.Conv2d(6, 6, 3, padding=1)
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(384, 12), nn.Tanh(), nn.Dropout(0.2))
        self.fc = nn.Linear(12, classes)

    def features(self, x):
        x = self.stem(x)
        return self.body(torch.relu(self.branch(x) + x))

    def forward(self, x):
        return self.fc(self.features(x))


def small_net(classes=4, seed=0):
    torch.manual_seed(seed)
    net = SmallNet(classes)
    with torch.no_grad():
        net.stem[1].running_mean.normal_(0, 0.1)
        net.stem[1].running_var.uniform_(0.01, 0.03)
        net.fc.bias.zero_()
        net.fc.weight.mul_(4)
    return net.eval()


def images(count=48, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, 3, 8, 8), dtype=np.uint8)


def torch_logits(net, batch):
    with torch.no_grad():
        return net(torch.tensor(batch)).numpy()


def self_labelled(net, count=48):
    """Images labelled by the network itself, so that it is right on all of them."""
    pixels = images(count)
    logits = torch_logits(net, pixels / np.float32(255))
    labels = logits.argmax(1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)
    return bl.Samples(pixels, labels)


def plain_grid(predict, anchors, resolution, padding=0.1):
    """The plane's definition, followed word for word."""
    x1, x2, x3 = (anchor.astype(np.float64).ravel() for anchor in anchors)
    u = (x2 - x1) / np.linalg.norm(x2 - x1)
    v = (x3 - x1) - (x3 - x1) @ u * u
    v /= np.linalg.norm(v)
    axes = []
    for direction in (u, v):
        along = [(x - x1) @ direction for x in (x1, x2, x3)]
        margin = padding * (max(along) - min(along))
        axes.append(np.linspace(min(along) - margin, max(along) + margin, resolution))
    points = np.array([x1 + a * u + b * v for b in axes[1] for a in axes[0]])
    batch = points.reshape(-1, *anchors[0].shape).astype(anchors[0].dtype)
    return axes, predict(batch).reshape(resolution, resolution)


def check_contract(model, samples, predict, *, embedding, agreement=1.0, planes=True):
    """What every adapter must do. `predict` is the real library's answer, as class indices."""
    classifier = bl.load_model(model).bind(samples)
    batch = samples.take(range(len(samples)))
    found = bl.embed(classifier, samples)
    assert np.mean(found.predictions == predict(batch)) >= agreement
    assert classifier.output in ("logits", "probabilities", "labels")
    one = classifier.scores(batch[:1])
    assert len(one) == 1
    assert (one if one.ndim == 1 else one.argmax(1))[0] == found.predictions[0]
    assert (found.features is not None) == embedding
    pair = bl.interference(found).pairs[0]
    if embedding:
        assert np.mean(found.head(found.features).argmax(1) == found.predictions) >= agreement
        assert 0 <= bl.pair_map(found, *pair, resolution=10).fidelity <= 1
    else:
        with refused("embedding"):
            bl.pair_map(found, *pair)
    if planes:
        plane = bl.sample_planes(samples, 1)[0]
        grid = bl.plane_map(classifier, plane, resolution=9, exact=True)
        assert np.mean(grid.labels == plain_grid(predict, plane.anchors, 9)[1]) >= agreement
        assert (grid.confidence is None) == (classifier.output == "labels")
    check_gradients(classifier, batch[:6])
    return classifier


def check_gradients(classifier, batch):
    """A model has none, or its gradients predict the effect of a small step along them."""
    pairs = np.tile([0, 1], (len(batch), 1))
    found = classifier.gradients(batch, pairs)
    is_torch = hasattr(classifier, "module") and not classifier.takes_tokens
    assert (found is not None) == (is_torch and classifier.output != "labels")
    if found and not classifier.half_precision:
        scores, gradients = found
        np.testing.assert_allclose(scores, classifier.scores(batch), atol=1e-3)
        sizes = np.linalg.norm(gradients.reshape(len(batch), -1), axis=1)
        step = (1e-3 * gradients.T / sizes).T.astype(batch.dtype)
        ahead, behind = (np.diff(classifier.scores(batch + s)[:, :2])[:, 0] for s in (step, -step))
        np.testing.assert_allclose((ahead - behind) / 2e-3, sizes, rtol=0.1)


def page_text(path):
    """With its packed data and its embedded CSV files."""
    text = Path(path).read_text("utf-8")
    blocks = re.findall(r"(?<![\w+/])H4sI[\w+/=]{99,}", text)
    packed = (gzip.decompress(base64.b64decode(each)) for each in blocks)
    tables = map(base64.b64decode, re.findall(r"text/csv;base64,([\w+/=]+)", text))
    return text + b"".join([*packed, *tables]).decode("latin-1")
