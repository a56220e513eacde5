"""The faster copy gives the model's own answer, or steps aside and says why."""

import json
import logging
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import refused, self_labelled, small_net, torch_logits
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

import boundarylens as bl
from boundarylens.acceleration import (
    fused_layers,
    inference,
    streams,
    training_layers,
    training_twin,
)
from boundarylens.recomputing import recomputed

NET = small_net()
SAMPLES = self_labelled(NET)
BATCH = SAMPLES.take(range(48))


@pytest.fixture(autouse=True, scope="module")
def always_worth_it():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inference, "_WORTH_FUSING", 0)
        yield


class Block(nn.Module):
    """One of the ways in which people write a residual sum."""

    KINDS = (
        *("plain", "alpha", "in-place activation", "sum into the input", "alias", "shared"),
        *("late read", "twice", "optional"),
    )

    def __init__(self, kind):
        super().__init__()
        self.kind, self.relu = kind, nn.ReLU(inplace=True)
        self.conv, self.skip, self.norm = (
            nn.Conv2d(8, 8, 3, 1, 1),
            nn.Conv2d(8, 8, 1),
            nn.BatchNorm2d(8),
        )
        self.norm.running_mean.normal_(0, 0.3)
        self.norm.running_var.uniform_(0.3, 2)

    def forward(self, x, extra=None):
        match self.kind:
            case "alpha":
                return torch.add(x, self.conv(x), alpha=0.2)
            case "in-place activation":
                skipped = self.skip(x)
                return self.conv(self.relu(x)) + skipped
            case "sum into the input":
                x.add_(self.conv(x.tanh()))
                return x
            case "alias":
                same = x
                x += self.norm(self.conv(x))
                return self.skip(x) * same.tanh()
            case "shared":
                return F.relu(self.conv(F.relu(self.norm(self.conv(x)))) + x)
            case "late read":
                skipped = self.skip(x)
                return (self.conv(x) + skipped).relu() - skipped
            case "twice":
                branch = self.conv(x)
                return branch + branch
            case "optional" if extra is not None:
                return self.skip(x)
        return self.relu(self.norm(self.conv(x)) + x)


class RandomNet(nn.Module):
    """With `rare`, only the brightest few inputs take the last block."""

    def __init__(self, kinds, rare):
        super().__init__()
        self.stem, self.fc, self.rare = nn.Conv2d(3, 8, 3, 1, 1), nn.Linear(8, 5), rare
        self.blocks = nn.Sequential(*map(Block, kinds[:-1]))
        self.last = nn.Sequential(Block(kinds[-1]), nn.Conv2d(8, 8, 1))

    def forward(self, x):
        hidden = self.blocks(self.stem(x))
        if self.rare is None:
            hidden = self.last(hidden)
        elif (bright := x.mean((1, 2, 3)) > self.rare).any():
            hidden[bright] = self.last(hidden[bright])
        return self.fc(hidden.mean((2, 3)))


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(Block.KINDS), min_size=1, max_size=3),
    st.booleans(),
    st.sampled_from([None, -1e4, -1e9, 1e3]),
    st.sampled_from([1, 1e-6, 1e6]),
    st.sampled_from([1, 1e-3, 1e3]),
    st.integers(0, 999),
)
def test_no_network_gets_another_class(kinds, branches, mask, scale, input_scale, seed):
    torch.manual_seed(seed)
    x = input_scale * (torch.randn(300, 3, 6, 6) + 2 * torch.randn(300, 3, 1, 1))
    net = RandomNet(kinds, x.mean((1, 2, 3)).quantile(0.98) if branches else None).eval()
    with torch.no_grad():
        net.fc.weight *= scale
        net.fc.bias.zero_()
        net.fc.bias -= net(x).mean(0)
        net.fc.bias[4] += mask or 0
    anchors, weights = x[:3].numpy()[None], np.random.default_rng(seed).dirichlet([1] * 3, 99)
    fast, plain = bl.load_model(net), bl.load_model(net, accelerate=False)
    for ask in (
        lambda model: model.scores(x.numpy()),
        lambda model: model.blend_scores(anchors, np.zeros(99, int), 3 * weights - 2 / 3),
    ):
        found, expected = ask(fast), ask(plain)
        second, first = np.sort(expected)[:, -2:].T
        clear = first - second > 1e-5 * np.abs(expected[:, :4]).max()
        assert np.array_equal(found.argmax(1)[clear], expected.argmax(1)[clear])
    assert plain.engine == "original"
    assert fast.engine == "fused" or "optional" in kinds or input_scale != 1 or mask == 1e3


