"""What several models say of the same samples, in one numbering of the classes."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.classifier.passes import answers_of
from boundarylens.data.arrays import Array
from boundarylens.data.labels import Names
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding
from boundarylens.planes.alignment import one_numbering
from boundarylens.results.binding import Binding


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's. `logits` is None if it gives labels only, and NaN for a class that it lacks.

    `second` is the class of its second output, to which a `threshold` applies.
    """

    name: str
    class_names: Names
    predictions: Array
    logits: Array | None
    labels: Array | None
    engine: str = "original"
    binding: Binding | None = None
    threshold: float | None = None
    second: int = 1

    @classmethod
    def of(cls, name: str, embedding: Embedding) -> "Answers":
        logits = embedding.logits if embedding.has_scores else None
        found = embedding.predictions, logits, embedding.labels, embedding.engine
        return cls(name, embedding.class_names, *found, embedding.binding, embedding.threshold)


def ask_all(
    models: Sequence[Classifier], names: Sequence[str], samples: Samples, labelled: bool
) -> list[Answers]:
    """One pass of each of the bound models."""
    found = []
    for model, name in zip(models, names):
        own = model.match(samples) if labelled else model.view(samples)
        with closing(answers_of(model, own, features=False)) as parts:
            scores = np.concatenate([scores for _, _, scores in parts])
        classes, logits = predictions(scores), scores if scores.ndim == 2 else None
        if logits is not None and (lacking := len(model.binding.lacking)):
            logits[:, -lacking:] = np.nan
        labels, how = own.labels if labelled else None, (model.engine, model.binding)
        found.append(Answers(name, model.names(), classes, logits, labels, *how, model.threshold))
    return in_one_numbering(found)


def in_one_numbering(answers: Sequence[Answers]) -> list[Answers]:
    """The first model's, and its labels. Classes that only later ones have come after its own."""
    first, scored = answers[0], [each.logits is not None for each in answers]
    own, models = [each.class_names for each in answers], [each.name for each in answers]
    names, tables = one_numbering(own, models, scored)
    result = []
    for each, table in zip(answers, tables):
        logits = each.logits
        if logits is not None and table.tolist() != list(range(len(names))):
            logits = np.full((len(logits), len(names)), np.nan, np.float32)
            logits[:, table] = each.logits
        changes = {"class_names": names, "predictions": table[each.predictions]}
        changes["second"] = int(table[:2][-1])
        result.append(replace(each, logits=logits, labels=first.labels, **changes))  # type: ignore[arg-type]
    return result
