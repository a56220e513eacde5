"""What several models say of the same samples, in one numbering of the classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.cache import remembering
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array, batches
from boundarylens.data.classes import find_name, name_index, numbered, padded
from boundarylens.data.labels import Names
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.planes.alignment import matched_like
from boundarylens.planes.plane import chunk_size
from boundarylens.progress import progress_bar


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's. `logits` is None if it gives labels only, and NaN for a class that it lacks."""

    name: str
    class_names: Names
    predictions: Array
    logits: Array | None
    labels: Array | None
    engine: str = "original"

    @classmethod
    def of(cls, name: str, embedding: Embedding) -> "Answers":
        logits = embedding.logits if embedding.has_scores else None
        found = embedding.predictions, logits, embedding.labels, embedding.engine
        return cls(name, embedding.class_names, *found)


def scores_of(model: Classifier, samples: Samples) -> Array:
    """`Classifier.scores` of all the samples, a chunk at a time."""
    step = model.batch_size * int(np.clip(chunk_size(samples, 1) // model.batch_size, 1, 64))
    parts = []
    with (
        model.active(samples.take(range(min(8, len(samples)))), len(samples)),
        remembering(model) as ask,
        progress_bar(f"Asking {model.name}", len(samples), "samples") as bar,
    ):
        for rows in batches(len(samples), step):
            batch = samples.take(np.r_[rows])
            parts.append(ask(batch)[1] if model.cache else model.scores(batch))
            bar.update(len(parts[-1]))
    return np.concatenate(parts)


def ask_all(
    models: Sequence[Classifier], names: Sequence[str], samples: Samples, labelled: bool
) -> list[Answers]:
    named, found = next((model for model in models if model.class_names), None), []
    for model in models:  # so that a mismatch is reported before the long work
        model.meet(samples)
    matched = [matched_like(model, samples, named) if labelled else None for model in models]
    for model, name, own in zip(models, names, matched):
        scores = scores_of(model, model.complete(samples))
        known = model.class_names or (own and own.class_names) or ()
        classes = padded(known, model.names())
        logits = scores if scores.ndim == 2 else None
        labels = own.labels if own else None
        found.append(Answers(name, classes, predictions(scores), logits, labels, model.engine))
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
