"""Images that are the same but for compression, brightness or a shift of a pixel or two.

An image's sketch is the coarse pattern of its inner part. Sketches propose pairs, and the pixels
decide.
"""

import math
from functools import partial

import numpy as np

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.copies import digests, numbered
from boundarylens.questions.leaks.closeness import NEIGHBORS, discoveries, neighbors_within
from boundarylens.questions.leaks.hashing import Index, unit
from boundarylens.questions.leaks.twins import Pool, Twins, examined, firsts
from boundarylens.threads import side_by_side

_WAVES = 7  # along each side
_SKETCH_GAP, _PIXEL_GAP = 0.25, 0.2  # between patterns of length one
_LEAD = 3.0  # how many times closer than a look-alike a twin is
_UNLIKELY = 0.02
_RIVALS = 4_000
_FEW_SHADES = 8
_ALL_SHIFTED = 5_000  # training images, up to which they too are tried at every shift


class _Sketcher:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.reach = min(2, min(shape[1:]) // 8)
        self.steps = 2 * self.reach + 1
        self._down, self._across = (self._waves(side) for side in shape[1:])
        down, across = (np.arange(each.shape[2]) for each in (self._down, self._across))
        # Photographs are mostly their slowest waves, which alone would make many alike.
        self._weights = (np.hypot(*np.meshgrid(across, down)) ** 0.5).astype(np.float32).ravel()

    def _waves(self, side: int) -> Array:
        """Cosines over the inner part of a side, by pixel, shift and frequency."""
        inner = side - 2 * self.reach
        cosines = np.cos(
            np.outer(np.arange(inner) + 0.5, range(min(_WAVES, inner))) * np.pi / inner
        )
        placed = [np.pad(cosines, ((n, 2 * self.reach - n), (0, 0))) for n in range(self.steps)]
        return np.stack(placed, axis=1).astype(np.float32)

    def __call__(self, images: Array, *, shifted: bool) -> Array:
        """Unit vectors, by image and shift."""
        shifts = slice(None) if shifted else slice(self.reach, self.reach + 1)
        down, across = self._down[:, shifts], self._across[:, shifts]
        grey = images[:, 0].astype(np.float32)
        for channel in range(1, min(3, images.shape[1])):
            grey += images[:, channel]
        grey -= grey[:, :1, :1].copy()  # so that a blank image has no pattern, even by rounding
        half = grey.reshape(-1, len(across)) @ across.reshape(len(across), -1)
        both = down.reshape(len(down), -1).T @ half.reshape(len(grey), len(down), -1)
        both = both.reshape(len(grey), *down.shape[1:], *across.shape[1:]).swapaxes(2, 3)
        return unit(both.reshape(len(grey), -1, len(self._weights)) * self._weights)

    def inner(self, image: Array, shift: int) -> Array:
        top, left = divmod(shift, self.steps)
        height, width = (side - 2 * self.reach for side in image.shape[1:])
        return image[:, top : top + height, left : left + width]


def _gap(cosines: Array) -> Array:
    return np.sqrt(np.maximum(0, 2 - 2 * cosines))


def image_twins(pool: Pool) -> Twins:
    sketch = _Sketcher(pool.train.shape)
    inputs, sketches, (asked, other, shifts, queries) = _searched(pool, sketch)
    first = firsts(inputs)
    kept = np.flatnonzero((first[inputs[asked]] == asked) & (inputs[asked] != other))
    chances = sketch.steps**2 * _look_alikes(pool, queries[kept], other[kept], sketches)
    is_test, is_unlikely = asked[kept] >= len(pool.train), np.zeros(len(kept), bool)
    for split, is_own in zip(pool.splits, (~is_test, is_test)):
        is_unlikely[is_own] = discoveries(chances[is_own], len(split), _UNLIKELY)
    kept = kept[is_unlikely]
    kept = kept[_look_the_same(pool, sketch, asked[kept], first[other[kept]], shifts[kept])]
    distinctive, doubted = np.zeros(len(first), bool), examined(inputs)
    for part in chunks(len(doubted), math.prod(pool.train.shape)):
        distinctive[doubted[part]] = list(map(_has_shades, pool.take(first[doubted[part]])))
    return Twins(inputs, distinctive, np.column_stack([inputs[asked[kept]], other[kept]]))


def _searched(pool: Pool, sketch: _Sketcher) -> tuple[Array, Array, list[Array]]:
    """The distinct inputs' numbers, the sketches of those in training, and all proposals.

    It reads each image once.
    """
    size, is_small = 4 * max(math.prod(pool.train.shape), 2000), len(pool.train) <= _ALL_SHIFTED
    keys, parts, proposed = [], [], []

    def sketched(part: tuple[int, Array]) -> tuple[int, list[bytes], Array]:
        start, batch = part
        return start, digests(batch), sketch(batch, shifted=is_small or start >= len(pool.train))

    with side_by_side(sketched, pool.batches(size, splits=slice(1))) as found:
        for start, digested, own in found:
            keys += digested
            parts.append((start, own))
    known = numbered(keys)
    sketches = np.concatenate([own[:, own.shape[1] // 2] for _, own in parts])[firsts(known)]
    proposals = partial(_proposals, Index(sketches), shifts=sketch.steps**2)

    def of_test(part: tuple[int, Array]) -> tuple[list[bytes], tuple[Array, ...]]:
        start, digested, own = sketched(part)
        return digested, proposals(start, own, np.full(len(own), -1))

    with side_by_side(lambda p: proposals(*p, known[p[0] :][: len(p[1])]), parts) as among_own:
        for each in among_own:
            pool.check()
            proposed.append(each)
    with side_by_side(of_test, pool.batches(size, splits=slice(1, None))) as tested:
        for digested, each in tested:
            keys += digested
            proposed.append(each)
    return numbered(keys), sketches, list(map(np.concatenate, zip(*proposed)))


def _proposals(
    index: Index, start: int, sketches: Array, barred: Array, shifts: int
) -> tuple[Array, ...]:
    """The images that are like a training image, that image, the shift and the sketch there."""
    count, tried, width = sketches.shape
    found, cosines = index.nearest(sketches.reshape(-1, width), np.repeat(barred, tried))
    shift = cosines.reshape(count, tried).argmax(axis=1)
    rows = np.flatnonzero(_gap(cosines[np.arange(count) * tried + shift]) < _SKETCH_GAP)
    shift = shift[rows]
    other, among_all = found[rows * tried + shift], shift + (shifts - tried) // 2
    return start + rows, other, among_all, sketches[rows, shift]


def _look_alikes(pool: Pool, queries: Array, other: Array, sketches: Array) -> Array:
    """How many images chance would make as like each query as the `other` is."""
    rivals = sketches[np.random.default_rng(0).permutation(len(sketches))[:_RIVALS]]
    if len(rivals) < NEIGHBORS or not len(queries):
        return np.ones(len(queries))
    distances = np.empty((len(queries), NEIGHBORS))
    for part in chunks(len(queries), len(rivals)):
        pool.check()
        likest = np.partition(queries[part] @ rivals.T, -NEIGHBORS)[:, -NEIGHBORS:]
        distances[part] = np.sort(_gap(likest))
    gaps = np.linalg.norm(queries - sketches[other], axis=1)
    within = neighbors_within(gaps, distances, sketches.shape[1]) * len(sketches) / len(rivals)
    return np.where(_LEAD * gaps < distances[:, -1], within, 1)


def _look_the_same(pool: Pool, sketch: _Sketcher, own: Array, other: Array, shifts: Array) -> Array:
    are_same = np.zeros(len(own), bool)
    for part in chunks(len(own), math.prod(pool.train.shape)):
        images, twins = pool.take(own[part]), pool.take(other[part])
        a = np.array(list(map(sketch.inner, images, shifts[part])))
        b = np.array([sketch.inner(each, sketch.steps**2 // 2) for each in twins])
        gaps = _gap(np.einsum("ij,ij->i", _pattern(a), _pattern(b)))
        are_same[part] = [
            gap < _PIXEL_GAP and _has_shades(image) and _has_shades(twin)
            for gap, image, twin in zip(gaps, images, twins)
        ]
    return are_same


def _pattern(images: Array) -> Array:
    """In colour, without brightness, contrast or the finest grain, which compression changes."""
    count, channels, height, width = images.shape
    side = max(1 + (min(height, width) >= 16), min(height, width) // 32)
    blocks = images[:, :, : height // side * side, : width // side * side]
    blocks = blocks.reshape(count, channels, height // side, side, -1).sum(axis=3)
    values = np.sum([blocks[..., n::side] for n in range(side)], axis=0).reshape(count, -1)
    return unit(values - values.mean(axis=1, keepdims=True))


def _has_shades(image: Array) -> bool:
    """A blank image, or a drawn one of a few shades, may well recur."""
    return len(np.unique(image[0])) > _FEW_SHADES
