"""What several models say of the same samples, in one numbering of the classes."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.classifier.passes import answers_of
from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_column
from boundarylens.data.copies import independent_rows
from boundarylens.data.labels import Names
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding
from boundarylens.planes.alignment import one_numbering
from boundarylens.results.binding import Binding


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's. `logits` is None if it gives labels only, and NaN for a class that it lacks.

    `second` is the class of its second output, to which a `threshold` applies. Unless it
    `has_probabilities` that its logits give, they do not say what another threshold would do.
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
    has_probabilities: bool = True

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
        answers = Answers(name, model.names(), classes, logits, labels, *how, model.threshold)
        found.append(as_of_model(answers, model, samples))
    return in_one_numbering(found)


def as_of_model(answers: Answers, model: Classifier | None, samples: Samples | None) -> Answers:
    """With what only the model itself can say of them."""
    if model is None or samples is None or len(answers.class_names) != 2:
        return answers
    return replace(answers, has_probabilities=model.probability_source(samples) == "scores")


def evidence_rows(models: Sequence[Classifier], samples: Samples) -> Array:
    """The samples that are no copies, going also by the metadata that the models read."""
    named = [name for model in models for name in model.fitted_columns or ()]
    own = [] if samples.metadata is None else list(samples.metadata.columns)
    read = (name for name in named if find_column(name, own) is not None)
    return independent_rows(samples.with_columns(read))


def in_one_numbering(answers: Sequence[Answers]) -> list[Answers]:
    """The first model's, and its labels. Classes that only later ones have come after its own."""
    first, scored = answers[0], [each.logits is not None for each in answers]
    own, models = [each.class_names for each in answers], [each.name for each in answers]
    names, tables = one_numbering(own, models, scored)
    result = []
    for each, table in zip(answers, tables):
        logits, second = each.logits, int(table[:2][-1])
        if logits is not None and table.tolist() != list(range(len(names))):
            logits = np.full((len(logits), len(names)), np.nan, np.float32)
            logits[:, table] = each.logits
        changes = {"class_names": names, "predictions": table[each.predictions]}
        result.append(replace(each, logits=logits, labels=first.labels, second=second, **changes))  # type: ignore[arg-type]
    return result
