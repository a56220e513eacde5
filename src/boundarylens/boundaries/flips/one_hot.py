"""Finding the columns of zeros and ones that together stand for one category."""

import re
from collections import defaultdict
from collections.abc import Sequence

from boundarylens.data.arrays import Array

_SEPARATOR = re.compile(r"[_=.:\-\[ ]")
_TELLING_OVERLAP = 7  # rows that independent columns would share; chance gives none once in 1,000


def one_hot_groups(flags: Array, names: Sequence[str] | None) -> dict[str, list[int]]:
    """The groups among the columns of `flags`, by the start of their names or else by position.

    In a group no row has two ones. It may have none, as when the first category was dropped.

    >>> import numpy as np
    >>> flags = np.array([[1, 0, 1, 1, 0], [0, 1, 1, 0, 1], [0, 0, 0, 1, 0]], bool)
    >>> one_hot_groups(flags, ["job_a", "job_b", "owns", "red", "blue"])
    {'job': [0, 1], 'red': [3, 4]}
    """
    alike = defaultdict(list)
    for column, name in enumerate(names or ()):
        for separator in _SEPARATOR.finditer(name, 1):
            alike[name[: separator.start()]].append(column)
    groups: dict[str, list[int]] = {}
    left = set(range(flags.shape[1]))
    for start in sorted(alike, key=len):
        columns = alike[start]
        if columns[1:] and left >= set(columns) and flags[:, columns].sum(axis=1).max() <= 1:
            groups[start] = columns
            left -= set(columns)
    while left:
        run = _run(flags, min(left), left)
        left -= set(run)
        if run[1:]:
            groups[names[run[0]] if names else f"group {len(groups)}"] = run
    return groups


def _run(flags: Array, first: int, left: set[int]) -> list[int]:
    """The neighbours from `first` on that exclude one another, if that cannot be chance."""
    run, taken, overlap = [first], flags[:, first].copy(), 0.0
    while (column := run[-1] + 1) in left and not (taken & flags[:, column]).any():
        overlap += taken.mean() * flags[:, column].sum()
        taken |= flags[:, column]
        run.append(column)
    return run if taken.all() or overlap >= _TELLING_OVERLAP else [first]
