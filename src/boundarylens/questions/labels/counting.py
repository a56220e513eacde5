"""How many labels are wrong, from whether a judge's disagreement with them fades as it grows sure.

Hard samples and uncertain outcomes make a judge disagree where it is unsure. Flipped labels make
it disagree everywhere, so they leave a floor under the curve of disagreement against sureness.
"""

from dataclasses import dataclass, replace
from math import ceil
from typing import Literal

import numpy as np
from scipy import optimize, stats

from boundarylens.data.arrays import Array

Outcome = Literal["found", "few", "cannot_tell"]

WEAKEST_FAULT = 0.05  # the share of flipped labels that the test must rule out to say "few"
_ALARM, _FEWEST_TO_ACT_ON = WEAKEST_FAULT / 2, 10
_UNPROVEN = 0.005  # how far the estimate may exceed a low end that raises no alarm

_BINS, _SMALLEST_CLASS, _SURE = 50, 30, 0.25
_DEPTHS = 2, 3, 5, 9
_BEYOND_PROBABILITIES = 100  # a lead this long comes from logits, and is tied only by storage
_SLOWEST_FADING = 0.3
_Z = 1.645
_BLIND = 0.2  # a judge that is wrong this often may leave any floor by its own mistakes
_BLIND_BY_CLASSES = (3, 5, 10), (0.2, 0.35, 0.6)  # likewise, on the implausible classes
_SLACK = 0.16, 0.8  # times what fades, and times its square
_OWN_MISTAKES = 0.08  # of a floor, even where nothing fades
_UNSEEN = 0.2  # of what fades may be wrong labels too


@dataclass(frozen=True)
class Count:
    """Wrong labels among so many `samples`, of which at most `flips` are not on ambiguous ones.

    The judge disagrees with `disputed` labels, and with `sure_disputed` of its `sure` surest.
    """

    samples: int
    low: int
    estimate: int
    high: int
    flips: int
    disputed: int
    sure: int
    sure_disputed: int

    @property
    def outcome(self) -> Outcome:
        if self.low >= max(_FEWEST_TO_ACT_ON, _ALARM * self.samples):
            return "found"
        return "few" if self.flips < WEAKEST_FAULT * self.samples else "cannot_tell"

    @property
    def is_tested(self) -> bool:
        """Whether the weakest fault was found, or could have been."""
        has_enough = WEAKEST_FAULT * self.samples >= _FEWEST_TO_ACT_ON
        return self.outcome == "found" or (self.outcome == "few" and has_enough)

    def allowing(self, hidden: int) -> "Count":
        """With room for so many wrong labels, which the judge may have learnt."""
        return replace(self, high=max(self.high, hidden), flips=max(self.flips, hidden))


@dataclass(frozen=True)
class _Floor:
    """Shares of the samples: the disagreement that stays, its standard error, and what fades."""

    level: float
    error: float
    fading: float

    def of_all(self, share: float, count: int) -> "_Floor":
        """For a floor that shows only a `share` of the flips among so many samples."""
        error = np.sqrt(self.error**2 + self.level * (1 - share) / count)
        return _Floor(self.level / share, error / share, self.fading / share)

    def beyond_mistakes(self, errors: float, class_count: int, wrong: float, blind: float) -> float:
        """The part of the level, less so many standard errors, that is not the judge's own doing.

        It gets a share `wrong` of new labels wrong. The more of those are its own mistakes, the
        more of them reach its surest samples.
        """
        level = max(0, self.level - errors * self.error)
        unflipped = max(1e-3, 1 - level * class_count / (class_count - 1))
        return level * max(0, 1 - (max(0, wrong - level) / unflipped / blind) ** 3)

    @property
    def slack(self) -> float:
        return _SLACK[0] * self.fading + _SLACK[1] * self.fading**2


