"""The compiled layers against torch's own, in float64."""

import copy
import math
import os
import subprocess
import sys
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import fx, nn
from torch.nn import functional as F

import boundarylens as bl
from boundarylens.acceleration import fused_layers, inference, training_layers
from boundarylens.acceleration.fused_layers import FusedConvolution, OwnAttention, PackedLinear
from boundarylens.acceleration.kernels import attention, machine, products, tiles, winograd
from boundarylens.acceleration.kernels.batch_norm import batch_norm
from boundarylens.acceleration.kernels.convolution import convolve
from boundarylens.acceleration.kernels.winograd import Winograd

pytestmark = pytest.mark.skipif(not machine.can_compile(), reason="no kernels for this machine")

# Inputs, outputs, height, width: in place and not, one panel and several, whole and ragged tiles.
LAYERS = [(16, 16, 8, 8), (32, 48, 7, 5), (64, 64, 3, 10), (128, 128, 6, 4)]


@pytest.fixture(autouse=True)
def seeded_and_restored():
    threads = torch.get_num_threads()
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def images(*shape):
    return torch.randn(shape).contiguous(memory_format=torch.channels_last)


def assert_near(found, expected, tolerance=2e-5):
    assert found.shape == expected.shape
    assert (found - expected).abs().max() <= tolerance * expected.abs().max()


def between_nans(x):
    """A copy with NaN on both sides of it in memory, and those surroundings."""
    room = torch.full((len(x) + 2, *x.shape[1:]), math.nan).to(memory_format=torch.channels_last)
    return room[1:-1].copy_(x), room[:: len(x) + 1]


@pytest.mark.parametrize("layer", LAYERS, ids=str)
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 40), st.integers(1, 3), st.booleans(), st.booleans())
def test_winograd_equals_the_direct_sum_and_keeps_to_its_tensors(layer, count, threads, relu, adds):
    torch.set_num_threads(threads)
    inputs, outputs, *size = layer
    weight, bias = torch.randn(outputs, inputs, 3, 3), torch.randn(outputs)
    x, _ = between_nans(images(count, inputs, *size))
    residual, around = between_nans(10 * images(count, outputs, *size))
    expected = F.conv2d(x.double(), weight.double(), bias.double(), 1, 1) + adds * residual
    fast = Winograd(weight, bias, relu, size)
    for overwrite in (False, True):
        found = fast(x, residual if adds else None, overwrite)
        assert_near(found, expected.relu() if relu else expected)
        assert (found is residual) == (adds and overwrite)
    assert around.isnan().all()


def test_a_sample_does_not_depend_on_its_batch_and_nan_is_not_hidden():
    fast, x = Winograd(torch.randn(16, 16, 3, 3), None, True, (8, 8)), images(9, 16, 8, 8)
    x[3, 0, 0, 0] = math.nan
    together = fast(x)
    assert torch.equal(together[4:5], fast(x[4:5]))
    assert together.isnan().flatten(1).any(1).tolist() == [n == 3 for n in range(9)]


def test_what_the_kernel_cannot_read_goes_to_onednn():
    conv, x = nn.Conv2d(16, 16, 3, padding=1).requires_grad_(False), images(3, 16, 8, 8)
    fused = FusedConvolution(conv, relu=True, overwrite=False)
    assert_near(fused(x.contiguous(), x.contiguous()), (conv(x) + x).relu())
    assert_near(fused(x[:, :, 1:]), conv(x[:, :, 1:]).relu())
    assert_near(fused(x, x[:, :, :1, :1]), (conv(x) + x[:, :, :1, :1]).relu())
    assert fused._winograd.accepts(x, x)
    assert not any(fused._winograd.accepts(x, bad) for bad in (x.double(), x[:2], x.contiguous()))


@pytest.mark.parametrize(("inputs", "outputs"), [(4, 32), (100, 96), (520, 128)])
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 250), st.integers(1, 3), st.booleans(), st.booleans())
def test_a_product_equals_torchs_and_keeps_to_its_tensors(
    inputs, outputs, count, threads, relu, adds
):
    torch.set_num_threads(threads)
    weight, bias = torch.randn(outputs, inputs), torch.randn(outputs)
    x = between_nans(images(count, inputs, 1, 1))[0].flatten(1)
    residual, around = between_nans(10 * images(count, outputs, 1, 1))
    residual = residual.flatten(1)
    expected = F.linear(x.double(), weight.double(), bias.double()) + adds * residual
    fast = products.Product(weight, bias, relu)
    assert fast.accepts(x, residual)
    for overwrite in (False, True):
        found = fast(x, residual if adds else None, overwrite)
        assert_near(found, expected.relu() if relu else expected)
        assert (found is residual) == (adds and overwrite)
    assert around.isnan().all()


