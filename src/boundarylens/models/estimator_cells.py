"""A file's cells as the values that an estimator was fitted on.

A file can be read in several ways: 01067 as a number or as text, NA as a gap or as a word. Where
the estimator has kept its categories, they say which way it was.
"""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.spellings import Gap, Spelling, loosely
from boundarylens.data.text_table import NUMBER, is_missing
from boundarylens.errors import BoundaryLensError
from boundarylens.models.estimator_values import Expected

Reading = Callable[[str, Any], Any]  # from a cell's text and its value to the estimator's value
_NAN = object()


class CellReader:
    """Turns the values that a column was read as into the estimator's."""

    def __init__(self, values: dict[Any, Any], problems: dict[Any, str]) -> None:
        self._values, self._problems = values, problems
        # Fixed, so that a batch of nothing but gaps does not turn a column of words into numbers.
        is_words = any(each is None or isinstance(each, str) for each in values.values())
        self.dtype = np.dtype(object) if is_words else None

    def __call__(self, cells: Array) -> Array:
        keys = list(map(_key, cells.tolist()))
        if self._problems and (found := set(keys)) & self._problems.keys():
            raise BoundaryLensError(next(why for k, why in self._problems.items() if k in found))
        return np.fromiter(map(self._values.get, keys, cells), object, len(cells))


def none_for_gaps(expected: Expected) -> CellReader | None:
    """Samples hold NaN for each gap, and to an encoder None is another category."""
    known = set(map(_exact, expected.categories or ()))
    return CellReader({_NAN: None}, {}) if None in known and _NAN not in known else None


def cell_reader(
    model: str, column: str, spelling: Spelling, expected: Expected, *, keeps_spaces: bool
) -> CellReader | None:
    """None if the values are the estimator's already."""
    if expected.categories is not None:
        read = _as_category(expected.categories)
    elif expected.kind == "number":
        return _stray_words(model, column, spelling)
    elif expected.kind == "text":
        read = _as_written if keeps_spaces else _as_text
    elif keeps_spaces or expected.kind == "category":
        read = _with_words(keeps_spaces, fills_gaps=expected.kind == "category")
    else:
        return None
    values: dict[Any, Any] = {}
    texts: dict[Any, str] = {}
    words = {each for each in expected.categories or () if isinstance(each, str)}
    # Short codes often differ only in case.
    near = {loosely(each): each for each in sorted(words) if len(each) > 2}
    problems, differs = {}, False
    for text, value, place in spelling.cells:
        key, own = _key(value), read(text, value)
        if key in values and _exact(values[key]) != _exact(own):
            problems[key] = (
                f"{place}, column {column!r}: {text!r} and {texts[key]!r} are one value to pandas "
                f"and two to {model}; pass a data frame that is read as for training, with "
                f"dtype={{{column!r}: str}}"
            )
        if near and isinstance(own, str) and own not in words and loosely(own) in near:
            problems[key] = (
                f"{place}, column {column!r}: {model} knows {near[loosely(own)]!r} but not "
                f"{own!r}; correct it, or pass the table as a data frame if it is a new category"
            )
        values[key], texts[key] = own, text
        differs |= _exact(own) != _exact(value)
    return CellReader(values, problems) if differs or problems else None


def _exact(value: Any) -> Any:
    return _NAN if isinstance(value, float) and value != value else value


def _key(value: Any) -> Any:
    if isinstance(value, Gap):
        return (value.text,)
    return _NAN if value != value else float(value) if isinstance(value, int) else value


def _as_written(text: str, value: Any) -> str:
    return text


def _as_text(text: str, value: Any) -> str:
    return value if isinstance(value, str) else text


def _with_words(keeps_spaces: bool, fills_gaps: bool) -> Reading:
    def read(text: str, value: Any) -> Any:
        if value != value and fills_gaps:  # it cannot have been fitted on NaN
            return text if keeps_spaces else text.lstrip()
        return text if keeps_spaces and isinstance(value, str) else value

    return read


def _stray_words(model: str, column: str, spelling: Spelling) -> CellReader | None:
    if not spelling.has_words:
        return None
    problems = {
        value: f"{place}, column {column!r}: {text!r} is not a number, and {model} takes only "
        "numbers there; correct it, or encode the column as you did for training"
        for text, value, place in spelling.cells
        if isinstance(value, str) and _number(value) is None
    }
    return CellReader({}, problems) if problems else None


def _bare(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _number(value: Any) -> Any:
    """A key that is equal for equal numbers, however they were parsed, and None for a word."""
    if isinstance(value, str):
        if value.strip().lower() in ("true", "false"):
            return value.strip().lower() == "true"
        for parse in (int, float) if NUMBER.fullmatch(value.strip()) else ():
            with suppress(ValueError):
                return _number(parse(value))
    if isinstance(value, Real | np.bool_) and value == value:
        is_whole = isinstance(value, Integral | np.bool_) or float(value).is_integer()
        return int(value) if is_whole else float(f"{float(value):.13g}")  # type: ignore[arg-type]
    return None


def _unique(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    found: dict[Any, set[Any]] = {}
    for key, category in pairs:
        found.setdefault(key, set()).add(category)
    return {key: each.pop() for key, each in found.items() if key is not None and len(each) == 1}


def _as_category(categories: Sequence[Any]) -> Reading:
    gaps = [each for each in categories if each is None or _exact(each) is _NAN]
    known = [each for each in categories if each is not None and _exact(each) is not _NAN]
    words = {each for each in known if isinstance(each, str)}
    by_word = _unique((_bare(each), each) for each in words)
    by_number = _unique((_number(each), each) for each in known)
    others = set(known) - words

    def read(text: str, value: Any) -> Any:
        if text in words:
            return text
        if _bare(text) in by_word:
            return by_word[_bare(text)]
        if value != value or (gaps and is_missing(text)):
            return gaps[0] if gaps else by_word.get("nan", np.nan)
        if value in others:
            return value
        # The value comes first: beside decimal commas, the text 1.500 is not 1.5.
        for number in (_number(value), _number(text) if text.strip().isdecimal() else None):
            if number in by_number:
                return by_number[number]
        if words:
            return _as_text(text, value)
        return value if not isinstance(value, str) or _number(value) is None else _number(value)

    return read
