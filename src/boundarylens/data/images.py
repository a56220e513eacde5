"""Image files of any size and mode, read on demand as one shape."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from boundarylens.data.arrays import Array, LazyInputs
from boundarylens.data.labels import natural_key
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.limits import MAX_FILE_PIXELS, MAX_IMAGE_SIDE, check_count
from boundarylens.progress import progress_bar

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_KEPT_SIDE = 512  # larger images of one size are shrunk like mixed ones
_COMMON_SIDE = 256
_GREY_MODES = {"1", "L", "LA", "F"}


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
        self._sizes, self._modes = [], set()
        with progress_bar("Reading image headers", len(files), "files") as bar:
            for index in range(len(files)):
                with self._open(index) as image:
                    # Only JPEG and TIFF give their EXIF block without being decoded.
                    exif = image.getexif() if image.format != "PNG" else Image.Exif()
                    turned = exif.get(ExifTags.Base.Orientation, 1) > 4
                    self._sizes.append(image.size if turned else image.size[::-1])
                    self._modes.add(image.mode)
                bar.update()
        agree_on_shape([self])

    @contextmanager
    def _open(self, index: int) -> Iterator[Image.Image]:
        source, name = self._source(index), self.files[index]
        with explained(f"the image {name} is broken", "replace or remove it"):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", Image.DecompressionBombWarning)
                image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)
            with image:
                if image.width * image.height > MAX_FILE_PIXELS:
                    raise BoundaryLensError(
                        f"the image {name} is past the limit of {MAX_FILE_PIXELS:,} pixels; "
                        "shrink or remove it"
                    )
                yield image

    def __getitem__(self, indices: Array) -> Array:
        batch = np.empty((len(indices), *self.shape[1:]), self.dtype)
        for row, index in enumerate(indices):
            with self._open(int(index)) as image:
                batch[row] = self._pixels(ImageOps.exif_transpose(image))
        return batch

    def _pixels(self, image: Any) -> Array:
        channels, height, width = self.shape[1:]
        deep = image.mode.startswith("I")
        if deep:
            image = Image.fromarray(np.asarray(image, np.float32) / 65535)
        else:
            # Through RGBA, so that a palette's transparency needs no special care.
            image = image.convert("RGBA") if image.mode == "P" else image
            image = image.convert("L" if channels == 1 else "RGB")
        if image.size != (width, height):
            image = ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR)
        pixels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
        return pixels / 255 if self.dtype == np.float32 and not deep else pixels


def agree_on_shape(splits: Sequence[ImageInputs]) -> None:
    """Give every split the same size, channels and depth."""
    sizes = np.array([size for split in splits for size in split._sizes])
    modes = set().union(*(split._modes for split in splits))
    deep = {mode for mode in modes if mode.startswith("I")}
    side = splits[0]._size
    if side is None and ((sizes != sizes[0]).any() or sizes.max() > _KEPT_SIDE):
        side = min(_COMMON_SIDE, int(np.median(sizes.min(axis=1))))
    height, width = (side, side) if side else sizes[0].tolist()
    for split in splits:
        split.shape = (len(split.files), 1 if modes <= _GREY_MODES | deep else 3, height, width)
        split.dtype = np.dtype(np.float32 if deep else np.uint8)


def is_visible(path: Path) -> bool:
    return not path.name.startswith(".") and path.name not in ("__MACOSX", "__pycache__")


def holds_images(folder: Path) -> bool:
    """Whether it has images, and no folders, directly in it."""
    children = [path for path in folder.iterdir() if is_visible(path)]
    is_image = [path.suffix.lower() in SUFFIXES for path in children]
    return any(is_image) and not any(
        p.is_dir() for p, image in zip(children, is_image) if not image
    )


def read_image_folder(folder: Path, size: int | None) -> Samples | None:
    """One subfolder a class. A class folder without images keeps its place in the order."""
    # Plain sorting, as torchvision numbers the classes, unless the names are the numbers.
    classes = sorted(path for path in folder.iterdir() if path.is_dir() and is_visible(path))
    if all(path.name.isdecimal() for path in classes):
        classes.sort(key=lambda path: natural_key(path.name))
    found = [
        (file, label)
        for label, path in enumerate(classes)
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in SUFFIXES and is_visible(file) and is_visible(file.parent)
    ]
    if not found:
        return None
    files, labels = zip(*found)
    inputs = ImageInputs(files.__getitem__, [str(file) for file in files], size)
    return Samples(inputs, labels, [path.name for path in classes])
