"""Whether a model's answers have anything to do with the labels."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import warn
from boundarylens.results.wording import percent

_ONE_IN_A_HUNDRED = 2.33  # the normal quantile that guessing passes so often
_LEAST_SKILL = 0.05
_USEFUL_SKILL = 0.3


@dataclass(frozen=True)
class Guessing:
    """A model's `accuracy` beside that of its own answers in a shuffled order, which is `chance`.

    Shuffling keeps the frequency of each class, so naming the commonest one earns nothing, and
    finding a part of a rare one does. `z` is the lead in standard errors. `skill` is 0 for
    guessing and 1 for no error.

    >>> labels = np.arange(1000) < 20
    >>> [Guessing.of(np.arange(1000) < found, labels).is_beaten() for found in (5, 0)]
    [True, False]
    """

    count: int
    classes: int
    accuracy: float
    chance: float
    z: float
    skill: float

    @classmethod
    def of(cls, predictions: Array, labels: Array) -> Self:
        count, size = len(labels), int(max(labels.max(), predictions.max())) + 1
        given, said = (np.bincount(each, minlength=size) / count for each in (labels, predictions))
        present, right = np.flatnonzero(given), predictions == labels
        accuracy, chance = float(right.mean()), float(given @ said)
        if len(present) == 1:
            return cls(count, 1, accuracy, chance, 0, 0)
        spread = chance + chance**2 - float((given * said) @ (given + said))
        deviation = math.sqrt(max(0, spread) * count**2 / (count - 1))
        z = (count * (accuracy - chance) - 0.5) / deviation if deviation > 1e-6 else 0
        balanced = np.mean(np.bincount(labels, right, size)[present] / (count * given[present]))
        informedness = (len(present) * balanced - 1) / (len(present) - 1)
        matthews = (accuracy - chance) / (np.sqrt((1 - given @ given) * (1 - said @ said)) or 1)
        return cls(count, len(present), accuracy, chance, z, float(max(informedness, matthews)))

    def is_beaten(self, sure: float = _ONE_IN_A_HUNDRED) -> bool:
        """Enough samples make any trace of skill sure, such as wrong preprocessing leaves."""
        return self.z > sure and self.skill >= min(_LEAST_SKILL, 1 / self.classes)

    @property
    def is_shown(self) -> bool:
        """Whether the samples are enough to rule out useful skill, too."""
        if self.classes == 1:
            return self.accuracy == 0
        most = self.skill + 1.28 / math.sqrt(self.count * (self.classes - 1))
        return not self.is_beaten() and most < _USEFUL_SKILL

    def fact(self, subject: str) -> str:
        return (
            f"{subject} is right on {percent(self.accuracy)} of {self.count:,} samples, and its "
            f"answers in a shuffled order would be right on {percent(self.chance)}"
        )


def warn_at_chance(embedding: Embedding, model_name: str) -> None:
    if (found := Guessing.of(embedding.predictions, embedding.labels)).is_shown:
        warn(
            f"{found.fact(model_name)}, so it is no better than chance; check its weights, its "
            "threshold, its preprocessing (mean, std, size) and the class order"
        )
