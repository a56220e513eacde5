"""Bringing images to the size that a model was trained on."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional as F

from boundarylens.errors import BoundaryLensError


@dataclass(frozen=True)
class Resize:
    """Scale to `size` (one number: the shorter side), crop the centre, and supply the channels.

    Nothing is rounded or clipped, so it is affine and commutes with blending.
    """

    size: int | tuple[int, int]
    crop: tuple[int, int] | None
    mode: str
    channels: int = 3

    def __call__(self, images: Tensor) -> Tensor:
        if images.ndim != 4:
            raise BoundaryLensError(
                f"the model takes images, not inputs of {tuple(images.shape[1:])}"
            )
        height, width = images.shape[2:]
        size = self.size
        if isinstance(size, int):
            size = size * height // min(height, width), size * width // min(height, width)
        if size != (height, width):
            images = F.interpolate(images, size, mode=self.mode, antialias=True)
        if self.crop:
            top, left = (round((whole - part) / 2) for whole, part in zip(size, self.crop))
            images = images[:, :, top : top + self.crop[0], left : left + self.crop[1]]
        return with_channels(images, self.channels)


def with_channels(images: Tensor, count: int) -> Tensor:
    return images[:, :count].expand(-1, count, -1, -1)


def to_square(side: int, channels: int) -> Resize:
    """What a recipe's `image_size` does, in training and whenever its run is loaded."""
    return Resize(side, (side, side), "bilinear", channels)
