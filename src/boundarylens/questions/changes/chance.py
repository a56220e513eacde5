"""Whether a model's answers have anything to do with the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples, stratified_order
from boundarylens.embedding.chance import Guessing
from boundarylens.questions.changes.answers import ask_all

_SURE = 3.09  # the normal quantile that guessing passes once in a thousand times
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
    """None if the model is clearly right more often than its answers in a shuffled order."""
    found = Guessing.of(predictions, labels)
    if found.classes == 1:
        return Doubt(
            f"The samples are all of one class, so they cannot tell {name} from a model that "
            "always gives that answer. Add samples of the other classes.",
            lacks_samples=True,
        )
    if found.is_beaten(_SURE):
        return None
    fact = f"{found.fact(name)}."
    if found.skill >= _PROMISING:
        return Doubt(f"{fact} The samples are too few to rule out chance.", lacks_samples=True)
    return Doubt(
        f"{fact} That is not clearly better than chance; check its weights, its preprocessing "
        "(mean, std, size) and the order of its classes.",
        lacks_samples=False,
    )
