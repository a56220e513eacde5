"""The steps of Winograd's method for 3 x 3 convolutions (Lavin and Gray, 2016).

Each 6 x 6 patch of the input is spread over 36 points. At each point one matrix product mixes the
channels, and the 36 results are gathered into a 4 x 4 tile of the output. That takes a quarter of
the multiplications. Tensors are channels-last: a vector holds neighbouring channels of one pixel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from boundarylens.acceleration.kernels.machine import lanes

if TYPE_CHECKING:
    from boundarylens.acceleration.kernels.code import Value

    Line = Sequence[Value]

TILE, PATCH, POINTS = 4, 6, 36
GROUP = 4  # rows of a matrix product whose sums stay in registers together
CACHE_LINE = 16  # in floats
_A, _B = 0.625, 1.5  # the points are 0, +-a, +-b and infinity; 1 and 2 would round worse


def panel_width(outputs: int) -> int:
    """The outputs that are summed together: as many as the registers hold for a group."""
    return math.gcd(outputs, 64 if lanes() == 16 else 16)


def add_products(sums: list[Value], factors: Sequence[Value], line: Value) -> None:
    """One step of a matrix product: the float at each of `factors`, times the vectors at `line`."""
    width = len(sums) // len(factors)
    vectors = [(line + n * line.code.lanes).load() for n in range(width)]
    for row, address in enumerate(factors):
        factor = address.broadcast()
        for n, vector in enumerate(vectors, row * width):
            sums[n] += factor * vector


@dataclass(frozen=True)
class Tiling:
    """A layer's channels, and the size of its images."""

    inputs: int
    outputs: int
    height: int
    width: int

    @property
    def tiles(self) -> int:
        """In one image."""
        return math.ceil(self.height / TILE) * math.ceil(self.width / TILE)

    @property
    def panel(self) -> int:
        return panel_width(self.outputs)

    def pixels(
        self, tile: Value, images: Value, channels: int, channel: Value, outside: Value
    ) -> Callable[[int, int], Value]:
        """Gives `channel`'s address at a row and column, counted from the tile's corner."""
        image, place, across = tile // self.tiles, tile % self.tiles, math.ceil(self.width / TILE)
        top, left = place // across * TILE, place % across * TILE
        corner = images + ((image * self.height + top) * self.width + left) * channels + channel

        def address(row: int, column: int) -> Value:
            found = corner + (row * self.width + column) * channels
            for start, step, size in ((top, row, self.height), (left, column, self.width)):
                if not 0 <= step <= (size - 1) % TILE:  # else it is inside for every tile
                    found = (start + step < size).choose(found, outside)
            return found

        return address

    def fetch_below(self, pixel: Callable[[int, int], Value], channels: int) -> None:
        """Ask for the tile below. The processor does not foresee reads that hop between rows."""
        corner = pixel(0, 0)
        for row in range(TILE + 1, 2 * TILE + 1):
            for column in range(TILE):
                (corner + (row * self.width + column) * channels).prefetch()

    def spread_patch(self, tile: Value, x: Value, zeros: Value, points: Value) -> None:
        self._spread(tile, x, self.inputs, zeros, points, range(-1, PATCH - 1), _spread_line)

    def spread_tile(self, tile: Value, gradient: Value, zeros: Value, points: Value) -> None:
        """The transpose of `gather`."""
        self._spread(tile, gradient, self.outputs, zeros, points, range(TILE), _ungather_line)

    def _spread(
        self,
        tile: Value,
        images: Value,
        channels: int,
        zeros: Value,
        points: Value,
        side: range,
        transform: Callable[[Line], Line],
    ) -> None:
        with tile.code.loop(channels, lanes()) as channel:
            pixel = self.pixels(tile, images, channels, channel, zeros)
            self.fetch_below(pixel, channels)
            rows = [transform([pixel(row, column).load() for column in side]) for row in side]
            for column, line in enumerate(zip(*rows)):
                for row, value in enumerate(transform(line)):
                    (points + channel + (row * PATCH + column) * channels).store(value)

    def gather(self, points: Value) -> dict[tuple[int, int], Value]:
        """The tile's values, by row and column."""
        values = [(points + point * self.outputs).load() for point in range(POINTS)]
        columns = [_gather_line(values[column::PATCH]) for column in range(PATCH)]
        rows = [_gather_line(line) for line in zip(*columns)]
        return {(row, column): rows[row][column] for row in range(TILE) for column in range(TILE)}

    def places(self, stride: int) -> list[int]:
        """Where a group's sums lie, in a matrix with rows `stride` apart."""
        return [row * stride + n for row in range(GROUP) for n in range(0, self.panel, lanes())]

    def at_points(self, weight: Tensor) -> Tensor:
        """The weights as (point, panel, input, output within the panel)."""
        taps = weight.unflatten(0, (-1, self.panel)).permute(3, 4, 0, 2, 1).reshape(9, -1)
        return (_taps_to_points() @ taps).float()

    def at_taps(self, points: Tensor) -> Tensor:
        """The transpose of `at_points`."""
        taps = (_taps_to_points().T @ points).view(3, 3, -1, self.inputs, self.panel)
        return taps.permute(2, 4, 3, 0, 1).flatten(0, 1)


def _spread_line(d: Line) -> Line:
    ends = [d[n + 4] + d[n] * (_A * _B) ** 2 - d[n + 2] * (_A**2 + _B**2) for n in (0, 1)]
    pairs = []
    for point, other in ((_A, _B), (_B, _A)):
        even, odd = d[4] - d[2] * other**2, d[3] - d[1] * other**2
        pairs += [even + odd * point, even - odd * point]
    return [ends[0], *pairs, ends[1]]


def _gather_line(m: Line) -> Line:
    even_a, odd_a, even_b, odd_b = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return [
        m[0] + even_a + even_b,
        odd_a * _A + odd_b * _B,
        even_a * _A**2 + even_b * _B**2,
        m[5] + odd_a * _A**3 + odd_b * _B**3,
    ]


def _ungather_line(y: Line) -> Line:
    pairs = []
    for point in (_A, _B):
        even, odd = y[0] + y[2] * point**2, y[1] + y[3] * point**2
        pairs += [even + odd * point, even - odd * point]
    return [y[0], *pairs, y[3]]


@cache
def _taps_to_points() -> Tensor:
    finite = (0, _A, -_A, _B, -_B)
    rows = [[p**k / math.prod(p - q for q in finite if q != p) for k in range(3)] for p in finite]
    line = torch.tensor([*rows, [0, 0, 1]], dtype=torch.float64, device="cpu")
    return torch.kron(line, line).float()
