"""Faster CPU training for layers of fewer channels than a vector register holds.

In channels-last memory, a few neighbouring pixels of such a layer are one pixel of a wider one,
at no cost. Batch norm and 3 x 3 convolutions are computed on that view, with the same result.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LANES = 16


def _widened(x: Tensor, pixels: int) -> Tensor:
    batch, channels, height, width = x.shape
    rows = x.permute(0, 2, 3, 1).reshape(batch, height, width // pixels, channels * pixels)
    return rows.permute(0, 3, 1, 2)


def _narrowed(x: Tensor, pixels: int) -> Tensor:
    batch, channels, height, width = x.shape
    rows = x.permute(0, 2, 3, 1).reshape(batch, height, width * pixels, channels // pixels)
    return rows.permute(0, 3, 1, 2)


@cache
def _taps(pixels: int, stride: int) -> Tensor:
    """1 where kernel column k links output pixel p to pixel q of the wide neighbour n."""
    p, q, n, k = torch.meshgrid(*map(torch.arange, (pixels, stride * pixels, 3, 3)), indexing="ij")
    return (stride * (pixels * (n - 1) - p) + q == k - 1).float()


def _is_narrow(layer: nn.Conv2d) -> bool:
    return layer.out_channels <= _LANES // 2 and (layer.kernel_size, layer.padding) == (
        (3, 3),
        (1, 1),
    )


def _convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    pixels, stride = _LANES // layer.out_channels, layer.stride[0]
    if x.shape[3] % (stride * pixels):
        return nn.Conv2d.forward(layer, x)
    weight = torch.einsum("oihk,pqnk->poqihn", layer.weight, _taps(pixels, stride).to(x.dtype))
    bias = None if layer.bias is None else layer.bias.repeat(pixels)
    weight = weight.flatten(2, 3).flatten(0, 1)
    return _narrowed(F.conv2d(_widened(x, stride * pixels), weight, bias, (stride, 1), 1), pixels)


def _rows(x: Tensor) -> Tensor:
    """`_LANES` pixels to a row: a view, if `x` is channels-last."""
    return x.permute(0, 2, 3, 1).reshape(-1, _LANES * x.shape[1])


class _Normalise(torch.autograd.Function):
    """Batch norm in training. It also returns the mean and the variance."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Any:
        rows, result = _rows(x), torch.empty_like(x, memory_format=torch.channels_last)
        mean = _channel_mean(rows)
        # The result doubles as scratch space: writing to fresh memory is most of the cost.
        variance = _channel_mean(torch.sub(rows, _tiled(mean), out=_rows(result)).square_())
        inverse = (variance + eps).rsqrt()
        scale = weight * inverse
        torch.addcmul(_tiled(bias - mean * scale), rows, _tiled(scale), out=_rows(result))
        ctx.save_for_backward(rows, mean, inverse, scale)
        ctx.mark_non_differentiable(mean, variance)
        return result, mean, variance

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *_: Any) -> Any:
        inputs, mean, inverse, scale = ctx.saved_tensors
        result = torch.empty_like(gradient, memory_format=torch.channels_last)
        rows, count = _rows(gradient), len(inputs) * _LANES
        shift = _channel_mean(rows)
        slope = (_channel_mean(torch.mul(rows, inputs, out=_rows(result))) - mean * shift) * inverse
        pull = scale * slope * inverse
        terms = _tiled(pull * mean - scale * shift), inputs, _tiled(-pull)
        torch.addcmul(*terms, out=_rows(result)).addcmul_(rows, _tiled(scale))
        return result, count * slope, count * shift, None


def _tiled(values: Tensor) -> Tensor:
    return values.expand(_LANES, -1).reshape(-1)


def _channel_mean(rows: Tensor) -> Tensor:
    return rows.sum(0).view(_LANES, -1).sum(0) / (len(rows) * _LANES)


def _normalise(layer: Any, x: Tensor) -> Tensor:
    count = x.numel() // x.shape[1]
    if count % _LANES:
        return nn.BatchNorm2d.forward(layer, x)
    result, mean, variance = _Normalise.apply(x, layer.weight, layer.bias, layer.eps)
    layer.running_mean.lerp_(mean, layer.momentum)
    layer.running_var.lerp_(variance * (count / (count - 1)), layer.momentum)
    layer.num_batches_tracked += 1
    return result


@contextmanager
def widened_layers(network: nn.Module) -> Iterator[None]:
    """Use the faster forms in a zoo network that is in training mode."""
    faster: dict[Any, Any] = {}
    for layer in network.modules():
        if type(layer) is nn.BatchNorm2d and layer.num_features < _LANES:
            faster[layer] = _normalise
        elif type(layer) is nn.Conv2d and _is_narrow(layer):
            faster[layer] = _convolve
    for layer, forward in faster.items():
        layer.forward = partial(forward, layer)
    try:
        yield
    finally:
        for layer in faster:
            del layer.forward
