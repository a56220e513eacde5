"""Which files of someone's folder are checkpoints, and of which epochs."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from boundarylens.data.labels import natural_key
from boundarylens.errors import BoundaryLensError, listing, warn

_SUFFIXES = (".pt", ".pth", ".th", ".ckpt", ".tar", ".bin", ".safetensors")
_IN_A_FOLDER = ("model.safetensors", "pytorch_model.bin")  # as the Hugging Face Trainer saves
_NOT_WEIGHTS = re.compile(r"optim|(?<![a-z])opt(?![a-z])|sched|scaler|rng", re.IGNORECASE)


def checkpoint_files(folder: Path) -> list[tuple[int, Path]]:
    """Each checkpoint with the epoch in its name, in order. The other files are passed over."""
    found = _candidates(folder)
    if not found:
        raise BoundaryLensError(
            f"{folder} holds no checkpoints ({listing(_SUFFIXES)}); check the path"
        )
    for names in _selections(list(found)):
        if (epochs := _epochs(names)) and len(set(epochs.values())) == len(epochs):
            if skipped := [name for name in found if name not in epochs]:
                warn(f"passing over {listing(skipped)}: not named like the other checkpoints")
            return sorted((epoch, found[name]) for name, epoch in epochs.items())
    numbers = {name: _epochs([name]).get(name) for name in found}
    for epoch, count in Counter(numbers.values()).items():
        if epoch is not None and count > 1:
            clash = listing(name for name in found if numbers[name] == epoch)
            raise BoundaryLensError(
                f"{clash} all seem to be epoch {epoch}; keep one file for each epoch in the folder"
            )
    raise BoundaryLensError(
        f"cannot tell the epochs from the names {listing(found)}; "
        "name the files like epoch_1.pt, epoch_2.pt, one for each epoch"
    )


def _candidates(folder: Path) -> dict[str, Path]:
    """By the name that holds the epoch: the file's own, or that of its folder."""
    paths = sorted(folder.glob("[!.]*"), key=lambda each: natural_key(each.name))
    found = {}
    for path in paths:
        inner = [path / name for name in _IN_A_FOLDER if (path / name).is_file()]
        if inner or _is_checkpoint(path):
            found[path.name] = (inner or [path])[0]
    for path in paths if not found else ():
        inner = [file for file in path.glob("[!.]*") if _is_checkpoint(file)]
        if len(weights := [file for file in inner if not _NOT_WEIGHTS.search(file.name)]) == 1:
            found[path.name] = weights[0]
    return found


def _is_checkpoint(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in _SUFFIXES


def _selections(names: list[str]) -> Iterator[list[str]]:
    """All the names; those that may be weights; and then the commonest way of naming them."""
    yield names
    if names := [name for name in names if not _NOT_WEIGHTS.search(name)]:
        yield names
        styles = {name: re.sub(r"\d+", "0", name) for name in names}
        (commonest, count), *others = Counter(styles.values()).most_common(2)
        if others and others[0][1] < count:
            yield [name for name in names if styles[name] == commonest]


def _epochs(names: list[str]) -> dict[str, int]:
    """The number after "epoch" or, failing that, the one that can only be the count."""
    for mark in (r"(?<![a-z])(?:epoch|ep)", r"(?<![a-z])(?!(?<=\d)e-)e"):  # 1e-3 is a rate
        marked = {n: re.search(rf"{mark}[-_= ]?(\d+)", n, re.IGNORECASE) for n in names}
        if any(marked.values()):
            return {name: int(match[1]) for name, match in marked.items() if match}
    numbers = {n: list(map(int, re.findall(r"\d+", n))) for n in names}
    length = max(map(len, numbers.values()))
    full = {name: found for name, found in numbers.items() if len(found) == length}
    places = [{name: found[place] for name, found in full.items()} for place in range(length)]
    distinct = [each for each in places if len(set(each.values())) == len(full)]
    # Where an accuracy or a loss orders the files otherwise, a count shows by its even steps.
    evenly = [each for each in distinct if len(set(np.diff(sorted(each.values())))) == 1]
    for choices in (evenly, distinct):
        if len({tuple(sorted(each, key=each.__getitem__)) for each in choices}) == 1:
            return choices[0]
    return {}
