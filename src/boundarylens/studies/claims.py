"""Each claim's verdict, from the rule that the study file fixed beforehand."""

from typing import Any

import numpy as np

from boundarylens.embedding.forecast import rank_correlation
from boundarylens.studies.results import Estimate, Results, Sample, Statistic, estimate, rounded
from boundarylens.studies.spec import Claim, Term, Where
from boundarylens.studies.vocabulary import bounds

VERDICTS = ("fails", "inconclusive", "holds")


def _statistic(claim: Claim, results: Results, level: Where) -> Statistic:
    cells = results.grid.cells

    def term(each: Term, sample: Sample) -> float:
        against = None if each.against is None else cells(each.against)
        return results.mean(each.measure, cells(claim.where, level, each.where), sample, against)

    def correlation(sample: Sample) -> float:
        chosen, measures = cells(claim.where, level), claim.correlate or ()
        columns = [np.array([results.mean(m, [c], sample) for c in chosen]) for m in measures]
        return rank_correlation(*columns) if len(chosen) > 2 else np.nan

    def difference(sample: Sample) -> float:
        more, *less = (term(each, sample) for each in claim.terms)
        return more - sum(less)

    return correlation if claim.correlate else difference


def verdict(claim: Claim, found: Estimate) -> str:
    """It holds or fails only if the whole interval lies on one side of the threshold."""
    if claim.below is None:
        holds, fails = found.low > claim.above, found.high <= claim.above
    else:
        holds, fails = found.high < claim.below, found.low >= claim.below
    return "holds" if holds else "fails" if fails else "inconclusive"


def _rule(claim: Claim) -> str:
    names = [term.measure for term in claim.terms]
    if claim.correlate:
        what = f"rank correlation of {' and '.join(claim.correlate)}"
    else:
        what = f"difference in {names[0]}" if names[1:] == names[:1] else " minus ".join(names)
    bound = f"above {claim.above:g}" if claim.below is None else f"below {claim.below:g}"
    return f"{what} {bound}" + (f", for each {claim.each}" if claim.each else "")


def _described(found: Estimate) -> str:
    if np.isnan(found.value):
        return "not measurable in these runs"
    if np.isnan(found.low):
        return f"{found.value:.3g} (too few seeds for an interval)"
    return f"{found.value:.3g} ({found.low:.3g} to {found.high:.3g})"


def judge(claim: Claim, results: Results) -> dict[str, Any]:
    """With `each`, the verdict and the figure are those of the level that does worst."""
    study, direction = results.grid.study, 1 if claim.below is None else -1
    levels: list[Where] = (
        [{claim.each: name} for name in study.axes[claim.each]] if claim.each else [{}]
    )
    levels = [level for level in levels if results.grid.cells(claim.where, level)] or levels
    judged = [(estimate(_statistic(claim, results, level), study.seeds), level) for level in levels]
    found, level = min(
        judged,
        key=lambda each: (VERDICTS.index(verdict(claim, each[0])), direction * each[0].value),
    )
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
        "verdict": verdict(claim, found),
    }