@pytest.mark.parametrize("outputs", [32, 192])
def test_a_product_with_the_widest_vectors(outputs, monkeypatch):
    """Where the processor's are narrower, LLVM splits them."""
    for module in (machine, products, tiles):
        monkeypatch.setattr(module, "lanes", lambda: 16)
    monkeypatch.setattr(products, "_kernel", products._kernel.__wrapped__)
    weight, x, residual = torch.randn(outputs, 24), torch.randn(17, 24), torch.randn(17, outputs)
    assert_near(products.Product(weight, None, False)(x, residual), x @ weight.T + residual)


@pytest.mark.parametrize("stride", [1, 2, (3, 2)])
def test_a_pointwise_convolution_with_any_stride_and_residual(stride):
    conv, x = nn.Conv2d(8, 32, 1, stride).requires_grad_(False), images(3, 8, 7, 6)
    fused, residual = FusedConvolution(conv, relu=True, overwrite=False), torch.randn(conv(x).shape)
    assert_near(fused(x.contiguous()), conv(x).relu())
    for term in (residual, residual[:, :, :1, :1]):  # the second goes to oneDNN
        assert_near(fused(x, term), (conv(x) + term).relu())
    assert fused._product is not None


@pytest.mark.parametrize("outputs", [64, 10])
def test_a_linear_layer_takes_any_shape_and_does_not_hide_nan(outputs):
    linear, x = nn.Linear(12, outputs).requires_grad_(False), torch.randn(5, 12, 7).mT
    packed = PackedLinear(linear)
    for rows in (x, x[0], x[:, 0]):
        assert_near(packed(rows), linear(rows))
    x[2, 3, 4] = math.nan
    assert torch.equal(packed(x).isnan(), linear(x).isnan())
    assert (packed._product is None) == (outputs == 10)
    with pytest.raises(RuntimeError):
        packed(x.mT)


@pytest.mark.parametrize("width", [16, 64, 80])
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 3), st.sampled_from([None, 3.0]))
def test_attention_equals_torchs_and_keeps_to_its_tokens(width, queries, keys, threads, scale):
    torch.set_num_threads(threads)

    def tokens(count):
        room = torch.full((2, count + 2, 3, width + 1), math.nan)
        return room[:, 1:-1, :, 1:].normal_().transpose(1, 2)

    given = tokens(queries), tokens(keys), tokens(keys)
    assert attention.suits_attention(*given)
    expected = F.scaled_dot_product_attention(*(each.double() for each in given), scale=scale)
    assert_near(attention.attend(*given, scale), expected, 1e-4 if scale else 2e-6)


@pytest.mark.parametrize("spoilt", range(3))
def test_attention_does_not_hide_nan(spoilt):
    given = torch.randn(3, 2, 1, 9, 16)
    given[spoilt, 1, 0, 4, 5] = math.nan
    assert attention.attend(*given).isnan().flatten(1).any(1).tolist() == [False, True]


@pytest.mark.parametrize(
    ("width", "options", "is_ours"),
    [
        (16, {"attn_mask": None, "dropout_p": 0.0, "is_causal": False, "scale": 0.5}, True),
        (16, {"attn_mask": torch.eye(5, dtype=torch.bool)}, False),
        (16, {"is_causal": True}, False),
        (12, {}, False),
    ],
)
def test_other_kinds_of_attention_are_left_to_torch(width, options, is_ours):
    given, usual = torch.randn(3, 2, 2, 5, width), F.scaled_dot_product_attention
    with mock.patch.object(fused_layers, "attend", wraps=attention.attend) as ours, torch.no_grad():
        assert_near(OwnAttention(usual)(*given, **options), usual(*given, **options))
    assert ours.call_count == is_ours


def test_a_fused_transformer_uses_our_attention_and_its_original_does_not():
    net, x = bl.build_network("vit", (3, 8, 8), 4, width=128).eval(), torch.randn(3, 3, 8, 8)
    with torch.no_grad(), mock.patch.object(fused_layers, "attend", wraps=attention.attend) as ours:
        assert_near(inference.fused_copy(net, "linear")(x), net(x))
    assert ours.call_count == len(net.layers)


@pytest.mark.parametrize("layer", LAYERS, ids=str)
@pytest.mark.parametrize(("count", "threads"), [(1, 2), (21, 3)])
def test_a_convolutions_gradients(layer, count, threads):
    torch.set_num_threads(threads)
    inputs, outputs, *size = layer
    x, _ = between_nans(images(count, inputs, *size))
    gradient, _ = between_nans(images(count, outputs, *size))
    ours = [
        t.requires_grad_() for t in (x, torch.randn(outputs, inputs, 3, 3), torch.randn(outputs))
    ]
    exact = [t.detach().double().requires_grad_() for t in ours]
    result = convolve(*ours)
    assert "_Convolve" in result.grad_fn.name()
    expected = torch.autograd.grad(F.conv2d(*exact, 1, 1), exact, gradient.double())
    for pair in zip(torch.autograd.grad(result, ours, gradient), expected):
        assert_near(*pair)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 70), st.integers(1, 20), st.booleans(), st.sampled_from([0, 100]))
