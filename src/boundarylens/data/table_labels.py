"""A table's labels: which column holds them, and which of a file's texts are one class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.cell_types import typed_columns
from boundarylens.data.classes import canonical, find_column
from boundarylens.data.spellings import loosely
from boundarylens.data.text_table import TextTable, is_missing
from boundarylens.errors import BoundaryLensError, listing, unknown

LABEL_NAMES = ("label", "labels", "class", "target", "fine label", "species", "category", "y")
_WHOLE = re.compile(r"[-+\N{MINUS SIGN}]?\d+([.,]\d*)?")
_NEVER_CLASSES = ("", "#N/A")
_DOUBTFUL_CLASSES = ("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null")


def has_labels(names: Iterable[str], inputs: Collection[str] = ()) -> bool:
    """Whether a column that is not among `inputs` is named like the labels."""
    others = set(map(canonical, names)) - {canonical(str(name)) for name in inputs}
    return not others.isdisjoint(LABEL_NAMES)


def label_column(names: Sequence[str], label: str | None) -> str:
    spelled = {canonical(name): name for name in names}
    if label is not None:
        if (position := find_column(label, names)) is None:
            raise unknown("label column", label, names)
        return names[position]
    found = [spelled[name] for name in LABEL_NAMES if name in spelled]
    if "x" in spelled:  # then y may be a coordinate
        found = [name for name in found if canonical(name) != "y"] or found
    if len(found) == 1 or (found and canonical(found[0]) == "label"):
        return found[0]
    raise BoundaryLensError(
        f"cannot tell which of the columns {listing(found or names)} holds the classes; "
        "name it with --label (label=)"
    )


def labels_in(
    table: TextTable, label: str, class_names: Sequence[str] | None, first_test_row: int
) -> Array:
    if label in table.typed and np.ndim(table.typed[label][0]):  # one-hot rows
        return np.array(table.typed[label].tolist(), dtype=object)
    cells = [cell.strip() for cell in table.columns[label]]
    present = [cell for cell in set(cells) if not is_missing(cell)]
    is_number = bool(present) and all(map(_WHOLE.fullmatch, present))
    nulls = table.columns[label][table.typed[label].isna()] if label in table.typed else ()
    for cell in dict.fromkeys(cells):
        if cell in (*_NEVER_CLASSES, *nulls[:1]) or (is_number and is_missing(cell)):
            found = f" ({cell!r} marks a missing value)" if cell else ""
            cause = f"there is no label{found}; fill it in, or delete notes and totals"
            raise table.problem(cells.index(cell), label, cause)
        if cell in _DOUBTFUL_CLASSES and cell not in (class_names or ()):
            cause = (
                f"{cell!r} may be a class or a missing label; list it in --class-names "
                "(class_names=) if it is a class, and otherwise fill it in or delete the row"
            )
            raise table.problem(cells.index(cell), label, cause)
    if is_number:
        return typed_columns(table, [label])[label].to_numpy()
    return _one_spelling(cells, class_names or (), first_test_row)


def _one_spelling(cells: list[str], class_names: Sequence[str], first_test_row: int) -> Array:
    """ "Cat" is the class "cat" if it occurs once, or if no file has both. Otherwise, and if they
    are single letters or both in `class_names`, they are two classes, as they are to pandas."""
    composed = {cell: unicodedata.normalize("NFC", cell) for cell in set(cells)}
    cells = [composed[cell] for cell in cells]
    files = set(cells[:first_test_row]), set(cells[first_test_row:])
    commonest: dict[str, str] = {}
    usual: dict[str, str] = {}
    for spelling, count in Counter(cells).most_common():
        both = {spelling, other := commonest.setdefault(loosely(spelling), spelling)}
        is_meant = (count > 1 or len(spelling) == 1) and any(both <= each for each in files)
        usual[spelling] = spelling if is_meant or both <= set(class_names) else other
    return np.array([usual[cell] for cell in cells])
