"""Batch norm in training, and the ReLU after it, in two passes over memory each way.

A channels-last tensor is read as rows of a whole number of pixels and of vectors, so any number of
channels fills the vectors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from boundarylens.acceleration.kernels.machine import Kernel, is_plain, lanes
from boundarylens.data.arrays import Array

if TYPE_CHECKING:
    from boundarylens.acceleration.kernels.code import Code, Value

    Formula = Callable[..., Sequence[Value]]

_ROWS = 16  # in one task


def batch_norm(layer: Any, relu: bool, x: Tensor) -> Tensor:
    """What `layer`, a `BatchNorm2d` with its default options, does in training mode."""
    count = x.numel() // x.shape[1]
    x = x.contiguous(memory_format=torch.channels_last)
    if not is_plain(x, (len(x), layer.num_features, *x.shape[2:])) or count % lanes():
        return nn.functional.relu(layer(x), inplace=True) if relu else layer(x)
    return _Normalise.apply(x, layer.weight, layer.bias, layer, relu)


class _Normalise(torch.autograd.Function):
    """The channels' own arithmetic is in NumPy, whose calls cost a fraction of torch's."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, layer: Any, relu: bool) -> Any:
        near = x.numpy(force=True)[0, :, x.shape[2] // 2, x.shape[3] // 2]
        with np.errstate(all="ignore"):  # the trainer reports a NaN itself
            offset, square = _channel_means(_deviations, [x], [near])  # about zero, they cancel
            mean, variance = near + offset, np.maximum(square - offset**2, 0)
            _update_statistics(layer, mean, variance, x.numel() // x.shape[1])
            ctx.inverse = (variance + layer.eps) ** -0.5
            floor = np.full_like(mean, 0 if relu else -math.inf)
            scale = weight.numpy(force=True) * ctx.inverse
            ctx.per_channel = [mean, scale, bias.numpy(force=True), floor]
        ctx.save_for_backward(x)
        return _mapped(_output, [x], ctx.per_channel)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        (x,) = ctx.saved_tensors
        both = [x, gradient.contiguous(memory_format=torch.channels_last)]
        with np.errstate(all="ignore"):
            shift, slope = _channel_means(_gradient_moments, both, ctx.per_channel)
            slope *= ctx.inverse
            result = _mapped(_input_gradient, both, [*ctx.per_channel, shift, slope * ctx.inverse])
            sums = [torch.from_numpy(each * (x.numel() // x.shape[1])) for each in (slope, shift)]
        return result, *sums, None, None


def _update_statistics(layer: Any, mean: Array, variance: Array, count: int) -> None:
    unbiased = variance * (count / (count - 1))
    for buffer, latest in ((layer.running_mean, mean), (layer.running_var, unbiased)):
        running = buffer.numpy()
        running += layer.momentum * (latest - running)
    layer.num_batches_tracked.numpy()[...] += 1


def _deviations(x: Value, near: Value) -> Sequence[Value]:
    return (deviation := x - near), deviation * deviation


def _output(x: Value, mean: Value, scale: Value, bias: Value, floor: Value) -> Sequence[Value]:
    return [((x - mean) * scale + bias).at_least(floor)]


def _passed(
    x: Value, gradient: Value, mean: Value, scale: Value, bias: Value, floor: Value
) -> Value:
    return (floor < (x - mean) * scale + bias).choose(gradient, x.code.constant(0))


def _gradient_moments(x: Value, gradient: Value, mean: Value, *layer: Value) -> Sequence[Value]:
    passed = _passed(x, gradient, mean, *layer)
    return passed, passed * (x - mean)


def _input_gradient(x: Value, gradient: Value, *channel: Value) -> Sequence[Value]:
    mean, scale, bias, floor, shift, slope = channel
    passed = _passed(x, gradient, mean, scale, bias, floor)
    return [(passed - shift - (x - mean) * slope) * scale]


def _mapped(formula: Formula, tensors: list[Tensor], per_channel: list[Array]) -> Tensor:
    result = torch.empty_like(tensors[0], memory_format=torch.channels_last)
    _sweep(formula, tensors, per_channel, result, summing=False)
    return result


def _channel_means(formula: Formula, tensors: list[Tensor], per_channel: list[Array]) -> Array:
    """Those of the formula's two results."""
    x = tensors[0]
    sums = np.zeros((torch.get_num_threads(), 2, _row(x) // x.shape[1], x.shape[1]), np.float32)
    _sweep(formula, tensors, per_channel, torch.from_numpy(sums), summing=True)
    return sums.sum((0, 2)) * (x.shape[1] / x.numel())


def _row(x: Tensor) -> int:
    return math.lcm(x.shape[1], lanes())


def _sweep(
    formula: Formula, tensors: list[Tensor], per_channel: list[Array], out: Tensor, summing: bool
) -> None:
    x, row = tensors[0], _row(tensors[0])
    table = torch.from_numpy(np.array(per_channel, np.float32).repeat(row // x.shape[1], 0))
    rows = x.numel() // row
    kernel = _kernel(formula, len(tensors), len(per_channel), summing)
    kernel(math.ceil(rows / _ROWS), rows, row, table, out, *tensors)


@cache
def _kernel(formula: Formula, tensor_count: int, table_rows: int, summing: bool) -> Kernel:
    def write(code: Code, task: Value, thread: Value, *arguments: Value) -> None:
        rows, row, table, out, *tensors = arguments
        first = task * _ROWS
        count = (rows - first).at_most(_ROWS)
        with code.loop(row, code.lanes) as column:
            per_channel = [(table + row * n + column).load() for n in range(table_rows)]
            sums = [code.constant(0)] * (2 if summing else 0)
            with code.loop(count, 1, sums) as n:
                place = (first + n) * row + column
                results = formula(*((each + place).load() for each in tensors), *per_channel)
                if summing:
                    sums[:] = (total + result for total, result in zip(sums, results))
                else:
                    (out + place).store(results[0])
            for number, total in enumerate(sums):
                own = out + (thread * 2 + number) * row + column
                own.store(own.load() + total)

    return Kernel(write, int, int, *[Tensor] * (2 + tensor_count))
