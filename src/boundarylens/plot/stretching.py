"""An axis whose cells differ in width, as a long-tailed column's do, with each drawn alike."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import interpolate

from boundarylens.data.arrays import Array


def is_stretched(ticks: Array) -> bool:
    steps = np.diff(ticks)
    return len(steps) > 1 and bool(steps.max() > 1.5 * steps.min() > 0)


def _through(known: Array, found: Array, values: ArrayLike) -> Array:
    return interpolate.make_interp_spline(known, found, k=1)(values)


def to_cells(ticks: Array, values: ArrayLike) -> Array:
    """The first tick is at 0, the second at 1, and so on."""
    return _through(ticks, np.arange(len(ticks)), values)


def from_cells(ticks: Array, cells: ArrayLike) -> Array:
    return _through(np.arange(len(ticks)), ticks, cells)


def round_marks(ticks: Array, count: int) -> dict[float, str]:
    """Up to about `count` values with their texts: the roundest that keep their distance.

    >>> list(round_marks(np.geomspace(0.5, 2e4, 50), 5).values())
    ['1', '10', '100', '1k', '10k']
    """
    gap, marks = len(ticks) / (1.5 * count), list[float]()
    inner = from_cells(ticks, np.linspace(0, len(ticks) - 1, 200))
    sizes = 10 ** np.floor(np.log10(np.abs(inner[inner != 0])))
    rounded = (np.round(inner[inner != 0] / sizes, digits) * sizes for digits in range(6))
    for level, values in enumerate(([0.0], np.sign(inner[inner != 0]) * sizes, *rounded)):
        gap *= 1.5 if level == 2 else 1  # less round ones only fill wide gaps
        for value in np.unique(values).tolist():
            places = to_cells(ticks, [value, *marks])
            if ticks[0] <= value <= ticks[-1] and (np.abs(places[1:] - places[0]) >= gap).all():
                marks.append(value)
    return {value: _short(value) for value in sorted(marks)}


def _short(value: float) -> str:
    for size, letter in ((1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1e9:
            return f"{value / size:g}{letter}"
    return f"{value:g}"
