"""The columns that every export of a report has."""

from collections.abc import Mapping
from typing import Any

COLUMNS = (
    *("model", "split", "epoch", "index", "row", "file", "label", "prediction"),
    *("distance", "logit_gap", "correct_from"),  # of a pair's samples, and of hard ones
    *("suggested", "score", "likely_wrong"),  # of suspect labels
    *("old_prediction", "change"),  # of a diff
    "input",
)

Record = Mapping[Any, Any]
