"""Each model, its maps and its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.shares import Share
from boundarylens.results.wording import between, percent


@dataclass(frozen=True, eq=False)
class Overview:
    """A feature map or a data map of one split, and what more is known of each of its points.

    `rivals` are the likeliest classes beside the labels, and `gaps` the labels' leads over them.
    """

    map: BoundaryMap
    split: str
    samples: Samples | None
    indices: Array
    rivals: Array
    gaps: Array | None


@dataclass(frozen=True, eq=False)
class Closest:
    """The samples whose predicted class `leads` its rival by the fewest logits."""

    samples: Samples | None
    rows: Array
    ids: Identities
    predictions: Array
    rivals: Array
    leads: Array

    def records(self, names: Sequence[str]) -> list[dict[str, Any]]:
        return [
            self.ids.record(n) | {"prediction": names[own], "runner_up": names[rival], "lead": lead}
            for n, (own, rival, lead) in enumerate(zip(self.predictions, self.rivals, self.leads))
        ]


@dataclass(frozen=True, eq=False)
class Outline:
    """`samples` is what a sentence calls the held-out ones, of which each class is `predicted` for
    so many. `closest` stands in for the errors where there are no labels."""

    name: str
    class_names: tuple[str, ...]
    facts: Mapping[str, str]
    split_titles: Mapping[str, str]
    samples: str
    is_labelled: bool
    predicted: Array
    closest: Closest | None
    accuracy: Share | None
    maps: Sequence[Overview] = ()

    @property
    def accuracy_words(self) -> tuple[str, str]:
        """A figure, and what follows it."""
        if self.accuracy is None:
            return "", f"has no known accuracy, since its {self.samples} have no labels"
        kind = self.samples.replace("samples", "accuracy")
        return percent(self.accuracy.value), f"{kind} ({between(*self.accuracy.interval)})"


def numbers(models: Sequence[Outline]) -> dict[str, Any]:
    first, *others = map(_model, models)
    return first | {"other_models": others}


def _model(model: Outline) -> dict[str, Any]:
    found = {
        "name": model.name,
        "class_names": model.class_names,
        "facts": model.facts,
        "labelled": model.is_labelled,
        "predicted": dict(zip(model.class_names, model.predicted)),
        "maps": [{"kind": each.map.kind, **map_numbers(each.map)} for each in model.maps],
    }
    if model.is_labelled:
        return found
    closest = model.closest.records(model.class_names) if model.closest else []
    return found | {"accuracy": {"train": None, "test": None}, "pairs": [], "closest": closest}


def map_numbers(found: BoundaryMap) -> dict[str, Any]:
    """Of a feature map or a data map."""
    named = {"features": found.features, "held": found.held} if found.features else {}
    fidelity = {"fidelity": found.fidelity, "one_color_fidelity": found.one_color_fidelity}
    return named | fidelity | {"samples": len(found.points)}
