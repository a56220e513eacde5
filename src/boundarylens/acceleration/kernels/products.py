"""A linear layer, or a 1 x 1 convolution, as one matrix product with weights packed beforehand."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from boundarylens.acceleration.kernels.machine import (
    Kernel,
    can_compile,
    even_block,
    is_plain,
    lanes,
)
from boundarylens.acceleration.kernels.tiles import CACHE_LINE, add_products, panel_width

if TYPE_CHECKING:
    from boundarylens.acceleration.kernels.code import Code, Value

_GROUP = 6  # rows whose sums stay in registers together
_UNROLL = 4
_CACHED_FLOATS = 1 << 16  # half of a small second-level cache
_MOST_ROWS = 16 * _GROUP


def suits_product(weight: Tensor) -> bool:
    """Whether the outputs fill two vectors at a time."""
    if not can_compile() or weight.dtype != torch.float32:
        return False
    return weight.shape[0] % (2 * lanes()) == 0 == weight.shape[1] % _UNROLL


class Product:
    """Along the last axis of its input. A residual sum and a ReLU can follow in the same pass."""

    def __init__(self, weight: Tensor, bias: Tensor | None, relu: bool) -> None:
        self._outputs, self._inputs = weight.shape[:2]
        self._panel = panel_width(self._outputs)
        self._weights = weight.reshape(-1, self._panel, self._inputs).mT.contiguous()
        self._bias = weight.new_zeros(len(weight)) if bias is None else bias.float().contiguous()
        self._floor = weight.new_full((), 0 if relu else -math.inf)

    def accepts(self, x: Tensor, residual: Tensor | None = None) -> bool:
        def is_rows(tensor: Tensor, width: int) -> bool:
            return is_plain(tensor, (*x.shape[:-1], width), torch.contiguous_format)

        return is_rows(x, self._inputs) and (residual is None or is_rows(residual, self._outputs))

    def __call__(
        self, x: Tensor, residual: Tensor | None = None, overwrite: bool = False
    ) -> Tensor:
        """Only for what it `accepts`. `overwrite` puts the result in the residual's place."""
        result = residual
        if result is None or not overwrite:
            result = x.new_empty(*x.shape[:-1], self._outputs)
        rows = x.numel() // self._inputs
        block = even_block(rows, self._largest_block(), _GROUP)
        tasks = math.ceil(rows / block) * (self._outputs // self._panel)
        _kernel(self._panel, residual is not None)(
            tasks,
            *(rows, block, self._inputs, self._outputs),
            *(x, result, result if residual is None else residual),
            *(self._weights, self._bias, self._floor),
        )
        return result

    def _largest_block(self) -> int:
        """Small weights stay in the cache. Large ones are read once a block, whose rows stay."""
        if self._weights.numel() <= _CACHED_FLOATS // 2:
            return _GROUP
        return min(_MOST_ROWS, max(4 * _GROUP, _CACHED_FLOATS // self._inputs))


@cache
def _kernel(panel: int, adds: bool) -> Kernel:
    return Kernel(partial(_write_panel, panel, adds), *[int] * 4, *[Tensor] * 6)


def _write_panel(
    panel: int, adds: bool, code: Code, task: Value, thread: Value, *arguments: Value
) -> None:
    """A block of rows, times one panel of the weights."""
    rows, block, inputs, outputs, x, result, residual, weights, bias, floor = arguments
    first, output = task // (outputs // panel) * block, task % (outputs // panel) * panel
    columns, across = weights + output * inputs, range(0, panel, code.lanes)
    with code.loop((rows - first).at_most(block), _GROUP) as n:
        group = [(first + n + row).at_most(rows - 1) for row in range(_GROUP)]  # the last repeats
        places = [row * outputs + output + column for row in group for column in across]
        for place in places[:: CACHE_LINE // code.lanes]:
            (residual + place).prefetch()
        factors = [x + row * inputs for row in group]
        sums = [(bias + output + column).load() for column in across] * _GROUP
        with code.loop(inputs, _UNROLL, sums) as channel:
            for step in range(_UNROLL):
                line = columns + channel * panel + step * panel
                add_products(sums, [start + channel + step for start in factors], line)
        if adds:  # all before any store, since a repeated row may be overwritten
            sums = [total + (residual + place).load() for total, place in zip(sums, places)]
        lowest = floor.broadcast()
        for place, total in zip(places, sums):
            (result + place).store(total.at_least(lowest))
