"""A finding: what was found, how sure that is, what to do next, and where the evidence is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

Level = Literal["alarm", "act", "info"]

MOST_FINDINGS = 6
_LEVELS: tuple[Level, ...] = ("alarm", "act", "info")


@dataclass(frozen=True)
class Finding:
    """It reads as "`claim`: `evidence` `detail` `step`", about the model at position `model`.

    An "alarm" puts every other number in doubt, and "act" asks for a decision. `stake` is the
    share of the samples that it concerns. `link` is the part of the page with the evidence, under
    "at", and the selection that shows it.
    """

    question: str
    model: int
    claim: str
    evidence: str
    step: str
    link: Mapping[str, str]
    level: Level = "info"
    stake: float = 0
    detail: str = field(default="", kw_only=True)

    def __str__(self) -> str:
        return " ".join(filter(None, (f"{self.claim}:", self.evidence, self.detail, self.step)))


def leading(findings: Iterable[Finding]) -> list[Finding]:
    """The few that open a report, by consequence. No question is crowded out by another.

    A model after the first gets a place only with something to act on.
    """
    ranked = sorted(
        (each for each in findings if each.model == 0 or each.level != "info"),
        key=lambda each: (_LEVELS.index(each.level), -each.stake),
    )
    firsts = {each.question: each for each in reversed(ranked)}.values()
    chosen = sorted(ranked, key=lambda each: each not in firsts)[:MOST_FINDINGS]
    return [each for each in ranked if each in chosen]
