"""Odd tensors, and CUDA's precision flags, which are global and so need no GPU."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pytest
import torch
from torch import backends, nn

import boundarylens as bl
from boundarylens.models import torch_state
from boundarylens.models.cuda_precision import has_bfloat16

GPU = torch.device("cuda", 1)
KINDS = (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul)


@pytest.mark.parametrize(
    "view",
    [lambda t: t[::2, 1], lambda t: t[:1, 2], lambda t: t[0, :1].expand(3), lambda t: t[1, 1]],
    ids=["every other", "one element", "expanded", "scalar"],
)
def test_a_buffer_that_is_a_view_runs_and_its_changes_are_seen(view):
    table, net, x = torch.rand(6, 5) + 1, nn.Linear(3, 4), torch.randn(40, 3)
    net.register_buffer("scale", view(table))
    net.register_forward_pre_hook(lambda layer, inputs: inputs[0] * layer.scale)
    assert bl.embed(net, (x, net(x).argmax(1))).accuracy == 1
    before = torch_state.weights_stamp(net)
    table += 1
    assert torch_state.weights_stamp(net) != before


def flags():
    found = {"newer": [kind.fp32_precision for kind in KINDS]}
    for name, read in {
        "cudnn": lambda: backends.cudnn.allow_tf32,
        "matmul": lambda: backends.cuda.matmul.allow_tf32,
        "precision": torch.get_float32_matmul_precision,
    }.items():
        with suppress(RuntimeError):
            found[name] = read()
    return found


FULL = {"newer": ["ieee"] * 4, "cudnn": False, "matmul": False, "precision": "highest"}


@pytest.fixture
def evaluating(monkeypatch):
    monkeypatch.setattr(torch_state, "own_random_state", lambda _: nullcontext())
    before = flags()
    yield lambda: torch_state.evaluating(nn.GRU(2, 2), GPU)
    backends.cudnn.allow_tf32 = before["cudnn"]
    torch.set_float32_matmul_precision(before["precision"])
    for kind, value in zip(KINDS, before["newer"]):
        kind.fp32_precision = value


@pytest.mark.parametrize(
    "choose",
    [
        lambda: None,
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(backends.cuda.matmul, "allow_tf32", True),
        lambda: setattr(backends.cuda.matmul, "fp32_precision", "tf32"),
        lambda: setattr(backends.cudnn, "allow_tf32", False),
    ],
)
def test_tf32_is_off_by_every_flag_and_comes_back_as_the_user_set_it(choose, evaluating):
    choose()
    before = flags()
    with evaluating():
        assert flags() == FULL
        with backends.cudnn.flags(enabled=False):  # as some models do around a layer
            pass
        assert flags() == FULL
    assert flags() == before


def test_of_two_threads_the_last_to_finish_restores_tf32(evaluating):
    before, first = flags(), evaluating()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(first.__enter__).result()
        with evaluating():
            thread.submit(first.__exit__, None, None, None).result()
            assert flags() == FULL
    assert flags() == before


@pytest.mark.parametrize(("major", "expected"), [(7, False), (8, True)])
def test_emulated_bfloat16_does_not_count(major, expected, monkeypatch):
    current = [0]
    for name, stand_in in {
        "is_available": lambda: True,
        "device": lambda device: nullcontext(current.append(device.index)),
        "current_device": lambda: current[-1],
        "get_device_properties": lambda index: SimpleNamespace(major=(9, major)[index]),
        "_check_bf16_tensor_supported": lambda _: True,
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    assert has_bfloat16(GPU) is expected
    assert not has_bfloat16(torch.device("cpu"))