@pytest.mark.parametrize("kind", Block.KINDS[:-1])
def test_fusion_is_right_without_the_checks(kind):
    torch.manual_seed(0)
    net, x = RandomNet([kind, kind], None).eval(), torch.randn(4, 3, 6, 6)
    with torch.no_grad():
        torch.testing.assert_close(inference.fused_copy(net, "fc")(x), net(x), atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["resnet20", "resnet18", "preact-resnet18", "vgg11", "dla", "vit"])
def test_the_zoo_is_fused_and_gives_the_same_features(name):
    net = bl.build_network(name, (3, 8, 8), 4, width=128 if name == "vit" else 4)
    net(torch.tensor(BATCH))  # so that batch norm has statistics to fold
    classifier = bl.load_model(net.eval(), device="cpu").bind(SAMPLES)
    features, logits = classifier.features(BATCH)
    assert classifier.engine == "fused"
    np.testing.assert_allclose(logits, torch_logits(net, BATCH), atol=1e-4)
    np.testing.assert_allclose(classifier.head(features), logits, atol=1e-4)


@pytest.mark.parametrize("name", ["resnet20", "preact-resnet18", "fc"])
def test_only_the_anchors_pass_through_the_first_layer(name):
    net = bl.build_network(name, (3, 8, 8), 4, width=128 if name == "fc" else 4).eval()
    classifier = bl.load_model(net, mean=0.4, std=0.3, device="cpu").bind(SAMPLES)
    weights = np.random.default_rng(0).dirichlet([1, 1, 1], 40) * 2 - 1 / 3
    anchors, groups = BATCH[:6].reshape(2, 3, 3, 8, 8), np.arange(40) // 25
    points = np.einsum("na,nachw->nchw", weights, anchors[groups]).astype("f4")
    expected, seen = torch_logits(net, (points - 0.4) / 0.3), []
    classifier.scores(BATCH)
    classifier._accelerator.halves[0].register_forward_hook(lambda _, x, __: seen.append(len(x[0])))
    np.testing.assert_allclose(
        classifier.blend_scores(anchors, groups, weights), expected, atol=1e-5
    )
    assert seen == [6]


def spoil_the_copy(monkeypatch, change):
    class Spoilt(nn.Module):
        def __init__(self, net, _):
            super().__init__()
            self.net = net

        def forward(self, x):
            return change(self.net(x), x)

    monkeypatch.setattr(inference, "fused_copy", Spoilt)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda z, _: z * torch.tensor([1, 1.02, 1, 1]), "gave other scores"),
        (lambda z, _: z @ z, "faster copy failed"),
    ],
)
def test_a_wrong_copy_is_dropped_although_a_class_is_masked(change, reason, monkeypatch, caplog):
    spoil_the_copy(monkeypatch, change)
    net = small_net()
    net.fc.bias.data[3] = -1e4
    with caplog.at_level(logging.INFO, "boundarylens"):
        assert np.array_equal(bl.load_model(net).scores(BATCH), torch_logits(net, BATCH))
    assert reason in caplog.text


def test_a_direct_call_is_refused_once_earlier_answers_are_in_doubt(monkeypatch):
    spoil_the_copy(monkeypatch, lambda z, x: z.flip(1) if x.mean() > 1 else z)
    classifier, bright = bl.load_model(NET), np.tile(BATCH + 1, (25, 1, 1, 1))
    with classifier.active(BATCH, 2000):
        classifier.scores(BATCH)
        assert classifier.engine == "fused"
        with refused("failed a check after it had given answers"):
            classifier.scores(bright)
    np.testing.assert_allclose(classifier.scores(bright), torch_logits(NET, bright), atol=1e-5)
    assert classifier.engine == "original"


