"""What a folder's subfolders are: splits, or classes of images."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from boundarylens.data.images import SUFFIXES, ImageInputs
from boundarylens.data.labels import natural_key
from boundarylens.data.samples import Samples
from boundarylens.data.tables import TEST_NAMES, TRAIN_NAMES
from boundarylens.errors import BoundaryLensError, listing, warn

_SPLIT_WORD = re.compile(
    rf"(?<![a-z])({'|'.join((*TRAIN_NAMES, *TEST_NAMES))})(set|data|images|imgs)?(?![a-z])"
)
_NOTES = {".csv", ".db", ".ini", ".json", ".md", ".txt", ".xml", ".yaml", ".yml"}


def visible(paths: Iterable[Path]) -> list[Path]:
    """In the order of their names' characters, as torchvision sorts on every system."""
    hidden = ("__MACOSX", "__pycache__")
    shown = (p for p in paths if not p.name.startswith(".") and p.name not in hidden)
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


def split_folders(folders: Sequence[Path]) -> dict[str, Path]:
    """By their split's plain name. A folder that holds images itself is a class, even "train"."""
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
        warn(f"the images in {listing(left_out)} are left out, as that is no split's name")
    return splits


def read_image_folder(folder: Path, size: int | None) -> Samples | None:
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
    if not (found := [each for each in inside if is_image(each[0])]):
        return None
    skipped = [file for file, _ in inside if file.suffix.lower() not in SUFFIXES | _NOTES]
    if skipped := skipped + [file for file in children if is_image(file)]:
        warn(
            f"{len(skipped):,} file(s) are left out, such as {skipped[0]}: they are in no class "
            "folder, or their names do not end as those of images that Pillow reads"
        )
    inner: list[set[str]] = [set() for _ in classes]
    for file, label in found:
        inner[label].add(file.parent.name)
    if len(classes) > 1 and len(names := inner[0]) > 1 and all(each == names for each in inner):
        warn(
            f"{listing(path.name for path in classes)} are taken as the classes, although each "
            f"holds the folders {listing(sorted(names))}; if those are the classes, name the "
            "outer folders train and test"
        )
    files, labels = zip(*found)
    inputs = ImageInputs(files.__getitem__, [str(file) for file in files], size)
    samples = Samples(inputs, labels, [path.name for path in classes])
    samples.order_is_stated = False
    return samples
