"""What was found about one model's cues."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.samples import Samples
from boundarylens.results.shares import Share


@dataclass(frozen=True)
class Presence:
    """In one split, how many of a class's samples have its cue, and how many of the others'."""

    own: Share
    others: Share

    @property
    def lead(self) -> float:
        """How well the cue predicts the class: Youden's J."""
        return self.own.value - self.others.value


@dataclass(frozen=True)
class Reliance:
    """The accuracy with and without a cue, on its class and on the other classes.

    `split` is where the samples are from, or None for all of them as they are.
    """

    split: str | None
    own: tuple[Share, Share]
    others: tuple[Share, Share]


@dataclass(frozen=True, eq=False)
class Examples:
    """Samples of the class that have a cue, and a few others before and after they got it.

    `masks` says where it lies in each donor.
    """

    donors: Array
    hosts: Array
    results: Array
    before: Array
    after: Array
    masks: Array | None


@dataclass(frozen=True, eq=False)
class Cue:
    """`effect` is the share of other classes' samples that it carried across, if that was tried.

    `fails_in` is the split in which it predicts its class clearly less well, if it is a shortcut.
    `beside` is a narrower cue that was kept out of the transplant.
    """

    label: int
    name: str
    phrase: str
    values: str
    effect: Share | None
    presence: Mapping[str, Presence]
    examples: Examples
    meter: Callable[[Array], Array]
    cut: float
    beside: str = ""
    fails_in: str | None = None
    decides: bool = False
    reliance: Reliance | None = None

    @property
    def described(self) -> str:
        values = f" ({self.values})" if self.values else ""
        return f"{self.phrase}{values}" + (f", apart from {self.beside}" if self.beside else "")

    def is_in(self, samples: Samples, rows: Array) -> Array:
        parts = chunks(len(rows), int(np.prod(samples.shape)))
        found = [self.meter(samples.take(rows[part])) > self.cut for part in parts]
        return np.concatenate([np.zeros(0, bool), *found])


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """`cues` go class by class, the strongest first. `left_out` classes have samples but no cue.

    `is_tested` says whether other data could have shown a shortcut.
    """

    name: str
    kind: str
    class_names: tuple[str, ...]
    cues: Sequence[Cue]
    left_out: int
    is_tested: bool
    queries: int

    @property
    def shortcuts(self) -> list[Cue]:
        """The plainest first: with two classes, the lack of one's cue is the other's cue."""
        found = (each for each in self.cues if each.fails_in)
        return sorted(found, key=lambda each: round(each.presence["train"].others.value, 1))

    @property
    def leading(self) -> list[Cue]:
        """One for each class: the shortcuts, and then the strongest."""
        firsts = {each.label: each for each in reversed([*self.shortcuts, *self.cues])}
        sound = (each for each in firsts.values() if not each.fails_in)
        return [
            *(each for each in self.shortcuts if firsts[each.label] is each),
            *sorted(sound, key=lambda each: -each.effect.value if each.effect else 0),
        ]

    def record(self, cue: Cue) -> dict[str, Any]:
        effect = cue.effect and (cue.effect.value, *cue.effect.interval)
        record = {"class": self.class_names[cue.label], "cue": cue.name}
        return {
            **record,
            **dict(zip(("effect", "low", "high"), effect or [np.nan] * 3)),
            "shortcut": cue.fails_in is not None,
            "decides_alone": cue.decides,
            "values": cue.values,
            **{
                f"{split}_{key}": share.value if share.count else np.nan
                for split, each in cue.presence.items()
                for key, share in (("class", each.own), ("others", each.others))
            },
        }

    def numbers(self) -> dict[str, Any]:
        def accuracy(found: Reliance) -> dict[str, Any]:
            return {
                f"{key}_{side}": share.numbers()
                for key, pair in (("class", found.own), ("others", found.others))
                for side, share in zip(("with", "without"), pair)
            }

        return {
            "name": self.name,
            "tested": self.is_tested,
            "classes_left_out": self.left_out,
            "queries": self.queries,
            "cues": [
                self.record(each) | {"accuracy": each.reliance and accuracy(each.reliance)}
                for each in self.cues
            ],
        }


@dataclass(frozen=True, eq=False)
class InReport:
    """`models` has None where there was no search. It is false if there is nothing to show."""

    models: Sequence[Evidence | None]

    def __bool__(self) -> bool:
        return any(each and each.cues for each in self.models)

    def tested(self) -> list[str]:
        return ["shortcut"] * all(bool(each and each.is_tested) for each in self.models)

    def numbers(self) -> dict[str, Any]:
        first, *others = ({"cues": each.numbers()} if each else {} for each in self.models)
        return {**first, "other_models": others}
