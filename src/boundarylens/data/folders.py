"""What a folder's subfolders are: splits, or classes of images."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

from boundarylens.data.classes import canonical
from boundarylens.data.images import SUFFIXES, ImageInputs
from boundarylens.data.labels import natural_key
from boundarylens.data.samples import Samples
from boundarylens.data.tables import TEST_NAMES, TRAIN_NAMES
from boundarylens.errors import BoundaryLensError, listing, warn

_SPLIT_WORD = re.compile(
    rf"(?<![a-z])({'|'.join((*TRAIN_NAMES, *TEST_NAMES))})(set|data|images|imgs)?(?![a-z])"
)
_NOTES = {".csv", ".db", ".ini", ".json", ".jsonl", ".md", ".txt", ".xml", ".yaml", ".yml"}
_OTHER_IMAGES = {".avif", ".cr2", ".dcm", ".dng", ".exr", ".heic", ".heif", ".jxl", ".nef", ".svg"}
_SETTLE = (
    "if the folders are splits, name them train and test or pass them as (train, test), and if "
    "they are classes, list them in --class-names (class_names=)"
)
_USUAL_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP")


def visible(paths: Iterable[Path]) -> list[Path]:
    """In the order of their names' characters, as torchvision sorts on every system."""
    hidden = ("__MACOSX", "__pycache__")
    shown = (p for p in paths if not p.name.startswith((".", "~$")) and p.name not in hidden)
    return sorted(shown, key=lambda path: path.parts)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def holds_images(folder: Path) -> bool:
    """Whether it has images, and no folders, directly in it."""
    children = visible(folder.iterdir())
    return any(map(is_image, children)) and not any(p.is_dir() for p in children if not is_image(p))


def split_word(name: str) -> str | None:
    """
    >>> split_word("seg_train"), split_word("TestSet"), split_word("val2017"), split_word("trains")
    ('train', 'test', 'val', None)
    """
    words = {found[1] for found in _SPLIT_WORD.finditer(name.lower())}
    return words.pop() if len(words) == 1 else None


def _are_named(folders: Sequence[Path], class_names: Sequence[str] | None) -> bool:
    return {canonical(folder.name) for folder in folders} <= set(map(canonical, class_names or ()))


def split_folders(folders: Sequence[Path], class_names: Sequence[str] | None) -> dict[str, Path]:
    """By their split's plain name. A folder that holds images itself is a class, even "train"."""
    if _are_named(folders, class_names):
        return {}
    found = [(word, f) for f in folders if (word := split_word(f.name)) and not holds_images(f)]
    exact = {word: folder for word, folder in found if folder.name.lower() == word}
    both = {word in TRAIN_NAMES for word, _ in found} == {True, False}
    if not (both or len(found) == len(folders)):  # "bullet_train" beside "bus" is a class
        found = list(exact.items())
    splits = dict(found) | exact
    for word, folder in found:
        if word not in exact and splits[word] != folder:
            raise BoundaryLensError(f"{folder} and {splits[word]} are named as one split; keep one")
    others = (f for f in folders if f not in splits.values() and any(map(is_image, f.rglob("*"))))
    if splits and (left_out := [folder.name for folder in others]):
        if not both:
            raise BoundaryLensError(
                f"cannot tell whether {listing(left_out)}, beside {listing(splits.values())}, "
                f"is a split or a class; {_SETTLE}"
            )
        warn(f"the images in {listing(left_out)} are left out, as that is no split's name")
    return splits


def _is_sample(file: Path) -> bool:
    """Whether a file in a class's folder is an image, also if its name does not say so."""
    if is_image(file) or file.suffix.lower() in _NOTES:
        return is_image(file)
    if file.suffix.lower() in _OTHER_IMAGES:
        raise BoundaryLensError(
            f"{file} is an image that Pillow cannot read; convert such files to PNG or JPEG, "
            "or move them out of the class folders"
        )
    try:
        Image.open(file, formats=_USUAL_FORMATS).close()
    except OSError:
        return False
    return True


def read_image_folder(
    folder: Path, size: int | None, class_names: Sequence[str] | None
) -> Samples | None:
    """One subfolder a class. A class folder without images keeps its place in the order."""
    children = visible(folder.iterdir())
    classes = [path for path in children if path.is_dir()]
    if all(path.name.isdecimal() for path in classes):
        classes.sort(key=lambda path: natural_key(path.name))
    inside = [
        (file, label)
        for label, path in enumerate(classes)
        for file in visible(path.rglob("*"))
        if visible([file.parent]) and (is_image(file) or file.is_file())
    ]
    if not (found := [each for each in inside if _is_sample(each[0])]):
        return None
    skipped = [
        file for file, _ in sorted({*inside} - {*found}) if file.suffix.lower() not in _NOTES
    ]
    if skipped := skipped + [file for file in children if is_image(file)]:
        warn(
            f"{len(skipped):,} file(s) are left out, such as {skipped[0]}: they are not images, "
            "or are in no class folder"
        )
    inner: list[set[str]] = [set() for _ in classes]
    for file, label in found:
        inner[label].add(file.parent.name)
    shared = set.intersection(*(names for names in inner if names))
    if sum(map(bool, inner)) > 1 and len(shared) > 1 and not _are_named(classes, class_names):
        raise BoundaryLensError(
            f"cannot tell whether {listing(path.name for path in classes)} in {folder} are splits "
            f"or classes, as each holds the folders {listing(sorted(shared))}; {_SETTLE}"
        )
    files, labels = zip(*found)
    inputs = ImageInputs(files.__getitem__, [str(file) for file in files], size)
    samples = Samples(inputs, labels, [path.name for path in classes])
    samples.order_is_stated = False
    return samples
