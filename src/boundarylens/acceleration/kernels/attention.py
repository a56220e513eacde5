"""Attention without a mask, which takes a block of queries through all its steps in the cache.

A vector holds neighbouring queries, so the softmax over the keys needs no sum across lanes.
"""

from __future__ import annotations

import math
from functools import cache, partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from boundarylens.acceleration.kernels.machine import Kernel, can_compile, is_floats, lanes
from boundarylens.acceleration.kernels.tiles import GROUP, add_products, panel_width

if TYPE_CHECKING:
    from boundarylens.acceleration.kernels.code import Code, Value

_VECTORS = 2  # of queries in a block
_KEYS = 6  # whose scores stay in registers together
_UNROLL = 4


def suits_attention(query: Tensor, key: Tensor, value: Tensor) -> bool:
    """They must be shaped (batch, heads, tokens, width), with a width that fills the vectors."""
    if not can_compile() or not all(
        is_floats(each) and each.ndim == 4 and each.numel() and each.stride(3) == 1
        for each in (query, key, value)
    ):
        return False
    batch, heads, _, width = query.shape
    return key.shape == value.shape == (batch, heads, key.shape[2], width) and not width % lanes()


def attend(query: Tensor, key: Tensor, value: Tensor, scale: float | None = None) -> Tensor:
    """Only for what `suits_attention`."""
    (batch, heads, queries, width), keys = query.shape, key.shape[2]
    result = torch.empty_like(query)
    room = 2 * keys * width + (width + 1 + keys) * _VECTORS * lanes()
    scratch = query.new_empty(torch.get_num_threads(), room)
    factor = query.new_full((), (width**-0.5 if scale is None else scale) / math.log(2))
    strided: list[Tensor | int] = []
    for each in (query, key, value, result):
        strided += [each, *each.stride()[:3]]
    _kernel(width)(batch * heads, heads, queries, keys, room, scratch, factor, *strided)
    return result


@cache
def _kernel(width: int) -> Kernel:
    kinds = [int] * 4 + [Tensor] * 2 + [Tensor, int, int, int] * 4
    return Kernel(partial(_write_head, width), *kinds)


def _write_head(width: int, code: Code, task: Value, thread: Value, *arguments: Value) -> None:
    heads, queries, keys, room, scratch, factor, *strided = arguments
    block, panel = _VECTORS * code.lanes, panel_width(width)

    def token(tensor: int, number: Value) -> Value:
        start, by_image, by_head, by_token = strided[4 * tensor : 4 * tensor + 4]
        return start + task // heads * by_image + task % heads * by_head + number * by_token

    query, key, value, result = (partial(token, n) for n in range(4))
    own_keys = scratch + thread * room
    own_values = own_keys + keys * width
    columns = own_values + keys * width  # a block of queries, transposed
    shares, scores = columns + width * block, columns + (width + 1) * block
    # One head's rows lie far apart, and would crowd a few sets of the cache.
    with code.loop(keys) as n, code.loop(width, code.lanes) as channel:
        for own, source in ((own_keys, key), (own_values, value)):
            (own + n * width + channel).store((source(n) + channel).load())
    with code.loop(queries, block) as first:
        with code.loop(block) as n:
            row = query((first + n).at_most(queries - 1))  # the last one repeats
            for place in range(width):
                (columns + n + place * block).copy_from(row + place)
        tops = _score(width, keys, own_keys, columns, factor, scores)
        _exponentiate(keys, scores, tops, shares)
        with (
            code.loop((queries - first).at_most(block), GROUP) as n,
            code.loop(width, panel) as channel,
        ):
            sums = [code.constant(0)] * (GROUP * panel // code.lanes)
            with code.loop(keys, 1, sums) as number:
                weights = [scores + number * block + n + each for each in range(GROUP)]
                add_products(sums, weights, own_values + number * width + channel)
            for place, total in enumerate(sums):
                each, lane = divmod(place * code.lanes, panel)
                target = result((first + n + each).at_most(queries - 1)) + channel + lane
                target.store(total * (shares + n + each).broadcast())


def _score(
    width: int, count: Value, keys: Value, columns: Value, factor: Value, scores: Value
) -> list[Value]:
    """Stores a row of scores for each key, and gives each query's highest."""
    code, block = count.code, _VECTORS * count.code.lanes
    tops = [code.constant(-math.inf)] * _VECTORS
    with code.loop(count, _KEYS, tops) as n:
        group = [(n + row).at_most(count - 1) for row in range(_KEYS)]
        rows, sums = [keys + each * width for each in group], [code.constant(0)] * _KEYS * _VECTORS
        with code.loop(width, _UNROLL, sums) as channel:
            for step in range(_UNROLL):
                line = columns + channel * block + step * block
                add_products(sums, [row + channel + step for row in rows], line)
        for place, total in enumerate(sums):
            row, vector = divmod(place, _VECTORS)
            score = total * factor.broadcast()
            (scores + group[row] * block + vector * code.lanes).store(score)
            tops[vector] = tops[vector].at_least(score)
    return tops


def _exponentiate(count: Value, scores: Value, tops: list[Value], shares: Value) -> None:
    """In place. `shares` gets the reciprocal of each query's sum."""
    code, block = count.code, _VECTORS * count.code.lanes
    totals = [code.constant(0)] * _VECTORS
    with code.loop(count * block, block, totals) as offset:
        for vector, top in enumerate(tops):
            place = scores + offset + vector * code.lanes
            weight = (place.load() - top).power_of_two()
            place.store(weight)
            totals[vector] += weight
    for vector, total in enumerate(totals):
        (shares + vector * code.lanes).store(code.constant(1) / total)
