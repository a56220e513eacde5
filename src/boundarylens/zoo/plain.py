"""Networks without skip connections."""

import math
from collections import OrderedDict
from itertools import pairwise

from torch import nn

from boundarylens.zoo.layers import PooledNet, Shape, conv_norm_relu, units

_VGG_DEPTHS = {11: (1, 1, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


def small_cnn(shape: Shape, classes: int, width: float) -> nn.Module:
    """Four strided convolutions, of width k, 2k, 4k and 8k."""
    sizes = [shape[0], *(units(width * factor) for factor in (1, 2, 4, 8))]
    return PooledNet((conv_norm_relu(*pair, 3, 2) for pair in pairwise(sizes)), sizes[-1], classes)


def fully_connected(shape: Shape, classes: int, width: float) -> nn.Module:
    """ReLU layers of 1024, 512, 256 and 64 units at full width."""
    sizes = [math.prod(shape), *(units(width / divisor) for divisor in (1, 2, 4, 16))]
    hidden = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    features = nn.Sequential(nn.Flatten(), *hidden)
    return nn.Sequential(OrderedDict(features=features, linear=nn.Linear(sizes[-1], classes)))


def vgg(shape: Shape, classes: int, width: float, depth: int) -> nn.Module:
    """Simonyan and Zisserman (2015) with batch norm, and one linear layer on top."""
    layers: list[nn.Module] = []
    channels = shape[0]
    for count, factor in zip(_VGG_DEPTHS[depth], (1, 2, 4, 8, 8)):
        for _ in range(count):
            outputs = units(width * factor)
            layers += [nn.Conv2d(channels, outputs, 3, 1, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
            channels = outputs
        layers.append(nn.MaxPool2d(2, ceil_mode=True))  # so that small images survive five
    return PooledNet(layers, channels, classes)
