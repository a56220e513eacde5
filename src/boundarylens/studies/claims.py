"""Each claim's verdict, from the rule that the study file fixed beforehand."""

import math
from typing import Any

import numpy as np

from boundarylens.embedding.forecast import rank_correlation
from boundarylens.errors import listing
from boundarylens.studies.grid import Cell, Grid
from boundarylens.studies.results import Estimate, Results, Sample, Statistic, rounded
from boundarylens.studies.spec import Claim, Condition, Where
from boundarylens.studies.vocabulary import bounds

_WORST_FIRST = ("fails", "no effect", "inconclusive", "holds")
_MOST_SEEDS = 1000


def claim_cells(claim: Claim, grid: Grid, level: Where) -> list[Cell]:
    """Every cell that the claim's figure depends on."""
    own = [term.where for term in claim.terms] or [{}]
    cells = [cell for where in own for cell in grid.cells(claim.where, level, where)]
    cells += (
        c for term in claim.terms if term.against is not None for c in grid.cells(term.against)
    )
    return list(dict.fromkeys(cells))


def _statistic(claim: Claim, results: Results, level: Where) -> Statistic:
    cells = results.grid.cells
    selected = [
        (
            t.measure,
            cells(claim.where, level, t.where),
            None if t.against is None else cells(t.against),
        )
        for t in claim.terms
    ]

    def correlation(sample: Sample) -> float:
        chosen, measures = cells(claim.where, level), claim.correlate or ()
        columns = [np.array([results.mean(m, [c], sample) for c in chosen]) for m in measures]
        return rank_correlation(*columns) if len(chosen) > 2 else np.nan

    def difference(sample: Sample) -> float:
        more, *less = (results.mean(name, own, sample, others) for name, own, others in selected)
        return more - sum(less)

    return correlation if claim.correlate else difference


def _excess(claim: Claim, value: float) -> float:
    """How far a value is past the threshold, in the claim's direction."""
    return value - claim.above if claim.below is None else claim.below - value


def verdict(claim: Claim, found: Estimate) -> str:
    """It is decided only if the whole interval lies on one side of the threshold, or hugs it."""
    low, high = sorted(_excess(claim, end) for end in (found.low, found.high))
    if low > 0:
        return "holds"
    if -claim.negligible < low and 0 <= high < claim.negligible:
        return "no effect"
    return "fails" if high <= 0 else "inconclusive"


def _estimate(claim: Claim, results: Results, level: Where, levels: int) -> Estimate:
    """One of many levels may refute a claim by chance, so it must do so with a wider interval."""
    cells, statistic = claim_cells(claim, results.grid, level), _statistic(claim, results, level)
    found = results.over(cells, statistic)
    if levels > 1 and verdict(claim, found) in ("fails", "no effect"):
        return results.over(cells, statistic, among=levels)
    return found


def _bounds_of(condition: Condition) -> str:
    ends = {"at least": condition.at_least, "at most": condition.at_most}
    return " and ".join(f"{words} {end:g}" for words, end in ends.items() if end is not None)


def _stated(condition: Condition) -> str:
    levels = [
        f"{axis} is {' or '.join(map(str, each if isinstance(each, list) else [each]))}"
        for axis, each in condition.where.items()
    ]
    place = f" where {' and '.join(levels)}" if levels else ""
    return f"{condition.measure} {_bounds_of(condition)}{place}"


def _place(cell: Cell) -> str:
    return f" for {' / '.join(cell)}" if cell else ""


