"""Every kind of model gives its own answers, and is left as it was."""

import copy
import random
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import (
    SmallNet,
    check_contract,
    check_gradients,
    refused,
    self_labelled,
    small_net,
    torch_logits,
)
from torch import nn
from torch.nn import functional as F

import boundarylens as bl
from boundarylens.acceleration import inference
from boundarylens.models import torch_state

NET = small_net()
SAMPLES = self_labelled(NET)
BATCH = SAMPLES.take(range(48))
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def predict(batch):
    return torch_logits(NET, batch).argmax(1)


class Wrapped(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.net, self.call = copy.deepcopy(NET), forward

    def forward(self, x):
        return self.call(self.net, x)


def conv_head(_):
    head = nn.Conv2d(12, 4, 1)
    head.load_state_dict({"weight": NET.fc.weight[..., None, None], "bias": NET.fc.bias})
    return nn.Sequential(
        Wrapped(lambda net, x: net.features(x)[..., None, None].repeat(1, 1, 2, 2)),
        head,
        nn.AdaptiveAvgPool2d(1),
    )


def saved(save, name):
    def source(folder):
        save(folder / name)
        return folder / name

    return source


def export(path, **options):
    torch.export.save(torch.export.export(NET, (torch.tensor(BATCH[:5]),), **options), path)


WITH_EMBEDDING = {
    "module": lambda _: NET,
    "compiled": lambda _: torch.compile(NET, backend="eager"),
    "data parallel": lambda _: nn.DataParallel(NET),
    "tuple": lambda _: Wrapped(lambda net, x: (net(x), x)),
    "features first": lambda _: Wrapped(lambda net, x: (net.features(x), net(x))),
    "probabilities first": lambda _: Wrapped(lambda n, x: [n(x).softmax(1), n(x), n(x).argmax(1)]),
    "dict of other names": lambda _: Wrapped(lambda n, x: {"out": n.features(x), "z": {"y": n(x)}}),
    "temperature": lambda _: Wrapped(lambda net, x: net(x) / 2.5),
    "temperature and softmax": lambda _: Wrapped(lambda net, x: (net(x) * 7).softmax(1)),
    "a sigmoid for each class": lambda _: Wrapped(lambda net, x: net(x).sigmoid()),
    "loss first": lambda _: Wrapped(lambda net, x: (x.mean(), net(x))),
    "dict": lambda _: Wrapped(lambda net, x: {"aux": x, "logits": net(x)}),
    "object": lambda _: Wrapped(lambda net, x: SimpleNamespace(logits=net(x))),
    "softmax": lambda _: Wrapped(lambda net, x: net(x).softmax(1)),
    "log softmax": lambda _: Wrapped(lambda net, x: net(x).log_softmax(1)),
    "squeezed": lambda _: Wrapped(lambda net, x: net(x).squeeze()),
    "functional head": lambda _: Wrapped(
        lambda n, x: F.linear(n.features(x), n.fc.weight, n.fc.bias)
    ),
    "auxiliary head after": lambda _: bl.load_model(
        Wrapped(lambda n, x: (n(x), n.fc(n.features(x.flip(3))))), scores=0
    ),
    "1 x 1 convolution": conv_head,
    "float64": lambda _: copy.deepcopy(NET).double(),
    "scripted": saved(lambda path: torch.jit.script(NET).save(path), "scripted.pt"),
    "traced": saved(lambda path: torch.jit.trace(NET, torch.tensor(BATCH)).save(path), "traced.pt"),
    "export, fixed batch": saved(export, "fixed.pt2"),
    "export": saved(
        lambda path: export(path, dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)), "any.pt2"
    ),
}
WITHOUT_EMBEDDING = {
    "logits function": lambda b: torch_logits(NET, b),
    "probabilities function": lambda b: torch.tensor(torch_logits(NET, b)).softmax(1),
    "labels function": lambda b: predict(b).tolist(),
    "module without a head": Wrapped(lambda net, x: net(x) ** 3),
    "module of labels": Wrapped(lambda net, x: net(x).argmax(1)),
}


