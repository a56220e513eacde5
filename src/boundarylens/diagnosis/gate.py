"""Whether a new model may replace an old one: only if the samples rule out too large a drop."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.diagnosis.changes import Changes, Tally
from boundarylens.errors import BoundaryLensError
from boundarylens.results.intervals import Z
from boundarylens.results.paired import corrected_z, paired_interval

_POWER = 0.84  # the normal quantile at which four tries in five would settle it
_GROWTH = np.geomspace(1.1, 1000, 60)[:, None]


@dataclass(frozen=True)
class Check:
    """A limit that was not met: on accuracy or, with `class_index`, on that class's recall.

    `samples_needed` is about how many samples in all would settle a check that has too few, if the
    models differ on them as they do here. It is None if a thousand times as many would not.
    """

    class_index: int | None
    limit: float
    change: float
    low: float
    high: float
    verdict: Literal["drop", "too few samples"]
    samples_needed: int | None


def check_limit(name: str, limit: float | None) -> None:
    if limit is not None and not 0 <= limit < 1:
        raise BoundaryLensError(
            f"{name} is a share from 0 to 1, such as 0.01 for one point, not {limit}"
        )


def failed_checks(
    changes: Changes, max_drop: float | None, max_class_drop: float | None
) -> list[Check]:
    """Real drops first, and the largest first. Classes without samples are not checked."""
    failed = [] if max_drop is None else _failed(changes.accuracy, max_drop)
    failed += [] if max_class_drop is None else _failed(changes.recall, max_class_drop)
    return sorted(failed, key=lambda check: (check.verdict != "drop", check.change))


def _failed(tally: Tally, limit: float) -> list[Check]:
    """A pass takes every interval, so it needs no correction for their number. Blame does."""
    counts = np.array([tally.fixed, tally.regressed, tally.count], dtype=np.float64).reshape(3, -1)
    change, low, high = (np.atleast_1d(each) for each in (tally.change, *tally.interval))
    strict, past = corrected_z(int(np.count_nonzero(counts[2]))), change < -limit
    is_real = past & (paired_interval(counts[0], counts[1], counts[2], strict)[1] < 0)
    failed = np.flatnonzero((counts[2] > 0) & (low < -limit))
    if not len(failed):
        return []
    up, down, count = counts[:, None, failed] * _GROWTH
    settled = np.where(
        past[failed],
        paired_interval(up, down, count, strict + _POWER)[1] < 0,
        paired_interval(up, down, count, Z + _POWER)[0] >= -limit,
    )

    def check(index: int, settles: Array) -> Check:
        found = float(change[index]), float(low[index]), float(high[index])
        which = index if tally.count.ndim else None
        if is_real[index]:
            return Check(which, limit, *found, "drop", None)
        needed = int(float(f"{_GROWTH[settles.argmax(), 0] * counts[2].sum():.2g}"))
        return Check(which, limit, *found, "too few samples", needed if settles.any() else None)

    return [check(index, settles) for index, settles in zip(failed.tolist(), settled.T)]
