"""Rows that are others with fewer digits, and closer to them than their neighbours explain."""

import numpy as np
from scipy.spatial import cKDTree

from boundarylens.data.arrays import Array
from boundarylens.questions.leaks.closeness import (
    NEIGHBORS,
    UNLIKELY,
    discoveries,
    neighbors_within,
)
from boundarylens.questions.leaks.twins import NO_PAIRS

TOLERANCE = 0.06  # of a column's scale
_UNLIKELY_SOURCE = 0.25  # the chance of a neighbour that gives this very row when it is rounded
_DECIMALS = range(6)
_LARGE = 300  # the spread of whole numbers from which their last digits are details
_DIMENSIONS = 6  # in more of them, a tree is no quicker than comparing all pairs
_ROUNDED_SHARE = 0.005


def is_measured(cells: Array) -> bool:
    """Whether a column has fractions or large numbers, which rounding could change."""
    if cells.dtype.kind != "f":
        return False
    known = cells[~np.isnan(cells)]
    return bool(len(known) and ((known != known.round()).any() or known.std() > _LARGE))


def close_rows(values: Array, keys: Array) -> Array:
    """Pairs of positions, among distinct rows with the same key."""
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    scaled = centred / np.maximum(centred.std(axis=0), _rounding_step(values) / TOLERANCE)
    width, rng = scaled.shape[1], np.random.default_rng(0)
    points = scaled @ np.linalg.qr(rng.normal(size=(width, min(width, _DIMENSIONS))))[0]
    reach = TOLERANCE * np.sqrt(points.shape[1])
    shared = np.flatnonzero(np.bincount(keys)[keys] > 1)
    keyed = np.column_stack([points, 2 * reach * keys])[shared]
    if len(shared) < 2:
        return NO_PAIRS
    gaps, found = cKDTree(keyed).query(keyed, [2], distance_upper_bound=reach)
    is_found = (gaps[:, 0] > 0) & np.isfinite(gaps[:, 0])
    own, other, gaps = shared[is_found], shared[found[is_found, 0]], gaps[is_found, 0]
    is_close = np.abs(scaled[own] - scaled[other]).max(axis=1) <= TOLERANCE
    is_close &= _rounds_to(values[own], values[other]) | _rounds_to(values[other], values[own])
    own, other, gaps = own[is_close], other[is_close], gaps[is_close]
    if not len(own):
        return NO_PAIRS
    chances = (np.bincount(keys)[keys[own]] - 1) * _share_within(points, own, gaps)
    are_twins = discoveries(chances, len(shared), UNLIKELY)
    differences = np.nan_to_num(np.abs(values[own] - values[other])).max(axis=1)
    for decimals in _DECIMALS:  # rows that were rounded are few, so fewer meet by chance
        is_round = _is_round(values, decimals)
        fits = is_round[own] & ~is_round[other] & (differences <= 0.501 * 10.0**-decimals)
        tried = int(is_round[shared].sum())
        are_twins[fits] |= discoveries(chances[fits], tried, _UNLIKELY_SOURCE, _UNLIKELY_SOURCE)
    return np.column_stack([own, other])[are_twins]


def _rounds_to(long: Array, short: Array) -> Array:
    """Whether each row gives the other when every cell is rounded to the digits that it has there.

    >>> _rounds_to(np.array([[1.234, 5678], [1.234, 5678]]), np.array([[1.2, 5700], [1.24, 5700]]))
    array([ True, False])
    """
    slack = 2e-6 * np.abs(short)
    for decimals in range(8, -9, -1):
        is_round = np.isclose(short, short.round(decimals), rtol=2e-7, atol=0)
        slack = np.where(is_round, np.maximum(slack, 0.501 * 10.0**-decimals), slack)
    return np.logical_not((np.abs(long - short) > slack).any(axis=1))


def _is_round(rows: Array, decimals: int) -> Array:
    is_round = np.isclose(rows, rows.round(decimals), rtol=2e-7, atol=0, equal_nan=True)
    return np.logical_and(is_round.all(axis=1), (np.abs(rows) > 0).any(axis=1))


def _rounding_step(values: Array) -> float:
    """Half of the coarsest decimal place to which some of the rows are rounded in every column."""
    rows = values[:: max(1, values.size // 200_000)]
    for decimals in _DECIMALS:
        if _is_round(rows, decimals).sum() > max(2, _ROUNDED_SHARE * len(rows)):
            return 0.501 * 10.0**-decimals
    return 1e-300


def _share_within(points: Array, asked: Array, gaps: Array) -> Array:
    """The share of all rows that chance would put within each gap."""
    places, counts = np.unique(points, axis=0, return_counts=True)
    if len(places) <= NEIGHBORS:
        return np.ones(len(asked))
    distances, found = cKDTree(places).query(points[asked], range(2, NEIGHBORS + 2), eps=0.5)
    within = neighbors_within(gaps, distances, points.shape[1])
    return within * counts[found].mean(axis=1) / len(points)