@pytest.mark.parametrize("kind", WITH_EMBEDDING)
def test_contract_with_an_embedding(kind, tmp_path):
    classifier = check_contract(WITH_EMBEDDING[kind](tmp_path), SAMPLES, predict, embedding=True)
    np.testing.assert_allclose(
        classifier.features(BATCH)[0], torch_logits(NET.features, BATCH), atol=1e-4
    )


@pytest.mark.parametrize("kind", WITHOUT_EMBEDDING)
def test_contract_without_an_embedding(kind):
    classifier = check_contract(WITHOUT_EMBEDDING[kind], SAMPLES, predict, embedding=False)
    assert classifier.output == next(
        (o for o in ("labels", "probabilities") if o in kind), "logits"
    )


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision(dtype):
    halved = copy.deepcopy(NET).to(getattr(torch, dtype))
    for model in (halved, bl.load_model(NET, dtype=dtype)):
        embedding = bl.embed(
            check_contract(model, SAMPLES, predict, embedding=True, agreement=0.9), SAMPLES
        )
        assert bl.spectrum(embedding, *bl.interference(embedding).pairs[0]).rank is None
    assert NET.fc.weight.dtype == torch.float32


@pytest.mark.parametrize("finish", [lambda z: z, lambda z: z[:, 0], torch.sigmoid])
def test_one_logit_for_two_classes(finish):
    net, model = small_net(1), Wrapped(lambda inner, x: finish(inner(x)))
    net.fc.bias.data -= np.median(torch_logits(net, BATCH))
    model.net = net
    check_contract(
        model, self_labelled(net), lambda b: torch_logits(net, b)[:, 0] > 0, embedding=True
    )


def test_an_mlp_head_by_name_or_as_the_layer():
    net = nn.Sequential(
        Wrapped(lambda n, x: n.body[0](torch.relu(n.branch(n.stem(x)) + n.stem(x))))
    )
    net.add_module("mlp", nn.Sequential(*copy.deepcopy(NET).body[1:], copy.deepcopy(NET.fc)))
    assert bl.embed(net, SAMPLES).features.shape[1] == 12
    for head in ("mlp", net.mlp):
        classifier = check_contract(bl.load_model(net, head=head), SAMPLES, predict, embedding=True)
        assert bl.embed(classifier, SAMPLES).features.shape[1] == 384
    with refused("does not reproduce"):
        bl.embed(bl.load_model(net, head="mlp.0"), SAMPLES)
    with refused("unknown head 'mpl'"):
        bl.load_model(net, head="mpl")


def test_mean_std_and_transform_apply_in_order():
    options = {"mean": [0.1, 0.2, 0.3], "std": 0.5, "transform": lambda x: x**2}
    expected = torch_logits(NET, (BATCH**2 - np.float32([0.1, 0.2, 0.3])[:, None, None]) / 0.5)
    for source in (NET, lambda b: torch_logits(NET, b)):
        np.testing.assert_allclose(
            bl.load_model(source, **options).scores(BATCH), expected, atol=1e-4
        )


def test_token_ids_get_the_embedding_view_and_a_reason_for_no_planes():
    net = nn.Sequential(nn.EmbeddingBag(50, 8), nn.Linear(8, 3))
    ids = np.random.default_rng(0).integers(0, 50, (60, 7))
    samples = bl.Samples(ids, torch_logits(net, ids).argmax(1))
    check_contract(
        net, samples, lambda b: torch_logits(net, b).argmax(1), embedding=True, planes=False
    )
    with refused("token ids"):
        bl.fragmentation(net, bl.sample_planes(samples, 2))


