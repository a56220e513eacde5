"""What several models say of the same samples, in one numbering of the classes."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.classifier.passes import answers_of
from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_name, name_index, numbered
from boundarylens.data.labels import Names
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.results.binding import Binding


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's. `logits` is None if it gives labels only, and NaN for a class that it lacks."""

    name: str
    class_names: Names
    predictions: Array
    logits: Array | None
    labels: Array | None
    engine: str = "original"
    binding: Binding | None = None

    @classmethod
    def of(cls, name: str, embedding: Embedding) -> "Answers":
        logits = embedding.logits if embedding.has_scores else None
        found = embedding.predictions, logits, embedding.labels, embedding.engine
        return cls(name, embedding.class_names, *found, embedding.binding)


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
        found.append(Answers(name, model.names(), classes, logits, labels, *how))
    return in_one_numbering(found)


def in_one_numbering(answers: Sequence[Answers]) -> list[Answers]:
    """The first model's, and its labels. Classes that only later ones have come after its own."""
    first = answers[0]
    names, tables = list(first.class_names), []
    for each in answers:
        if each.class_names != numbered(len(names)) and tuple(names) == numbered(len(names)):
            by_place = each.logits is not None and not set(names) & set(each.class_names)
            names = (
                list(each.class_names)
                if by_place and len(each.class_names) == len(names)
                else names
            )
        tables.append(_places(each, first, names))
    result = []
    for each, table in zip(answers, tables):
        logits = each.logits
        if logits is not None and table.tolist() != list(range(len(names))):
            logits = np.full((len(logits), len(names)), np.nan, np.float32)
            logits[:, table] = each.logits
        changes = {"class_names": tuple(names), "predictions": table[each.predictions]}
        result.append(replace(each, logits=logits, labels=first.labels, **changes))  # type: ignore[arg-type]
    return result


def _places(model: Answers, first: Answers, names: list[str]) -> Array:
    """Where each of a model's classes is in `names`, to which its new ones are added."""
    own, index = model.class_names, name_index(names)
    found = [find_name(name, index) for name in own]
    has_scores = model.logits is not None and first.logits is not None
    unnamed = own == numbered(len(own))
    if own == tuple(names) or (unnamed and len(own) == len(names) and None in found):
        return np.arange(len(own))
    new = [name for name, place in zip(own, found) if place is None]
    lost = [name for place, name in enumerate(names) if place not in found]
    if has_scores and unnamed and len(own) != len(names):
        raise BoundaryLensError(
            f"{first.name} has {len(names)} classes but {model.name} has {len(own)} without names, "
            "so they cannot be matched; name its outputs in order with load_model(class_names=...)"
        )
    if new and lost and (has_scores or len(new) == len(own) > 1):
        raise BoundaryLensError(
            f"the models' classes cannot be matched by name: only {first.name} has "
            f"{listing(lost)}, and only {model.name} has {listing(new)}; name them alike "
            "with load_model(class_names=...)"
        )
    names += new
    return np.array([names.index(name) if at is None else at for name, at in zip(own, found)])
