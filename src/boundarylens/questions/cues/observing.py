"""Shortcuts of a model that cannot be asked, from whether its stored answers follow a cue."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.questions.cues.association import FEWEST, standard_errors
from boundarylens.questions.cues.candidates import Candidate
from boundarylens.questions.cues.evidence import Cue, Examples, Reliance
from boundarylens.questions.cues.survey import Survey, distinct
from boundarylens.questions.cues.transplants import SHOWN
from boundarylens.results.shares import Share

_CLEAR = 3.5  # standard errors
_EVERYWHERE = 17
_AS_TELLING = 0.85  # of the largest fall in a class makes a narrower cue the real one


def observed(survey: Survey, predictions: Mapping[str, Array]) -> list[Cue]:
    """`predictions` has the model's class for every sample of each split."""
    splits = survey.splits
    labels = np.concatenate([each.labels for each in splits])
    said = np.concatenate([predictions[each.split][each.rows] for each in splits])
    is_trained, is_right = np.arange(len(labels)) < len(splits[0].labels), said == labels
    cues = {}
    for candidate, number in survey.fallen.items():
        has = np.concatenate([candidate.has(each) for each in range(len(splits))])
        is_own, is_said = labels == candidate.label, said == candidate.label
        # The cue is commoner in training, where a model that has overfitted is right more often.
        plain = [is_right[~is_own & ~has & each] for each in (is_trained, ~is_trained)]
        memory = max(0, plain[0].mean() - plain[1].mean()) if all(map(len, plain)) else 0
        least = survey.least_effect(candidate)
        groups = (is_own, memory), (~is_own, 0)
        if any(_follows(is_said[rows], has[rows], least, gap) for rows, gap in groups):
            own, others = (
                (Share.of(is_right[group & has]), Share.of(is_right[group & ~has]))
                for group in (is_own, ~is_own)
            )
            donors = splits[0].take(np.flatnonzero(is_trained & is_own & has)[:SHOWN])
            examples = Examples(donors, *[donors[:0]] * 4, candidate.carrier.masks(donors))  # type: ignore[call-arg]
            cues[candidate] = replace(
                survey.cue(candidate, None, examples),
                fails_in=splits[number].split,
                reliance=Reliance(None, own, others),
            )

    def fall(candidate: Candidate) -> float:
        cue = cues[candidate]
        trained, other = cue.presence["train"], cue.presence[cue.fails_in or ""]
        pairs = (trained.own, other.own), (other.others, trained.others)
        return sum(a.value - b.value for a, b in pairs if a.count and b.count)

    def rank(candidate: Candidate) -> tuple[bool, bool, float]:
        falls, own = [fall(e) for e in cues if e.label == candidate.label], candidate.carrier
        # A patch changes the brightness too, but only a property of the whole shows in all cells.
        fits = (own.extent < 1e-3) == (len(falls) > _EVERYWHERE)
        return fall(candidate) < _AS_TELLING * max(falls), not fits, own.extent

    firsts = {each.label: each for each in sorted(cues, key=rank)[::-1]}
    kept = distinct(sorted(firsts.values(), key=rank))
    return sorted((cues[each] for each in kept), key=lambda each: each.label)


def _follows(is_said: Array, has: Array, least: float, allowed: float) -> bool:
    if min(has.sum(), np.sum(~has)) < FEWEST:
        return False
    with_it, without = Share.of(is_said[has]), Share.of(is_said[~has])
    is_large = with_it.value - without.value - allowed >= least
    return is_large and standard_errors((with_it, without)) >= _CLEAR
