"""Whether a group is failing or merely hard, and which of its classes suffer."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special, stats

from boundarylens.data.arrays import Array
from boundarylens.embedding.embedding import Embedding
from boundarylens.questions.groups.calibration import expected_errors, sureness
from boundarylens.questions.groups.excess import Excess
from boundarylens.questions.groups.rules import MARGIN, Rule, searched_interval
from boundarylens.results.intervals import proportion_interval
from boundarylens.results.thresholds import own_probabilities

# A group fails if its error rate has so many times the expected odds, and exceeds it by so much.
_FAILING = ((3.0, 0.25), (8.0, 0.12))
_LESS_SURE = 0.38  # the mean rank of a group's confidence, which is 0.5 for typical samples
_FAILING_THOUGH_MIXED, _CLEARLY = 0.45, 3  # a gap, and standard errors
_WEAKER = 1.5  # times the error rate of the other samples
_INSIDE, _LARGER = 0.6, 3  # of a part's members, and times its size
SMALL = 0.15  # of the samples
_PRIOR = 20  # samples' worth of belief that a class is like the others
_MANY, _SPARED = 0.25, 0.25  # of a group's members, and of the error rate of the others


@dataclass(frozen=True)
class Verdict:
    """`members` are the rule's own, or those of them in `classes` if it names any."""

    members: Array
    classes: tuple[int, ...]
    others: Array  # the samples of the same classes outside the rule
    cost: float
    expected: float | None  # errors among the members, going by the model's confidence
    failing: bool


