"""The tests that tell copies from samples that would recur in any fresh data."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from boundarylens.data.arrays import Array
from boundarylens.questions.leaks.twins import Twins, firsts, spread

_SIGNIFICANT = 3.1  # standard deviations, which chance passes once in a thousand times
_STRAY, _MANY = 0.01, 0.025  # shares of the samples
_FEWEST = 5  # different inputs
_TRIAL = 0.2  # the share of copies that a test must be able to find, to count as made
_SATURATED = 0.15  # the share of samples that occur once
_VARIED = 0.4  # the share of inputs whose copy would stand out
_TAIL = 1 / 3  # of the inputs that repeat


@dataclass(frozen=True)
class Crossing:
    """How many inputs stand in both splits, and how many would if the samples were dealt anew."""

    seen: int
    expected: float
    variance: float

    @property
    def excess(self) -> float:
        """In standard deviations."""
        return (self.seen - self.expected - 0.5) / max(self.variance, 1e-9) ** 0.5


@dataclass(frozen=True, eq=False)
class Verdict:
    """`leaked` and `conflicts` are pairs of pooled positions. A leaked one has the test one first.

    `certain` of the leaked are too unusual to recur, and the rest are there because `crossing` is
    beyond chance. `common` more test samples have a twin that chance explains. `inside` counts the
    training samples with an unusual twin in training.
    """

    leaked: Array
    certain: int
    common: int
    inside: int
    crossing: Crossing
    conflicts: Array
    faults: tuple[str, ...]
    tested: tuple[str, ...]


def judged(twins: Twins, labels: Array, training: int) -> Verdict:
    """The first `training` samples are the training split."""
    if _repeats_by_nature(twins):
        twins = replace(twins, distinctive=np.zeros_like(twins.distinctive))
    families, is_unusual = twins.families()
    is_test, tests = np.arange(len(labels)) >= training, len(labels) - training
    groups, exact = (_with_label(each, labels) for each in (families, twins.inputs))
    in_training = np.bincount(groups, ~is_test)[groups]
    has_twin = is_test & (in_training > 0)
    certain = has_twin & is_unusual
    # Shifted images are sought from the test side only, so only equal inputs can be dealt anew.
    crossing = _crossing(exact, labels, is_test, np.ones(len(labels), bool))
    is_beyond = (
        crossing.excess > _SIGNIFICANT and crossing.seen - crossing.expected > _STRAY * tests
    )
    is_leaked = certain.copy()
    is_many = _are_many(groups[certain], tests)
    if is_beyond and (not is_many or _crossing(exact, labels, is_test, ~is_unusual).excess > 1):
        is_leaked |= has_twin & (in_training == 1)
    leaked = np.flatnonzero(is_leaked)
    same = firsts(exact)[exact[leaked]]
    twin = np.where(same < training, same, firsts(groups)[groups[leaked]])
    leaders = firsts(groups)
    leaders = leaders[is_unusual[leaders]]
    conflicts = np.column_stack([firsts(families)[families[leaders]], leaders])
    conflicts = conflicts[conflicts[:, 0] != conflicts[:, 1]]
    found = {
        "leak": is_many or (is_beyond and _are_many(groups[is_leaked], tests)),
        "conflicts": _are_many(np.repeat(families[conflicts[:, 0]], 2), len(labels)),
    }
    is_varied = twins.distinctive[spread(len(twins.distinctive))].mean() > _VARIED
    could = {
        "leak": _could_find_leak(crossing, exact, is_test, bool(is_varied)),
        "conflicts": is_varied and _TRIAL * len(labels) >= _FEWEST,
    }
    return Verdict(
        np.column_stack([leaked, twin]),
        int(certain.sum()),
        int(np.sum(has_twin & ~is_leaked)),
        int(np.sum(~is_test & is_unusual & (in_training > 1))),
        crossing,
        conflicts,
        tuple(kind for kind in found if found[kind]),
        tuple(kind for kind in found if found[kind] or could[kind]),
    )


def _with_label(numbers: Array, labels: Array) -> Array:
    return pd.factorize(numbers.astype(np.int64) * (int(labels.max()) + 1) + labels)[0]


def _repeats_by_nature(twins: Twins) -> bool:
    """Whether even the unusual inputs that repeat may do so by chance.

    They may where they are the tail of many common ones, and where nearly all inputs repeat, as
    unevenly as draws from a small stock do. Data that was copied whole has each equally often.
    """
    counts = np.bincount(twins.inputs)
    is_even = np.bincount(counts).max() > 0.8 * len(counts)
    is_saturated = np.sum(counts == 1) < _SATURATED * counts.sum() and not is_even
    return bool(is_saturated or twins.distinctive[counts > 1].sum() < _TAIL * np.sum(counts > 1))


def _are_many(groups: Array, among: int) -> bool:
    """More than the stray copies that most real data has, and than coincidences could give."""
    is_beyond = stats.binom.sf(len(groups) - 1, among, _STRAY) < 0.01
    return bool(len(set(groups)) >= _FEWEST and len(groups) >= _MANY * among and is_beyond)


def _crossing(groups: Array, labels: Array, is_test: Array, counted: Array) -> Crossing:
    """Each class is dealt by itself, since the splits may have other shares of it."""
    first, sizes, tests = firsts(groups), np.bincount(groups), np.bincount(groups, is_test)
    share = (np.bincount(labels, is_test) / np.maximum(1, np.bincount(labels)))[labels[first]]
    chances = np.clip(1 - share**sizes - (1 - share) ** sizes, 0, 1) * counted[first]
    seen = np.sum((tests > 0) & (tests < sizes) & counted[first])
    return Crossing(int(seen), float(chances.sum()), float(chances @ (1 - chances)))


def _could_find_leak(crossing: Crossing, groups: Array, is_test: Array, is_varied: bool) -> bool:
    """Whether copying some training samples into the test split would have shown."""
    copies, share = _TRIAL * is_test.sum(), is_test.mean()
    if is_varied and copies >= _FEWEST:
        return True
    new = copies * np.mean(np.bincount(groups)[groups[~is_test]] == 1)
    chance = 2 * share * (1 - share)
    variance = crossing.variance + new * chance * (1 - chance)
    return Crossing(int(new), new * chance, variance).excess > _SIGNIFICANT + 1
