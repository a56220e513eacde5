"""A hub model's own image processor, between data space and its normalisation."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boundarylens.classifier.trial import spread
from boundarylens.data.arrays import Array, LazyInputs
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.models.preprocessing import Preprocessing
from boundarylens.models.resizing import Resize

_NEAR_ENOUGH = 0.01  # the mean difference between pixels, on a scale from 0 to 1
_PROBE_SIDE = 64
_STRAY = 0.1  # noise may take some pixels this far out of their range


@dataclass(frozen=True)
class Processor:
    """Images from 0 to 1, resized and cropped by `own`, the library's function of a Pillow image.

    An image of bytes gets exactly what the library gives it. Any other point gets that of the
    nearest such image, plus the affine `resize` of the remainder, which carries the gradients.
    Inputs of the shape `finished` have been through it already.
    """

    own: Callable[[Image.Image], Tensor]
    resize: Resize | None
    mode: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    finished: tuple[int, ...] | None = None

    @classmethod
    def of(cls, own: Any, resize: Resize | None, channels: int) -> "Processor":
        """What it makes of black and of white shows its normalisation, however that is set."""
        mode = "L" if channels == 1 else "RGB"
        plain = (own(Image.new(mode, (_PROBE_SIDE,) * 2, colour)) for colour in ("black", "white"))
        black, white = (e[:, e.shape[1] // 2, e.shape[2] // 2].double().numpy() for e in plain)
        mean, std = np.round([-black / (white - black), 1 / (white - black)], 6).tolist()
        return cls(own, resize, mode, tuple(mean), tuple(std))

    def seen(self, image: Image.Image) -> Tensor:
        """The image as the model sees it, before its normalisation."""
        mean, std = (torch.tensor(each)[:, None, None] for each in (self.mean, self.std))
        return self.own(image.convert(self.mode)).float() * std + mean

    def __call__(self, images: Tensor) -> Tensor:
        if images.ndim != 4:
            raise BoundaryLensError(
                f"the model takes images, not inputs of {tuple(images.shape[1:])}"
            )
        if images.shape[1:] == self.finished:
            return images
        levels = (255 * images.detach()).round().clamp(0, 255)
        pixels = levels[:, :3].to("cpu", torch.uint8).permute(0, 2, 3, 1).squeeze(3).numpy()
        seen = torch.stack([self.seen(Image.fromarray(each)) for each in pixels]).to(images)
        rest = images - levels / 255
        is_exact = not images.requires_grad and rest.abs().max() < 1e-6
        return seen if is_exact or self.resize is None else seen + self.resize(rest)

    def for_images(self, images: Tensor) -> "Processor":
        """Without `resize` if that is not near the library's, whose crop it must share."""
        if self.resize is None:
            return self
        ours, theirs = self.resize(images), replace(self, resize=None)(images)
        is_near = ours.shape == theirs.shape and (ours - theirs).abs().mean() < _NEAR_ENOUGH
        return self if is_near else replace(self, resize=None)


class Processed(LazyInputs):
    """What a processor makes of the original files, which data space has only as smaller crops."""

    has_originals = True

    def __init__(self, source: LazyInputs, processor: Processor) -> None:
        self.original, self._processor = source.original, processor  # type: ignore[method-assign]
        self.shape = (len(source), *processor.seen(source.original(0)).shape)
        self.dtype, self.are_decoded = np.dtype(np.float32), source.are_decoded

    def __getitem__(self, indices: Array) -> Array:
        seen = list(self.each_of(lambda n: self._processor.seen(self.original(n)), indices))
        if any(each.shape != self.shape[1:] for each in seen):
            raise BoundaryLensError(
                "the model's processor leaves these images of different sizes; pass a transform"
            )
        return torch.stack(seen).clamp(0, 1).numpy()


def view(steps: Preprocessing, samples: Samples) -> Samples:
    """The user's own transform is written for data space, so it never gets the files."""
    source, processor = samples.inputs, steps.resize
    if not (isinstance(source, LazyInputs) and isinstance(processor, Processor)):
        return samples
    if steps.transform or not source.has_originals or isinstance(source, Processed):
        return samples
    seen = copy.copy(samples)
    seen.inputs = Processed(source, processor)
    return seen


def _examples(steps: Preprocessing, samples: Samples) -> Tensor:
    images = torch.tensor(samples.take(spread(samples)))
    return steps.transform(images) if steps.transform else images


def check_pixels(name: str, steps: Preprocessing, samples: Samples) -> None:
    """Images that are normalised already, or run up to 255, would be scaled a second time."""
    own = steps.resize
    is_as_published = isinstance(own, Processor) and (steps.mean, steps.std) == (own.mean, own.std)
    if not is_as_published or samples.kind != "image":
        return
    values = _examples(steps, samples)
    if ((values < -_STRAY) | (values > 1 + _STRAY)).float().mean() > _STRAY / 2:
        raise BoundaryLensError(
            f"{name} resizes and normalises its own images, but these run from {values.min():.3g} "
            f"to {values.max():.3g}; pass them as uint8, or as floats from 0 to 1. For inputs that "
            "are ready, load the network with its own library and pass that module"
        )


def adapted(steps: Preprocessing, samples: Samples) -> tuple[Preprocessing, str | None]:
    """The preprocessing for these samples, and a few words on it."""
    if not isinstance(steps.resize, Processor) or samples.kind != "image":
        return steps, None
    images = _examples(steps, samples)
    processor = replace(steps.resize, finished=None).for_images(images)
    shape = tuple(processor(images[:1]).shape[1:])
    if not steps.transform and getattr(samples.inputs, "has_originals", False):
        processor = replace(processor, finished=(shape := view(steps, samples).shape))
    words = f"images brought to {shape[1]} x {shape[2]} by the model's own processor"
    return replace(steps, resize=processor), words
