"""What a report says of the weak groups."""

from boundarylens.questions.groups.group import Searched, WeakGroup, kind_of, rates_of
from boundarylens.report.finding import Finding, in_words
from boundarylens.results.wording import percent

_STEPS = {
    "failing": "Look at its errors. If their labels are right, check how its inputs are prepared, "
    "and whether the training data has enough such samples with right labels.",
    "hard": "Have its unsure answers reviewed, or look for inputs that say more here.",
    "weak": "To tell whether these samples are merely hard, pass a model that gives a confidence.",
}


def finding(
    found: Searched, number: int, *, cause: str = "", overrules: tuple[str, ...] = ()
) -> Finding:
    """About the first group. A failing one is an alarm, unless another fault is its `cause`."""
    first, kinds = found.groups[0], [kind_of(each) for each in found.groups]
    verb = {
        "failing": "fails on a group",
        "hard": "finds a group hard",
        "weak": "is weak on a group",
    }
    evidence = f"{first.description}. There, {rates_of(first)}. {_confidence(found, first)}"
    if more := kinds[1:].count("failing"):
        evidence += f" It fails on {more} more group{'s' * (more > 1)}."
    step = _STEPS[kinds[0]]
    if cause and first.failing:
        step = f"That may be a symptom of another fault ({in_words([cause])}), so mend that first."
    is_alarm = first.failing and not cause
    return Finding(
        "groups",
        number,
        f"{found.name} {verb[kinds[0]]}",
        evidence,
        step,
        {"at": "groups"},
        "act" if is_alarm else "note",
        first.errors / len(found.labels),
        fault="weak_group" if first.failing else "",
        overrules=overrules,
    )


def _confidence(found: Searched, group: WeakGroup) -> str:
    share = group.errors / int((found.labels != found.predictions).sum())
    errors = f"Those {group.errors:,} errors are {percent(share)} of all"
    if group.expected_errors is None:
        return f"{errors}."
    reading = "so it is not just unsure here" if group.failing else "so they may just be hard"
    return f"{errors}. Its confidence foretells {group.expected_errors:,.0f}, {reading}."