def _unmet(claim: Claim, results: Results) -> str | None:
    """What the runs lack, of the claim's preconditions."""
    grid, lacks = results.grid, []
    for each in claim.requires:
        least = -math.inf if each.at_least is None else each.at_least
        most = math.inf if each.at_most is None else each.at_most
        cells = grid.cells(each.where) if each.where else claim_cells(claim, grid, {})
        means = {c: results.mean(each.measure, [c], Sample(grid.seeds([c]))) for c in cells}
        missed = [
            ("not measured" if np.isnan(mean) else f"{mean:.4g}") + _place(cell)
            for cell, mean in means.items()
            if not least - 1e-9 <= mean <= most + 1e-9
        ]
        if missed:
            lacks.append(f"{each.measure} of {_bounds_of(each)}, which is {listing(missed)}")
    return f"It needs {'; and '.join(lacks)}." if lacks else None


def _to_decide(claim: Claim, found: Estimate, seeds: int) -> str:
    """An interval narrows with the square root of the evidence."""
    if np.isnan(found.low):
        return "It needs more seeds: two give an interval, or three for reproducibility."
    distance = abs(_excess(claim, found.value))
    room = max(distance, claim.negligible - distance, 1e-12)
    times = max(2, math.ceil(((found.high - found.low) / 2 / room) ** 2))
    if times * seeds > _MOST_SEEDS:
        return f"The effect as measured is too small to decide with {_MOST_SEEDS:,} seeds."
    count = f" ({times * seeds} seeds)" if seeds > 1 else ""
    return f"If the effect is as measured, it needs {times} times the seeds and samples{count}."


def _rule(claim: Claim) -> str:
    names = [term.measure for term in claim.terms]
    if claim.correlate:
        what = f"rank correlation of {' and '.join(claim.correlate)}"
    else:
        what = f"difference in {names[0]}" if names[1:] == names[:1] else " minus ".join(names)
    bound = f"above {claim.above:g}" if claim.below is None else f"below {claim.below:g}"
    each = f", for each {claim.each}" if claim.each else ""
    small = f"; within {claim.negligible:g} is no effect" if claim.negligible else ""
    return f"{what} {bound}{each}{small}"


def _described(found: Estimate) -> str:
    if np.isnan(found.value):
        return "not measurable in these runs"
    if np.isnan(found.low):
        return f"{found.value:.3g} (too few seeds for an interval)"
    if found.low == found.high:
        return f"{found.value:.3g} (no spread)"
    return f"{found.value:.3g} ({found.low:.3g} to {found.high:.3g})"


def judge(claim: Claim, results: Results) -> dict[str, Any]:
    """With `each`, the verdict and the figure are those of the level that does worst."""
    grid = results.grid
    levels: list[Where] = (
        [{claim.each: name} for name in grid.study.axes[claim.each]] if claim.each else [{}]
    )
    levels = [level for level in levels if grid.cells(claim.where, level)] or levels
    judged = [(_estimate(claim, results, level, len(levels)), level) for level in levels]
    found, level = min(
        judged,
        key=lambda each: (
            _WORST_FIRST.index(verdict(claim, each[0])),
            _excess(claim, each[0].value),
        ),
    )
    cells = claim_cells(claim, grid, level)
    outcome, needs = verdict(claim, found), None
    if not all(results.numbers(job) for job in results.jobs(cells)):
        outcome, needs = "inconclusive", "It needs all of its runs, and some have failed."
    elif needs := _unmet(claim, results):
        outcome = "not tested"
    elif np.isnan(found.value):
        outcome, needs = "not tested", "It needs runs in which its measures exist, and vary."
    elif outcome == "inconclusive":
        needs = _to_decide(claim, found, len(grid.seeds(cells)))
    if claim.correlate:
        found = found.within(-1, 1)
    elif not claim.less:
        found = found.within(*bounds(claim.terms[0].measure))
    return {
        "claim": claim.text,
        "published": claim.published,
        "rule": _rule(claim),
        "ours": _described(found) + "".join(f", for {name}" for name in level.values()),
        **{key: rounded(getattr(found, key)) for key in ("value", "low", "high")},
        "verdict": outcome,
        "requires": "; ".join(map(_stated, claim.requires)),
        "seeds": len(grid.seeds(cells)),
        "needs": needs or "",
    }