def test_the_users_model_is_left_as_it_was(monkeypatch):
    monkeypatch.setattr(inference, "_WORTH_FUSING", 0)
    net = small_net().train()
    net.stem[1].eval()
    net.fc.bias.requires_grad_(False)

    def state():
        parts = [
            (m.training, dict(m._forward_hooks), dict(m._forward_pre_hooks), type(m))
            for m in net.modules()
        ]
        weights = [
            (k, v.tolist(), v.stride(), v.requires_grad)
            for k, v in net.state_dict(keep_vars=True).items()
        ]
        generators = (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            random.getstate(),
        )
        return parts, weights, generators, torch.is_grad_enabled(), torch.get_num_threads()

    before = state()
    bl.analyze(net, SAMPLES, effort="quick")
    bl.load_model(net, weights=copy.deepcopy(SmallNet.state_dict(NET)) | {"fc.bias": torch.ones(4)})
    with refused(r"shape \(3, 9, 9\)"):
        bl.embed(net, bl.Samples(np.zeros((4, 3, 9, 9)), [0, 1, 2, 3]))
    assert state() == before


@pytest.mark.parametrize("change", ["swap rows", "swap columns", "one bit", "replace"])
def test_a_loaded_model_follows_its_weights(change, monkeypatch):
    monkeypatch.setattr(inference, "_WORTH_FUSING", 0)
    net = small_net()
    classifier = bl.load_model(net)
    before, weight = classifier.scores(BATCH), net.fc.weight.data
    if change == "swap rows":  # keeps every sum and norm
        weight.copy_(weight[[1, 0, 2, 3]])
    elif change == "swap columns":
        net.branch.weight.data = net.branch.weight.data.flip(1)
    elif change == "one bit":
        weight[0, 0] *= -1
    else:
        net.fc = nn.Linear(12, 4)
    features, logits = classifier.features(BATCH)
    assert classifier.engine == "fused" and np.abs(logits - before).max() > 0.01
    np.testing.assert_allclose(
        [logits, classifier.bind(SAMPLES).head(features)], [torch_logits(net, BATCH)] * 2, atol=1e-4
    )


@pytest.mark.parametrize("shared", ["classifier", "module", "backbone"])
def test_threads_leave_a_model_as_they_found_it(shared):
    net = small_net().train()
    net.stem.register_forward_pre_hook(lambda *_: time.sleep(0.01))  # so that the calls overlap
    before, other = copy.deepcopy(net.state_dict()), small_net().train()
    other.stem = net.stem
    loaded = bl.load_model(net)
    models = {"classifier": [loaded] * 3, "module": [net] * 3, "backbone": [net, other, net]}
    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(lambda model: bl.embed(model, SAMPLES), models[shared]))
    assert all(torch.equal(value, before[key]) for key, value in net.state_dict().items())
    assert all(part.training for part in net.modules())
    for each in found:
        np.testing.assert_allclose(each.logits, torch_logits(NET, BATCH), atol=1e-5)


def test_a_masked_class_does_not_pass_off_a_wrong_layer_as_the_head():
    def forward(net, x):
        features = net.features(x)
        return net.fc(features) + features[:, :4] ** 2

    net = Wrapped(forward)
    net.net.fc.bias.data[3] = -1e4
    assert bl.load_model(net).features(BATCH)[0] is None
    net.call = SmallNet.forward
    assert bl.load_model(net).features(BATCH)[0].shape == (48, 12)


