"""Image files of any size and mode, read on demand as one shape."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from boundarylens.data.arrays import Array, LazyInputs
from boundarylens.errors import BoundaryLensError, explained, warn
from boundarylens.limits import MAX_FILE_PIXELS, MAX_IMAGE_SIDE, check_count
from boundarylens.progress import progress_bar

_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
SUFFIXES = {
    suffix
    for suffix, kind in Image.registered_extensions().items()
    if kind in Image.OPEN.keys() - _NOT_PICTURES
}
_KEPT_SIDE = 512  # larger images of one size are shrunk like mixed ones
_COMMON_SIDE = 256
_FEW_PIXELS, _MANY_PIXELS = 100 * 100, 50_000_000
_GREY_MODES = {"1", "L", "LA"}


class ImageInputs(LazyInputs):
    """`source(i)` gives image i as a path or as its file's bytes, and `files` names each.

    Images of one size keep it. Otherwise each is scaled to cover a square, and cropped to it.
    """

    def __init__(
        self, source: Callable[[int], Path | bytes], files: Sequence[str], size: int | None
    ) -> None:
        self._source, self.files, self._size = source, np.array(files, dtype=object), size
        if size is not None:
            check_count("image_size", size, 1, MAX_IMAGE_SIDE)
        self._sizes, self._modes, self._said = [], set(), set[str]()
        with progress_bar("Reading image headers", len(files), "files") as bar:
            for index in range(len(files)):
                with self._open(index) as image:
                    self._sizes.append(image.size if _is_turned(image) else image.size[::-1])
                    if len(image.getbands()) > 1 and ";16" in str([tile[3] for tile in image.tile]):
                        self._say_once("has 16 bits a channel, of which only 8 are read", index)
                    self._modes.add(image.mode)
                bar.update()
        agree_on_shape([self])
        # Threads would take turns with small images, and fill the memory with huge ones.
        pixels = np.prod(self._sizes, axis=1)
        self.are_decoded = bool(np.median(pixels) >= _FEW_PIXELS and pixels.max() <= _MANY_PIXELS)

    def _say_once(self, remark: str, index: int) -> None:
        if remark not in self._said:
            self._said.add(remark)
            warn(f"the image {self.files[index]}, and perhaps others, {remark}")

    @contextmanager
    def _open(self, index: int) -> Iterator[Any]:
        source, name = self._source(index), self.files[index]
        with (
            explained(f"the image {name} is broken", "replace or remove it"),
            # Given a path, Pillow maps a TIFF into memory, and scrambles one that is rotated.
            io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file,
        ):
            # The filters of warnings are not safe on threads, where no image is that large.
            quiet = warnings.catch_warnings(
                action="ignore", category=Image.DecompressionBombWarning
            )
            with nullcontext() if self.are_decoded else quiet:
                image = Image.open(file)
            with image:
                if image.width * image.height > MAX_FILE_PIXELS:
                    raise BoundaryLensError(
                        f"the image {name} is past the limit of {MAX_FILE_PIXELS:,} pixels; "
                        "shrink or remove it"
                    )
                yield image

    def __getitem__(self, indices: Array) -> Array:
        batch = np.empty((len(indices), *self.shape[1:]), self.dtype)
        for row, pixels in enumerate(self.each_of(self._pixels, np.asarray(indices))):
            batch[row] = pixels
        return batch

    def _pixels(self, index: int) -> Array:
        image, size = self.original(index), (self.shape[3], self.shape[2])
        if image.size != size:
            image = ImageOps.fit(image, size, Image.Resampling.BILINEAR)
        pixels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
        return pixels / 255 if self.dtype == np.float32 and image.mode != "F" else pixels

    def original(self, index: int) -> Any:
        with self._open(index) as stored:
            image: Any = ImageOps.exif_transpose(stored)
            if image.mode[0] in "IF":
                return Image.fromarray(
                    np.asarray(image, np.float32) / (1 if image.mode == "F" else 65535)
                )
            if (
                image.has_transparency_data
                and (image := image.convert("RGBA")).getextrema()[3][0] < 255
            ):
                self._say_once("is partly transparent, so it is laid on white", index)
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
            return image.convert("L" if self.shape[1] == 1 else "RGB")


def _is_turned(image: Image.Image) -> bool:
    """Whether its EXIF orientation swaps the size that it gives. A TIFF has allowed for that."""
    if image.format == "TIFF" or (image.format == "PNG" and "exif" not in image.info):
        return False  # to look further in a PNG is to decode it
    return image.getexif().get(ExifTags.Base.Orientation, 1) > 4


def agree_on_shape(splits: Sequence[ImageInputs]) -> None:
    """Give every split the same size, channels and depth."""
    sizes = np.array([size for split in splits for size in split._sizes])
    modes = set().union(*(split._modes for split in splits))
    deep = {mode for mode in modes if mode[0] in "IF"}
    side = splits[0]._size
    if side is None and ((sizes != sizes[0]).any() or sizes.max() > _KEPT_SIDE):
        side = min(_COMMON_SIDE, int(np.median(sizes.min(axis=1))))
    height, width = (side, side) if side else sizes[0].tolist()
    for split in splits:
        split.shape = (len(split.files), 1 if modes <= _GREY_MODES | deep else 3, height, width)
        split.dtype = np.dtype(np.float32 if deep else np.uint8)
        split.has_originals = not deep and bool((sizes != (height, width)).any())
