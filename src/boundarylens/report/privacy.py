"""Pages are made to be shared, so they never name the folders above the user's files."""

import os
import re
import shlex
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from boundarylens.characters import with_texts
from boundarylens.data.folders import split_word
from boundarylens.data.identities import Identities
from boundarylens.inputs import INPUTS

_SEPARATOR = re.compile(r"[/\\]")
_ABSOLUTE = re.compile(r"""(?<![^\s'"=(\[])(?:~|[A-Z]:)?[/\\](?:[^\s'",/\\]+[/\\]+)+(?=[^\s/\\])""")


def shown(ids: Identities) -> Identities:
    """A split's samples, without the folders that all their files share, save the split's own.

    >>> shown(Identities.counted(2, ["/pets/test/cat/1.png", "/pets/test/cow/2.png"])).place(0)
    'test/cat/1.png'
    """
    if ids.file is None:
        return ids
    files = list(map(str, ids.file))
    folders = re.findall(r"[^/\\]*[/\\]", os.path.commonprefix(files))  # noqa: RUF071
    is_split = folders and split_word(name := folders[-1][:-1]) == name.lower()
    start = len("".join(folders[:-1] if is_split else folders))
    return replace(ids, file=np.array([file[start:] for file in files], dtype=object))


def without_input_folders(value: Any) -> Any:
    """A text, or nested lists and dicts of them, with each input called by its own name."""
    if isinstance(value, str) and not _SEPARATOR.search(value):
        return value
    pattern, names = _input_names(frozenset(INPUTS.get()), Path.cwd())

    @cache
    def renamed(text: str) -> str:
        is_path = names and _SEPARATOR.search(text)
        return pattern.sub(lambda found: names[found[0]], text) if is_path else text

    return with_texts(value, renamed) if names or not isinstance(value, list) else value


@lru_cache(maxsize=1)
def _input_names(
    inputs: frozenset[tuple[str, Path]], here: Path
) -> tuple[re.Pattern[str], dict[str, str]]:
    """Each way to spell an input with its folders, and a pattern that finds them."""
    names = {}
    for spelling, path in inputs:
        below = path.relative_to(here) if path.is_relative_to(here) else path
        for text in map(str, (spelling.rstrip("/\\"), path, path.resolve(), below)):
            if len(PurePath(text).parts) > 1:
                names[text] = PurePath(os.path.normpath(path)).name
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.compile(rf"(?<![\w/.-])(?:{longest_first})(?![\w-])"), names


def without_folders(message: str) -> str:
    """For the library's own sentences, in which anything that looks like a whole path is one.

    >>> without_folders("cannot read '/home/me/net.onnx' (at 3/4 of its length)")
    "cannot read 'net.onnx' (at 3/4 of its length)"
    """
    return _ABSOLUTE.sub("", without_input_folders(message))


def shown_value(value: object) -> str:
    """A setting or a word of a command, which may be a path, a MODEL or neither.

    >>> shown_value("/home/my name/net.py:make,weights=~/runs/a@3,mean=0.5/0.5/0.5")
    'net.py:make,weights=a@3,mean=0.5/0.5/0.5'
    """

    def last_part(part: str) -> str:
        key, path = re.fullmatch(r"([\w-]+=|hf:|-o|)(.*)", part, re.DOTALL).groups()  # type: ignore[union-attr]
        first = _SEPARATOR.split(path)[0]
        is_path = re.fullmatch(r"|~.*|[A-Z]:", first) or os.path.isdir(first)  # noqa: PTH112
        return key + (PurePath(path).name or path) if is_path else without_folders(part)

    return ",".join(map(last_part, re.split(r",(?=\s*\w+=)", str(value))))


def shown_command(command: str) -> str:
    return shlex.join(map(shown_value, shlex.split(command)))
