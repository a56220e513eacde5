"""Whether a new model may replace an old one: only if the samples rule out too large a drop."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Literal

import numpy as np
import pandas as pd

from boundarylens.data.identities import Identities
from boundarylens.errors import BoundaryLensError
from boundarylens.questions.changes.chance import Doubt, doubt
from boundarylens.questions.changes.changes import Changes, Tally
from boundarylens.results.display import Displayed
from boundarylens.results.intervals import Z
from boundarylens.results.paired import corrected_z

_POWER = 0.84  # the normal quantile at which four tries in five would settle it
_GROWTH = np.geomspace(1.1, 1000, 60)[:, None]


@dataclass(frozen=True)
class Check:
    """A limit that was not met: on accuracy or, with `class_index`, on that class's recall.

    `samples_needed` is about how many samples in all would settle a check that has too few, if the
    models differ on them as they do here. It is None if a thousand times as many would not.
    For a class without samples, `change` is NaN.

    A check of a `group` is on that many of its `samples`. If they are too few to settle the limit,
    and show no clear drop, it is "unchecked", which does not fail the gate.
    """

    class_index: int | None
    limit: float
    change: float
    low: float
    high: float
    verdict: Literal["drop", "too few samples", "unchecked"]
    samples_needed: int | None
    group: str | None = None
    samples: int | None = None


def in_points(limit: float) -> str:
    return f"{100 * limit:g} point{'s' * (limit != 0.01)}"


def metadata_to_check(ids: Identities) -> pd.DataFrame:
    if ids.metadata is None or ids.metadata.empty:
        raise BoundaryLensError(
            "--max-group-drop (max_group_drop=) checks the groups in the samples' metadata, and "
            "these have none; name columns or a CSV file with --metadata (metadata=)"
        )
    return ids.metadata


def failed_checks(
    changes: Changes,
    max_drop: float | None,
    max_class_drop: float | None,
    classes: Sequence[int] | None = None,
) -> list[Check]:
    """Real drops first, and the largest first. Only `classes` are held to `max_class_drop`."""
    failed = [] if max_drop is None else _failed(changes.accuracy, max_drop, [0])
    if max_class_drop is not None:
        chosen = _old_classes(changes) if classes is None else classes
        failed += _failed(changes.recall, max_class_drop, chosen)
    return sorted(failed, key=lambda each: (each.verdict != "drop", np.nan_to_num(each.change)))


def doubts(changes: Changes) -> list[Doubt]:
    """Why the samples do not show that both models work. Two broken ones may differ in nothing."""
    own = changes.originals or changes
    found = (doubt(each.name, each.predictions, own.labels) for each in (own.old, own.new))
    return list(dict.fromkeys(filter(None, found)))


def verdict_of(failed: Sequence[Check], unproven: Sequence[Doubt]) -> str:
    if any(check.verdict == "drop" for check in failed):
        return "drop"
    if any(not each.lacks_samples for each in unproven):
        return "at chance"
    return "too few samples" if failed or unproven else "passed"


def _old_classes(changes: Changes) -> list[int]:
    """All but those that the old model lacks, whose recall cannot drop."""
    logits = changes.old.logits
    every = range(len(changes.class_names))
    return [index for index in every if logits is None or not np.isnan(logits[0, index])]


def _failed(tally: Tally, limit: float, chosen: Sequence[int]) -> list[Check]:
    """A pass takes every interval, so it needs no correction for their number. Blame does."""
    change, low, high = (np.atleast_1d(each) for each in (tally.change, *tally.interval))
    failed = [index for index in dict.fromkeys(chosen) if not low[index] >= -limit]
    if not failed:
        return []
    is_real = (change < -limit) & (tally.interval_at(_strict(tally))[1] < 0)
    needed = samples_needed(tally, limit, (tally.originals or tally).count.sum())

    def check(index: int) -> Check:
        found = float(change[index]), float(low[index]), float(high[index])
        which = index if tally.count.ndim else None
        if is_real[index]:
            return Check(which, limit, *found, "drop", None)
        return Check(which, limit, *found, "too few samples", needed[index])

    return list(map(check, failed))


def _strict(tally: Tally) -> float:
    return corrected_z(int(np.count_nonzero(tally.count)))


def samples_needed(tally: Tally, limit: float, total: int) -> list[int | None]:
    """For each of a tally's changes, about how many samples in place of `total` would settle it."""
    settled = np.where(
        tally.change < -limit,
        tally.interval_at(_strict(tally) + _POWER, _GROWTH)[1] < 0,
        tally.interval_at(Z + _POWER, _GROWTH)[0] >= -limit,
    )
    return [
        int(float(f"{_GROWTH[each.argmax(), 0] * total:.2g}")) if each.any() else None
        for each in settled.T
    ]


@dataclass(frozen=True)
class Gate(Displayed):
    """Whether a new model may replace an old one, as `Diff.gate` returns it.

    It is true if it passed, and `print` gives its reasons.

    Attributes:
        verdict: One of "passed", "drop", "at chance" and "too few samples".
        reasons: The verdict and its evidence, as sentences.
        checks: The limits that were not met, real drops first.
        max_drop: The limit on the drop in accuracy.
        max_class_drop: The limit on the drop in any class's recall.
        max_group_drop: The limit on the drop in any group's accuracy, and in its recall of a class.
        unchecked: The checks of groups that are too small to settle that limit, and show no clear
            drop. The nearest to a drop comes first.
        group_checks: The number of checks of groups in all, with those that passed.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.linspace(-1, 1, 200)[:, None]
        >>> found = bl.diff(lambda x: x > 0, lambda x: x > 0.2, (x, x[:, 0] > 0))
        >>> gate = found.gate(max_drop=0.01)
        >>> bool(gate), gate.to_frame()["change"].tolist()
        (False, [-0.1])
    """

    verdict: str
    reasons: list[str]
    checks: list[Check]
    max_drop: float | None
    max_class_drop: float | None
    max_group_drop: float | None = None
    unchecked: list[Check] = field(default_factory=list)
    group_checks: int = 0

    @property
    def passed(self) -> bool:
        """Whether both models work, and every limit was met."""
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(self.reasons)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each limit that was not met, and then for each unchecked group.

        A row for accuracy has no class index.
        """
        rows = map(vars, [*self.checks, *self.unchecked])
        return pd.DataFrame(rows, columns=[each.name for each in fields(Check)])
