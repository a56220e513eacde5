"""Which of a table's columns can be blended: nothing lies between two categories."""

import copy
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing

_EXAMINED_CELLS, _EXAMINED_ROWS, _TRIED_ROWS = 1 << 22, 2048, 32
_SHUFFLED_ROWS = 256
_MOST_TRIED = 200  # columns, one at a time
_NUDGE, _JUMP = 1e-3, 1e-2


def numeric_columns(model: Classifier, samples: Samples) -> Array:
    """For each column, whether it holds a quantity that the model reads.

    Text, categories (also those coded as numbers), yes-or-no columns and columns that the model
    ignores do not. For inputs other than a table there is one entry for each value of an input.
    """
    if samples.quantities is None:
        return np.full(samples.shape, samples.kind in ("image", "numbers"))
    read, quantities = column_roles(model, samples)
    return (read & quantities & (not model.takes_tokens))[: samples.shape[0]]


def column_roles(model: Classifier, samples: Samples) -> tuple[Array, Array]:
    """Which columns of `model.complete(samples)` it reads, and which are quantities to it."""
    samples = model.complete(samples)
    model = model.bind(samples, labelled=False)
    assert samples.quantities is not None
    read, coded = model.column_use(samples.shape[0])
    read = read & np.isin(samples.column_names(), list(samples.unread), invert=True)
    quantities = samples.quantities & ~coded
    count = min(len(samples), _EXAMINED_ROWS, max(8, _EXAMINED_CELLS // samples.shape[0]))
    rows = samples.take(np.linspace(0, len(samples) - 1, count))
    columns = np.flatnonzero(read & quantities)
    values = np.nan_to_num(rows[:, columns].astype(np.float64))
    flags = columns[np.isin(values, (0, 1)).all(axis=0) & values.any(axis=0)]
    # Where nearly everything is 0 or 1, as in a bag of words, blends are all there is to look at.
    if samples.columns and count > _TRIED_ROWS and len(columns) - len(flags) >= 2:
        quantities[flags] = False
    whole = columns[(values == values.round()).all(axis=0) & quantities[columns]]
    if 0 < len(whole) <= _MOST_TRIED and not model.takes_tokens:
        tried = rows[:: max(1, count // _TRIED_ROWS)]
        if _looked_up(model, tried, whole):
            quantities[[n for n in whole if _looked_up(model, tried, np.array([n]))]] = False
    return read, quantities


def _looked_up(model: Classifier, rows: Array, columns: Array) -> bool:
    """Whether the model takes these whole numbers as names: it then refuses 2.999 and 3.001, or
    gives both the answer for an unknown category, which is not the answer for 3."""
    nudged = np.repeat(rows[None].astype(np.result_type(rows.dtype, np.float32)), 2, axis=0)
    nudged[0][:, columns] += _NUDGE
    nudged[1][:, columns] -= _NUDGE
    own = model.scores(rows.astype(nudged.dtype)).reshape(len(rows), -1)
    try:
        above, below = model.scores(np.concatenate(nudged)).reshape(2, len(rows), -1)
    except BoundaryLensError:
        return True
    jump, slope = (np.abs(above - other).max(axis=1) for other in (own, below))
    return bool(np.mean((jump > _JUMP) & (slope < jump / 2)) >= 0.1)


def for_blending(models: Sequence[Classifier], samples: Samples) -> Samples:
    """The samples with only those columns as quantities that some model reads, and that none
    takes as a category. All the models can then be asked about the same points."""
    for model in models:
        samples = model.complete(samples)
    if samples.quantities is None:
        return samples
    read, quantities = np.array([column_roles(model, samples) for model in models]).swapaxes(0, 1)
    narrowed = copy.copy(samples)
    narrowed.quantities = read.any(axis=0) & quantities.all(axis=0)
    return narrowed


def for_showing(models: Sequence[Classifier], samples: Samples) -> Samples:
    """The samples with the columns that none of the models reads marked as `unread`."""
    if not (samples.columns and samples.quantities is not None and models):
        return samples
    read = {name for model in models for name in _names_read(model, model.complete(samples))}
    marked = copy.copy(samples)
    marked.unread = frozenset(samples.columns) - read
    return marked


def _names_read(model: Classifier, samples: Samples) -> list[str]:
    """Code that gets the whole table may drop a column, which shows when its cells are shuffled."""
    model = model.bind(samples, labelled=False)
    read, coded = model.column_use(samples.shape[0])
    known = coded | samples.quantities if model.fitted_columns else coded
    rng = np.random.default_rng(0)
    rows = samples.take(rng.permutation(len(samples))[:_SHUFFLED_ROWS])
    doubtful = np.flatnonzero(read & ~known & (rows.dtype == object))[:_MOST_TRIED]
    own = model.scores(rows) if len(doubtful) else None
    for column in doubtful:
        shuffled = rows.copy()
        shuffled[:, column] = np.roll(rows[:, column], 1)
        with suppress(BoundaryLensError):
            read[column] = not np.array_equal(model.scores(shuffled), own)  # type: ignore[arg-type]
    return [name for name, is_read in zip(samples.column_names(), read) if is_read]


def hold_fixed(anchors: Array, quantities: Array) -> Array:
    """Groups of rows, in which every cell that cannot be blended has the first row's value.

    >>> rows = np.array([[[1, 5, np.nan, 0], [2, np.nan, 7, 3]]])
    >>> hold_fixed(rows, np.array([True, True, True, False])).tolist()
    [[[1.0, 5.0, nan, 0.0], [2.0, 5.0, nan, 0.0]]]
    """
    first, missing = anchors[..., :1, :], anchors != anchors
    return np.where(~quantities | missing | missing[..., :1, :], first, anchors)


def held_note(samples: Samples) -> str | None:
    """A sentence on what planes and rays through these samples do not blend."""
    if samples.quantities is None:
        return None
    held = [name for name, n in samples.shown_columns().items() if not samples.quantities[n]]
    parts = [f"categories, text and unread columns ({listing(held)})"] if held else []
    parts += ["missing cells"] if np.any(samples.inputs != samples.inputs) else []
    if not parts:
        return None
    return (
        f"Planes and rays blend only the {samples.quantities.sum():,} numeric column(s) that the "
        f"model reads; {' and '.join(parts)} stay as in the sample from which they start."
    )