def counted(
    classes: Array, scores: Array, class_count: int, credit: float = 1, test_error: float = 0
) -> Count:
    """Each row has the scores of some `classes`, of which the first is the label.

    `credit`, from 0 to 1, is how far the judge's sureness can be believed. `test_error` is
    that of a judge that has seen these labels, and so disagrees with too few of them.
    """
    count, scores = len(scores), scores.astype(np.float32)
    predicted, leads = _leads(classes, scores)
    place = np.count_nonzero(scores > scores[:, :1], axis=1)
    ranks, disputed = _ranks(leads[:, 1], predicted), place > 0
    floor = _floor(ranks, disputed)
    # A flip to any class is mostly to an implausible one, where hard samples seldom have theirs.
    deeper = [
        _floor(_ranks(leads[:, depth], predicted), place >= depth).of_all(share, count)
        for depth in _DEPTHS
        if depth < scores.shape[1] and (share := (class_count - depth) / (class_count - 1)) > 0.4
    ]
    credit *= _knows_several(ranks, predicted, disputed)
    wrong = max(test_error, float(disputed.mean()))
    blind = float(np.interp(class_count, *_BLIND_BY_CLASSES))
    low = estimate = 0.0
    for each, limit in [(floor, _BLIND), *((each, blind) for each in deeper)]:
        least, likely = (each.beyond_mistakes(z, class_count, wrong, limit) for z in (_Z, 0))
        low = max(low, credit * (1 - _OWN_MISTAKES) * (least - each.slack))
        estimate = max(estimate, credit * likely)
    flips = floor.level + _Z * floor.error
    high = max(flips, estimate) + _UNSEEN * floor.fading
    # People confuse plausible classes, and most often on ambiguous samples, where that fades.
    if low >= _ALARM and _prefers_plausible(place[disputed & (ranks < 0.5)], class_count):
        high = 1
    most, is_sure = int(disputed.sum()), ranks <= np.quantile(ranks, _SURE)
    found = Count(
        count,
        min(most, int(low * count)),
        min(most, round(estimate * count)),
        # A few wrong labels happen to agree with the judge's own mistakes.
        min(count, most + ceil(most / 50), ceil(high * count)),
        min(most, round(flips * count)),
        most,
        int(is_sure.sum()),
        int(disputed[is_sure].sum()),
    )
    if found.outcome == "found":
        return found
    found = replace(found, estimate=min(found.estimate, found.low + ceil(_UNPROVEN * count)))
    return found if found.outcome == "few" else found.allowing(most)


def tied_share(classes: Array, scores: Array) -> float:
    """The share of the samples that are tied for surest, as all are to a fully grown tree."""
    predicted, leads = _leads(classes, scores.astype(np.float32))
    groups = _groups(predicted)
    tops = (leads[groups == each, 1] for each in np.unique(groups))
    tied = (np.sum(each == each.max()) - 1 for each in tops if each.max() < _BEYOND_PROBABILITIES)
    return float(sum(tied)) / len(scores)


def _leads(classes: Array, scores: Array) -> tuple[Array, Array]:
    """The likeliest class, and its lead over each class in order of likelihood."""
    ordered = -np.sort(-scores, axis=1)
    return classes[np.arange(len(classes)), scores.argmax(axis=1)], ordered[:, :1] - ordered


def _groups(predicted: Array) -> Array:
    return np.where(np.bincount(predicted)[predicted] < _SMALLEST_CLASS, -1, predicted.astype(int))


def _ranks(leads: Array, predicted: Array) -> Array:
    """From 0 for the surest to 1, within each predicted class, since flips may differ by class."""
    groups, ranks = _groups(predicted), np.empty(len(leads))
    for group in np.unique(groups):
        members = groups == group
        ranks[members] = (stats.rankdata(-leads[members]) - 0.5) / members.sum()
    return ranks


def _floor(ranks: Array, disputed: Array) -> _Floor:
    """The constant in a non-negative fit of the disagreement by powers of the rank."""
    share, bins = float(disputed.mean()), (ranks * _BINS).astype(np.int64)
    # The less disagreement there is, the closer to the boundary overlap keeps it.
    powers = np.clip(_SLOWEST_FADING / (share + 1e-9), 1, 6) * 2 ** np.arange(6)
    sums = np.column_stack([np.bincount(bins, ranks**power) for power in (0, *powers)])
    curves, hits = sums[sums[:, 0] > 0], np.bincount(bins, disputed)[sums[:, 0] > 0]
    sizes, rates = curves[:, 0], np.full(len(curves), share)
    for _ in range(4):
        weights = 1 / np.sqrt(sizes * np.clip(rates * (1 - rates), 0.003, None))
        parts = optimize.nnls(curves * weights[:, None], hits * weights, maxiter=1000)[0]
        rates = curves @ parts / sizes
    level = min(share, float(parts[0]))
    # Where nothing fades, the wrong labels are counted rather than sampled, without any error.
    known = float(sizes @ ((level + 1e-3) / (rates + 1e-3)).clip(max=1) ** 2)
    error = np.sqrt((level + 1 / len(ranks)) * max(0, 1 / max(known, 1) - 1 / len(ranks)))
    return _Floor(level, 1.5 * float(error), share - level)  # fitting the fade adds half as much


def _prefers_plausible(places: Array, class_count: int) -> bool:
    """Whether disputed labels are the runner-up more often than flips to any class would be."""
    chance = 1 / (class_count - 1)
    return bool(stats.binom.sf(np.sum(places == 1) - 1, len(places), chance) < 0.01)


def _knows_several(ranks: Array, predicted: Array, disputed: Array) -> bool:
    """To a judge that is sure of only one class, the others' base rate looks like flips."""
    others = disputed[(predicted != np.bincount(predicted).argmax()) & (ranks < 0.5)]
    return bool(len(others) / 2 - others.sum() > _Z * np.sqrt(len(others)) / 2)
