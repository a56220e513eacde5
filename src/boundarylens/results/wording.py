"""Numbers and names as the findings write them."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

SPLIT_WORDS = {"train": "training", "test": "test"}


def percent(share: float) -> str:
    """Enough digits that a share short of 0 or 100 % does not read as it.

    >>> percent(0.9173), percent(0.9992), percent(49_999 / 50_000)
    ('91.7 %', '99.92 %', '99.998 %')
    """
    rest = min(share, 1 - share)
    digits = max(2, math.ceil(-math.log10(200 * rest))) if 1e-9 < rest < 0.01 else 1
    return f"{100 * share:.{digits}f} %"


def between(low: float, high: float) -> str:
    return f"{percent(low)[:-2]} to {percent(high)}"


def points(change: float, low: float, high: float) -> str:
    """A change of a share, in percentage points, with its interval.

    >>> points(-0.0123, -0.02, 0.001)
    '-1.23 points (-2.00 to +0.10)'
    """
    return f"{100 * change:+.2f} points ({100 * low:+.2f} to {100 * high:+.2f})"


def rounded(value: float, digits: int = 3) -> str:
    """So many significant digits. Only what would be mostly zeros gets an exponent.

    >>> [rounded(each) for each in (12345.6, 999.7, 0.000012345, -2.5, 0, 3e-12)]
    ['12300', '1000', '0.0000123', '-2.5', '0', '3e-12']
    """
    text = f"{value:.{digits}g}"
    if "e" not in text or not 1e-7 <= abs(value) < 1e15:
        return text
    return np.format_float_positional(float(text), trim="-")


def cell_text(cell: Any) -> str:
    """
    >>> [cell_text(cell) for cell in (1234.5678, 0.12345, 3.0, float("nan"), "Ulm")]
    ['1235', '0.1235', '3', 'missing', 'Ulm']
    """
    if cell != cell:
        return "missing"
    if not isinstance(cell, float | np.floating):
        return str(cell)
    return f"{cell:.0f}" if 1000 <= abs(float(cell)) < 1e15 else rounded(float(cell), 4)


def distinct_names(names: Iterable[str]) -> list[str]:
    """
    >>> distinct_names(["net", "other", "net"])
    ['net (1)', 'other', 'net (2)']
    """
    names = list(names)
    total, seen = Counter(names), Counter[str]()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if total[name] == 1 else f"{name} ({seen[name]})")
    return result


def class_words(names: Iterable[str]) -> list[str]:
    """A bare number would read as a count."""
    return [f"class {name}" if name.lstrip("-").isdigit() else name for name in names]
