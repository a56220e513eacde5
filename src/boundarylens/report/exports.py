"""The columns that every export of a report has, and where its samples come from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from boundarylens.report.privacy import folder_above

COLUMNS = (
    *("model", "split", "epoch", "index", "row", "file", "label", "prediction"),
    *("distance", "logit_gap", "correct_from"),  # of a pair's samples, and of hard ones
    *("suggested", "score", "likely_wrong"),  # of suspect labels
    *("old_prediction", "change"),  # of a diff
    "input",
)

Record = Mapping[Any, Any]


@dataclass(frozen=True, eq=False)
class Sources:
    """Both are looked up by a sample's index. Without `rows`, the index is the row."""

    rows: Any = None
    files: Any = None

    @cached_property
    def _folder(self) -> str:
        return folder_above(self.files.values() if isinstance(self.files, dict) else self.files)

    def of(self, index: int) -> tuple[int, str | None]:
        """The row, and the file from the data's folder down."""
        row = index if self.rows is None else int(self.rows[index])
        return row, None if self.files is None else str(self.files[index])[len(self._folder) :]
