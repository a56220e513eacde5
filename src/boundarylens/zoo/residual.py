"""Residual networks: He et al. (2016a, 2016b), and Zagoruyko and Komodakis (2016)."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

from boundarylens.zoo.layers import PooledNet, Shape, conv, subsample, units

Block = Callable[[int, int, int], nn.Module]


class BasicBlock(nn.Module):
    """Two convolutions. A shortcut that changes shape projects, or else pads with zeros."""

    def __init__(self, inputs: int, outputs: int, stride: int, *, project: bool = True) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = conv(outputs, outputs), nn.BatchNorm2d(outputs)
        self.stride = stride
        self.padding = 0 if project else outputs - inputs
        self.shortcut = nn.Sequential()
        if project and (stride != 1 or inputs != outputs):
            self.shortcut = nn.Sequential(conv(inputs, outputs, 1), nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        skipped = self.shortcut(subsample(x, self.stride))
        if self.padding:
            before = self.padding // 2
            skipped = F.pad(skipped, (0, 0, 0, 0, before, self.padding - before))
        branch = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)), inplace=True)))
        return F.relu(branch.add_(skipped), inplace=True)


class PreActivationBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), conv(inputs, outputs, 3, stride)
        self.bn2, self.conv2 = nn.BatchNorm2d(outputs), conv(outputs, outputs)
        self.stride = stride
        self.shortcut = conv(inputs, outputs, 1) if stride != 1 or inputs != outputs else None

    def forward(self, x: Tensor) -> Tensor:
        activated = F.relu(self.bn1(x), inplace=True)
        skipped = x if self.shortcut is None else self.shortcut(subsample(activated, self.stride))
        return self.conv2(F.relu(self.bn2(self.conv1(activated)), inplace=True)) + skipped


def _stages(block: Block, inputs: int, widths: Sequence[int], depth: int) -> list[nn.Module]:
    """`depth` blocks at each width, halving the image from one width to the next."""
    stages: list[nn.Module] = []
    for number, width in enumerate(widths):
        first = block(inputs, width, 2 if number else 1)
        stages.append(nn.Sequential(first, *(block(width, width, 1) for _ in range(depth - 1))))
        inputs = width
    return stages


class ResNet(nn.Module):
    """Laid out as conv1, bn1, layer1..., linear: the names that published weights use."""

    def __init__(
        self, channels: int, classes: int, widths: Sequence[int], depth: int, block: Block
    ) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(channels, widths[0]), nn.BatchNorm2d(widths[0])
        self.stage_names = [f"layer{number + 1}" for number in range(len(widths))]
        for name, stage in zip(self.stage_names, _stages(block, widths[0], widths, depth)):
            self.add_module(name, stage)
        self.linear = nn.Linear(widths[-1], classes)

    def forward(self, x: Tensor) -> Tensor:
        x = F.relu(self.bn1(self.conv1(x)), inplace=True)
        for name in self.stage_names:
            x = getattr(self, name)(x)
        return self.linear(x.mean((2, 3)))


def _doubling(width: float, count: int) -> list[int]:
    return [units(width * 2**stage) for stage in range(count)]


def cifar_resnet(shape: Shape, classes: int, width: float, depth: int) -> nn.Module:
    block = partial(BasicBlock, project=False)
    return ResNet(shape[0], classes, _doubling(width, 3), (depth - 2) // 6, block)


def resnet18(shape: Shape, classes: int, width: float) -> nn.Module:
    return ResNet(shape[0], classes, _doubling(width, 4), 2, BasicBlock)


def preact_resnet18(shape: Shape, classes: int, width: float) -> nn.Module:
    """Widths k, 2k, 4k and 8k: the family of the double-descent experiments."""
    widths = _doubling(width, 4)
    stages = _stages(PreActivationBlock, widths[0], widths, 2)
    return PooledNet([conv(shape[0], widths[0]), *stages], widths[-1], classes)


def wide_resnet28(shape: Shape, classes: int, width: float) -> nn.Module:
    """`width` is the widening factor, and may be a fraction."""
    widths = _doubling(16 * width, 3)
    stem = min(16, widths[0])
    stages = _stages(PreActivationBlock, stem, widths, 4)
    layers = [conv(shape[0], stem), *stages, nn.BatchNorm2d(widths[-1]), nn.ReLU()]
    return PooledNet(layers, widths[-1], classes)
