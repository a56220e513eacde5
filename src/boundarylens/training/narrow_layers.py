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
def _taps(pixels: int) -> Tensor:
    """1 where kernel column k links output pixel p to pixel q of the wide neighbour n."""
    p, q, n, k = torch.meshgrid(*map(torch.arange, (pixels, pixels, 3, 3)), indexing="ij")
    return (pixels * (n - 1) + q - p == k - 1).float()


def _convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    pixels = _LANES // layer.out_channels
    if x.shape[3] % pixels:
        return nn.Conv2d.forward(layer, x)
    weight = torch.einsum("oihk,pqnk->poqihn", layer.weight, _taps(pixels).to(x.dtype))
    bias = None if layer.bias is None else layer.bias.repeat(pixels)
    wide = F.conv2d(_widened(x, pixels), weight.flatten(2, 3).flatten(0, 1), bias, padding=1)
    return _narrowed(wide, pixels)


def _rows(x: Tensor) -> Tensor:
    """`_LANES` pixels to a row: a view, if `x` is channels-last."""
    return x.permute(0, 2, 3, 1).reshape(-1, _LANES * x.shape[1])


class _Normalise(torch.autograd.Function):
    """Batch norm in training. It also returns the mean and the variance."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Any:
        rows, result = _rows(x), torch.empty_like(x, memory_format=torch.channels_last)
        mean = _channel_mean(rows)
        centred = rows - _tiled(mean)
        variance = _channel_mean(torch.mul(centred, centred, out=_rows(result)))
        inverse = (variance + eps).rsqrt()
        torch.addcmul(_tiled(bias), centred, _tiled(weight * inverse), out=_rows(result))
        ctx.save_for_backward(centred, inverse, weight)
        ctx.mark_non_differentiable(mean, variance)
        return result, mean, variance

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *_: Any) -> Any:
        centred, inverse, weight = ctx.saved_tensors
        rows, result = (
            _rows(gradient),
            torch.empty_like(gradient, memory_format=torch.channels_last),
        )
        shift = _channel_mean(rows)
        slope = _channel_mean(torch.mul(rows, centred, out=_rows(result))) * inverse
        scale, count = weight * inverse, len(centred) * _LANES
        terms = _tiled(-scale * shift), centred, _tiled(-scale * slope * inverse)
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
        elif type(layer) is nn.Conv2d and layer.out_channels <= _LANES // 2:
            if (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1)):
                faster[layer] = _convolve
    for layer, forward in faster.items():
        layer.forward = partial(forward, layer)
    try:
        yield
    finally:
        for layer in faster:
            del layer.forward
