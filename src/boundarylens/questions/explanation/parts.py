"""The parts of a sample that can be taken from another: an image's cells, or a row's columns."""

import numpy as np

from boundarylens.boundaries.flips.one_hot import one_hot_groups
from boundarylens.boundaries.image_regions import grid_cells, place_of
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples

_CELLS = 6  # each way
_WIDEST_TABLE, _EXAMINED_ROWS = 300, 2000


def parts_of(train: Samples) -> tuple[Array, list[str]] | None:
    """Each part's mask and name, or None for inputs whose parts a person could not tell apart.

    A one-hot group is one part, and a column that the model does not read is none.
    """
    if train.kind == "image":
        cells = grid_cells(train.shape, _CELLS)
        return cells[:, None], list(map(place_of, cells))
    if train.quantities is None or train.shape[0] > _WIDEST_TABLE:
        return None
    names, read = train.column_names(), np.array(list(train.shown_columns().values()), int)
    rows = train.take(np.linspace(0, len(train) - 1, min(len(train), _EXAMINED_ROWS)))
    flags = read[((rows[:, read] == 0) | (rows[:, read] == 1)).all(axis=0)]
    titles = [names[n] for n in flags] if train.columns else None
    found = one_hot_groups(rows[:, flags].astype(bool), titles)
    groups = [(name, flags[places]) for name, places in found.items()]
    grouped = {column for _, columns in groups for column in columns}
    groups += [(names[n], np.array([n])) for n in read if n not in grouped]
    masks = np.array([np.isin(range(len(names)), columns) for _, columns in groups])
    return (masks, [name for name, _ in groups]) if groups[1:] else None
