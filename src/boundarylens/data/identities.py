"""Which samples these are, in the terms in which the user can find them again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array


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
        metadata = None if self.metadata is None else self.metadata.iloc[positions]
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
