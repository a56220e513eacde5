"""Networks that concatenate layers: DenseNet (Huang et al., 2017), DLA (Yu et al., 2018)."""

import torch
from torch import Tensor, nn

from boundarylens.zoo.layers import PooledNet, Shape, conv, conv_norm_relu, units
from boundarylens.zoo.residual import BasicBlock


def _norm_relu_conv(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), conv(inputs, outputs, kernel)]


class DenseLayer(nn.Module):
    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.grow = nn.Sequential(
            *_norm_relu_conv(inputs, 4 * growth, 1), *_norm_relu_conv(4 * growth, growth, 3)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.grow(x)], 1)


def densenet121(shape: Shape, classes: int, width: float) -> nn.Module:
    """`width` is the growth rate."""
    growth = units(width)
    channels = 2 * growth
    layers: list[nn.Module] = [conv(shape[0], channels)]
    for number, depth in enumerate((6, 12, 24, 16)):
        if number:
            layers += _norm_relu_conv(channels, channels // 2, 1)
            layers.append(nn.AvgPool2d(2, ceil_mode=True))
            channels //= 2
        layers += [DenseLayer(channels + n * growth, growth) for n in range(depth)]
        channels += depth * growth
    return PooledNet([*layers, nn.BatchNorm2d(channels), nn.ReLU()], channels, classes)


class AggregationTree(nn.Module):
    """Two subtrees in a row, whose outputs a 1 x 1 convolution merges."""

    def __init__(self, inputs: int, outputs: int, stride: int, height: int) -> None:
        super().__init__()
        self.first = _subtree(inputs, outputs, stride, height - 1)
        self.second = _subtree(outputs, outputs, 1, height - 1)
        self.merge = conv_norm_relu(2 * outputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        first = self.first(x)
        return self.merge(torch.cat([first, self.second(first)], 1))


def _subtree(inputs: int, outputs: int, stride: int, height: int) -> nn.Module:
    if height == 0:
        return BasicBlock(inputs, outputs, stride)
    return AggregationTree(inputs, outputs, stride, height)


def dla(shape: Shape, classes: int, width: float) -> nn.Module:
    """The simplified CIFAR form, which aggregates within each stage only."""
    quarter, half, *stages = (units(width * factor) for factor in (0.25, 0.5, 1, 2, 4, 8))
    stem = [(shape[0], quarter), (quarter, quarter), (quarter, half)]
    trees = zip([half, *stages], stages, (1, 2, 2, 2), (1, 2, 2, 1))
    layers = [*(conv_norm_relu(*pair) for pair in stem), *(AggregationTree(*t) for t in trees)]
    return PooledNet(layers, stages[-1], classes)
