"""Models that a study lists because they are trained already."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boundarylens.errors import BoundaryLensError


@dataclass(frozen=True)
class Listed:
    """A MODEL, and a stamp of its files and the data's, so that a change is measured afresh."""

    model: str
    stamp: tuple[int, ...]


def listed_models(given: Any, data: str, folder: Path) -> list[Listed]:
    """From a level's `trained` key. Relative paths are tried in `folder` first."""
    models = [given] if isinstance(given, str) else given
    if not (isinstance(models, list) and models and all(isinstance(m, str) for m in models)):
        raise BoundaryLensError(
            f"a level has trained = {given!r}; give a model or a list of them, as in "
            'trained = ["runs/first", "resnet20,weights=second.pt"]'
        )
    if len(set(models)) < len(models):
        raise BoundaryLensError("a level lists one trained model twice; list each once")
    of_data = _stamp(Path(data))
    return [Listed(text, stamp + of_data) for text, stamp in (_found(m, folder) for m in models)]


def _found(model: str, folder: Path) -> tuple[str, tuple[int, ...]]:
    parts, stamp = model.split(","), list[int]()
    for place, part in enumerate(parts):
        key, equals, value = part.partition("=") if place else ("", "", part)
        if place and key.strip() != "weights":
            continue
        name = re.split("[:@]", value.strip())[0]
        tried = (base / Path(name).expanduser() for base in (folder.resolve(), Path.cwd()))
        if name and (path := next(filter(Path.exists, tried), None)):
            parts[place] = f"{key}{equals}{path}{value.strip().removeprefix(name)}"
            stamp += _stamp(path)
    return ",".join(parts), tuple(stamp)


def _stamp(path: Path) -> tuple[int, ...]:
    found = [each.stat() for each in (path, *path.rglob("*")) if each.is_file()]
    return sum(each.st_size for each in found), sum(each.st_mtime_ns for each in found)
