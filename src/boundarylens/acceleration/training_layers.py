"""A zoo network with faster convolutions and batch norms, for training on the CPU."""

import copy
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boundarylens.acceleration.kernels.batch_norm import batch_norm
from boundarylens.acceleration.kernels.convolution import convolve
from boundarylens.acceleration.kernels.machine import can_compile
from boundarylens.acceleration.kernels.winograd import is_usual_convolution
from boundarylens.acceleration.switch import LOG, switched_off
from boundarylens.acceleration.tracing import traced_graph
from boundarylens.data.arrays import Array

_WIDE = 16  # channels that fill a vector
# On a sample this small, our batch norm costs more to call than it saves.
_FEW_PIXELS, _FEW_VALUES = 16, 1024


class _Replacement(nn.Module):
    def __init__(self, work: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.work = work

    def forward(self, x: Tensor) -> Tensor:
        return self.work(x)


def training_twin(network: nn.Module, batch: Tensor, *, wanted: bool = True) -> nn.Module:
    """The faster twin if a step of it on `batch` matches torch's own, and otherwise the network."""
    try:
        reason = switched_off(wanted) or _mismatch(network, batch)
    except Exception as error:
        reason = f"the faster layers failed ({error!r})"
    if reason:
        LOG.info("Training runs on torch's own layers, because %s.", reason)
    return network if reason else faster_twin(network)


def _mismatch(network: nn.Module, batch: Tensor) -> str | None:
    def step(build: Callable[[nn.Module], nn.Module]) -> dict[str, Tensor]:
        own = copy.deepcopy(network).train()
        with torch.random.fork_rng([]), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            logits = build(own)(batch.clone(memory_format=torch.channels_last))
            F.cross_entropy(logits, torch.arange(len(batch)) % logits.shape[1]).backward()
        gradients = [each.grad.flatten() for each in own.parameters() if each.grad is not None]
        statistics = [logits.new_zeros(1), *(each.flatten() for each in own.buffers())]
        found = {"gradients": torch.cat(gradients), "batch statistics": torch.cat(statistics)}
        return found | {"logits": logits.detach()}

    ours, theirs = step(faster_twin), step(lambda own: own)
    for name, expected in theirs.items():
        # Rounding flips a few ReLUs at their corner, which only the gradients feel.
        tolerance = 0.05 if name == "gradients" else 1e-3
        if not (ours[name] - expected).norm() <= tolerance * expected.norm():
            return f"the faster layers gave other {name}"
    return None


def faster_twin(network: nn.Module) -> nn.Module:
    """The network as it is in training mode. The two share their weights and statistics."""
    twin = traced_graph(network)
    if twin is None:
        return network
    layers: dict[Any, Any] = {
        node: twin.get_submodule(node.target) for node in twin.graph.find_nodes(op="call_module")
    }
    for node, layer in layers.items():
        if type(layer) is nn.Conv2d and is_usual_convolution(layer, strides=(1, 2)):
            work = partial(_convolve, layer)
        elif type(layer) is nn.BatchNorm2d and can_compile():
            after, *others = node.users
            relu = not others and (type(layers.get(after)) is nn.ReLU or after.target is F.relu)
            if relu:
                after.replace_all_uses_with(node)
                twin.graph.erase_node(after)
            work = partial(_normalise, layer, relu)
        else:
            continue
        node.target = f"faster_{node.name}"
        twin.add_submodule(node.target, _Replacement(work))
    twin.recompile()
    return twin


def _normalise(layer: nn.BatchNorm2d, relu: bool, x: Tensor) -> Tensor:
    if math.prod(x.shape[2:]) > _FEW_PIXELS or math.prod(x.shape[1:]) > _FEW_VALUES:
        return batch_norm(layer, relu, x)
    return F.relu(layer(x), inplace=True) if relu else layer(x)


def _convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """In channels-last memory, a few pixels of a narrow layer are one pixel of a wide one."""
    if x.shape[2:] == (1, 1):  # eight of the nine taps see only padding
        return F.linear(x.flatten(1), layer.weight[:, :, 1, 1], layer.bias)[:, :, None, None]
    pixels, stride = _WIDE // layer.out_channels, layer.stride[0]
    if pixels < 2 or x.shape[3] % (stride * pixels):
        return convolve(x, layer.weight, layer.bias) if stride == 1 else layer(x)
    widening = _widening(layer.out_channels, layer.in_channels, pixels, stride)
    places, links = map(torch.from_numpy, widening)
    weight = layer.weight.flatten().index_select(0, places).view_as(links) * links
    bias = None if layer.bias is None else layer.bias.repeat(pixels)
    wide = _rewrapped(x, x.shape[3] // (stride * pixels))
    if can_compile() and (spare := -wide.shape[1] % _WIDE) <= _WIDE // 4:
        # Zero channels, or rows that are dropped, cost less than oneDNN's narrow layers do.
        if spare:
            wide, weight = (F.pad(each, (0, 0, 0, 0, 0, spare)) for each in (wide, weight))
        result = convolve(wide, weight, bias)
        result = result if stride == 1 else result[:, :, ::stride]
    else:
        result = F.conv2d(wide, weight, bias, (stride, 1), 1)
    return _rewrapped(result, x.shape[3] // stride)


def _rewrapped(x: Tensor, width: int) -> Tensor:
    """The same memory as rows of `width` pixels."""
    return x.permute(0, 2, 3, 1).reshape(len(x), x.shape[2], width, -1).permute(0, 3, 1, 2)


@cache
def _widening(outputs: int, inputs: int, pixels: int, stride: int) -> tuple[Array, Array]:
    """For each wide weight: the place of a narrow one, and 1 if it is that weight or else 0."""
    shape = (pixels, outputs, stride * pixels, inputs, 3, 3)
    pixel, output, source, channel, row, neighbour = np.indices(shape)
    column = stride * (pixels * (neighbour - 1) - pixel) + source + 1
    places = ((output * inputs + channel) * 3 + row) * 3 + column % 3
    links = (column // 3 == 0).reshape(pixels * outputs, -1, 3, 3)
    return places.ravel(), links.astype(np.float32)