def test_batch_norm_its_gradients_and_its_statistics(channels, count, relu, offset):
    torch.manual_seed(0)
    ours, x = nn.BatchNorm2d(channels), images(count, channels, 4, 4) + offset
    for weight in ours.parameters():
        nn.init.normal_(weight)
    exact, twin = copy.deepcopy(ours).double(), x.double().requires_grad_()
    found, expected = batch_norm(ours, relu, x.requires_grad_()), exact(twin)
    assert "_Normalise" in found.grad_fn.name()
    gradient = torch.randn(x.shape) * (expected.abs() > 1e-3)  # away from the ReLU's corner
    expected = expected.relu() if relu else expected
    found.backward(gradient)
    expected.backward(gradient.double())
    gradients = [[x.grad, ours.weight.grad, ours.bias.grad], [twin.grad, exact.weight.grad]]
    gradients[1].append(exact.bias.grad)
    for pair in [(found, expected), *zip(*gradients), *zip(ours.buffers(), exact.buffers())]:
        assert_near(*pair, tolerance=1e-3 if offset else 5e-5)


class SameCorners(fx.Interpreter):
    """Takes the twin's side of each ReLU and maximum, where rounding can make a gradient jump."""

    def __init__(self, net, twins_values):
        super().__init__(fx.symbolic_trace(net))
        self.twins = {node.name: value for node, value in twins_values.items()}

    def run_node(self, node):
        layer = self.submodules.get(node.target) if node.op == "call_module" else None
        if not (node.target is F.relu or type(layer) in (nn.ReLU, nn.MaxPool2d)):
            return super().run_node(node)
        source = node.args[0]
        x, twins = self.env[source], self.twins.get(source.name)
        if type(layer) is nn.MaxPool2d:
            twins = self.twins[source.args[0].name] if twins is None else twins  # a fused ReLU
            window = layer.kernel_size, layer.stride, layer.padding
            places = F.max_pool2d_with_indices(twins, *window, ceil_mode=layer.ceil_mode)[1]
            result = x.flatten(2).gather(2, places.flatten(2)).view_as(places)
        else:
            result = x * (twins > 0)
        assert_near(result, (layer or F.relu)(x.detach().clone()), tolerance=1e-4)
        return result


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("name", "width", "side"),
    [
        ("preact-resnet18", 4, 16),
        ("preact-resnet18", 3, 10),
        ("preact-resnet18", 1, 16),
        ("resnet20", 8, 7),
        ("vgg11", 2, 16),
        ("dla", 4, 8),
    ],
)
def test_the_trainers_twin_gives_the_networks_gradients(name, width, side, compiled, monkeypatch):
    for module in (training_layers, winograd):
        monkeypatch.setattr(module, "can_compile", lambda: compiled)

    for seed in range(3):
        torch.manual_seed(seed)
        net, x = bl.build_network(name, (3, side, side), width=width), images(16, 3, side, side)
        exact = copy.deepcopy(net).double()
        twin = fx.Interpreter(training_layers.faster_twin(net), garbage_collect_values=False)
        twin.run(x).square().sum().backward()
        SameCorners(exact, twin.env).run(x.double()).square().sum().backward()
        assert_near(*(torch.cat([b.flatten() for b in n.buffers()]) for n in (net, exact)))
        gradients = (torch.cat([w.grad.flatten() for w in n.parameters()]) for n in (net, exact))
        assert_near(*gradients, tolerance=1e-4)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_model_gives_its_own_scores_with_or_without_the_kernels(compiled, monkeypatch):
    monkeypatch.setattr(inference, "_WORTH_FUSING", 0)
    monkeypatch.setattr(winograd, "can_compile", lambda: compiled)
    net, x = bl.build_network("resnet20", (3, 8, 8)).eval(), torch.rand(600, 3, 8, 8)
    model = bl.load_model(net, device="cpu").bind(bl.Samples(x, [0] * 600))
    assert_near(torch.tensor(model.scores(x.numpy())), net(x))
    layers = [
        part for part in model._accelerator.modules[1].modules() if type(part) is FusedConvolution
    ]
    assert len(layers) == 19
    assert sum(layer._winograd is not None for layer in layers) == (11 if compiled else 0)


@pytest.mark.parametrize("name", ["resnet20", "vgg11"])
def test_the_fused_copy_does_not_turn_nan_into_an_answer(name, monkeypatch):
    monkeypatch.setattr(inference, "_WORTH_FUSING", 0)
    x = torch.rand(100, 3, 16, 16).numpy()
    model = bl.load_model(bl.build_network(name, x.shape[1:], width=16), device="cpu")
    expected, spoilt = model.scores(x), x.copy()
    spoilt[70, 1, 5, 5] = math.nan
    with pytest.raises(bl.BoundaryLensError, match="NaN"):
        model.scores(spoilt)
    assert (model.scores(x) == expected).all() and model.engine == "fused"


def test_an_llvmlite_that_does_not_load_is_done_without(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite.binding", None)
    assert not machine.can_compile.__wrapped__()


@pytest.mark.full
def test_the_same_with_narrower_vectors():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    subprocess.run(command, env=os.environ | {"ATEN_CPU_CAPABILITY": "avx2"}, check=True)
