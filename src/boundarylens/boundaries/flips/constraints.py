"""The user's limits on what may change: `bounds`, `allowed` and `fixed`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from boundarylens.boundaries.flips.levers import Lever
from boundarylens.boundaries.space import checked_bounds
from boundarylens.data.classes import find_column
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.results.wording import cell_text

DIRECTIONS = {"up": 1, "down": -1}
_FARTHEST_STEP = 2.0**52


def constrained(
    levers: list[Lever], samples: Samples, bounds: Any, allowed: Mapping[Any, Any], fixed: Any
) -> list[Lever]:
    """The levers within those limits. One that is fixed has no value left to go to."""
    levers = list(levers)
    if bounds is not None:
        low, high = checked_bounds(bounds, samples.shape)
        levers = [_between(each, low[each.columns[0]], high[each.columns[0]]) for each in levers]
    for column, rule in allowed.items():
        for n in _named(column, levers, samples):
            levers[n] = _ruled(levers[n], rule, samples.column_names())
    is_many = isinstance(fixed, Iterable) and not isinstance(fixed, str)
    for column in fixed if is_many else [] if fixed is None else [fixed]:
        for n in _named(column, levers, samples):
            levers[n] = replace(levers[n], low=np.inf, high=-np.inf)
    return levers


def _named(column: Any, levers: list[Lever], samples: Samples) -> list[int]:
    """The lever of a column or of a one-hot group. A column that never changes has none."""
    names = samples.column_names()
    place = find_column(str(column), names)
    if place is None and isinstance(column, Integral) and 0 <= int(column) < len(names):
        place = int(column)
    found = [
        n
        for n, each in enumerate(levers)
        if (each.name == column if place is None else place in each.columns)
    ]
    if place is None and not found and column not in samples.set_aside:
        raise unknown("column", column, names)
    return found


def _between(lever: Lever, low: float | None, high: float | None) -> Lever:
    """An end that is None stays as it was."""
    if lever.options is None:
        far = _FARTHEST_STEP / 10.0**lever.decimals
        ends = [own if end is None else end for end, own in ((low, lever.low), (high, lever.high))]
        if lever.is_single:
            ends = [float(np.float32(np.clip(end, -far, far))) for end in ends]
        return replace(lever, low=max(ends[0], -far), high=min(ends[1], far))
    if lever.columns[1:] or not _holds_numbers(lever):
        return lever
    values = lever.options[:, 0].astype(float)
    outside = (low is not None and values < low) | (high is not None and values > high)
    return replace(lever, permitted=lever.permitted & np.logical_not(outside))


def _holds_numbers(lever: Lever) -> bool:
    return lever.options is None or all(isinstance(each, Real) for each in lever.options[:, 0])


def _ruled(lever: Lever, rule: Any, names: list[str]) -> Lever:
    if isinstance(rule, str) and rule in DIRECTIONS:
        if not lever.is_ordered:
            raise BoundaryLensError(
                f"the categories of {lever.name!r} have no order, so it cannot go {rule!r}; give "
                "it a list of the categories that it may change to"
            )
        return replace(lever, direction=DIRECTIONS[rule])
    is_pair = isinstance(rule, tuple if lever.options is not None else tuple | list)
    if is_pair and len(rule) == 2 and all(end is None or _is_number(end) for end in rule):
        if None not in rule and rule[0] > rule[1]:
            raise BoundaryLensError(
                f"the range of {lever.name!r} runs from {rule[0]} down to {rule[1]}; "
                "put its low end first"
            )
        if _holds_numbers(lever) and not lever.columns[1:]:
            return _between(lever, *rule)
    elif lever.options is not None and isinstance(rule, Iterable):
        return _among(lever, [rule] if isinstance(rule, str) else list(rule), names)
    takes = "a range such as (0, 100)" if lever.options is None else "a list of its categories"
    raise BoundaryLensError(
        f"cannot use {rule!r} as what is allowed for {lever.name!r}; give 'up', 'down' or {takes}"
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and value == value


def _among(lever: Lever, wanted: list[Any], names: list[str]) -> Lever:
    """The categories of a one-hot group are the names of its columns."""
    assert lever.options is not None
    known = [cell_text(cells[0]) for cells in lever.options]
    if lever.columns[1:]:
        known = [names[lever.columns[c.argmax()]] if c.any() else "none" for c in lever.options]
    kept = np.zeros(len(known), bool)
    for value in wanted:
        same = [
            cell_text(value) == text or (len(cells) == 1 and value == cells[0])
            for text, cells in zip(known, lever.options)
        ]
        if not any(same):
            raise unknown(f"category of {lever.name!r}", value, known)
        kept |= same
    return replace(lever, permitted=lever.permitted & kept)
