"""The findings as data, the line that sums them up, and the check that they make for CI."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from boundarylens.errors import BoundaryLensError
from boundarylens.questions import QUESTIONS
from boundarylens.report.finding import Level, in_words


@dataclass(frozen=True)
class Diagnosis:
    """One finding about the model of that name. Its `kind` is a fault, or else its question."""

    kind: str
    level: Level
    model: str
    text: str


def _faults() -> dict[str, str]:
    return {kind: needs for each in QUESTIONS for kind, needs in each.faults.items()}


def tested(results: Mapping[str, Any]) -> list[str]:
    answered = (each for each in QUESTIONS if each.name in results)
    done = {kind for each in answered for kind in each.tested(results[each.name])}
    return [kind for kind in _faults() if kind in done]


def summary(diagnoses: Sequence[Diagnosis], kinds_tested: Sequence[str]) -> str:
    if alarms := [each.kind for each in diagnoses if each.level != "note"]:
        count = "is one alarm" if len(alarms) == 1 else f"are {len(alarms)} alarms"
        return f"There {count}: {in_words(dict.fromkeys(alarms))}."
    if not kinds_tested:
        return "There is no alarm, but this input allowed no test for a fault."
    return "Nothing was found wrong."


def check_kinds(typed: Iterable[str]) -> list[str]:
    kinds = [each.strip().lower().replace("-", "_") for text in typed for each in text.split(",")]
    if unknown := [each for each in kinds if each not in _faults()]:
        raise BoundaryLensError(
            f"--fail-on does not know {unknown[0]!r}; the kinds are {', '.join(_faults())}"
        )
    return list(dict.fromkeys(kinds))


def failures(
    kinds: Sequence[str], diagnoses: Sequence[Diagnosis], kinds_tested: Sequence[str]
) -> list[str]:
    """A kind passes only if it was tested for and not found."""
    found = {each.kind for each in diagnoses}
    return [
        f"The check for {kind} fails, because that fault was found."
        if kind in found
        else f"The check for {kind} fails, because it could not be made. It needs "
        f"{_faults()[kind]}, and time within the budget."
        for kind in kinds
        if kind in found or kind not in kinds_tested
    ]
