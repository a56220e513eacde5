"""Run the situations of a half, and print the table and the misses."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.causes.catalogue import KINDS, build
from benchmarks.causes.judging import Said, ask, named_first, wrong_causes
from benchmarks.causes.situation import Plan


@dataclass(frozen=True)
class Outcome:
    kind: str
    strength: float
    named: bool
    wrong: bool
    false_alarm: bool


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({100 * count / total:.1f} %)"


def _listed(said: Said) -> str:
    return ", ".join(said.alarms) or "no alarm"


def _judged(plan: Plan, first_seed: int, verbose: bool) -> Outcome:
    situation, seed = build(plan, first_seed)
    title = f"- {plan.name}, seed {seed}"
    try:
        said, of_twin = ask(situation.planted), ask(situation.twin)
    except Exception as error:  # a failed analysis counts against the product, and the rest go on
        print(f"{title}: the analysis failed with {error!r}", flush=True)
        return Outcome(plan.kind, situation.strength, named=False, wrong=False, false_alarm=True)
    named, wrong = named_first(plan.kind, said), wrong_causes(plan.kind, situation, said)
    if wrong or not named:
        verdict = "wrong cause" if wrong else "not named first"
        strength = f"{100 * situation.strength:.0f} {KINDS[plan.kind].unit}"
        print(f"{title}, {strength}: {verdict}; found {_listed(said)}", flush=True)
    if of_twin.alarms:
        print(f"{title}, twin: false alarm; found {_listed(of_twin)}", flush=True)
    if verbose:
        print(f"{title}, planted:", *said.texts, sep="\n    ")
        print(f"{title}, twin:", *of_twin.texts, sep="\n    ")
    return Outcome(plan.kind, situation.strength, named, bool(wrong), bool(of_twin.alarms))


def _counts(outcomes: Sequence[Outcome]) -> list[int]:
    columns = zip(*((each.named, each.wrong, each.false_alarm) for each in outcomes))
    return [sum(column) for column in columns]


def run_half(chosen: Sequence[tuple[Plan, int]], verbose: bool = False) -> None:
    start = time.process_time()
    outcomes = [_judged(plan, seed, verbose) for plan, seed in chosen]
    print("\n| Planted | Named first | Wrong cause | Twins with an alarm | Weakest found |")
    print("|---|---|---|---|---|")
    for kind in dict.fromkeys(each.kind for each in outcomes):
        own = [each for each in outcomes if each.kind == kind]
        found = [each.strength for each in own if each.named]
        weakest = f"{100 * min(found):.0f} {KINDS[kind].unit}" if found else "none"
        cells = [f"{count} of {len(own)}" for count in _counts(own)]
        print(f"| `{kind}` | {' | '.join(cells)} | {weakest} |")
    print(f"| All | {' | '.join(share(count, len(outcomes)) for count in _counts(outcomes))} | |")
    print(f"\nThis took {time.process_time() - start:.0f} s of CPU time.")


def list_situations(chosen: Sequence[tuple[Plan, int]]) -> None:
    for plan, first_seed in chosen:
        situation, seed = build(plan, first_seed)
        strength = f"{100 * situation.strength:.0f} {KINDS[plan.kind].unit}"
        print(f"- {plan.name}, seed {seed}: {strength}", *sorted(situation.facts), sep=", ")
