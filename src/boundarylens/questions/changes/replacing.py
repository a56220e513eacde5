"""The plain answer to "may the new model replace the old?", with which every diff starts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from boundarylens.errors import listing
from boundarylens.questions.changes.chance import doubt
from boundarylens.questions.changes.compared import Compared
from boundarylens.questions.changes.gate import Check, Gate, doubts, failed_checks, in_points
from boundarylens.questions.changes.harm import USUAL_CLASS_DROP, USUAL_DROP, only_answer

Word = Literal["yes", "no", "cannot tell"]

_CLAIMS = {
    "yes": "Yes, {new} may replace {old}",
    "no": "No, {new} should not replace {old}",
    "cannot tell": "Cannot tell whether {new} may replace {old}",
}


@dataclass(frozen=True)
class Answer:
    word: Word
    claim: str
    reason: str

    def __str__(self) -> str:
        return f"{self.claim}: {self.reason}."


def answer(found: Compared, gate: Gate | None = None) -> Answer:
    """A gate's limits decide where there is one, and otherwise the usual ones."""
    word, reason = _by_usual_limits(found) if gate is None else _by_gate(found, gate)
    return Answer(word, _CLAIMS[word].format(old=found.old.name, new=found.new.name), reason)


def _by_gate(found: Compared, gate: Gate) -> tuple[Word, str]:
    if gate.passed:
        if gate.unchecked and len(gate.unchecked) == gate.group_checks:
            return "yes", "it breaks none of your limits, though every group is too small to check"
        but = ", though some groups are too small to check" * bool(gate.unchecked)
        return "yes", f"it meets your limits{but}"
    if gate.verdict == "drop":
        return "no", _breakdown(found) or "it does not meet your limits"
    return _at_chance(found) or ("cannot tell", "the samples are too few for your limits")


def _by_usual_limits(found: Compared) -> tuple[Word, str]:
    if not found.has_labels:
        return "cannot tell", "that takes labelled samples"
    if harm := found.harm:
        names = listing(found.class_names[index] for index in harm.classes)
        falls = ["is less accurate"] * harm.accuracy + [f"misses more of {names}"] * bool(names)
        falls += [f"is much worse where {each.description}" for each in found.groups[: harm.group]]
        return "no", _breakdown(found) or f"it {' and '.join(falls)}"
    if guessing := _at_chance(found):
        return guessing
    if found.groups:
        group, caveat = found.groups[0], "which is not clearly more than another seed might do"
        return "cannot tell", f"it is worse where {group.description}, {caveat}"
    if failed := failed_checks(found, USUAL_DROP, USUAL_CLASS_DROP):
        return "cannot tell", _left_open(found, failed[0])
    if doubts(found):
        return "cannot tell", "the samples do not show that both models work"
    return "yes", (
        f"the samples rule out a drop of more than {in_points(USUAL_DROP)} in accuracy or "
        f"{in_points(USUAL_CLASS_DROP)} in the recall of any class"
    )


def _breakdown(found: Compared) -> str:
    if (only := only_answer(found)) is not None:
        return f"it is dead, and answers {found.class_names[only]} for every sample"
    lost = [found.class_names[index] for index in found.harm.lost]
    return f"it has lost the class{'es' * (len(lost) > 1)} {listing(lost)}" if lost else ""


def _at_chance(found: Compared) -> tuple[Word, str] | None:
    own = found.originals or found
    old, new = (doubt(each.name, each.predictions, own.labels) for each in (own.old, own.new))
    if new and not new.lacks_samples:
        return "no", _breakdown(found) or "it is not clearly better than chance"
    if old and not old.lacks_samples:
        return "cannot tell", f"{found.old.name} itself is not clearly better than chance"
    return None


def _left_open(found: Compared, check: Check) -> str:
    index, gains = check.class_index, found.accuracy_change.low > 0
    what = "accuracy" if index is None else f"the recall of {found.class_names[index]}"
    but = "it is more accurate, but " * gains
    if np.isnan(check.change):
        return f"{but}there is no sample to measure {what}"
    if check.verdict == "drop":
        caveat = "" if gains else ", which is not clearly more than another seed might do"
        return f"{but}{what} falls by {-100 * check.change:.1f} points{caveat}"
    return (
        f"{but}the samples do not rule out a drop of more than {in_points(check.limit)} in {what}"
    )
