"""Flips of a model that can only be asked.

The numbers are moved as if any value would do, and then rounded. That starts from the row itself,
and from the row with its most promising changes of category. Real rows of the other class are
starts too, or else random changes. Whatever flips is then taken back, a lever at a time, as far as
it still does.
"""

import itertools
import math

import numpy as np

from boundarylens.boundaries.flips.levers import changed
from boundarylens.boundaries.flips.rows import Rows
from boundarylens.boundaries.search import BY_QUERIES, Search
from boundarylens.boundaries.space import Frame, Space, shortest_of
from boundarylens.data.arrays import Array

EVERY_CHANGE = "trying every allowed change"
_MOST_TRIED = 4096  # allowed points of a row, up to which all are tried
_NARROW = 64  # levers, up to which each is tried alone
_BEAM, _MOST_CATEGORIES_CHANGED, _REAL_STARTS, _ROUNDS = 3, 6, 3, 40
_STRETCHES = np.array([1, 1.0005, 1.002, 1.01, 1.03, 1.06, 1.1, 1.2, 1.35, 1.5, 2, 3])
_SHARES = np.array([0, 0.3, 0.6, 0.8, 0.93, 0.98, 0.996])
_AFTER_A_TRADE = (0.995, 0.98, 0.95, 0.9, 0.7)  # shares of the cost that the change then has
_ALONE = np.array([1 / 256, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1])
_WIDE_ROUNDS = 4
_WANDERINGS, _GUESSES = 12, 96
_GAIN = 0.998


def by_queries(
    rows: Rows, which: Array, search: Search, frame: Frame, real: Array, classes: Array
) -> None:
    """`real` are coded rows of the reference, and `classes` the model's predictions for them."""
    which = np.array([row for row in which if not _tried_all(rows, row)], int)
    if not len(which):
        return
    unrounded = _move_numbers(rows, which, rows.own[which], search, frame)
    # A row is done if rounding cost it nothing, and a changed category would cost more.
    a_category = np.where((rows.is_free[which] & rows.levers.is_category).any(axis=1), 1, np.inf)
    which = which[~(rows.cost[which] < np.minimum(unrounded / _GAIN**2, a_category))]
    if len(which):
        rows.methods[BY_QUERIES] = None
    is_narrow = len(rows.levers) <= _NARROW
    if is_narrow:
        _each_number_alone(rows, which)
    _change_categories(rows, which, search, frame)
    found, far = which[rows.target[which] >= 0], which[rows.cost[which] > 1]
    starts = [(found, rows.best[found]), _real_starts(rows, far, real, classes)]
    starts.append(_wandered(rows, which[rows.target[which] < 0], search.rng))
    _take_back(rows, *map(np.concatenate, zip(*starts)))


def _tried_all(rows: Rows, row: int) -> bool:
    levers, free = rows.levers, np.flatnonzero(rows.is_free[row])
    first, last = (np.round(end[row] * levers.scale) for end in (rows.low, rows.high))
    if len(free) > math.log2(_MOST_TRIED) or np.prod((last - first + 1)[free]) > _MOST_TRIED:
        return False
    values = [
        rows.options(row, n)
        if levers.is_category[n]
        else levers.at_steps(np.arange(first[n], last[n] + 1), n)
        for n in free
    ]
    every = itertools.product(*(np.union1d(v, rows.own[row, n]) for n, v in zip(free, values)))
    combinations = np.array(list(every))
    points = np.tile(rows.own[row], (len(combinations), 1))
    points[:, free] = combinations
    rows.offer(np.full(len(points), row), points)
    rows.is_proven[row], rows.floor[row], rows.methods[EVERY_CHANGE] = True, rows.cost[row], None
    return True


def _move_numbers(rows: Rows, which: Array, starts: Array, search: Search, frame: Frame) -> Array:
    """Returns what each flip would cost without rounding."""
    numbers, unrounded = rows.levers.numbers[0], np.full(len(which), np.inf)
    if not len(going := np.flatnonzero(rows.is_free[which][:, numbers].any(axis=1))):
        return unrounded
    which, starts = which[going], starts[going]
    space = Space(rows.model, rows.points(which, starts), frame, rows.toward)
    space.limit(rows.low[which][:, numbers], rows.high[which][:, numbers])
    _, points, target = search(space)
    rows.queries, rows.gradients = rows.queries + space.queries, rows.gradients + space.gradients
    rows.methods |= search.used
    which, starts, going = (each[target >= 0] for each in (which, starts, going))
    moves = np.zeros_like(starts)
    moves[:, numbers] = points[target >= 0][:, frame.columns].astype(float) - starts[:, numbers]
    unrounded[going] = rows.costs(which, starts + moves)
    for outward in (False, True):
        each = which.repeat(len(_STRETCHES))
        tries = starts[:, None] + _STRETCHES[:, None] * moves[:, None]
        rows.offer_cheaper(
            each, rows.allowed(each, np.concatenate([*tries, starts[:0]]), outward=outward)
        )
    return unrounded


def _each_number_alone(rows: Rows, which: Array) -> None:
    places, levers = np.nonzero(rows.is_free[which] & ~rows.levers.is_category)
    which, levers = (each.repeat(2 * len(_ALONE)) for each in (which[places], levers))
    own, reach = rows.own[which, levers], 16 * rows.levers.spread[levers]
    shares = np.tile(np.r_[_ALONE, -_ALONE], len(places))
    room = np.where(shares > 0, rows.high[which, levers] - own, own - rows.low[which, levers])
    points = rows.own[which]
    points[np.arange(len(which)), levers] += shares * np.clip(room, 0, reach)
    rows.offer_cheaper(which, rows.allowed(which, points, outward=True))


