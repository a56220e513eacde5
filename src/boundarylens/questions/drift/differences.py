"""Which traits differ between two sets of samples, beyond chance and by enough to notice."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from boundarylens.data.arrays import Array
from boundarylens.data.image_properties import ENDS
from boundarylens.questions.drift.traits import Kind, Trait
from boundarylens.results.wording import percent

LEVEL = 0.005  # the chance that anything of one family of traits is found where nothing moved
_LEAST_SIZE = 0.1  # Cohen's h: from 50 to 55 %, from 10 to 13.2 %, or from 2 to 3.6 %
_LEAST_SHARE = 0.01
_USUAL = 0.01, 0.99
_MOST_GROWTH = 10


@dataclass(frozen=True)
class Move:
    """The share of the samples that meet a condition, in the reference and in the new ones.

    `follows_shares` means that the classes' changed shares account for it. `beyond` is the share of
    new samples outside the reference's usual range. `crossing` is the share of the reference that
    this move carries across a boundary, where that was tried.
    """

    kind: Kind
    name: str
    condition: str
    reference: float
    new: float
    follows_shares: bool = False
    beyond: float = 0
    column: int | None = None
    is_read: bool = True
    crossing: float | None = None

    @property
    def size(self) -> float:
        return float(_size(self.reference, self.new))

    @property
    def unheard_of(self) -> float:
        """The share of the new samples that no other choice among the old would account for."""
        return max(0, self.new - _MOST_GROWTH * self.reference, self.beyond - 2 * _USUAL[0])

    @property
    def title(self) -> str:
        if self.kind in ("word", "class"):
            return f"{self.condition} {self.name!r}"
        if self.kind == "property" and self.name in ENDS and "outside" not in self.condition:
            return f"{ENDS[self.name]['over' in self.condition]}, with {self.name} {self.condition}"
        return f"{self.name} {self.condition}"

    def __str__(self) -> str:
        return f"{self.title} ({percent(self.reference)} \N{RIGHTWARDS ARROW} {percent(self.new)})"


def _size(first: Array | float, second: Array | float) -> Array:
    angles = (np.arcsin(np.sqrt(np.clip(each, 0, 1))) for each in (first, second))
    return 2 * np.abs(np.subtract(*angles))


class Sides:
    """Two sets of samples, the reference first. `weights` give it the new set's class shares."""

    def __init__(self, weights: Array, new: int) -> None:
        self.reference, self.new, self.weights = len(weights), new, weights / weights.sum()
        self._effective = 1 / float(self.weights @ self.weights)

    def differ(self, shares: Array, level: float) -> tuple[Array, Array]:
        """For each condition: whether it moved, and whether it did within the classes too.

        The rows of `shares` are those in the reference, the weighted reference and the new set.
        """
        plain, weighted, new = shares
        moved = self._differ(plain, self.reference, new, level)
        return moved, moved & self._differ(weighted, self._effective, new, level)

    def _differ(self, before: Array, count: float, after: Array, level: float) -> Array:
        """A G-test with Yates's correction, which holds for rare conditions too."""
        step = np.minimum(np.abs(after - before), (1 / count + 1 / self.new) / 2)
        step *= np.sign(after - before) / (count + self.new)
        pooled = np.clip((count * before + self.new * after) / (count + self.new), 1e-12, 1 - 1e-12)
        sides = (count, before + step * self.new), (self.new, after - step * count)
        statistic = 2 * sum(
            size * (special.rel_entr(own, pooled) + special.rel_entr(1 - own, 1 - pooled))
            for size, own in ((size, share.clip(0, 1)) for size, share in sides)
        )
        is_large = (_size(before, after) >= _LEAST_SIZE) & (np.abs(after - before) >= _LEAST_SHARE)
        return is_large & (statistic > special.chdtri(1, level))

    def shares(self, met: Array) -> Array:
        before, after = met[:, : self.reference], met[:, self.reference :]
        sums = before.sum(axis=1) / self.reference, after.sum(axis=1) / self.new
        return np.array([sums[0], before @ self.weights, sums[1]])

    def ranks_differ(self, values: Array, level: float) -> Array:
        """As `differ`, by the mean rank, which sees a small shift that no single cut does."""
        ranks = stats.rankdata(values) / len(values)
        plain, weighted, new = self.shares(ranks[None])[:, 0]
        errors = ranks.std() * np.sqrt(
            1 / np.array([self.reference, self._effective]) + 1 / self.new
        )
        least = np.maximum(-special.ndtri(level / 2) * errors, _LEAST_SIZE / 3)
        return np.logical_and.accumulate(np.abs(new - np.array([plain, weighted])) > least)


def moves_of(traits: Iterable[Trait], sides: Sides, among: int = 0) -> list[Move]:
    """Each trait that moved, by the condition that shows it best.

    `among` is the number of traits that these were picked from, if they were.
    """
    listed = [each for each in traits if len(each.conditions)]
    level = LEVEL / max(among, len(listed), 1)
    return [move for each in listed if (move := _move(each, sides, level))]


def _move(trait: Trait, sides: Sides, level: float) -> Move | None:
    shares, values = sides.shares(trait.met), trait.values
    level /= 1 if values is None else 2
    moved, within = sides.differ(shares, level / len(trait.conditions))
    verdict = np.array([moved.any(), within.any()])
    if values is not None and trait.kind != "column":
        verdict |= sides.ranks_differ(values, level)
    if not verdict[0]:
        return None
    best = int(np.argmax(np.abs(shares[2] - shares[0]) + moved + within))
    beyond = 0.0
    if values is not None and trait.kind == "property":
        low, high = np.quantile(values[: sides.reference], _USUAL)
        beyond = float(np.mean(((values < low) | (values > high))[sides.reference :]))
    before, _, after = shares[:, best].tolist()
    named = trait.kind, trait.name, trait.conditions[best]
    return Move(*named, before, after, not verdict[1], beyond, trait.column)
