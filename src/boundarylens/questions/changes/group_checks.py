"""A gate's limit on the metadata's groups: the values or bins of each column, and of each two."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from boundarylens.data.arrays import Array
from boundarylens.questions.changes.changes import Changes, Tally
from boundarylens.questions.changes.gate import Check, samples_needed
from boundarylens.questions.groups.conditions import Categories, Coded, Ranges, columns_of
from boundarylens.results.intervals import Z
from boundarylens.results.paired import corrected_z, paired_interval
from boundarylens.results.wording import cell_text

# Halves, quarters and eighths, so that neither a wide group nor a narrow one is watered down.
_BINS = (2, 4, 8)
_MOST_CODES = 32  # whole numbers that may be names, such as those of sites
_FALSE_ALARMS = 0.025
_CLEARLY = 3.0  # standard errors past the limit; seeds of one model differ much in small groups
_ACCURACY = -1  # in place of a class


def group_checks(changes: Changes, metadata: pd.DataFrame, limit: float) -> tuple[list[Check], int]:
    """The checks that the samples do not pass, the worst first, and the number of all checks.

    A group can settle the limit if an equally good model would pass in it, in spite of the number
    of groups. A smaller one fails only if it is clearly past the limit, and is else "unchecked".
    """
    columns = list(_columns(metadata))
    pairs = (each for each in combinations(columns, 2) if each[0].name != each[1].name)
    divisions = [*((each,) for each in columns), *pairs]
    weights = _weights(changes)
    parts = [_tallied(each, changes.labels, weights) for each in divisions]
    division = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    samples, classes, counts = (np.concatenate(each) for each in zip(*parts))
    # Several descriptions may fit the same samples. The last weight tells, and the first is kept.
    kept = np.sort(np.unique(counts, axis=0, return_index=True)[1])
    division, samples, classes, counts = (a[kept] for a in (division, samples, classes, counts))
    tally = _tally(changes, counts)
    change, (low, high) = tally.change, tally.interval
    own = tally.originals or tally
    tests = _counting_tests(own)
    is_real = _chance(tally) <= _FALSE_ALARMS / tests
    is_real &= _chance(own) <= _FALSE_ALARMS / tests
    # By chance alone, as many samples would have regressed as were fixed.
    can_settle = (
        paired_interval(own.fixed, own.fixed, own.count, Z + corrected_z(tests))[0] >= -limit
    )
    is_clear = is_real & (tally.interval_at(_CLEARLY)[1] < -limit)
    words = cache(_words)

    def check(n: int) -> Check:
        found = limit, float(change[n]), float(low[n]), float(high[n])
        group = " and ".join(words(c, int(c.codes[samples[n]])) for c in divisions[division[n]])
        index, size = None if classes[n] == _ACCURACY else int(classes[n]), int(tally.count[n])
        if not (can_settle[n] or is_clear[n]):
            return Check(index, *found, "unchecked", None, group, size)
        if is_real[n] and change[n] < -limit:
            return Check(index, *found, "drop", None, group, size)
        needed = samples_needed(
            _tally(changes, counts[[n]]), limit, len(changes.originals or changes)
        )
        return Check(index, *found, "too few samples", needed[0], group, size)

    open_ = np.flatnonzero(low < -limit)
    # A failure counts by its size too, so that a whole group comes before its parts.
    weight = np.where(can_settle | is_clear, (high + limit) * np.sqrt(tally.count), high)
    return [check(n) for n in open_[np.argsort(weight[open_], kind="stable")]], len(kept)


def _columns(metadata: pd.DataFrame) -> Iterator[Coded]:
    for name, cells in metadata.items():
        are_codes = cells.dtype.kind in "iuf" and cells.nunique() <= _MOST_CODES
        sizes = [*_BINS, _MOST_CODES] if are_codes and not (cells % 1).any() else _BINS
        found: dict[int, Coded] = {}
        for bins in sizes:
            found |= {each.size: each for each in columns_of(cells.to_frame(), bins)}
            if not any(isinstance(each, Ranges) for each in found.values()):
                break
        only = (cell_text(cells.iloc[0]),) * (cells.nunique(dropna=False) == 1)
        yield from found.values() or [Categories(str(name), np.zeros(len(cells), int), only)]


def _words(column: Coded, code: int) -> str:
    return column.text((code,), False) if code < column.size else f"{column.name} is a rare value"


def _weights(changes: Changes) -> Array:
    """For each sample: fixed, regressed and 1, the same without copies, and a random whole number
    so small that sums of them are exact."""
    own = np.zeros((3, len(changes)))
    own[0, changes.fixed] = own[1, changes.regressed] = own[2] = 1
    counted = np.isin(np.arange(len(changes)), changes.independent) if changes.originals else 1  # type: ignore[arg-type]
    marks = np.random.default_rng(0).integers(2**53 // len(changes), size=len(changes))
    return np.vstack([own, own * counted, marks])


def _tallied(columns: tuple[Coded, ...], labels: Array, weights: Array) -> tuple[Array, ...]:
    """For each class in each group, and then for each group: a member, the class and the sums."""
    cells = np.zeros(len(labels), np.int64)
    for column in columns:
        cells = cells * (column.size + 1) + column.codes
    parts = pd.factorize(cells * (int(labels.max()) + 1) + labels)[0]
    members = np.zeros(parts.max() + 1, int)
    members[parts] = np.arange(len(parts))
    sums = np.column_stack([np.bincount(parts, each) for each in weights])
    _, firsts, groups = np.unique(cells[members], return_index=True, return_inverse=True)
    totals = np.column_stack([np.bincount(groups, each) for each in sums.T])
    classes = np.append(labels[members], np.full(len(totals), _ACCURACY))
    return np.append(members, members[firsts]), classes, np.vstack([sums, totals])


def _tally(changes: Changes, counts: Array) -> Tally:
    return Tally(*counts.T[:3], Tally(*counts.T[3:6]) if changes.originals else None)  # type: ignore[call-arg]


def _chance(tally: Tally) -> Array:
    """That so many of the changes would be for the worse, were the models equally good."""
    return stats.binom.sf(tally.regressed - 1, tally.fixed + tally.regressed, 0.5)


def _counting_tests(tally: Tally) -> int:
    """The number to correct for (Tarone, 1990). A group in which too few answers changed ever to
    be significant cannot raise a false alarm, so it costs the others nothing."""
    least = np.sort(0.5 ** (tally.fixed + tally.regressed))
    tests = np.arange(1, len(least) + 1)
    able = np.searchsorted(least, _FALSE_ALARMS / tests, "right")
    return int(tests[np.argmax(able <= tests)])