@dataclass(frozen=True, eq=False)
class Errors:
    """One model's on one split, where `counted` leaves out mere copies."""

    answers: Embedding
    counted: Array

    @cached_property
    def wrong(self) -> Array:
        return self.answers.predictions != self.answers.labels

    @cached_property
    def sure(self) -> Array:
        return sureness(self.answers.logits)

    @cached_property
    def has_confidence(self) -> bool:
        """Not if it gives labels, or only the probabilities 0 and 1, as a fully grown tree does."""
        own = self.sure if self.answers.threshold is None else sureness(self.answers.own_logits)
        is_certain = own.min() > math.log(1e5) and np.ptp(own) < 1e-3
        return self.answers.has_scores and not is_certain

    def _expected(self, known: Array) -> Array:
        return expected_errors(self.sure, self.answers.predictions, self.wrong, known)

    @cached_property
    def unexpected(self) -> Excess:
        """The errors beyond those that the model's confidence foretells."""
        return Excess.of(self.wrong, self._expected(self.counted), self.counted)

    def unusual(self, known: Array) -> Excess:
        """The errors beyond the usual rate, which is that of the `known` samples.

        With several classes that is each class's own, or the groups would only retell which classes
        are confused. With two, the rarer one's high rate would hide the places where it lives.
        """
        labels, wrong = (each[self.counted & known] for each in (self.answers.labels, self.wrong))
        sizes = np.bincount(labels, minlength=len(self.answers.class_names))
        rates = (np.bincount(labels, wrong, len(sizes)) + _PRIOR * wrong.mean()) / (sizes + _PRIOR)
        usual = rates[self.answers.labels] if np.count_nonzero(sizes) > 2 else wrong.mean()
        return Excess.of(self.wrong, usual, self.counted)

    def rate(self, members: Array) -> float:
        return float(self.wrong[members].mean())

    def at_least(self, rule: Rule) -> float:
        """The lower end of the interval of its members' error rate."""
        wrong = self.wrong[rule.members & self.counted]
        return searched_interval(wrong.sum(), len(wrong), rule.cost)[0]

    def is_part(self, rule: Rule, whole: Rule) -> bool:
        """Whether it is only the worst of a larger group, whose rest is surprising too."""
        rest, outside = whole.members & ~rule.members & self.counted, ~whole.members & self.counted
        is_larger = rule.members.sum() < whole.members.sum() <= _LARGER * rule.members.sum()
        if not (is_larger and rest.any() and whole.members[rule.members].mean() >= _INSIDE):
            return False
        if whole.members.mean() > SMALL:
            return False
        return Excess.of(self.wrong, self._expected(outside)).evidence(np.flatnonzero(rest))[0] > 0

    def verdict(self, rule: Rule, besides: Array) -> Verdict | None:
        """None for a rule whose members are not really weaker than the rest.

        It cannot fail for the errors of other groups, whose members are `besides`.
        """
        inside, outside = rule.members & self.counted, ~rule.members & self.counted
        if outside.sum() < inside.sum() / 4:
            return None
        chances = self._expected(outside) if self.has_confidence else None
        failing, labels = (
            self._is_failing(rule, inside & ~besides, chances),
            self.answers.labels,
        )
        classes = self._harmed(inside, outside) if failing else ()
        among = np.isin(labels, classes) if classes else np.ones(len(labels), bool)
        members, others = rule.members & among, ~rule.members & among
        if not others.any() or self.rate(members) < min(_WEAKER * self.rate(others), 0.9):
            return None
        expected = None if chances is None else self._due(chances, rule.members, classes)
        choices = math.comb(len(self.answers.class_names), len(classes)) * 2 ** (len(classes) + 1)
        return Verdict(members, classes, others, rule.cost + math.log(choices), expected, failing)

    def _is_failing(self, rule: Rule, own: Array, chances: Array | None) -> bool:
        """It looks at all classes, since even an ideal model is sure and wrong on a rare one."""
        rows = np.flatnonzero(own)
        rate, guess = self.rate(rows), 1 - 1 / max(2, int(np.sum(self.answers.counts > 0)))
        if chances is None:  # only doing about as badly as a guess rules out that it is hard
            least = min(guess, (1 + self.rate(self.counted)) / 2)
            return searched_interval(self.wrong[rows].sum(), len(rows), rule.cost)[0] > least
        # A small group would blur the calibration, and a large one leaves too little to go by.
        excess = Excess.of(self.wrong, chances) if rule.members.mean() <= SMALL else self.unexpected
        if excess.evidence(rows)[0] - rule.cost < MARGIN:
            return False
        due = float(chances[rows].mean())
        if self._is_less_sure(rows):
            # Calibration errs most where classes mix, so there it takes more to blame the model.
            # Two mixed classes give half of the errors at most, and all of them those of a guess.
            stated = own_probabilities(self.answers.logits[rows], self.answers.threshold)
            said = self.answers.predictions[rows]
            due = max(due, 1 - float(stated[np.arange(len(rows)), said].mean()))
            margin = _CLEARLY * math.sqrt(rate * (1 - rate) / len(rows))
            may_be_mixed = rate - 0.5 <= margin or abs(rate - guess) <= margin
            if may_be_mixed and rate - due < _FAILING_THOUGH_MIXED:
                return False
        odds, due_odds = rate * (1 - due), due * (1 - rate)
        return any(odds >= times * due_odds and rate - due >= gap for times, gap in _FAILING)

    def _is_less_sure(self, rows: Array) -> bool:
        return bool(stats.rankdata(self.sure)[rows].mean() < _LESS_SURE * len(self.sure))

    def _harmed(self, inside: Array, outside: Array) -> tuple[int, ...]:
        """The classes that suffer, if many of the members are of others that clearly do not."""
        labels, count = self.answers.labels, len(self.answers.class_names)
        sizes, errors, other_sizes, other_errors = (
            np.bincount(labels[rows], minlength=count)
            for rows in (inside, inside & self.wrong, outside, outside & self.wrong)
        )
        usual = (other_errors + 0.5) / (other_sizes + 1)
        is_worse = errors > sizes * usual + 2 * np.sqrt(sizes * usual * (1 - usual))
        if not is_worse.any() or sizes[~is_worse].sum() < _MANY * sizes.sum():
            return ()
        spared = proportion_interval(errors[~is_worse].sum(), sizes[~is_worse].sum())[1]
        is_clear = spared < _SPARED * errors[is_worse].sum() / sizes[is_worse].sum()
        return tuple(np.flatnonzero(is_worse).tolist()) if is_clear else ()

    def _due(self, chances: Array, members: Array, classes: tuple[int, ...]) -> float:
        """The errors to expect among the members, shared among the classes by the scores."""
        if not classes:
            return float(chances[members].sum())
        logits = self.answers.logits[members].astype(np.float64)
        logits[np.arange(len(logits)), self.answers.predictions[members]] = -np.inf
        return float(chances[members] @ special.softmax(logits, axis=1)[:, classes].sum(axis=1))