def _change_categories(rows: Rows, which: Array, search: Search, frame: Frame) -> None:
    """One more at a time, from the few changes that come nearest to flipping."""
    points = rows.own[which]
    for count in range(1, _MOST_CATEGORIES_CHANGED + 1):
        tries = {
            (row, *np.where(np.arange(len(point)) == n, option, point).view(np.int64)): None
            for row, point in zip(which, points)
            if rows.cost[row] > count
            for n in np.flatnonzero(rows.levers.is_category & (point == rows.own[row]))
            for option in rows.options(row, n)
        }
        if not tries:
            return
        table = np.array(list(tries))
        which, points = table[:, 0], table[:, 1:].copy().view(np.float64)
        _, scores = rows.offer(which, points)
        lack = np.where(rows.cost[which] > count * 1.001, _lack(rows, which, scores), np.inf)
        kept = shortest_of(which, lack, _BEAM)
        which, points = which[kept], points[kept]
        _move_numbers(rows, which, points, search, frame)


def _lack(rows: Rows, which: Array, scores: Array) -> Array:
    """How far the wanted class trails. Labels do not say, so the order is then by chance."""
    if scores.ndim == 1:
        return np.random.default_rng(0).random(len(which))
    wanted = rows.is_across(which[:, None], np.arange(scores.shape[1])[None])
    return scores.max(axis=1) - np.where(wanted, scores, -np.inf).max(axis=1)


def _real_starts(rows: Rows, which: Array, real: Array, classes: Array) -> tuple[Array, Array]:
    """The nearest real rows of another class that still are so within the rules."""
    owners, points = [which[:0]], [rows.own[:0]]
    for row in which:
        others = real[rows.is_across(np.array([row]), classes)]
        own = np.full(len(others), row)
        others = rows.allowed(own, np.where(np.isnan(others), rows.own[row], others))
        nearest = np.argsort(rows.costs(own, others))[: 32 if rows.target[row] >= 0 else None]
        owners.append(own[nearest])
        points.append(others[nearest])
    each, tries = np.concatenate(owners), np.concatenate(points)
    across, _ = rows.offer(each, tries)
    kept = shortest_of(each, np.where(across, rows.costs(each, tries), np.inf), _REAL_STARTS)
    return each[kept], tries[kept]


def _wandered(rows: Rows, which: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Where nothing else flips: random changes, each round from the one that came nearest."""
    levers, left, points = rows.levers, which, rows.own[which]
    for _ in range(_WANDERINGS):
        if not len(left):
            break
        each, tries = left.repeat(_GUESSES), points.repeat(_GUESSES, axis=0)
        reach = levers.spread * 2 ** rng.uniform(0, 3, (len(each), 1))
        numbers = rows.own[each] + reach * rng.normal(size=tries.shape)
        options = rows.low[each] + rng.random(tries.shape) * (rows.high - rows.low + 1)[each]
        is_new = rng.random(tries.shape) < rng.random((len(each), 1)) ** 2 + 1 / len(levers)
        is_new[::_GUESSES] = False
        guesses = np.where(levers.is_category, np.floor(options), numbers)
        tries = rows.allowed(each, np.where(is_new, guesses, tries))
        kept = shortest_of(each, _lack(rows, each, rows.offer(each, tries)[1]))
        kept = kept[rows.target[each[kept]] < 0]
        left, points = each[kept], tries[kept]
    found = which[rows.target[which] >= 0]
    return found, rows.best[found]


def _take_back(rows: Rows, which: Array, points: Array) -> None:
    for _ in range(_ROUNDS if len(rows.levers) <= _NARROW else _WIDE_ROUNDS):
        if not len(which):
            return
        before = rows.costs(which, points)
        tries = [_smaller(rows, row, point) for row, point in zip(which, points)]
        starts = np.arange(len(which)).repeat([len(each) for each in tries])
        points = np.concatenate(tries)
        costs = rows.costs(which[starts], points)
        cheaper = costs < _GAIN * before[starts]
        starts, points, costs = starts[cheaper], points[cheaper], costs[cheaper]
        across, _ = rows.offer(which[starts], points)
        kept = shortest_of(starts, np.where(across, costs, np.inf))
        which, points = which[starts[kept]], points[kept]


def _smaller(rows: Rows, row: int, point: Array) -> Array:
    """The change shrunk as a whole or in one lever, or shifted between one and the others."""
    levers, own = rows.levers, rows.own[row]
    moved = np.flatnonzero(changed(own, point))
    moved = moved[np.argsort(-levers.squared(own, point)[moved])[:_NARROW]]
    is_number, move = ~levers.is_category, np.nan_to_num(point - own)
    alone = moved[:, None] == np.arange(len(own))
    step = np.where(is_number, np.sign(move) / levers.scale, move)
    shrunk = [own + move * np.where(is_number, share, 1) for share in _SHARES]
    tries = [np.array(shrunk), point - alone * step, point - alone * move]
    tries += [np.where(alone, each, point) for each in shrunk[1:]]
    coarse = ~is_number[moved] | (np.abs(move * levers.scale)[moved] < 50)
    back, finer = alone[coarse] * step, alone[coarse & is_number[moved]]
    traded = np.concatenate([point - back, point + finer * step, point - alone * move])
    others = ~np.concatenate([alone[coarse], finer, alone]) & is_number
    parts, cost = levers.squared(own, traded), levers.squared(own, point).sum()
    rest, spent = (parts * others).sum(axis=1), (parts * ~others).sum(axis=1)
    for share in _AFTER_A_TRADE:
        stretch = np.sqrt(np.maximum(share * cost - spent, 0) / np.where(rest > 0, rest, np.inf))
        tries.append(np.where(others, own + stretch[:, None] * move, traded))
    every = np.concatenate(tries)
    return rows.allowed(np.full(len(every), row), every)
