"""A 3 x 3 convolution in training: both of its gradients by Winograd's method too."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional as F

from boundarylens.acceleration.kernels.machine import Kernel, is_plain
from boundarylens.acceleration.kernels.tiles import CACHE_LINE, GROUP, POINTS, Tiling, add_products
from boundarylens.acceleration.kernels.winograd import Winograd, suits_winograd

if TYPE_CHECKING:
    from boundarylens.acceleration.kernels.code import Code, Value

_BLOCK = 16
_MOST_WEIGHTS = 9 * 128 * 128  # each thread keeps sums of four times as many


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """With a stride and a padding of 1."""
    x = x.contiguous(memory_format=torch.channels_last)
    suits = suits_winograd(weight, x.shape[2:]) and weight.numel() <= _MOST_WEIGHTS
    if suits and is_plain(x, (len(x), weight.shape[1], *x.shape[2:])):
        return _Convolve.apply(x, weight, bias)
    return F.conv2d(x, weight, bias, 1, 1)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return Winograd(weight, bias, False, x.shape[2:])(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, weight = ctx.saved_tensors
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        of_x = None
        if ctx.needs_input_grad[0]:
            of_x = Winograd(weight.flip(2, 3).transpose(0, 1), None, False, x.shape[2:])(gradient)
        of_bias = gradient.sum((0, 2, 3)) if ctx.needs_input_grad[2] else None
        return of_x, _weight_gradient(x, gradient), of_bias


def _weight_gradient(x: Tensor, gradient: Tensor) -> Tensor:
    tiling = Tiling(x.shape[1], *gradient.shape[1:])
    tiles, threads = len(x) * tiling.tiles, torch.get_num_threads()
    scratch, zeros = x.new_empty(threads * _BLOCK * _slot(tiling)), x.new_zeros(CACHE_LINE)
    sums = x.new_zeros(threads, POINTS, tiling.inputs * tiling.outputs)
    _kernel(tiling)(math.ceil(tiles / _BLOCK), tiles, scratch, x, gradient, zeros, sums)
    return tiling.at_taps(sums.sum(0))


def _slot(tiling: Tiling) -> int:
    """The spare line keeps the tiles' scratch spaces off the same cache set."""
    return POINTS * (tiling.inputs + tiling.outputs) + CACHE_LINE


@cache
def _kernel(tiling: Tiling) -> Kernel:
    return Kernel(partial(_write_block, tiling), int, *[Tensor] * 5)


def _write_block(tiling: Tiling, code: Code, task: Value, thread: Value, *arguments: Value) -> None:
    tiles, scratch, x, gradient, zeros, totals = arguments
    slot, first = _slot(tiling), task * _BLOCK
    patches, count = scratch + thread * (_BLOCK * slot), (tiles - first).at_most(_BLOCK)
    errors = patches + POINTS * tiling.inputs
    with code.loop(count) as n:
        tiling.spread_patch(first + n, x, zeros, patches + n * slot)
        tiling.spread_tile(first + n, gradient, zeros, errors + n * slot)
    with (
        code.loop(POINTS) as point,
        code.loop(tiling.outputs, tiling.panel) as output,
        code.loop(tiling.inputs, GROUP) as channel,
    ):
        panel = totals + ((thread * POINTS + point) * tiling.outputs + output) * tiling.inputs
        places = [panel + channel * tiling.panel + n for n in tiling.places(tiling.panel)]
        column = patches + point * tiling.inputs + channel
        row = errors + point * tiling.outputs + output
        sums = [place.load() for place in places]
        with code.loop(count * slot, slot, sums) as offset:
            add_products(sums, [column + offset + n for n in range(GROUP)], row + offset)
        for place, total in zip(places, sums):
            place.store(total)
