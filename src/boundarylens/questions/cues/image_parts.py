"""What can move from one image to another: a region, a colour cast, or the brightness."""

from abc import abstractmethod

import numpy as np
from scipy import ndimage, sparse

from boundarylens.boundaries.image_regions import transplanted
from boundarylens.data.arrays import Array
from boundarylens.questions.cues.candidates import Carrier

_LARGEST_SIDE = 48
_GROUPS = 16  # of a region's pixels, whose means describe it
_ROUNDS = 3
_NARROW = 0.3  # of the image

Bounds = tuple[float, float]


def _starts(size: int) -> Array:
    return np.arange(0, size, -(-size // _LARGEST_SIDE))


def reduced(images: Array) -> Array:
    """Large images as the means of blocks of their pixels."""
    for axis in (-2, -1):
        if (size := images.shape[axis]) > _LARGEST_SIDE:
            lengths = np.diff(np.r_[_starts(size), size]).astype(np.float32)
            sums = np.add.reduceat(images, _starts(size), axis)
            images = sums / (lengths[:, None] if axis == -2 else lengths)
    return images


def enlarged(mask: Array, shape: tuple[int, ...]) -> Array:
    """A mask over `reduced` images, for the whole ones."""
    down, across = (_starts(size).searchsorted(np.arange(size), "right") - 1 for size in shape[-2:])
    return mask[..., down, :][..., across]


def by_pixel(images: Array) -> Array:
    """`reduced` images, shaped (pixels, images, channels)."""
    return np.ascontiguousarray(images.reshape(*images.shape[:2], -1).transpose(2, 0, 1))


def _grouped(mask: Array, order: Array | None, count: int) -> list[Array]:
    """Without an `order` they go band by band, so that a group is about as high as it is wide."""
    down, across = np.nonzero(mask)
    if not len(down):
        return []
    bands = 4 * (down - down.min()) // (np.ptp(down) + 1) * mask.shape[1] + across
    places = np.flatnonzero(mask)[np.argsort(bands if order is None else order[mask], stable=True)]
    return np.array_split(places, min(count, len(places)))


class ImagePart(Carrier):
    @abstractmethod
    def features(self, pixels: Array) -> Array:
        """A few numbers that describe the part in each image, from `by_pixel`."""

    def overlaps(self, other: Carrier) -> bool:
        return self.mask is None or other.mask is None or bool(np.any(self.mask & other.mask))


class Region(ImagePart):
    """Pixels that are near in `order`, an array like a `reduced` image, are described together.

    Then the pixels just outside are described too, since a faint mark shows only against them.
    """

    def __init__(self, name: str, phrase: str, mask: Array, order: Array | None = None) -> None:
        self.name, self.phrase, self.mask, self.extent = name, phrase, mask, float(mask.mean())
        self.is_narrow = self.extent <= _NARROW
        cover = reduced(mask.astype(np.float32))
        inside = cover >= cover.max() / 2
        groups = _grouped(inside, order, _GROUPS)
        if order is not None:
            groups += _grouped(ndimage.binary_dilation(inside) & ~inside, None, _GROUPS // 2)
        sizes = np.array(list(map(len, groups)))
        weights, starts = np.repeat(1 / sizes, sizes).astype(np.float32), np.r_[0, sizes.cumsum()]
        self._means = sparse.csr_array(
            (weights, np.concatenate(groups), starts), shape=(len(groups), cover.size)
        )

    def features(self, pixels: Array) -> Array:
        means = self._means @ pixels.reshape(len(pixels), -1)
        return means.reshape(-1, *pixels.shape[1:]).transpose(1, 0, 2).reshape(pixels.shape[1], -1)

    def put(self, donors: Array, hosts: Array) -> Array:
        assert self.mask is not None
        return transplanted(hosts, donors, self.mask)


def _means(images: Array) -> Array:
    return images[:, :3].mean(axis=(2, 3), keepdims=True)


class _Level(ImagePart):
    """A property of the whole image. A fourth channel is left as it is."""

    def __init__(self, bounds: Bounds) -> None:
        self.phrase, self._bounds = f"the {self.name}", bounds

    def put(self, donors: Array, hosts: Array) -> Array:
        colours = self._changed(hosts[:, :3], _means(donors), _means(hosts)).clip(*self._bounds)
        return np.concatenate([colours, hosts[:, 3:]], axis=1)

    @abstractmethod
    def _changed(self, hosts: Array, wanted: Array, own: Array) -> Array: ...


class Brightness(_Level):
    name, extent = "brightness", 1e-6  # a cast changes it too, so the cast is the narrower

    def features(self, pixels: Array) -> Array:
        return pixels.mean(axis=0)[:, :3].mean(axis=1, keepdims=True)

    def _changed(self, hosts: Array, wanted: Array, own: Array) -> Array:
        return hosts + (wanted - own).mean(axis=1, keepdims=True)


class AddedCast(_Level):
    """As from a haze, which colours the dark pixels too."""

    name = "colour cast"

    def features(self, pixels: Array) -> Array:
        means = pixels.mean(axis=0)[:, :3]
        return means - means.mean(axis=1, keepdims=True)

    def _changed(self, hosts: Array, wanted: Array, own: Array) -> Array:
        for _ in range(_ROUNDS):  # black and white cannot follow, so the rest must go further
            gap = wanted - _means(hosts)
            hosts = (hosts + gap - gap.mean(axis=1, keepdims=True)).clip(*self._bounds)
        return hosts


class ScaledCast(_Level):
    """As from a lamp or an ink, which leaves black as it is."""

    name = "colour cast"

    def features(self, pixels: Array) -> Array:
        means = pixels.mean(axis=0)[:, :3]
        return means / (means.max(axis=1, keepdims=True) + 1e-6)

    def _changed(self, hosts: Array, wanted: Array, own: Array) -> Array:
        return hosts.max(axis=1, keepdims=True) * wanted / (wanted.max(axis=1)[:, None] + 1e-6)
