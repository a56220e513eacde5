"""Which samples these are, in the terms in which the user can find them again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.arguments import described
from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, explained


def metadata_frame(given: Any, count: int | None = None) -> pd.DataFrame:
    """A copy of the user's columns. Like labels, their rows count by position and not by index.

    >>> metadata_frame({"site": pd.Series(["a", "b"], index=[7, 3])}).to_dict()
    {'site': {0: 'a', 1: 'b'}}
    """
    if isinstance(given, pd.Series) and given.name is not None:
        given = given.to_frame()
    if not (isinstance(given, Mapping) or type(given).__name__ == "DataFrame"):
        raise BoundaryLensError(
            f"metadata is a data frame or a dict of named columns, not {described(given)}"
        )
    names = list(given if isinstance(given, Mapping) else given.columns)
    if len(set(map(str, names))) < len(names):
        raise BoundaryLensError("two columns of the metadata have the same name; rename one")
    with explained("cannot read the metadata", "give each column one plain value for each sample"):
        columns = {str(name): given[name] for name in names}
        frame = pd.DataFrame(
            {n: c.array if isinstance(c, pd.Series) else c for n, c in columns.items()}, copy=True
        )
        frame.nunique()  # which lists in cells would not allow
    if count not in (None, len(frame)):
        raise BoundaryLensError(
            f"there are {count:,} inputs but {len(frame):,} rows of metadata; "
            "give one row for each input"
        )
    return frame


@dataclass(frozen=True, eq=False)
class Identities:
    """Each sample's `index` in the data that was given, its `row` in the source, and its `file`.

    A subset of a table has new indices but its old rows. `metadata` has a row for each sample, of
    columns that the model never sees.

    >>> part = Identities.counted(4, ["a", "b", "c", "d"])[[3, 1]].renumbered()
    >>> part.record(0), part.place(1)
    ({'index': 0, 'row': 3, 'file': 'd'}, 'b')
    """

    index: Array
    row: Array
    file: Array | None = None
    metadata: pd.DataFrame | None = None

    @classmethod
    def counted(cls, count: int, files: Any = None) -> "Identities":
        numbers = np.arange(count)
        return cls(numbers, numbers, None if files is None else np.asarray(files, dtype=object))

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, positions: Any) -> "Identities":
        file = None if self.file is None else self.file[positions]
        own = self.metadata
        metadata = None if own is None else own.iloc[positions].reset_index(drop=True)
        return Identities(self.index[positions], self.row[positions], file, metadata)

    def renumbered(self) -> "Identities":
        return replace(self, index=np.arange(len(self)))

    def record(self, position: int) -> dict[str, Any]:
        """One sample's cells, as every table of samples starts."""
        file = None if self.file is None else str(self.file[position])
        return {"index": int(self.index[position]), "row": int(self.row[position]), "file": file}

    def place(self, position: int) -> str:
        """What a message calls one sample."""
        return self.record(position)["file"] or f"sample {self.row[position]}"
