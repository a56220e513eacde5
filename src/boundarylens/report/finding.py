"""A finding: what was found, how sure that is, what to do next, and where the evidence is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

Level = Literal["stop", "act", "note"]

_USUAL_FINDINGS = 6
_LEVELS: tuple[Level, ...] = ("stop", "act", "note")


@dataclass(frozen=True)
class Finding:
    """It reads as "`claim`: `evidence` `detail` `step`", about the model at position `model`.

    "stop" puts every other number in doubt, and "act" asks for a decision: those two are alarms.
    `stake` is the share of the samples that it concerns. `link` is the part of the page with the
    evidence, under "at", and the selection that shows it.

    `fault` is one of its question's `faults`, and is set only where a test has found that fault.
    It comes before the faults that it `explains`, which may be its symptoms. Without a fault, it
    may open the report if it is about the first model, unless `opens` says otherwise. `others` are
    further models that it is about, as a comparison is. The claim of one that `is_verdict` sums
    up its model on the first screen, even if it is no alarm.
    """

    question: str
    model: int
    claim: str
    evidence: str
    step: str
    link: Mapping[str, str]
    level: Level = "note"
    stake: float = 0
    _: KW_ONLY
    detail: str = ""
    fault: str = ""
    explains: tuple[str, ...] = ()
    overrules: tuple[str, ...] = ()  # faults that a test has shown to be only its symptoms
    opens: bool | None = None
    others: tuple[int, ...] = ()
    is_verdict: bool = False

    @property
    def kind(self) -> str:
        return self.fault or self.question

    def may_open(self, model: int) -> bool:
        """`model` is the one whose notes are wanted."""
        return bool(self.fault) or (self.model == model if self.opens is None else self.opens)

    def __str__(self) -> str:
        return " ".join(filter(None, (f"{self.claim}:", self.evidence, self.detail, self.step)))


def settled(findings: Sequence[Finding]) -> list[Finding]:
    """An alarm that another finding overrules becomes a note, which says so."""

    def own(symptom: Finding) -> Finding:
        for cause in findings:
            if cause.model == symptom.model and symptom.fault in cause.overrules:
                step = (
                    f"The {in_words([cause.fault])} accounts for most of that, so look at it first."
                )
                return replace(symptom, level="note", step=step)
        return symptom

    return list(map(own, findings))


def leading(findings: Iterable[Finding], model: int = 0) -> list[Finding]:
    """Those that open a report, by weight: every fault, and a few more about one model.

    Among the latter, no question is crowded out by another.
    """
    ranked = sorted(
        (each for each in findings if each.may_open(model)),
        key=lambda each: (_LEVELS.index(each.level), -each.stake),
    )
    for cause in [each for each in ranked if each.fault and each.explains]:
        symptoms = (n for n, each in enumerate(ranked) if each.fault in cause.explains)
        place = ranked.index(cause)
        ranked.insert(min([place, *symptoms]), ranked.pop(place))
    firsts = {each.question: each for each in reversed(ranked)}.values()
    room = max(_USUAL_FINDINGS, sum(bool(each.fault) for each in ranked) + 1)
    chosen = sorted(ranked, key=lambda each: (not each.fault, each not in firsts))[:room]
    return [each for each in ranked if each in chosen]


def in_words(kinds: Iterable[str]) -> str:
    return ", ".join(kind.replace("_", " ") for kind in kinds)
