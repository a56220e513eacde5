"""Ways to spoil images. Each takes pixels in [0, 1] as (N, C, H, W), and a strength from 0 to 1."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import ndimage

Corruption = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]


def _through_jpeg(images: np.ndarray, strength: float, _: np.random.Generator) -> np.ndarray:
    def one(image: np.ndarray) -> np.ndarray:
        file = io.BytesIO()
        Image.fromarray(image.squeeze()).save(file, "JPEG", quality=round(95 - 85 * strength))
        return np.asarray(Image.open(file)).reshape(image.shape)

    pixels = np.round(255 * images).astype(np.uint8).transpose(0, 2, 3, 1)
    return np.stack([one(image) for image in pixels]).transpose(0, 3, 1, 2) / 255


def _towards(images: np.ndarray, other: np.ndarray, share: float) -> np.ndarray:
    return images + share * (other - images)


def _specks(images: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    is_hit = rng.random(images.shape) < 0.06 * strength
    return np.where(is_hit, rng.integers(2, size=images.shape), images)


def _covered(images: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    covered, size = images.copy(), images.shape[-1]
    side = round(0.55 * strength * size)
    for image, (top, left) in zip(covered, rng.integers(size - side + 1, size=(len(images), 2))):
        image[:, top : top + side, left : left + side] = 0.5
    return covered


def _rotated(images: np.ndarray, strength: float, _: np.random.Generator) -> np.ndarray:
    return ndimage.rotate(images, 25 * strength, (2, 3), reshape=False, order=1, mode="reflect")


CORRUPTIONS: dict[str, Corruption] = {
    "noise": lambda x, strength, rng: x + rng.normal(0, 0.08 * strength, x.shape),
    "blur": lambda x, strength, _: ndimage.gaussian_filter(x, 0.3 + 0.7 * strength, axes=(2, 3)),
    "jpeg": _through_jpeg,
    "darkness": lambda x, strength, _: x * (1 - 0.85 * strength),
    "contrast": lambda x, strength, _: _towards(x, x.mean((2, 3), keepdims=True), 0.8 * strength),
    "colour": lambda x, strength, _: _towards(x, np.roll(x, 1, axis=1), strength),
    "rotation": _rotated,
    "specks": _specks,
    "motion": lambda x, strength, _: _towards(x, ndimage.uniform_filter1d(x, 5), strength),
    "glare": lambda x, strength, _: x + 0.5 * strength,
    "cover": _covered,
}


def corrupted(images: np.ndarray, way: str, strength: float, seed: int = 0) -> np.ndarray:
    """uint8 images, as a camera that spoils them in this way would store them."""
    pixels = CORRUPTIONS[way](images / np.float32(255), strength, np.random.default_rng(seed))
    return np.round(255 * pixels.clip(0, 1)).astype(np.uint8)
