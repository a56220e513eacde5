"""The copies in each model's data, and what they do to its accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.questions.leaks.chance import Verdict
from boundarylens.report.captions import Caption
from boundarylens.results.shares import Share

SHOWN_PAIRS = 200


@dataclass(frozen=True, eq=False)
class Excerpt:
    """What a page shows of a sample: its text or cells, or its file and a small picture."""

    caption: Caption
    picture: Samples | None


@dataclass(frozen=True, eq=False)
class Copies:
    """One model's. Positions count through the training samples, and then the test samples.

    `inputs` is equal where two samples are exactly the same, or, for texts, the same words.
    """

    name: str
    verdict: Verdict
    ids: Sequence[Identities]
    labels: Array
    class_names: Sequence[str]
    inputs: Array
    excerpts: dict[int, Excerpt]
    on_leaked: Share
    on_others: Share
    is_split: bool

    def __bool__(self) -> bool:
        return bool(len(self.verdict.leaked) or len(self.verdict.conflicts))

    @property
    def on_all(self) -> Share:
        a, b = self.on_leaked, self.on_others
        return Share(a.hits + b.hits, a.count + b.count)

    def record(self, position: int) -> dict[str, Any]:
        is_test = int(position >= len(self.ids[0]))
        own = self.ids[is_test].record(position - is_test * len(self.ids[0]))
        split = ("train", "test")[is_test] if self.is_split else "all"
        return {"split": split, **own, "label": self.class_names[self.labels[position]]}

    def is_exact(self, pair: Array) -> bool:
        return bool(self.inputs[pair[0]] == self.inputs[pair[1]])

    def numbers(self) -> dict[str, Any]:
        def listed(pairs: Array) -> list[dict[str, Any]]:
            return [
                {"sample": self.record(p[0]), "twin": self.record(p[1]), "exact": self.is_exact(p)}
                for p in pairs
            ]

        verdict = self.verdict
        return {
            "leaked": listed(verdict.leaked),
            "accuracy_on_leaked": self.on_leaked.numbers(),
            "accuracy_without_leaked": self.on_others.numbers(),
            "common": verdict.common,
            "inputs_in_both_splits": verdict.crossing.seen,
            "expected_in_both_splits": verdict.crossing.expected,
            "conflicts": listed(verdict.conflicts),
        }


@dataclass(frozen=True, eq=False)
class Leaks:
    """`models` has None where there was no search. It is false if there is nothing to show."""

    models: Sequence[Copies | None]

    def __bool__(self) -> bool:
        return any(self.models)

    def tested(self) -> set[str]:
        kinds = (() if each is None else each.verdict.tested for each in self.models)
        return set.intersection(*map(set, kinds))

    def numbers(self) -> dict[str, Any]:
        first, *others = ({} if each is None else {"leaks": each.numbers()} for each in self.models)
        return {**first, "other_models": others}
