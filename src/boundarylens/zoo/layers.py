"""Pieces that several architectures share."""

from collections.abc import Iterable

from torch import Tensor, nn

Shape = tuple[int, ...]


def units(width: float) -> int:
    return max(1, round(width))


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)


def conv_norm_relu(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs), nn.ReLU())


def subsample(x: Tensor, stride: int) -> Tensor:
    """Every `stride`-th pixel.

    Shortcuts use this before a 1 x 1 convolution instead of striding it: the result is the
    same, and torch 2.14's CPU backward pass of a narrow strided one never returns in
    channels-last layout.
    """
    return x if stride == 1 else x[:, :, ::stride, ::stride]


class PooledNet(nn.Module):
    """Convolutional layers, a global average, and the head."""

    def __init__(self, layers: Iterable[nn.Module], width: int, classes: int) -> None:
        super().__init__()
        self.features = nn.Sequential(*layers)
        self.linear = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(self.features(x).mean((2, 3)))