def test_only_a_failure_of_the_model_is_put_down_to_it(monkeypatch):
    with refused("failed on inputs of shape.*division by zero"):
        bl.embed(Wrapped(lambda *_: 1 / 0), SAMPLES)
    monkeypatch.setattr("boundarylens.models.heads._verified", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bl.embed(NET, SAMPLES)


def test_a_model_whose_graph_is_cut_has_no_gradients():
    classifier = bl.load_model(Wrapped(lambda net, x: net(x.detach())))
    assert classifier.gradients(BATCH, np.tile([0, 1], (48, 1))) is None
    with torch.inference_mode():
        check_gradients(bl.load_model(NET), BATCH)
    assert all(weight.grad is None for weight in NET.parameters())


def test_a_distilled_models_two_heads_are_one_embedding():
    net = Wrapped(lambda n, x: (n(x) + n.teacher(n.features(x).flip(1))) / 2)
    net.net.teacher = nn.Linear(12, 4)
    model = check_contract(
        net.eval(), SAMPLES, lambda b: torch_logits(net, b).argmax(1), embedding=True
    )
    assert model.features(BATCH)[0].shape == (48, 24)


@pytest.mark.parametrize("pack", [tuple, lambda two: dict(zip("ab", two))], ids=["tuple", "dict"])
def test_outputs_that_could_each_be_the_scores_are_not_chosen_in_silence(pack):
    net = Wrapped(lambda n, x: pack([-n(x), n(x)]))
    with refused("scores="):
        bl.load_model(net).scores(BATCH)
    assert bl.embed(bl.load_model(net, scores=1 if pack is tuple else "b"), SAMPLES).accuracy == 1
    with refused("unknown output"):
        bl.load_model(net, scores="c").scores(BATCH)


@pytest.mark.parametrize("form", ["floats", "scripted", "exported"])
def test_token_ids_stay_integers_in_every_form(form):
    net, ids = (
        nn.Sequential(nn.Embedding(50, 8), nn.Flatten(), nn.Linear(56, 3)),
        torch.randint(50, (60, 7)),
    )
    made = {"scripted": lambda: torch.jit.script(net), "floats": lambda: net}
    made["exported"] = lambda: torch.export.export(
        net, (ids,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
    ).module()
    samples = bl.Samples(ids.float() if form == "floats" else ids, net(ids).argmax(1))
    model = bl.load_model(made[form]())
    assert bl.embed(model, samples).accuracy == 1
    with refused("token ids"):
        bl.fragmentation(model, bl.sample_planes(samples, 2))


def test_a_series_of_channels_over_time_runs():
    net = nn.Sequential(nn.Conv1d(3, 4, 5), nn.Tanh(), nn.Flatten(), nn.Linear(48, 3))
    series = np.random.default_rng(0).normal(size=(40, 3, 16)).astype("f4")
    samples = bl.Samples(series, torch_logits(net, series).argmax(1))
    check_contract(net, samples, lambda b: torch_logits(net, b[:, 0]).argmax(1), embedding=True)


def test_a_model_that_does_not_work_on_the_other_device_stays_where_it_is(monkeypatch):
    monkeypatch.setattr(torch_state, "choose_device", lambda _: torch.device("meta"))
    model = bl.load_model(NET)
    assert model.device == "meta"
    with pytest.warns(bl.BoundaryLensWarning, match="does not work on meta.*stays on the CPU"):
        assert bl.embed(model, SAMPLES).accuracy == 1 and model.bind(SAMPLES).device == "cpu"
    with refused("does not work on meta.*--device cpu"):
        bl.embed(bl.load_model(NET, device="meta"), SAMPLES)


def test_another_librarys_colour_codes_are_left_out():
    def failing(_):
        raise ValueError("\x1b[1mbad\x1b[0m input")

    with refused(r"\(bad input\)"):
        bl.embed(failing, SAMPLES)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("full"), RuntimeError("MPS backend out of memory")]
)
def test_batches_are_halved_when_memory_runs_out(error):
    def cramped(net, x):
        if len(x) > 10:
            raise error
        return net(x)

    assert check_contract(Wrapped(cramped), SAMPLES, predict, embedding=True).batch_size <= 10


def test_nan_outputs_and_a_missing_extra_are_named(monkeypatch, tmp_path):
    with refused("NaN"):
        bl.embed(lambda b: np.full((len(b), 4), np.nan), SAMPLES)
    monkeypatch.setitem(__import__("sys").modules, "onnxruntime", None)
    (tmp_path / "m.onnx").touch()
    with refused(r"pip install 'boundarylens\[onnx\]'"):
        bl.load_model(tmp_path / "m.onnx")


def test_small_single_logits_are_not_taken_for_probabilities():
    net = small_net(1)
    net.fc.weight.data /= 100
    net.fc.bias.data += 0.5
    found = bl.embed(net, (BATCH, np.ones(48, int)))
    assert found.features is not None and found.binding.output == "logits"
