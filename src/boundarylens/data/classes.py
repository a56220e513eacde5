"""Class names: looking one up, and telling when two spellings mean the same class."""

import re
import unicodedata
from collections.abc import Sequence
from numbers import Integral

from boundarylens.errors import BoundaryLensError, unknown

ClassRef = int | str


def numbered(count: int) -> tuple[str, ...]:
    return tuple(str(index) for index in range(count))


def canonical(name: str) -> str:
    """A name without the differences in case, spacing and accent encoding that creep in.

    >>> canonical(" Tabby_Cat")
    'tabby cat'
    """
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()


def _plain(name: str) -> str:
    """A whole number is one class however it is written.

    >>> _plain("07"), _plain("-1.0"), _plain("00"), _plain("1.5")
    ('7', '-1', '0', '1.5')
    """
    return re.sub(r"^(-?)0*(\d+?)(\.0+)?$", r"\1\2", canonical(name))


def name_index(names: Sequence[str]) -> dict[str, int]:
    """Each spelling that points at exactly one class, synonyms ("tabby, tabby cat") included."""
    spellings = (
        lambda name: [_plain(part) for part in name.split(",")],
        lambda name: [_plain(name)],
        lambda name: [canonical(name)],
        lambda name: [name],
    )
    index: dict[str, int] = {}
    for spell in spellings:  # later, more exact spellings win
        owners: dict[str, set[int]] = {}
        for position, name in enumerate(names):
            for spelling in spell(name):
                owners.setdefault(spelling, set()).add(position)
        index |= {spelling: min(found) for spelling, found in owners.items() if len(found) == 1}
    return index


def find_name(name: str, index: dict[str, int]) -> int | None:
    return index.get(name, index.get(canonical(name), index.get(_plain(name))))


def class_index(reference: ClassRef, names: Sequence[str]) -> int:
    """An int is a model output index and a string is a name."""
    if isinstance(reference, str):
        found = find_name(reference, name_index(names))
        if found is None:
            raise unknown("class", reference, names)
        return found
    if not isinstance(reference, Integral) or not 0 <= reference < len(names):
        raise BoundaryLensError(
            f"class index {reference!r} is outside 0 to {len(names) - 1}; "
            "pass a model output index as an int, or a name as a string"
        )
    return int(reference)


def find_column(name: str, columns: Sequence[str]) -> int | None:
    """The position of the column with this exact name, or else with another spelling of it.

    >>> find_column("age", ["Age", "age"]), find_column("AGE", ["id", "Age"])
    (1, 1)
    """
    if name in columns:
        return columns.index(name)
    return next((n for n, own in enumerate(columns) if canonical(own) == canonical(name)), None)


def padded(known: Sequence[str], every: Sequence[str]) -> tuple[str, ...]:
    """The known names, and then a model's own for the classes that the data lacks."""
    return (*known, *every[len(known) :])
