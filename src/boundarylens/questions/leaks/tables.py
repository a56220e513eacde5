"""Rows that are the same in the columns that the model reads, or the same but for rounding."""

import math

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.copies import digests, numbered
from boundarylens.data.variety import expected_twins
from boundarylens.questions.leaks.rounding import TOLERANCE, close_rows, is_measured
from boundarylens.questions.leaks.texts import plain
from boundarylens.questions.leaks.twins import NO_PAIRS, Pool, Twins, firsts

_UNLIKELY = 0.01  # twins that chance would give a row
_MOST_COLUMNS, _MOST_CELLS = 300, 20_000_000
_QUICK_CELLS = 500_000  # a larger table in which no row repeats is plainly varied
_SEARCHED_COLUMNS = 32
_FILLED_CELLS = 20
_SINGLE_PRECISION = 1e5  # up to here, a number is the same in 32 bits as in 64


def table_twins(pool: Pool) -> Twins:
    train, width = pool.train, math.prod(pool.train.shape)
    read = np.array(list(train.shown_columns().values()) if train.unread else range(width), int)
    is_wide = len(read) > _MOST_COLUMNS or len(read) * len(pool) > _MOST_CELLS
    if is_wide and all(each.inputs.dtype != object for each in pool.splits):
        return _of_wide_table(pool, read)
    cells = np.concatenate([b.reshape(len(b), -1)[:, read] for _, b in pool.batches(width)])
    is_quantity = np.full(width, train.kind == "numbers")
    is_quantity = is_quantity if train.quantities is None else train.quantities
    columns = [_comparable(own, is_quantity[place]) for place, own in zip(read, cells.T)]
    inputs = _combined(columns, len(pool))
    first, counts = firsts(inputs), np.bincount(inputs)
    columns, distinctive = [each[first] for each in columns], np.full(len(first), bool(columns))
    near = _near(columns, len(first))
    if columns and (counts.max() > 1 or len(near) or cells.size < _QUICK_CELLS):
        pool.check()
        distinctive = expected_twins(np.array(columns).T, counts) < _UNLIKELY
    # A common row stays common when one split was saved with fewer digits.
    return Twins(inputs, distinctive, near[distinctive[near].any(axis=1)])


def _comparable(cells: Array, is_quantity: bool) -> Array:
    """A quantity's values, and otherwise a number for each category or text."""
    if is_quantity and (cells.dtype != object or not any(isinstance(c, str) for c in cells)):
        values = cells.astype(np.float64) + 0.0  # which makes -0.0 into 0.0
        is_small = np.abs(values) < _SINGLE_PRECISION
        values[is_small] = values[is_small].astype(np.float32)
        return values
    cells = np.fromiter((c if c.__hash__ else repr(c) for c in cells), object)
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    texts = [plain(v) if isinstance(v, str) and v.count(" ") > 1 else v for v in values]
    return pd.factorize(pd.Series(texts, dtype=object), use_na_sentinel=False)[0][codes]


def _combined(columns: list[Array], count: int) -> Array:
    """A number for each distinct row."""
    numbers = np.zeros(count, np.int64)
    for cells in columns:
        if numbers.max() == count - 1:
            break
        codes = pd.factorize(cells, use_na_sentinel=False)[0]
        numbers = pd.factorize(numbers * (codes.max() + 1) + codes)[0]
    return numbers


def _near(columns: list[Array], count: int) -> Array:
    """Categories, small whole numbers and gaps have to be equal."""
    columns = [each.clip(-1e150, 1e150) if each.dtype.kind == "f" else each for each in columns]
    are_measured = list(map(is_measured, columns))
    if not any(are_measured):
        return NO_PAIRS
    exact = [np.isnan(each) if loose else each for each, loose in zip(columns, are_measured)]
    values = np.array([each for each, loose in zip(columns, are_measured) if loose]).T
    return close_rows(values, _combined(exact, count))


def _of_wide_table(pool: Pool, read: Array) -> Twins:
    """It is read in parts. A row with few filled cells is like a short text, which may recur."""
    width, keys, filled, searched = math.prod(pool.train.shape), [], [], []
    spread = np.unique(np.linspace(0, len(read) - 1, _SEARCHED_COLUMNS).astype(int))
    for _, batch in pool.batches(width):
        rows = batch.reshape(len(batch), -1)
        rows = rows[:, read] if len(read) < width else rows
        is_filled = rows != 0
        for marks, row, own in zip(digests(np.packbits(is_filled, axis=1)), rows, is_filled):
            keys.append(marks + digests(row[own].astype(np.float64)[None])[0])
        filled.append(np.count_nonzero(is_filled & (rows == rows), axis=1))
        searched.append(rows[:, spread].astype(np.float64))
    inputs = numbered(keys)
    first = firsts(inputs)
    near = _near(list(np.concatenate(searched)[first].T), len(first))
    is_close = np.zeros(len(near), bool)
    for part in chunks(len(near), width):
        a, b = (pool.take(first[side]).reshape(len(side), -1)[:, read] for side in near[part].T)
        a, b = np.nan_to_num(a.astype(np.float64)), np.nan_to_num(b.astype(np.float64))
        is_close[part] = np.linalg.norm(a - b, axis=1) <= TOLERANCE * np.linalg.norm(a, axis=1)
    return Twins(inputs, np.concatenate(filled)[first] >= _FILLED_CELLS, near[is_close])
