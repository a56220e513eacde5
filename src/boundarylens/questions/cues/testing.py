"""Spending the queries in rounds, on fewer and fewer candidates, and judging those that remain."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.questions.cues.association import FEWEST, holds_everywhere
from boundarylens.questions.cues.candidates import Candidate, Carrier
from boundarylens.questions.cues.evidence import Cue
from boundarylens.questions.cues.survey import Survey, distinct
from boundarylens.questions.cues.transplants import Bench, Outcome, Trial

FEWEST_QUERIES, MOST_QUERIES = 200, 2000  # for a class
_LISTED, _SECOND = 3, 5  # for a class
_SUSPECTS_HOSTS, _RELIANCE, _MOST_EXPLAINED = 40, 100, 3
_SURELY, _DECIDES = 0.15, 0.8
_MATTERS = 0.6  # of the way to the boundary
_AS_STRONG = 0.87  # of a class's best push makes a narrower cue the real one


def tried(model: Classifier, survey: Survey, queries: int, seed: int) -> tuple[list[Cue], int]:
    """The cues of as many classes as the queries allow, and how many were used."""
    candidates = _affordable(survey, queries)
    if not candidates:
        return [], 0
    classes = len({each.label for each in candidates})
    queries = min(queries, MOST_QUERIES * classes)

    def hosts(share: float, among: int, fewest: int, most: int) -> int:
        return int(np.clip(share * queries // max(1, among), fewest, most))

    def trial(candidate: Candidate, count: int, beside: Carrier | None = None) -> Trial:
        return Trial(candidate, max(count, _SUSPECTS_HOSTS * (candidate in survey.fallen)), beside)

    with model.active(survey.splits[0].take(slice(8)), queries):
        bench = Bench(model, survey.splits, max(120, min(600, queries // 8)), seed)
        count = hosts(0.3, len(candidates), 3, 16)
        first = bench.run(Trial(each, count) for each in candidates)
        chosen = _best(first, _SECOND, survey)
        narrow = {}
        if survey.splits[0].samples.kind == "image":  # only there does one cue hold another
            count = hosts(0.2, len(chosen), 6, 48)
            second = bench.run(trial(each, count) for each in chosen)
            narrow = {label: _narrowest(own) for label, own in _by_class(second).items()}
            chosen = _best(second, _LISTED, survey, filter(None, narrow.values()))
        count = hosts(0.4, len(chosen), 16, 250)
        last = bench.run(trial(c, count, _beside(c, narrow.get(c.label))) for c in chosen)
        return _judged(bench, survey, last), bench.queries


def _affordable(survey: Survey, queries: int) -> list[Candidate]:
    """Classes with a suspect come first."""
    suspect = [each.label for each in survey.fallen]
    labels = list(dict.fromkeys([*suspect, *(each.label for each in survey.found)]))
    wanted = set(labels[: max(2, queries // FEWEST_QUERIES)])
    return [each for each in survey.found if each.label in wanted]


def _by_class(outcomes: Iterable[Outcome]) -> dict[int, list[Outcome]]:
    found = defaultdict(list)
    for each in outcomes:
        found[each.trial.candidate.label].append(each)
    return found


def _best(
    outcomes: Sequence[Outcome], count: int, survey: Survey, kept: Iterable[Candidate] = ()
) -> list[Candidate]:
    """Each class's strongest and its strongest suspects, with one candidate of each name."""
    chosen = {(each.label, each.carrier.name): each for each in kept}
    for label, own in _by_class(outcomes).items():
        ranked = [each.trial.candidate for each in sorted(own, key=lambda o: -o.pushes.mean())]
        suspects = [each for each in ranked if each in survey.fallen]
        # Under a tint every region is a suspect, and a wide one pushes as hard as the tint does.
        suspects.sort(key=lambda each: each.carrier.mask is not None)
        for each in (*suspects[:count], *ranked[:count]):
            chosen.setdefault((label, each.carrier.name), each)
    return list(chosen.values())


def _narrowest(outcomes: Sequence[Outcome]) -> Candidate | None:
    """Of a class's cues, save the background, that push nearly as far as the best of them."""
    pushes = {e.trial.candidate: e.pushes.mean() for e in outcomes}
    pushes = {each: push for each, push in pushes.items() if each.carrier.extent < 1}
    least = max(_MATTERS, _AS_STRONG * max(pushes.values(), default=0))
    strong = (each for each, push in pushes.items() if push >= least)
    return min(strong, key=lambda each: each.carrier.extent, default=None)


def _beside(candidate: Candidate, narrow: Candidate | None) -> Carrier | None:
    """A cue gets no credit for a narrower one that it holds."""
    if narrow is None or narrow is candidate or not candidate.carrier.overlaps(narrow.carrier):
        return None
    return narrow.carrier


def _judged(bench: Bench, survey: Survey, outcomes: Sequence[Outcome]) -> list[Cue]:
    ranked = sorted(outcomes, key=lambda each: (-each.effect.value, -each.pushes.mean()))
    carrying = [
        each
        for each in ranked
        if each.trial.candidate in survey.fallen
        and each.effect.value >= survey.least_effect(each.trial.candidate)
        and each.effect.interval[0] >= _SURELY
    ]
    carrying.sort(key=lambda each: each.trial.beside is not None)
    shortcuts = distinct(each.trial.candidate for each in carrying)
    cues = {}
    for outcome in ranked:
        candidate, beside, effect = outcome.trial.candidate, outcome.trial.beside, outcome.effect
        if beside and effect.value < _SURELY:  # it was the narrower cue that carried
            continue
        is_strong = (
            candidate.carrier.is_narrow and effect.value >= _DECIDES and effect.count >= FEWEST
        )
        cues[candidate] = replace(
            survey.cue(candidate, effect, bench.examples(outcome)),
            beside=beside.phrase if beside else "",
            fails_in=survey.splits[survey.fallen[candidate]].split
            if candidate in shortcuts
            else None,
            decides=is_strong and holds_everywhere(survey.found[candidate]),
        )
    plainest = sorted(shortcuts, key=lambda each: survey.found[each][0].others.value)
    deciding = [each for each, cue in cues.items() if cue.decides]
    for each in plainest[:_MOST_EXPLAINED] or deciding[:1]:
        number = survey.fallen.get(each, len(survey.splits) - 1)
        cues[each] = replace(cues[each], reliance=bench.reliance(each, number, _RELIANCE))
    return sorted(cues.values(), key=lambda each: each.label)
