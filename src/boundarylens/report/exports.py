"""The columns that every export of a report has, and where its samples come from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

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

    def of(self, index: int) -> tuple[int, str | None]:
        row = index if self.rows is None else int(self.rows[index])
        return row, None if self.files is None else str(self.files[index])
