"""A 3 x 3 convolution that takes a few tiles through all of Winograd's steps, within the cache."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from boundarylens.acceleration.kernels.machine import (
    Kernel,
    can_compile,
    even_block,
    is_plain,
    lanes,
)
from boundarylens.acceleration.kernels.tiles import CACHE_LINE, GROUP, POINTS, Tiling, add_products

if TYPE_CHECKING:
    from boundarylens.acceleration.kernels.code import Code, Value

_UNROLL = 4
_SMALLEST_SIDE = 3  # below it, most of a tile is padding


def is_usual_convolution(conv: nn.Conv2d, strides: Sequence[int] = (1,)) -> bool:
    geometry = (conv.kernel_size, conv.padding, conv.padding_mode, conv.dilation, conv.groups)
    strided = any(conv.stride == (stride, stride) for stride in strides)
    return strided and geometry == ((3, 3), (1, 1), "zeros", (1, 1), 1)


def suits_winograd(weight: Tensor, size: Sequence[int]) -> bool:
    """For a usual convolution: whether its channels fill the vectors, and its images the tiles."""
    if not can_compile() or min(size) < _SMALLEST_SIDE or weight.dtype != torch.float32:
        return False
    return weight.shape[0] % lanes() == 0 == weight.shape[1] % lanes()


class Winograd:
    """For images of one size. A residual sum and a ReLU can follow in the same pass."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, relu: bool, size: Sequence[int]
    ) -> None:
        self._tiling = Tiling(weight.shape[1], weight.shape[0], *size)
        self._weights = self._tiling.at_points(weight)
        self._zeros = weight.new_zeros(len(weight))
        self._bias = self._zeros if bias is None else bias.float().contiguous()
        self._floor = weight.new_full((), 0 if relu else -math.inf)

    def accepts(self, x: Tensor, residual: Tensor | None) -> bool:
        size = self._tiling.height, self._tiling.width
        if residual is not None and not is_plain(residual, (len(x), self._tiling.outputs, *size)):
            return False
        return is_plain(x, (len(x), self._tiling.inputs, *size))

    def __call__(
        self, x: Tensor, residual: Tensor | None = None, overwrite: bool = False
    ) -> Tensor:
        """Only for what it `accepts`. `overwrite` puts the result in the residual's place."""
        tiling, threads, result = self._tiling, torch.get_num_threads(), residual
        if result is None or not overwrite:
            shape = (len(x), tiling.outputs, tiling.height, tiling.width)
            result = torch.empty(
                shape, dtype=x.dtype, device=x.device, memory_format=torch.channels_last
            )
        tiles = len(x) * tiling.tiles
        block = even_block(tiles, _largest_block(tiling), GROUP)
        scratch = x.new_empty(threads * block * _slot(tiling))
        added = (x, 0) if residual is None else (residual, 1)
        layer = (self._weights, self._bias, self._floor, self._zeros)
        _kernel(tiling)(math.ceil(tiles / block), tiles, block, scratch, x, result, *added, *layer)
        return result


def _largest_block(tiling: Tiling) -> int:
    """Small weights stay in the cache. Large ones are read once a block, so it takes more tiles."""
    return min(32, max(GROUP, tiling.inputs * tiling.outputs // 512))


def _products(tiling: Tiling) -> int:
    """Where they start in a slot. They can replace their factors if just one panel reads those."""
    return 0 if tiling.panel == tiling.outputs == tiling.inputs else POINTS * tiling.inputs


def _slot(tiling: Tiling) -> int:
    """A tile's scratch space. Its spare line takes the pixels outside the image."""
    return _products(tiling) + POINTS * tiling.outputs + CACHE_LINE


@cache
def _kernel(tiling: Tiling) -> Kernel:
    return Kernel(partial(_write_block, tiling), int, int, *[Tensor] * 4, int, *[Tensor] * 4)


def _write_block(tiling: Tiling, code: Code, task: Value, thread: Value, *arguments: Value) -> None:
    tiles, block, scratch, x, result, residual, adds, weights, bias, floor, zeros = arguments
    slot, first = _slot(tiling), task * block
    slots, count = scratch + thread * block * slot, (tiles - first).at_most(block)
    with code.loop(count) as n:
        tiling.spread_patch(first + n, x, zeros, slots + n * slot)
    with code.loop(POINTS) as point, code.loop(tiling.outputs, tiling.panel) as output:
        panel = weights + (point * tiling.outputs + output) * tiling.inputs
        with code.loop(count, GROUP) as n:
            sums = _mixed(tiling, slots + n * slot + point * tiling.inputs, panel, n // GROUP)
            products = slots + n * slot + point * tiling.outputs + output + _products(tiling)
            for place, total in zip(tiling.places(slot), sums):
                (products + place).store(total)
    with code.loop(count) as n, code.loop(tiling.outputs, code.lanes) as channel:
        spare = slots + n * slot + (slot - CACHE_LINE)
        target = tiling.pixels(first + n, result, tiling.outputs, channel, spare)
        skipped = tiling.pixels(first + n, residual, tiling.outputs, channel, zeros)
        tiling.fetch_below(target, tiling.outputs)
        shift, lowest = (bias + channel).load(), floor.broadcast()
        for pixel, value in tiling.gather(slots + n * slot + channel + _products(tiling)).items():
            term = (code.index(0) < adds).choose(skipped(*pixel), zeros).load()
            target(*pixel).store((value + shift + term).at_least(lowest))


def _mixed(tiling: Tiling, factors: Value, panel: Value, group: Value) -> list[Value]:
    """A group of tiles at one point, times a panel of the weights."""
    sums = [panel.code.constant(0)] * len(tiling.places(0))
    with panel.code.loop(tiling.inputs, _UNROLL, sums) as channel:
        if _largest_block(tiling) >= _UNROLL * GROUP:  # the groups fetch the next panel, in parts
            ahead = ((group + _UNROLL) * tiling.inputs + channel) * (tiling.panel // _UNROLL)
            for line in range(0, tiling.panel, CACHE_LINE):
                (panel + ahead + line).prefetch()
        for step in range(_UNROLL):
            row = panel + channel * tiling.panel + step * tiling.panel
            column = factors + channel + step
            add_products(sums, [column + n * _slot(tiling) for n in range(GROUP)], row)
    return sums
