"""The files and folders that the user gave as inputs, which no output may replace."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from boundarylens.errors import BoundaryLensError

# Each input as it was spelled, and as an absolute path. A command has a set of its own.
_PROCESS_INPUTS: set[tuple[str, Path]] = set()
INPUTS: ContextVar[set[tuple[str, Path]]] = ContextVar("inputs", default=_PROCESS_INPUTS)

_NEVER_READ = (".html", ".md", ".mp4", ".pdf", ".svg")
_EARLIER_OUTPUT = re.compile(
    rb'\{\s*"format": "boundarylens-(?!run|study)'
    rb"|\xef\xbb\xbf(rank,index,row,|index,change,|index,label,prediction,|split,index,row,)"
    rb"|(\x89PNG|GIF8).*boundarylens",
    re.DOTALL,
)


def note_inputs(*sources: object) -> None:
    """Remember each path that these name, also inside a MODEL. Other values are passed over."""
    for source in sources:
        if isinstance(source, dict):
            note_inputs(*source.values())
        elif isinstance(source, list | tuple) and len(source) <= 12:  # longer ones are samples
            note_inputs(*source)
        elif isinstance(source, str | os.PathLike):
            for spelling in _spellings(os.fspath(source)):
                with suppress(OSError, RuntimeError, ValueError):  # it is no path at all
                    if spelling.strip("/") and (path := Path(spelling).expanduser()).exists():
                        INPUTS.get().add((spelling, path.absolute()))


def _spellings(text: str) -> set[str]:
    """
    >>> sorted(_spellings("net.py:make,weights=run@40") & {"net.py", "run"})
    ['net.py', 'run']
    """
    source, *options = text.split(",")
    found = {text, source, *(option.partition("=")[2].strip() for option in options)}
    for each in list(found):
        found |= {each.rpartition("@")[0], each.rpartition(":")[0], each.partition(":")[2]}
    return found


def refuse_input(path: Path, *, in_folders: bool) -> None:
    """Refuse a path that leads, by any link, to an input or to a file in an input folder.

    An earlier output in such a folder may be replaced, so that a command can be run again.
    """
    if not path.is_file():
        return
    in_folders = in_folders and not _is_output(path)
    own = path.stat()
    for spelling, place in list(INPUTS.get()):
        for file in _files(place) if in_folders and place.is_dir() else [place]:
            try:
                is_same = os.path.samestat(own, file.stat())
            except OSError:
                continue
            if is_same:
                relation = "is" if file is place else "is a file of"
                raise BoundaryLensError(
                    f"cannot write {path}, because it {relation} the input {spelling}; "
                    "give the output another name"
                )


def _is_output(path: Path) -> bool:
    if path.resolve().suffix.lower() in _NEVER_READ:
        return True
    with suppress(OSError), path.open("rb") as file:
        return bool(_EARLIER_OUTPUT.match(file.read(1024)))
    return False


def _files(folder: Path) -> Iterator[Path]:
    seen = set()
    for place, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield from (Path(place, name) for name in names)
