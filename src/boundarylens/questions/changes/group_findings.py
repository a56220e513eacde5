"""The groups that got worse, and a gate's checks of groups, in sentences."""

from collections.abc import Iterator, Sequence

from boundarylens.errors import listing
from boundarylens.questions.changes.gate import Check
from boundarylens.questions.changes.worse_groups import WorseGroup
from boundarylens.results.wording import class_words, percent, points

_NAMED = 2


def measure(classes: Sequence[str]) -> str:
    """
    >>> measure([]), measure(["1"]), measure(["cat", "dog"])
    ('accuracy', 'the recall of class 1', 'the recall of cat, dog')
    """
    return f"the recall of {listing(class_words(classes))}" if classes else "accuracy"


def checked_measure(check: Check, names: Sequence[str]) -> str:
    return measure([] if check.class_index is None else [names[check.class_index]])


def worse(groups: Sequence[WorseGroup]) -> Iterator[str]:
    for group in groups[:_NAMED]:
        yield (
            f"Where {group.description}, {measure(group.classes)} falls from {percent(group.old)} "
            f"to {percent(group.new)} on {len(group.indices):,} samples, or by "
            f"{points(group.change, group.low, group.high)}. Elsewhere it changes by "
            f"{100 * group.elsewhere:+.2f} points."
        )
    if rest := len(groups[_NAMED:]):
        yield f"{rest} more group{'s' * (rest > 1)} got worse."


def unchecked(checks: Sequence[Check], total: int, names: Sequence[str]) -> Iterator[str]:
    if not checks:
        return
    first = checks[0]
    yield (
        f"The gate leaves {len(checks):,} of its {total:,} checks of groups unchecked, where the "
        "samples are too few to settle the limit and no drop past it is clear. The nearest to one "
        f"is where {first.group}: {checked_measure(first, names)} changes by "
        f"{points(first.change, first.low, first.high)} on {first.samples:,} samples."
    )
