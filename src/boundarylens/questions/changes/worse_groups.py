"""The groups of samples on which a new model got worse, beyond its other changes."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.questions.changes.changes import Changes
from boundarylens.questions.changes.harm import USUAL_CLASS_DROP
from boundarylens.questions.groups.conditions import Categories
from boundarylens.questions.groups.excess import Excess
from boundarylens.questions.groups.rules import Rule, find_rules, searched_interval
from boundarylens.questions.groups.traits import plain_traits

_FEWEST_REGRESSED = 12  # fewer cannot outweigh any search
_PER_STRATUM, _MOST_STRATA = 3, 30  # regressed samples for each level of the old model's margin
_SERIOUS = 0.2


@dataclass(frozen=True, eq=False)
class WorseGroup:
    """Samples that meet the `description` and, if any `classes` are named, are of those.

    `indices` are their positions, and `old` and `new` the shares of them that each model gets
    right. The interval of the `change`, from `low` to `high`, allows for the search that found
    them. `elsewhere` is the change on the other samples of those classes. A `serious` fall is
    larger than retraining explains, and counts as a regression.
    """

    description: str
    classes: tuple[str, ...]
    indices: Array = field(repr=False)
    old: float
    new: float
    low: float
    high: float
    elsewhere: float
    serious: bool

    @property
    def change(self) -> float:
        return self.new - self.old

    def to_dict(self) -> dict[str, Any]:
        numbers = {key: value for key, value in vars(self).items() if key != "indices"}
        return numbers | {"change": self.change, "samples": len(self.indices)}


def worse_groups(
    changes: Changes, samples: Samples | None, metadata: pd.DataFrame | None
) -> list[WorseGroup]:
    """The search is for more regressions than the samples' classes and margins explain, so that a
    model that is worse throughout, or has another threshold, shows no group. A group that it
    proposes counts only if clearly more of its samples regressed than were fixed."""
    if len(changes.regressed) < _FEWEST_REGRESSED:
        return []
    before, after = (each.predictions == changes.labels for each in (changes.old, changes.new))
    counted = np.zeros(len(changes), bool)
    counted[slice(None) if changes.independent is None else changes.independent] = True
    traits = plain_traits(samples, metadata, before & ~after)
    if not traits.plain:
        return []
    label = Categories("class", changes.labels, changes.class_names)
    excess = Excess.of(before & ~after, _usual_chances(changes, before, after), before & counted)
    rules = find_rules([*traits.plain, label], excess, among=traits.count + 1)
    found = (_confirmed(rule, label, before, after, counted) for rule in rules)
    return sorted(filter(None, found), key=lambda each: not each.serious)


def _usual_chances(changes: Changes, before: Array, after: Array) -> Array:
    """How often a right answer turns wrong, for each sample's class and the old model's margin."""
    chances, logits = np.zeros(len(changes)), changes.old.logits
    for rows in (
        pd.Series(changes.labels).groupby(np.where(before, changes.labels, -1)).indices.values()
    ):
        if not before[rows[0]]:
            continue
        lost, margins = ~after[rows], np.zeros(len(rows))
        if logits is not None:
            top = np.partition(np.nan_to_num(logits[rows], nan=-np.inf), -2, axis=1)
            margins = top[:, -1] - top[:, -2].astype(float)
        count = int(np.clip(lost.sum() // _PER_STRATUM, 1, _MOST_STRATA))
        # The levels are closest where the regressions are.
        cuts = np.quantile(margins[lost], np.arange(1, count + 1) / count) if lost.any() else []
        strata = np.searchsorted(cuts, margins)
        shares = (np.bincount(strata, lost) + 0.5) / (np.bincount(strata) + 1)
        chances[rows] = shares[strata]
    return chances


def _confirmed(
    rule: Rule, label: Categories, before: Array, after: Array, counted: Array
) -> WorseGroup | None:
    own = tuple(each for each in rule.conditions if each.column is not label)
    among = next((each.members for each in rule.conditions if each.column is label), None)
    members = rule.members
    rest = ~members if among is None else among & ~members
    lost, won = (
        int(np.sum(members & counted & each)) for each in (before & ~after, after & ~before)
    )
    if not (own and rest.any()) or lost <= won:
        return None
    # The change is the share of answers that flip, times how one-sided the flips are.
    cost = rule.cost + math.log(2)
    flips = searched_interval(lost + won, int(np.sum(members & counted)), cost)
    one_way = searched_interval(lost, lost + won, cost)
    high, low = (-share * (2 * side - 1) for share, side in zip(flips, one_way))
    old, new = float(before[members].mean()), float(after[members].mean())
    elsewhere = float(after[rest].mean() - before[rest].mean())
    beyond = new - old - min(elsewhere, 0)
    if high >= 0 or beyond > -USUAL_CLASS_DROP:
        return None
    classes = () if among is None else tuple(label.levels[n] for n in np.unique(label.codes[among]))
    interval = min(low, new - old), max(high, new - old)
    found = replace(rule, conditions=own).text, classes, np.flatnonzero(members), old, new
    return WorseGroup(*found, *interval, elsewhere, beyond < -_SERIOUS)
