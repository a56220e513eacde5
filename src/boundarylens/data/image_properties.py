"""Plain properties of images, which a person can see and name."""

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.samples import Samples

# What a low and a high value of each property are called.
ENDS = {
    "brightness": ("dark", "bright"),
    "contrast": ("low in contrast", "high in contrast"),
    "sharpness": ("blurred", "sharp or noisy"),
    "colourfulness": ("grey", "colourful"),
    "warmth": ("bluish", "reddish"),
    "tint": ("purplish", "greenish"),
}


def image_properties(samples: Samples) -> pd.DataFrame:
    """A row for each image, and a column for each of `ENDS`. Grey images have the first three.

    Brightness and contrast are the mean and the standard deviation of the grey values. Sharpness is
    the root mean square difference of neighbouring pixels, as a share of the contrast.
    Colourfulness is that of Hasler and Süsstrunk (2003). Warmth is the mean of red minus blue, and
    tint that of green minus the other two's mean.

    >>> stripes = np.tile(np.array([0, 255], np.uint8), (1, 8, 4))
    >>> image_properties(Samples(stripes, [0])).round(2).to_dict("list")
    {'brightness': [0.5], 'contrast': [0.5], 'sharpness': [1.41]}
    """
    # Small batches stay in the processor's cache.
    parts = chunks(len(samples), 16 * int(np.prod(samples.shape)))
    found = np.concatenate([_measured(samples.take(np.r_[part])) for part in parts])
    return pd.DataFrame(found.astype(float), columns=list(ENDS)[: found.shape[1]])


def _measured(images: Array) -> Array:
    pixels = (1, 2)
    grey = images[:, :3].mean(axis=1)
    contrast = grey.std(axis=pixels)
    steps = [np.diff(grey, axis=axis) for axis in pixels]
    roughness = sum(np.square(each).sum(axis=pixels) / max(each[0].size, 1) for each in steps) / 2
    found = [grey.mean(axis=pixels), contrast, np.sqrt(roughness) / np.maximum(contrast, 1e-9)]
    if images.shape[1] >= 3:
        red, green, blue = images[:, :3].swapaxes(0, 1)
        opponents = red - green, (red + green) / 2 - blue
        spread = np.hypot(*(each.std(axis=pixels) for each in opponents))
        cast = np.hypot(*(each.mean(axis=pixels) for each in opponents))
        r, g, b = images[:, :3].mean(axis=(2, 3)).T
        found += [spread + 0.3 * cast, r - b, g - (r + b) / 2]
    return np.column_stack(found)