@pytest.mark.parametrize("job", ["embed", "analyze", "cached"])
def test_all_that_a_failed_copy_answered_is_computed_again(job, monkeypatch, tmp_path):
    """It errs unseen on one early sample, and on every bright one, which come much later."""
    net = nn.Linear(2, 2, bias=False)
    nn.init.eye_(net.weight)
    x = (
        np.tile(np.float32([[3, 1], [1, 3]]), (3000, 1))
        + np.linspace(0, 1, 6000, dtype="f4")[:, None]
    )
    x[1001], x[5000:] = (0.5, 2), x[5000:] + 9

    def spoilt(z, x):
        return torch.where((x[:, :1] == 0.5) | (x[:, :1] > 8), z.flip(1), z)

    spoil_the_copy(monkeypatch, spoilt)
    samples = bl.Samples(x, x.argmax(1))
    model = bl.load_model(net, cache=tmp_path if job == "cached" else None)
    if job == "analyze":
        splits = samples.subset(slice(5000)), samples.subset(slice(5000, None))
        found = bl.analyze(model, splits, effort="quick").to_dict()["accuracy"]
        assert (found["train"], found["test"]) == (1, 1)
    else:
        found = bl.embed(model, samples)
        assert found.accuracy == 1 and found.engine == "original"
    if job == "cached":
        assert bl.embed(bl.load_model(net, cache=tmp_path), samples).accuracy == 1


def test_a_near_tie_is_the_models_to_decide(monkeypatch):
    spoil_the_copy(monkeypatch, lambda z, _: z + torch.tensor([0, 1e-4]))
    net = nn.Linear(2, 2, bias=False)
    nn.init.eye_(net.weight)
    x = np.float32([[3, 1]] * 50 + [[1.00005, 1]])
    classifier = bl.load_model(net, output="logits")
    assert not classifier.scores(x).argmax(1).any() and classifier.engine == "fused"


@pytest.mark.parametrize(("error", "engine"), [(1e-4, "fused"), (0.1, "original")])
def test_points_along_a_boundary_do_not_make_rounding_look_like_a_fault(error, engine, monkeypatch):
    spoil_the_copy(monkeypatch, lambda z, _: z + torch.tensor([0, error]) * (z[:, :1] < 2))
    net = nn.Linear(2, 2, bias=False)
    nn.init.eye_(net.weight)
    classifier = bl.load_model(net, output="logits")
    clear, close = np.float32([[3, 1]] * 20), np.float32([[1.002, 1]] * 1100)

    @recomputed
    def asked():
        with classifier.active(clear, 2000):
            return classifier.scores(clear), classifier.scores(close)

    assert not asked()[1].argmax(1).any()
    assert classifier.engine == engine


def test_each_call_to_a_heavy_model_is_still_checked(monkeypatch):
    spoil_the_copy(monkeypatch, lambda z, x: z.flip(1) if x.mean() > 1 else z)
    monkeypatch.setattr(inference, "_CHECKED_WORK", 1)
    classifier = bl.load_model(NET)
    classifier.scores(BATCH)
    assert classifier.engine == "fused"
    np.testing.assert_allclose(
        classifier.scores(BATCH + 1), torch_logits(NET, BATCH + 1), atol=1e-5
    )


@given(st.integers(1, 900), st.integers(1, 9), st.integers(2, 5), st.sampled_from([1, 1e10, 1e13]))
def test_the_cores_share_all_the_rows_evenly(count, size, cores, work):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: cores)
        rounds = streams.in_rounds(streams.shared_batches(np.arange(count), size), size * work)
    pieces = [piece for turn in rounds for piece in turn]
    assert bool(rounds) == (count > size * (cores - 1))
    if rounds:
        assert np.array_equal(np.concatenate(pieces), np.arange(count))
        assert all(0 < len(piece) <= size for piece in pieces)
        assert size == 1 or not any(len(turn) % cores for turn in rounds)
        assert work < 1e13 or max(map(len, rounds)) == cores


def test_each_result_says_which_ran_and_each_switch_works(monkeypatch, caplog):
    def engines(model):
        planes = bl.sample_planes(SAMPLES, 2)
        return {
            bl.embed(model, SAMPLES).engine,
            bl.plane_map(model, planes[0], resolution=9).engine,
            *bl.fragmentation(model, planes, resolution=9).engines,
            *bl.margin(model, SAMPLES, count=2).engines,
            *bl.compare([model, model], SAMPLES, precision=0.2).engines,
        }

    assert engines(NET) == {"fused"}
    with caplog.at_level(logging.INFO, "boundarylens"):
        assert engines(bl.load_model(NET, accelerate=False)) == {"original"}
    assert "switched off" in caplog.text
    monkeypatch.setenv("BOUNDARYLENS_ACCELERATE", "0")
    assert engines(NET) == {"original"}


