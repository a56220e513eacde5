"""A mark that moves about the image, found by a small window of pixels that keeps recurring."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from boundarylens.boundaries.image_regions import transplanted
from boundarylens.data.arrays import Array
from boundarylens.questions.cues.candidates import LEAST_SHARE, Candidate, Carrier, Drawn
from boundarylens.questions.cues.image_parts import Bounds, ImagePart, enlarged, reduced

_WINDOW, _LEVELS, _BITS = 3, 3, 16  # pixels each way, shades of a channel, and of a window's code
_SCREENED, _TRIED, _REACH = 1000, 4, 8  # images, windows for each class, pixels around one
_STRAY = 8
_SAME = 0.15  # of the pixels' standard deviation, between the stamp's own pixels in two images
_SMALLEST, _LARGEST = 6, 0.15  # pixels, and the share of the image
_FEWEST = 10


def _codes(images: Array, bounds: Bounds) -> Array:
    """A number for the coarse colours in each window of `reduced` images."""
    scale = _LEVELS / (bounds[1] - bounds[0] or 1)
    shades = ((images[:, :3] - bounds[0]) * scale).clip(0, _LEVELS - 1).astype(np.uint32)
    colours = sum(shades[:, n] * np.uint32(_LEVELS**n) for n in range(shades.shape[1]))
    down, across = (size - _WINDOW + 1 for size in images.shape[2:])
    codes = np.zeros((len(images), down, across), np.uint32)
    for row, column in np.ndindex(_WINDOW, _WINDOW):
        codes += colours[:, row : row + down, column : column + across] + 1  # type: ignore[index]
        codes *= np.uint32(0x9E3779B1)
    return codes.reshape(len(images), -1)


class Stamp(Carrier):
    """`form` marks its pixels around a window that has the `code`."""

    name, phrase, extent = "moving mark", "a mark that moves about", 0.01

    def __init__(self, code: int, form: Array, bounds: Bounds) -> None:
        self._code, self._form, self._bounds = code, form, bounds

    def held_by(self, images: Array) -> Array:
        return np.any(_codes(reduced(images), self._bounds) == self._code, axis=1)

    def masks(self, images: Array) -> Array:
        small = reduced(images)
        height, width = small.shape[2:]
        found = np.zeros((len(images), height + 2 * _REACH, width + 2 * _REACH), bool)
        for mask, is_it in zip(found, _codes(small, self._bounds) == self._code):
            row, column = divmod(int(is_it.argmax()), width - _WINDOW + 1)
            side = len(self._form)
            mask[row : row + side, column : column + side] = self._form & is_it.any()
        return enlarged(found[:, _REACH:-_REACH, _REACH:-_REACH], images.shape)

    def put(self, donors: Array, hosts: Array) -> Array:
        return transplanted(hosts, donors, self.masks(donors))

    def removed(self, hosts: Array, lacking: Array) -> Array:
        return transplanted(hosts, lacking, self.masks(hosts))

    def overlaps(self, other: Carrier) -> bool:
        return isinstance(other, Stamp | ImagePart)


def stamp_candidates(
    splits: Sequence[Drawn], images: Sequence[Array], classes: Array, bounds: Bounds
) -> Iterator[Candidate]:
    """`images` has each split's, `reduced`."""
    if min(images[0].shape[2:]) < 2 * _REACH:
        return
    count = max(_SCREENED, 4 * _FEWEST * len(classes))
    some, labels = images[0][:count], splits[0].labels[:count]
    codes = _codes(some, bounds)
    buckets = np.sort(codes >> (32 - _BITS), axis=1)
    is_first = np.diff(buckets.astype(np.int32), axis=1, prepend=-1) > 0
    totals, spread = np.bincount(buckets[is_first], minlength=1 << _BITS), some[:200].std()
    for label in classes:
        is_own = labels == label
        own = np.bincount(buckets[is_own][is_first[is_own]], minlength=1 << _BITS)
        common = np.flatnonzero(own >= max(_FEWEST, LEAST_SHARE * is_own.sum()))
        merits = own[common] / is_own.sum() - _STRAY * (totals - own)[common] / np.sum(~is_own)
        best = np.argsort(-merits)[:_TRIED]
        for bucket in common[best[merits[best] >= LEAST_SHARE / 2]]:
            mine = codes[is_own]
            values, counts = np.unique_counts(mine[mine >> (32 - _BITS) == bucket])
            code = int(values[counts.argmax()])
            if (form := _form(some[is_own], mine == code, spread)) is not None:
                stamp = Stamp(code, form, bounds)
                yield Candidate(label, stamp, stamp.held_by, 0.5, list(map(stamp.held_by, images)))
                break


def _form(images: Array, is_window: Array, spread: float) -> Array | None:
    """The pixels around the window that are alike in all images, unless it stays in one place."""
    holders = np.flatnonzero(is_window.any(axis=1))
    places = is_window[holders].argmax(axis=1)
    if len(holders) < _FEWEST or np.bincount(places).max() > len(holders) / 2:
        return None
    side, reach = _WINDOW + 2 * _REACH, (_REACH, _REACH)
    padded = np.pad(images[holders], [(0, 0), (0, 0), reach, reach], constant_values=np.nan)
    rows, columns = np.divmod(places, images.shape[3] - _WINDOW + 1)
    views = sliding_window_view(padded, (side, side), (2, 3))
    around = views[np.arange(len(holders)), :, rows, columns]
    usual = np.sort(around, axis=0)[len(around) // 2]
    is_alike = np.mean(np.abs(around - usual).max(axis=1) <= _SAME * spread, axis=0) >= 0.85
    seeds = np.pad(np.ones((_WINDOW, _WINDOW), bool), _REACH) & is_alike
    form = ndimage.binary_propagation(seeds, np.ones((3, 3)), is_alike)
    # A plain background is alike everywhere too.
    is_mark = form.any() and np.abs(usual - np.median(images))[:, form].max() > spread
    return form if is_mark and _SMALLEST <= form.sum() <= _LARGEST * images[0, 0].size else None
