"""New samples in the form of the reference, without whatever labels they came with."""

import os
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.classes import canonical, find_column
from boundarylens.data.frames import as_frame
from boundarylens.data.samples import Dataset, Samples
from boundarylens.data.table_labels import LABEL_NAMES
from boundarylens.data.unlabelled import samples_for
from boundarylens.errors import BoundaryLensError, listing

_KINDS = {"image": "images", "text": "texts"}


def new_like(reference: Samples, source: Any, **options: Any) -> Samples:
    """`options` are `load_data`'s. The reference's `unread` columns need not be there."""
    if isinstance(source, str | os.PathLike) and reference.kind == "image":
        height, width = reference.shape[1:]
        options["image_size"] = options.get("image_size") or (height if height == width else None)
    if reference.kind != "image" and len(reference.shape) > 1:
        options["layout"] = "raw"
    # A label column counts as one more input, so that it may have gaps, and is then dropped.
    new = samples_for(reference.columns and (*reference.columns, *LABEL_NAMES), source, **options)[
        0
    ]
    new = _unlabelled(new)
    if reference.columns and new.columns:
        new = _with_columns_of(reference, new)
    if new.shape != reference.shape or _KINDS.get(new.kind) != _KINDS.get(reference.kind):
        raise BoundaryLensError(
            f"the reference has {_described(reference)}, but the new samples are "
            f"{_described(new)}; give both in the same form"
        )
    if not new.columns:
        new.columns, new.dtypes = reference.columns, reference.dtypes
    new.unread = reference.unread
    return Dataset(_unlabelled(reference), new).held_out


def _unlabelled(samples: Samples) -> Samples:
    return samples.relabeled(0 * samples.label_set, ("0",))


def _described(samples: Samples) -> str:
    kind = _KINDS.get(samples.kind, "inputs")
    return f"{kind} of shape {samples.shape}" if samples.shape else kind


def _frame(samples: Samples, rows: Any) -> pd.DataFrame:
    return as_frame(samples.take(rows), samples.column_names(), samples.dtypes)


def _with_columns_of(reference: Samples, new: Samples) -> Samples:
    """Other columns are dropped. One that the model does not read gets the reference's values."""
    wanted, own = reference.column_names(), new.column_names()
    if sorted(map(canonical, wanted)) == sorted(map(canonical, own)):
        return new
    places = {name: find_column(name, own) for name in wanted}
    if lacking := [
        name for name in wanted if places[name] is None and name not in reference.unread
    ]:
        raise BoundaryLensError(
            f"the new samples lack the reference's columns {listing(lacking)}; add them, with "
            "empty cells where the values are unknown"
        )
    given = _frame(new, range(len(new)))
    spare = _frame(reference, np.linspace(0, len(reference) - 1, len(new)))
    columns = {
        n: spare[n] if place is None else given.iloc[:, place] for n, place in places.items()
    }
    found = _unlabelled(Samples(pd.DataFrame(columns), np.zeros(len(new), int)))
    found.ids, found.spellings = new.ids, new.spellings
    return found