def test_the_flag_holds_for_one_command(runs, cli):
    command = "compare", *(run.path for run in runs), "--precision", 0.2, "--json"
    assert json.loads(cli(*command, "--no-accelerate")[1])["engines"] == ["original"] * 2
    assert json.loads(cli(*command)[1])["engines"] == ["fused"] * 2


def test_a_hook_added_later_is_honoured_and_a_small_job_is_not_fused(monkeypatch):
    net = small_net()
    classifier = bl.load_model(net)
    classifier.scores(BATCH)
    net.branch.register_forward_hook(lambda *args: 2 * args[2])
    assert np.array_equal(classifier.scores(BATCH), torch_logits(net, BATCH))
    monkeypatch.setattr(inference, "_WORTH_FUSING", 1e10)
    assert bl.embed(NET, SAMPLES).engine == "original"


@pytest.mark.parametrize("fault", [None, "logits", "gradients", "off"])
def test_the_training_layers_are_checked_against_torch(fault, monkeypatch, caplog):
    def convolve(layer, x):
        result = layer(x)
        return result + 0.1 * result**2 if fault == "logits" else 2 * result - result.detach()

    if fault in ("logits", "gradients"):
        monkeypatch.setattr(training_layers, "_convolve", convolve)
    net, state = bl.build_network("resnet20", (3, 8, 8), 4, width=4), torch.get_rng_state()
    with caplog.at_level(logging.INFO, "boundarylens"):
        twin = training_twin(net, torch.tensor(BATCH), wanted=fault != "off")
    assert (twin is net) == bool(fault) == ("torch's own layers" in caplog.text)
    assert torch.equal(state, torch.get_rng_state()) and net.bn1.num_batches_tracked == 0


def test_the_library_leaves_the_allocator_alone():
    script = """
import ctypes, numpy as np, boundarylens as bl
from boundarylens.acceleration import inference
asked, find = [], ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda library, name: (asked.append(name), find(library, name))[1]
inference._WORTH_FUSING = 0
model = bl.load_model(bl.build_network("resnet20", (3, 8, 8), width=4))
model.scores(np.random.rand(99, 3, 8, 8))
assert model.engine == "fused" and "mallopt" not in asked
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def wide_net():
    """Channels that fill the kernels' vectors, with each kind of fused convolution."""
    torch.manual_seed(0)
    net = bl.build_network("resnet20", (3, 16, 16), classes=5)
    pointwise = nn.Sequential(nn.Conv2d(3, 32, 3, 1, 1), nn.Conv2d(32, 64, 1), nn.ReLU())
    return nn.Sequential(pointwise, nn.Conv2d(64, 3, 1), net).eval()


def gradients_of(net, **options):
    batch = np.random.default_rng(0).random((40, 3, 16, 16), np.float32)
    model = bl.load_model(net, device="cpu", **options)
    return model.gradients(batch, np.tile([[0, 3]], (40, 1))), model


@pytest.mark.parametrize("kind", [None, *Block.KINDS])
def test_the_copys_gradients_are_the_networks_own(kind, monkeypatch):
    torch.manual_seed(1)
    net, calls = RandomNet([kind, "plain"], None).eval() if kind else wide_net(), []
    usual = fused_layers.FusedConvolution.backward
    monkeypatch.setattr(
        fused_layers.FusedConvolution, "backward", lambda *a: calls.append(a) or usual(*a)
    )
    (found, model), expected = gradients_of(net), gradients_of(net, accelerate=False)[0]
    assert model.engine == "fused" and (found is None) == (expected is None)
    if expected is not None:
        np.testing.assert_allclose(found[0], expected[0], atol=1e-4)
        errors = np.linalg.norm((found[1] - expected[1]).reshape(40, -1), axis=1)
        assert np.median(errors) < 1e-4 * np.linalg.norm(expected[1][0])
    assert kind or max(len(gradient) for _, gradient, _ in calls) > 4


def test_wrong_gradients_of_the_copy_are_not_used(monkeypatch):
    usual, net = fused_layers.FusedConvolution.backward, wide_net()
    monkeypatch.setattr(fused_layers.FusedConvolution, "backward", lambda *a: 1.1 * usual(*a))
    found, expected = gradients_of(net)[0], gradients_of(net, accelerate=False)[0]
    np.testing.assert_allclose(found[1], expected[1], atol=1e-7)
