"""A weak group, and all those of one model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.results.binding import Binding
from boundarylens.results.display import Displayed
from boundarylens.results.scores import Score
from boundarylens.results.wording import SPLIT_WORDS, between, percent

COLUMNS = (
    *("description", "failing", "samples", "share", "errors", "expected_errors"),
    *("error_rate", "low", "high", "other_error_rate"),
)


@dataclass(frozen=True, eq=False, repr=False)
class WeakGroup(Displayed):
    """Samples that have something in common, and on which a model errs more than on the rest.

    Attributes:
        description: What the members have in common, as in "job is Sales and hours over 42".
        indices: The position of every member in its split.
        error_rate: The share of the members that the model gets wrong. Its 95 % interval allows
            for the search that found the group.
        failing: Whether the model is confidently wrong here. Otherwise the group is merely hard.
        classes: The names of the classes that suffer, if the group is restricted to those.
        share: The members' share of all the samples.
        other_error_rate: The error rate of the other samples of the same classes.
        expected_errors: How many errors the model makes on other samples of which it is as sure,
            scaled to this group. It is None if the model gives no confidence.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.random.default_rng(0).integers(10, size=(1000, 2))
        >>> labels = (x[:, 0] > 4) != (x[:, 1] == 9)  # the model below misses the exception
        >>> group = bl.weak_groups(lambda x: np.c_[0 * x[:, 0], x[:, 0] - 4.5], (x, labels))[0]
        >>> group.description, group.failing, group.errors == len(group.indices)
        ('x1 is 9', True, True)
        >>> group.to_dict()["error_rate"]
        1.0
    """

    description: str
    indices: Array
    error_rate: Score
    failing: bool
    classes: tuple[str, ...]
    share: float
    other_error_rate: float
    expected_errors: float | None

    @property
    def errors(self) -> int:
        """How many of the members the model gets wrong."""
        return int(self.error_rate.values.sum())

    def to_dict(self) -> dict[str, Any]:
        """Return the group's numbers, as a row of the table has them."""
        rate, size = self.error_rate, len(self.indices)
        cells = (
            self.description,
            self.failing,
            size,
            self.share,
            self.errors,
            self.expected_errors,
        )
        return dict(zip(COLUMNS, (*cells, rate.value, rate.low, rate.high, self.other_error_rate)))

    def __repr__(self) -> str:
        return f"{kind_of(self).capitalize()}: {self.description}. There, {rates_of(self)}."


def kind_of(group: WeakGroup) -> str:
    """Without a confidence, a group that is not clearly failing may be either."""
    return "failing" if group.failing else "weak" if group.expected_errors is None else "hard"


def rates_of(group: WeakGroup) -> str:
    rate, same = group.error_rate, " of the same class" + "es" * bool(group.classes[1:])
    return (
        f"{percent(rate.value)} ({between(rate.low, rate.high)}) of the {len(group.indices):,} "
        f"samples are wrong, against {percent(group.other_error_rate)} of the others"
        + same
        * bool(group.classes)
    )


@dataclass(frozen=True, eq=False, repr=False)
class Searched:
    """One model's groups in one split, with what a page shows of their members.

    `places` has each group's positions in `ids`, `labels`, `predictions` and `samples`.
    """

    name: str
    split: str | None
    groups: tuple[WeakGroup, ...]
    sources: tuple[str, ...]
    remarks: tuple[str, ...]
    class_names: tuple[str, ...]
    ids: Identities
    labels: Array
    predictions: Array
    samples: Samples | None
    places: tuple[Array, ...]
    bindings: tuple[Binding, ...]


def headline(found: Searched) -> str:
    samples = f"the {len(found.labels):,} {SPLIT_WORDS.get(found.split or '', '')} samples"
    samples = " ".join(samples.split())
    if not found.groups:
        return f"No group of {samples} is clearly weaker than the rest, for {found.name}."
    kinds = [kind_of(each) for each in found.groups]
    counts = " and ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds))
    return f"{found.name} has {counts} group{'s' * (kinds.count(kinds[-1]) > 1)} among {samples}."


def numbers_of(found: Searched, *, members: bool) -> dict[str, Any]:
    def of(group: WeakGroup) -> dict[str, Any]:
        listed = {"indices": group.indices.tolist()} if members else {}
        return group.to_dict() | {"classes": list(group.classes)} | listed

    return {
        "split": found.split,
        "sample_count": len(found.labels),
        "error_rate": float(np.mean(found.labels != found.predictions)),
        "searched": list(found.sources),
        "groups": list(map(of, found.groups)),
    }
