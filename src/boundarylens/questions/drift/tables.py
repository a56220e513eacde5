"""A comparison as data frames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from boundarylens.questions.drift.comparing import Comparison
from boundarylens.questions.drift.differences import Move

_MOVE = ["kind", "name", "condition", "reference", "new", "crossing", "follows_shares", "is_read"]


def moves(found: Sequence[Move]) -> pd.DataFrame:
    rows = [[getattr(each, name) for name in _MOVE] for each in found]
    return pd.DataFrame(rows, columns=_MOVE).astype({"crossing": float})


def classes(found: Comparison) -> pd.DataFrame:
    """The new samples' own shares cannot be estimated once the inputs have changed."""
    names = "reference", "predicted_reference", "predicted_new", "estimated_new"
    table = pd.DataFrame({"class": found.class_names, **dict(zip(names, found.shares))})
    return table.assign(estimated_new=np.nan) if found.cause == "inputs" else table


def samples(found: Comparison) -> pd.DataFrame:
    ids = found.samples.ids
    table = pd.DataFrame(
        {
            "index": np.arange(len(ids)),
            "row": ids.row,
            **({} if ids.file is None else {"file": ids.file}),
            "prediction": np.array(found.class_names, dtype=object)[found.predictions],
            "novelty": found.novelty,
            "unfamiliar": found.novelty > found.familiar,
        }
    )
    return table.sort_values("novelty", ascending=False, kind="stable", ignore_index=True)
