"""What is planted, and what comes of it."""

from dataclasses import dataclass
from typing import Any

from benchmarks.causes.problems import SOURCES, Problem


@dataclass(frozen=True)
class Plan:
    """A fault of this kind, made in this `way`, with about this `strength` in the kind's unit."""

    kind: str
    source: str
    family: str
    way: str
    strength: float

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.kind, self.source, self.family, self.way]))

    def problem(self, seed: int, **settings: Any) -> Problem:
        return SOURCES[self.source](seed, **settings)


@dataclass(frozen=True)
class Subject:
    """What a user would pass: a model, a `Run`, or a dict of an old and a new model, and data."""

    model: Any
    problem: Problem


@dataclass(frozen=True)
class Situation:
    """`strength` is as measured. `facts` are the conditions in `CONSEQUENCES` that hold here."""

    planted: Subject
    twin: Subject
    strength: float
    facts: frozenset[str] = frozenset()
