"""How a file spells a column's values, kept for a model that knows them by their spelling."""

import unicodedata
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.classes import canonical


def loosely(word: str) -> str:
    """What is left of a word without the usual slips of typing.

    >>> loosely(" New_York.")
    'new york'
    """
    return canonical(unicodedata.normalize("NFKC", word)).removesuffix(".")


class Gap(float):
    """NaN that remembers its text, for a column that has several, such as "NA" and "None".

    >>> gap = Gap("NA")
    >>> gap != gap, gap.text
    (True, 'NA')
    """

    text: str

    def __new__(cls, text: Any) -> "Gap":
        gap = super().__new__(cls, "nan")
        gap.text = text
        return gap


class Spelling:
    """A column's heading and cells as they are written, and the values they were read as."""

    def __init__(self, heading: str, texts: Array, values: Array, places: Array) -> None:
        self.heading, self._values, self._places = heading, values, places
        self.has_words = pd.api.types.infer_dtype(values, skipna=True) == "string"
        # Not a view, which would keep a Python string alive for each cell of the whole table.
        self._texts = texts.astype(object if self.has_words else np.dtypes.StringDType())

    @cached_property
    def cells(self) -> list[tuple[str, Any, str]]:
        """Each distinct text, with its value and the first place where it stands."""
        rows = pd.Series(self._texts.astype(object), dtype=object).drop_duplicates().index
        return list(
            zip(self._texts[rows].tolist(), self._values[rows].tolist(), self._places[rows])
        )


def mark_gaps(values: Array, texts: Array) -> None:
    """Tell the gaps in a column of objects apart, in place, if they are written in several ways."""
    missing = pd.isna(values)
    gaps = {text: Gap(text) for text in set(texts[missing])}
    if len(gaps) > 1:
        values[missing] = np.array([gaps[text] for text in texts[missing]], dtype=object)
