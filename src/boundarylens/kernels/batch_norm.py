"""Batch norm in training, and the ReLU after it, in two passes over memory each way.

A channels-last tensor is read as rows of a whole number of pixels and of vectors, so any number of
channels fills the vectors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from boundarylens.kernels.machine import Kernel, is_plain, lanes

if TYPE_CHECKING:
    from boundarylens.kernels.code import Code, Value

    Formula = Callable[..., Sequence[Value]]

_ROWS = 16  # in one task


def batch_norm(layer: Any, relu: bool, x: Tensor) -> Tensor:
    """What `layer`, a `BatchNorm2d` with its default options, does in training mode."""
    count = x.numel() // x.shape[1]
    x = x.contiguous(memory_format=torch.channels_last)
    if not is_plain(x, (len(x), layer.num_features, *x.shape[2:])) or count % lanes():
        return nn.functional.relu(layer(x), inplace=True) if relu else layer(x)
    result, mean, variance = _Normalise.apply(x, layer.weight, layer.bias, layer.eps, relu)
    layer.running_mean.lerp_(mean, layer.momentum)
    layer.running_var.lerp_(variance * (count / (count - 1)), layer.momentum)
    layer.num_batches_tracked += 1
    return result


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, eps: float, relu: bool) -> Any:
        near = x[0, :, x.shape[2] // 2, x.shape[3] // 2]  # squares about zero would cancel
        offset, square = _channel_means(_deviations, [x], [near])
        mean, variance = near + offset, torch.addcmul(square, offset, offset, value=-1).relu_()
        inverse = (variance + eps).rsqrt_()
        layer = [mean, weight * inverse, bias, torch.full_like(bias, 0 if relu else -math.inf)]
        ctx.save_for_backward(x, inverse, *layer)
        ctx.mark_non_differentiable(mean, variance)
        ctx.set_materialize_grads(False)
        return _mapped(_output, [x], layer), mean, variance

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *_: Any) -> Any:
        x, inverse, *layer = ctx.saved_tensors
        both, count = [x, gradient.contiguous(memory_format=torch.channels_last)], x[:, 0].numel()
        shift, slope = _channel_means(_gradient_moments, both, layer)
        slope = slope * inverse
        result = _mapped(_input_gradient, both, [*layer, shift, slope * inverse])
        return result, count * slope, count * shift, None, None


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


def _mapped(formula: Formula, tensors: list[Tensor], per_channel: list[Tensor]) -> Tensor:
    result = torch.empty_like(tensors[0], memory_format=torch.channels_last)
    _sweep(formula, tensors, per_channel, result, summing=False)
    return result


def _channel_means(formula: Formula, tensors: list[Tensor], per_channel: list[Tensor]) -> Tensor:
    """Those of the formula's two results."""
    x = tensors[0]
    sums = x.new_zeros(torch.get_num_threads(), 2, _row(x) // x.shape[1], x.shape[1])
    _sweep(formula, tensors, per_channel, sums, summing=True)
    return sums.sum((0, 2)).mul_(x.shape[1] / x.numel())


def _row(x: Tensor) -> int:
    return math.lcm(x.shape[1], lanes())


def _sweep(
    formula: Formula, tensors: list[Tensor], per_channel: list[Tensor], out: Tensor, summing: bool
) -> None:
    x, row = tensors[0], _row(tensors[0])
    table = torch.cat([each for each in per_channel for _ in range(row // x.shape[1])])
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
