"""How well a cue predicts its class in each split, and whether it does so clearly less in one."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import special

from boundarylens.questions.cues.candidates import Candidate, Drawn
from boundarylens.questions.cues.evidence import Presence
from boundarylens.results.shares import Share

FEWEST = 10  # samples of a class in a split, for a comparison
_FALSE_ALARMS = 0.01  # among all the candidates
_CUTS = 4  # what choosing a candidate's cut is worth, in further candidates
_LEAST_FALL, _KEPT = 0.2, 0.5  # of the lead
_KEPT_RANKS = 0.7
_TELLING, _CONTROLS, _WORSE = 0.25, 3, 0.35
_SURE, _COMMON, _STRAY = 0.85, 0.4, 0.02

Presences = Mapping[Candidate, Sequence[Presence]]


def presence(candidate: Candidate, splits: Sequence[Drawn]) -> list[Presence]:
    found = []
    for number, split in enumerate(splits):
        has, is_own = candidate.has(number), split.labels == candidate.label
        found.append(Presence(Share.of(has[is_own]), Share.of(has[~is_own])))
    return found


def comparable(trained: Presence, other: Presence) -> Presence | None:
    """Other data of one class only, or without this class, still tests one side of a cue."""
    own, others = (each.count >= FEWEST for each in (other.own, other.others))
    if not (own or others) or min(trained.own.count, trained.others.count) < FEWEST:
        return None
    return Presence(other.own if own else trained.own, other.others if others else trained.others)


def standard_errors(*pairs: tuple[Share, Share]) -> float:
    """By how many the first shares exceed the second ones, together.

    Anscombe's transform gives every share the same variance, even one of a few samples near zero.
    """
    hits, counts = np.array([[(each.hits, each.count) for each in pair] for pair in pairs]).T
    angles = 2 * np.arcsin(np.sqrt((hits + 3 / 8) / (counts + 3 / 4)))
    return float(np.sum(angles[0] - angles[1]) / np.sqrt(np.sum(1 / (counts + 0.5))))


def leads_kept(found: Presences, number: int) -> dict[Candidate, float]:
    """The share of its lead that each telling candidate keeps in another split."""
    return {
        candidate: other.lead / each[0].lead
        for candidate, each in found.items()
        if each[0].lead >= _TELLING and (other := comparable(each[0], each[number]))
    }


def falls(found: Presences, splits: Sequence[Drawn]) -> dict[Candidate, int]:
    """Those that predict their class clearly less well in another split, with that split."""
    fallen = {}
    for number in range(1, len(splits)):
        pairs = {
            candidate: (each[0], other)
            for candidate, each in found.items()
            if (other := comparable(each[0], each[number])) and each[0].lead >= _LEAST_FALL
        }
        clear = -special.ndtri(_FALSE_ALARMS / (_CUTS * max(10, len(found))))
        kept = leads_kept(found, number)
        for candidate, (trained, other) in pairs.items():
            fall, left = trained.lead - other.lead, other.lead / trained.lead
            if (
                fall >= _LEAST_FALL
                and left <= _KEPT
                and _clearness(trained, other) >= clear
                and _ranks_worse(candidate, splits, number, trained.others.value + _STRAY / 2)
                and _stands_out(candidate, left, kept)
            ):
                fallen[candidate] = number
    return fallen


def _clearness(trained: Presence, other: Presence) -> float:
    """A cut is chosen just under one of the class and just over one of the others, so those go."""
    own = Share(max(0, trained.own.hits - 1), trained.own.count)
    others = Share(min(trained.others.count, trained.others.hits + 1), trained.others.count)
    return standard_errors((own, other.own), (other.others, others))


def _ranks_worse(candidate: Candidate, splits: Sequence[Drawn], number: int, stray: float) -> bool:
    """A change of unit or of exposure moves all readings past the cut, but keeps their order."""

    def ahead(split: int) -> float:
        strengths, is_own = candidate.strengths[split], splits[split].labels == candidate.label
        if min(is_own.sum(), np.sum(~is_own)) < FEWEST:
            return 0
        others = np.sort(strengths[~is_own])
        return float(np.mean(strengths[is_own] > others[-1 - int(stray * (len(others) - 1))]))

    return ahead(number) <= _KEPT_RANKS * ahead(0)


def _stands_out(candidate: Candidate, left: float, kept: Mapping[Candidate, float]) -> bool:
    """Where everything predicts less well, the data or its labels have changed as a whole."""
    controls = [
        share for each, share in kept.items() if not each.carrier.overlaps(candidate.carrier)
    ]
    return len(controls) < _CONTROLS or bool(np.median(controls) - max(0, left) >= _WORSE)


def holds_everywhere(found: Iterable[Presence]) -> bool:
    """Whether much of the class has the cue, and next to nothing else, in every split."""
    trained, *others = found
    return comparable(trained, trained) is not None and all(
        each.lead >= _SURE or (each.own.value >= _COMMON and each.others.value <= _STRAY)
        for each in (trained, *filter(None, (comparable(trained, each) for each in others)))
    )
