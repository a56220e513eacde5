"""The marks that a camera or a pipeline leaves on images, whatever they show."""

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.samples import Samples

# What a low and a high value of each are called.
TEXTURES = {
    "grain": ("smooth", "grainy"),
    "fine detail": ("soft", "crisp"),
    "blockiness": ("free of blocks", "blocky"),
    "corner brightness": ("dark in the corners", "bright in a corner"),
}
_BLOCK = 8  # pixels, as in JPEG
_PIXELS = (1, 2)


def textures(samples: Samples) -> pd.DataFrame:
    """A row for each image, and a column for each of `TEXTURES`. Tiny images have none.

    Grain is the mean size of the finest pattern, a chequerboard, to which edges add little. Fine
    detail is how much of the steps between pixels is left after taking their steps in turn.
    Blockiness is the step across JPEG's grid over the step elsewhere. The corner brightness is that
    of the brightest corner, which is 0 for an image that was turned or padded with black.

    >>> blocks = np.kron([[0.0, 0.5], [0.5, 1.0]], np.ones((8, 8)))
    >>> found = textures(Samples(blocks[None, None], [0])).iloc[0]
    >>> float(found["grain"]), bool(found["blockiness"] > 10), float(found["corner brightness"])
    (0.0, True, 1.0)
    """
    if min(samples.shape[1:]) < 2 * _BLOCK:
        return pd.DataFrame(index=range(len(samples)))
    parts = chunks(len(samples), 16 * int(np.prod(samples.shape)))
    found = np.concatenate([_measured(samples.take(np.r_[part])) for part in parts])
    return pd.DataFrame(found.astype(float), columns=list(TEXTURES))


def _measured(images: Array) -> Array:
    grey = images[:, :3].mean(axis=1)
    down, across = np.diff(grey, axis=1), np.diff(grey, axis=2)
    bends = np.diff(down, axis=1), np.diff(across, axis=2)
    grain = np.abs(np.diff(bends[0], 2, axis=2)).mean(axis=_PIXELS)
    steps = np.abs(down).mean(axis=2), np.abs(across).mean(axis=1)
    step = sum(each.mean(axis=1) for each in steps) + 1e-9
    on_grid = sum(each[:, _BLOCK - 1 :: _BLOCK].mean(axis=1) for each in steps)
    detail = sum(np.abs(each).mean(axis=_PIXELS) for each in bends) / step
    corners = grey[:, [0, 0, -1, -1], [0, -1, 0, -1]].max(axis=1)
    return np.column_stack([grain, detail, on_grid / step, corners])
