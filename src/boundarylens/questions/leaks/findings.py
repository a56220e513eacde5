"""What a report says of the copies."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from boundarylens.questions.leaks.result import Copies, Leaks
from boundarylens.report.finding import Finding, Level
from boundarylens.results.wording import percent

_LINK = {"at": "leaks"}
_MATTERS = 0.01  # of accuracy


def findings(found: Leaks) -> Iterator[Finding]:
    """The data is at fault, so of the models that share it only the first raises the alarm."""
    said: set[tuple[str, bytes]] = set()
    for number, copies in enumerate(found.models):
        if not copies:
            continue
        for pairs, worded in (copies.verdict.leaked, _leak), (copies.verdict.conflicts, _conflicts):
            key = worded.__name__, pairs.tobytes()
            if len(pairs):
                yield worded(copies, number, key not in said)
            said.add(key)


def _gains(copies: Copies) -> bool:
    """Whether the model is right more often on the copies, by Fisher's exact test."""
    table = [[each.hits, each.count - each.hits] for each in (copies.on_leaked, copies.on_others)]
    return bool(stats.fisher_exact(table, "greater").pvalue < 0.01)


def _leak(copies: Copies, number: int, speaks: bool) -> Finding:
    verdict, whole, others = copies.verdict, copies.on_all, copies.on_others
    count, share = len(verdict.leaked), len(verdict.leaked) / whole.count
    verb = "stands" if count == 1 else "stand"
    part = f"{count:,} of the {whole.count:,} test samples ({percent(share)})"
    claim = f"{part} also {verb} in training"
    effect = "no test sample is left to measure the accuracy on."
    if others.count:
        effect = (
            f"without them, the accuracy of {copies.name} is {others} instead of "
            f"{percent(whole.value)}. On them it is {copies.on_leaked}."
        )
    is_fault = "leak" in verdict.faults
    is_inflated = not others.count or (_gains(copies) and whole.value - others.value >= _MATTERS)
    level: Level = "note" if not (is_fault and speaks) else "stop" if is_inflated else "act"
    step = "So few need no action; leave them out when you next split the data."
    if is_fault:
        step = "Take them out of the test split, and measure again."
        if verdict.inside >= count / 2 and verdict.crossing.excess < 3:
            step = (
                f"{verdict.inside:,} training samples have a twin in training too, so the copies "
                "were there before the split. Split again with all copies of a sample on one "
                "side, and oversample or augment only after that."
            )
    fault = "leak" if level != "note" else ""
    evidence = f"{effect} {_against_chance(copies)}"
    return Finding("leaks", number, claim, evidence, step, _LINK, level, share, fault=fault)


def _against_chance(copies: Copies) -> str:
    verdict = copies.verdict
    if verdict.certain == len(verdict.leaked):
        near = sum(not copies.is_exact(pair) for pair in verdict.leaked)
        return "Each is too unusual to recur by chance" + (
            f" ({len(verdict.leaked) - near:,} exact, {near:,} slightly altered)." if near else "."
        )
    crossing = verdict.crossing
    return (
        f"Some may recur by chance, but {crossing.seen:,} different inputs are in both splits, "
        f"where a random split of the same samples gives {crossing.expected:,.0f} "
        f"\N{PLUS-MINUS SIGN} {2 * crossing.variance**0.5:.0f}."
    )


def _conflicts(copies: Copies, number: int, speaks: bool) -> Finding:
    pairs = copies.verdict.conflicts
    count, share = len(np.unique(pairs[:, 0])), len(np.unique(pairs)) / len(copies.labels)
    inputs = "One input occurs" if count == 1 else f"{count:,} inputs occur"
    is_fault = speaks and "conflicts" in copies.verdict.faults
    return Finding(
        "leaks",
        number,
        f"{inputs} more than once, with different labels",
        f"that concerns {percent(share)} of the samples. The twins are the same or nearly so, "
        "and too unusual to recur by chance.",
        "Decide on one label for each, or add what tells them apart to the input.",
        _LINK,
        "act" if is_fault else "note",
        share,
        fault="conflicts" if is_fault else "",
        explains=("wrong_labels",),
    )
