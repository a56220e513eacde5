"""What the data alone says: each class's candidates, and which predict it less well elsewhere."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from boundarylens.data.samples import Samples, stratified_order
from boundarylens.questions.cues.association import FEWEST, Presences, falls, leads_kept, presence
from boundarylens.questions.cues.candidates import Candidate, Drawn
from boundarylens.questions.cues.columns import column_candidates
from boundarylens.questions.cues.evidence import Cue, Examples
from boundarylens.questions.cues.images import image_candidates
from boundarylens.questions.cues.phrases import phrase_candidates
from boundarylens.results.shares import Share

_OF_A_CLASS = {"image": 200, "text": 1000}  # samples that are drawn from a split
_IN_ALL = {"image": 4000, "text": 10_000}
_ROWS_OF_A_CLASS, _ROWS = 2000, 6000
_MOST_VALUES = {"image": 1.5e8, "text": 1e6}  # pixels or characters that are read in a split
_MOST_CELLS = 2e7
_ENOUGH = 30  # samples of a class, or else smaller classes make way
_FEWEST_LISTED = 4
_CARRIES, _OVERRULES = 0.25, 0.75
_GIVES_AWAY = 0.8
_PLAIN_LEAD, _NEXT_TO_NONE, _USUALLY_KEPT = 0.3, 0.005, 0.7


@dataclass(frozen=True, eq=False)
class Survey:
    """`fallen` gives the position in `splits` of the split in which a candidate fails."""

    splits: Sequence[Drawn]
    found: Presences
    fallen: Mapping[Candidate, int]

    @classmethod
    def of(cls, given: Mapping[str, Samples], seed: int) -> "Survey":
        """`given` starts with the training split. Its labels are the model's output indices."""
        train = given["train"]
        counts = np.bincount(train.labels)
        most = _most_drawn(train, int(np.count_nonzero(counts)))
        classes = np.sort(np.argsort(-counts, kind="stable")[: max(2, most // _ENOUGH)])
        splits = []
        for name, samples in given.items():
            order = stratified_order(samples.labels, seed, balanced=True)
            rows = order[np.isin(samples.labels[order], classes)][:most]
            splits += [Drawn(name, samples, rows, samples.labels[rows])] * bool(len(rows))
        drawn = np.bincount(splits[0].labels)
        classes = np.flatnonzero((drawn >= _FEWEST_LISTED) & (drawn < drawn.sum()))
        propose = {"image": image_candidates, "text": phrase_candidates}
        candidates = propose.get(train.kind, column_candidates)(splits, classes)
        found = {each: presence(each, splits) for each in (candidates if len(classes) else ())}
        return cls(splits, found, falls(found, splits))

    @property
    def is_tested(self) -> bool:
        """Whether some class has enough samples in training and in other data."""
        trained, *others = (np.bincount(each.labels) >= FEWEST for each in self.splits)
        return any(np.any(each[: len(trained)] & trained[: len(each)]) for each in others)

    def least_effect(self, candidate: Candidate) -> float:
        """What makes a fallen cue a shortcut. It takes more where drift could be the cause."""
        trained, number = self.found[candidate][0], self.fallen[candidate]
        is_exclusive = trained.others.value <= _NEXT_TO_NONE
        if self.splits[0].samples.kind != "image":
            # A measurement that is stuck for every class has broken, unless it gave one away.
            others = candidate.strengths[0][self.splits[0].labels != candidate.label]
            if len(np.unique(candidate.strengths[number])) > 1 or len(np.unique(others)) < FEWEST:
                return _CARRIES
            return _OVERRULES if is_exclusive or trained.lead >= _GIVES_AWAY else np.inf
        # A shift, a turn or a blur also moves the outlines that a class is rightly known by.
        kept = leads_kept(self.found, number)
        shares = [share for each, share in kept.items() if each.label != candidate.label]
        is_general = bool(shares) and np.median(shares) < _USUALLY_KEPT
        is_vague = trained.lead < _PLAIN_LEAD and not is_exclusive
        return _OVERRULES if is_vague or is_general else _CARRIES

    def cue(self, candidate: Candidate, effect: Share | None, examples: Examples) -> Cue:
        carrier = candidate.carrier
        return Cue(
            int(candidate.label),
            carrier.name,
            carrier.phrase,
            candidate.values,
            effect,
            {split.split: each for split, each in zip(self.splits, self.found[candidate])},
            examples,
            candidate.meter,
            candidate.cut,
        )


def _most_drawn(train: Samples, classes: int) -> int:
    kind, size = train.kind, float(np.prod(train.shape))
    if kind == "text":
        some = train.take(np.linspace(0, len(train) - 1, 50))
        size = 1 + float(np.mean([len(str(each)) for each in some]))
    readable = max(200, _MOST_VALUES.get(kind, _MOST_CELLS) / size)
    wanted = classes * _OF_A_CLASS.get(kind, _ROWS_OF_A_CLASS)
    return int(min(wanted, _IN_ALL.get(kind, _ROWS), readable))


def distinct(suspects: Iterable[Candidate]) -> list[Candidate]:
    """Without those that merely hold an earlier one, as the border holds a patch in a corner."""
    kept: list[Candidate] = []
    for each in suspects:
        own = each.carrier
        if not any(
            own.overlaps(other.carrier)
            and (other.label == each.label or 2 * other.carrier.extent < own.extent)
            for other in kept
        ):
            kept.append(each)
    return kept
