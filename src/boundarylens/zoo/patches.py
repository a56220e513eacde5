"""Networks over patches: ViT (Dosovitskiy et al., 2021) and MLP-Mixer (Tolstikhin et al., 2021)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boundarylens.errors import BoundaryLensError
from boundarylens.zoo.layers import Shape, units

PATCH = 4


class Patches(nn.Module):
    """Images to (batch, patches, width)."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        if shape[1] % PATCH or shape[2] % PATCH:
            raise BoundaryLensError(
                f"images of {shape[1]} x {shape[2]} do not divide into patches of {PATCH}; "
                f"resize them to a multiple of {PATCH}"
            )
        self.count = (shape[1] // PATCH) * (shape[2] // PATCH)
        self.project = nn.Conv2d(shape[0], width, PATCH, PATCH)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(x).flatten(2).transpose(1, 2)


def _mlp(width: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))


class TransformerLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        # Eight heads, unless a narrow network would leave each under 16 units.
        self.heads = next(n for n in (8, 4, 2, 1) if n == 1 or (width % n == 0 and width >= 16 * n))
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width)
        self.mlp = _mlp(width, width)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2])
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


class VisionTransformer(nn.Module):
    """Six layers, with an MLP as wide as the model, read out from a class token."""

    def __init__(self, shape: Shape, classes: int, width: float) -> None:
        super().__init__()
        size = units(width)
        self.patches = Patches(shape, size)
        # The class token's place holds zeros, so its position vector is the token.
        self.positions = nn.Parameter(0.02 * torch.randn(self.patches.count + 1, size))
        self.layers = nn.Sequential(*(TransformerLayer(size) for _ in range(6)))
        self.norm, self.linear = nn.LayerNorm(size), nn.Linear(size, classes)

    def forward(self, x: Tensor) -> Tensor:
        tokens = F.pad(self.patches(x), (0, 0, 1, 0)) + self.positions
        return self.linear(self.norm(self.layers(tokens)[:, 0]))


class MixerLayer(nn.Module):
    def __init__(self, patches: int, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.tokens, self.channels = _mlp(patches, units(width / 2)), _mlp(width, 4 * width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.tokens(self.norm1(x).transpose(1, 2)).transpose(1, 2)
        return x + self.channels(self.norm2(x))


class Mixer(nn.Module):
    """Twelve layers, with the proportions of Mixer-S."""

    def __init__(self, shape: Shape, classes: int, width: float) -> None:
        super().__init__()
        size = units(width)
        self.patches = Patches(shape, size)
        self.layers = nn.Sequential(*(MixerLayer(self.patches.count, size) for _ in range(12)))
        self.norm, self.linear = nn.LayerNorm(size), nn.Linear(size, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(self.norm(self.layers(self.patches(x))).mean(1))
