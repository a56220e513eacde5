"""What a measure is. docs/development.md shows how to add one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from boundarylens.classifier import Classifier
from boundarylens.data.samples import Dataset, Samples
from boundarylens.results.scores import Score


def _takes_numbers(model: Classifier, samples: Samples) -> bool:
    are_numbers = samples.kind in ("image", "numbers") or samples.quantities is not None
    return are_numbers and not model.takes_tokens


NEEDS: dict[str, Callable[[Classifier, Samples], bool]] = {
    "numeric inputs rather than text or token ids": _takes_numbers,
    "numbers or texts rather than token ids": lambda model, samples: (
        samples.kind == "text" or _takes_numbers(model, samples)
    ),
    "class scores rather than labels": lambda model, _: model.output != "labels",
}
NUMBERS, BLENDS, SCORES = NEEDS


@dataclass(frozen=True)
class Sampling:
    """How many planes or samples to measure, and how finely."""

    count: int
    seed: int = 0
    resolution: int = 50


@dataclass(frozen=True)
class Measure:
    """A score of one model, with everything that a report, a study or a listing says about it.

    `name` is its key in JSON and in study files, and `title` is what a person reads. The score is
    the `centre` of one value for each of its planes or samples, each of which costs about
    `queries`. `counts` is how many each effort takes, and the "fewest" that mean anything.
    `study_parts` gives study files a name for each of a score's parts.
    """

    name: str
    title: str
    description: str
    unit: str
    over: Literal["planes", "samples"]
    centre: Literal["mean", "median"]
    needs: tuple[str, ...]
    queries: int
    counts: Mapping[str, int]
    score: Callable[[Classifier, Dataset, Sampling], Score]
    finding: Callable[[str, Score], str]
    study_parts: Mapping[str, str] = field(default_factory=dict)

    def unmet(self, model: Classifier, samples: Samples) -> list[str]:
        return [need for need in self.needs if not NEEDS[need](model, samples)]
