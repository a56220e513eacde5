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
_SEARCHED_COLUMNS = 32
_FILLED_CELLS = 20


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
    columns, distinctive = [each[first] for each in columns], np.zeros(len(first), bool)
    if columns and counts.max() > 1:
        pool.check()
        distinctive = expected_twins(np.array(columns).T, counts) < _UNLIKELY
    return Twins(inputs, distinctive, _near(columns, len(first)))


def _comparable(cells: Array, is_quantity: bool) -> Array:
    """A quantity's values, and otherwise a number for each category or text."""
    if is_quantity and (cells.dtype != object or not any(isinstance(c, str) for c in cells)):
        return cells.astype(np.float64) + 0.0  # which makes -0.0 into 0.0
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
    """Categories, whole numbers and gaps have to be equal."""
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
