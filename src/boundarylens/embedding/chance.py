"""Whether a model does no better than guessing."""

from dataclasses import dataclass

import numpy as np

from boundarylens.embedding.balance import balanced_accuracy, is_imbalanced
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import warn
from boundarylens.results.intervals import proportion_interval


@dataclass(frozen=True)
class AtChance:
    """An accuracy, perhaps the `balanced` one, that does not clearly beat that of guessing."""

    accuracy: float
    chance: float
    balanced: bool

    def claim(self, name: str) -> str:
        verdict = "not clearly better" if self.accuracy > 1.2 * self.chance else "no better"
        if self.balanced:
            return f"{name} has a balanced accuracy of {self.accuracy:.1%}, {verdict} than chance"
        return f"{name} is right on {self.accuracy:.1%} of the samples, {verdict} than chance"

    @property
    def causes(self) -> str:
        if self.balanced:
            return (
                "either it overlooks the rare classes, or its preprocessing or the class order is "
                "wrong"
            )
        return (
            "unless it has barely trained, its preprocessing (mean, std, size) or the class order "
            "is probably wrong"
        )


def at_chance(embedding: Embedding) -> AtChance | None:
    """None if the accuracy is better than that of guessing with the same class frequencies.

    On imbalanced data the balanced accuracy is judged, which guessing cannot lift over 1 / classes.
    """
    count, counts = len(embedding), embedding.counts
    classes, imbalanced = int(np.count_nonzero(counts)), is_imbalanced(counts)
    if imbalanced:
        right = embedding.labels[embedding.predictions == embedding.labels]
        accuracy, low, _ = balanced_accuracy(np.bincount(right, minlength=len(counts)), counts)
        chance = 1 / classes
    else:
        accuracy = embedding.accuracy
        low, _ = proportion_interval(round(accuracy * count), count)
        predicted = np.bincount(embedding.predictions, minlength=len(counts))
        chance = float(predicted @ counts) / count**2
    # With one class, any accuracy equals chance.
    far_above = accuracy > 0 if classes == 1 else accuracy >= (1 + chance) / 2
    return None if low > 1.2 * chance or far_above else AtChance(accuracy, chance, imbalanced)


def warn_at_chance(embedding: Embedding, model_name: str) -> None:
    if found := at_chance(embedding):
        warn(f"{found.claim(model_name)}; {found.causes}")
