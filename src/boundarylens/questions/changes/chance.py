"""Whether a model's answers have anything to do with the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples, stratified_order
from boundarylens.questions.changes.answers import ask_all
from boundarylens.results.wording import percent

_SURE = 3.09  # the normal quantile that guessing passes once in a thousand times
_LEAST_SKILL = 0.05
_PROMISING = 0.5
_ASKED = 4000


@dataclass(frozen=True)
class Doubt:
    """Why the samples do not show that a model works. `lacks_samples` if more of them might."""

    text: str
    lacks_samples: bool


def doubts_about(models: Sequence[Classifier], samples: Samples) -> list[Doubt]:
    """For models that have not seen the samples yet. Rare classes get their full say."""
    some = samples.subset(np.sort(stratified_order(samples.labels, 0, balanced=True)[:_ASKED]))
    answers = ask_all(
        bind_all(models, samples), [model.name for model in models], some, labelled=True
    )
    found = (doubt(a.name, a.predictions, a.labels) for a in answers if a.labels is not None)
    return list(filter(None, found))


def doubt(name: str, predictions: Array, labels: Array) -> Doubt | None:
    """None if the model is right more often than its own answers would be in a shuffled order.

    Shuffling keeps the frequency of each class, so naming the commonest one earns nothing, and
    finding a part of a rare one does.

    >>> labels = np.arange(1000) < 20
    >>> doubt("net", np.arange(1000) < 5, labels), bool(doubt("net", labels & False, labels))
    (None, True)
    """
    count, size = len(labels), int(max(labels.max(), predictions.max())) + 1
    given, said = (np.bincount(each, minlength=size) / count for each in (labels, predictions))
    present = np.flatnonzero(given)
    if len(present) == 1:
        return Doubt(
            f"The samples are all of one class, so they cannot tell {name} from a model that "
            "always gives that answer. Add samples of the other classes.",
            lacks_samples=True,
        )
    right = predictions == labels
    accuracy, chance = float(right.mean()), float(given @ said)
    spread = chance + chance**2 - float((given * said) @ (given + said))
    variance = max(0, spread) * count**2 / (count - 1)
    is_sure = count * (accuracy - chance) - 0.5 > _SURE * np.sqrt(variance)
    # Enough samples make any trace of skill sure, such as wrong preprocessing leaves.
    balanced = np.mean(np.bincount(labels, right, size)[present] / (count * given[present]))
    informedness = (len(present) * balanced - 1) / (len(present) - 1)
    matthews = (accuracy - chance) / (np.sqrt((1 - given @ given) * (1 - said @ said)) or 1)
    skill = max(informedness, matthews)
    if is_sure and skill >= min(_LEAST_SKILL, 1 / len(present)):
        return None
    fact = (
        f"{name} is right on {percent(accuracy)} of {count:,} samples, and its answers in a "
        f"shuffled order would be right on {percent(chance)}."
    )
    if skill >= _PROMISING:
        return Doubt(f"{fact} The samples are too few to rule out chance.", lacks_samples=True)
    return Doubt(
        f"{fact} That is not clearly better than chance; check its weights, its preprocessing "
        "(mean, std, size) and the order of its classes.",
        lacks_samples=False,
    )
