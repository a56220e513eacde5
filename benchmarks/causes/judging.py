"""Ask the product, and hold its diagnoses against what was planted."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import boundarylens as bl
from benchmarks.causes.networks import Run
from benchmarks.causes.situation import Situation, Subject

# (planted, also true): the fact that must hold, if any. docs/causes.md gives the reasons.
CONSEQUENCES = {
    ("wrong_labels", "overfits"): "memorised",
    ("chance", "underfits"): "unlearnt",
    ("underfits", "threshold"): "lopsided",
    ("overfits", "regression"): None,
    ("degrades", "regression"): None,
    ("degrades", "underfits"): None,
    ("degrades", "threshold"): "lopsided",
    ("drift", "threshold"): "lopsided",
    ("shortcut", "drift"): None,
    ("regression", "underfits"): None,
    ("regression", "threshold"): "lopsided",
}


@dataclass(frozen=True)
class Said:
    """The kinds of the alarms and of the notes, in the report's order."""

    alarms: tuple[str, ...]
    notes: tuple[str, ...]
    texts: tuple[str, ...] = ()


def ask(subject: Subject) -> Said:
    data = subject.problem.dataset()
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(subject.model, Run):
            analysis = bl.analyze(subject.model.record(Path(folder, "run"), data), effort="quick")
        else:
            analysis = bl.analyze(subject.model, data, effort="quick")
        diagnoses = analysis.diagnoses
    return Said(
        tuple(each.kind for each in diagnoses if each.level in ("stop", "act")),
        tuple(each.kind for each in diagnoses if each.level == "note"),
        tuple(f"{each.level} {each.kind} ({each.model}): {each.text}" for each in diagnoses),
    )


def named_first(kind: str, said: Said) -> bool:
    if kind == "overlap":
        return not said.alarms and kind in said.notes
    return said.alarms[:1] == (kind,)


def wrong_causes(kind: str, situation: Situation, said: Said) -> list[str]:
    true = {kind} | {
        consequence
        for (cause, consequence), fact in CONSEQUENCES.items()
        if cause == kind and (fact is None or fact in situation.facts)
    }
    return [each for each in said.alarms if each not in true]
