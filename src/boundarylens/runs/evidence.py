"""What one checkpoint says of each label, in at most 60 bytes a sample."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy import special

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import strongest_rivals
from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples, stratified_order
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.runs.discriminant import MOST_FITTED, Discriminant

RIVALS = 9
_LOWEST = -1000.0  # of log-probabilities, so that half precision holds them
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row for each sample: its label first, and then its strongest rivals.

    `model` has the model's log-probabilities of those `classes`, and `features` the discriminant's.
    """

    classes: Array
    model: Array
    features: Array

    @classmethod
    def of(cls, embedding: Embedding, second_opinion: Array) -> Self:
        own = special.log_softmax(embedding.own_logits, axis=1)
        rows, count = np.arange(len(own)), min(RIVALS, own.shape[1] - 1)
        strength = own + second_opinion / 4
        strength[rows, embedding.labels] = -np.inf
        # The model's own rival is always kept, so that its margin is exact.
        strength[rows, strongest_rivals(own, embedding.labels)[0]] = np.inf
        rivals = np.argpartition(-strength, count - 1, axis=1)[:, :count]
        classes = np.column_stack([embedding.labels, rivals])
        kept = (np.take_along_axis(each, classes, 1) for each in (own, second_opinion))
        return cls(
            classes.astype(np.min_scalar_type(own.shape[1])),
            *(np.maximum(each, _LOWEST).astype(np.float16) for each in kept),
        )

    @classmethod
    def joined(cls, parts: Iterable[Self], positions: Array) -> Self:
        """The parts' rows, which belong at `positions`, in order of position."""
        listed, order = list(parts), np.argsort(positions)
        return cls(
            *(np.concatenate([getattr(p, f.name) for p in listed])[order] for f in fields(cls))
        )

    def subset(self, rows: Array) -> "Evidence":
        return Evidence(self.classes[rows], self.model[rows], self.features[rows])

    @property
    def margins(self) -> Array:
        """The label's logit minus the largest other one."""
        return self.model[:, 0].astype(np.float32) - self.model[:, 1:].max(axis=1)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.margins > 0))


def stored_bytes(samples: int, classes: int) -> int:
    """
    >>> stored_bytes(1, 10), stored_bytes(1, 1000)
    (50, 60)
    """
    return samples * min(RIVALS + 1, classes) * (4 + np.min_scalar_type(classes).itemsize)


def evidence_in(embeddings: Mapping[str, Embedding]) -> dict[str, Evidence]:
    """Of splits that have been embedded already. The discriminant is fitted on "train"."""
    labels = {split: each.labels for split, each in embeddings.items()}
    return gather_evidence(labels, lambda split, rows: _selected([embeddings[split]], rows))


def evidence_of(
    model: Classifier,
    splits: Mapping[str, Samples],
    known: Mapping[str, tuple[Array, Embedding]] | None = None,
) -> dict[str, Evidence]:
    """Only a part of the features and logits is in memory at a time.

    `known` has the positions and the embedding of samples that need not be embedded again.
    """

    def embedded(split: str, rows: Array) -> Embedding:
        if not known:
            return embed(model, splits[split].subset(rows))
        positions, ready = known[split]
        place = np.full(len(splits[split]), -1)
        place[positions] = np.arange(len(positions))
        missing = rows[place[rows] < 0]
        place[missing] = len(positions) + np.arange(len(missing))
        rest = [embed(model, splits[split].subset(missing))] if len(missing) else []
        return _selected([ready, *rest], place[rows])

    return gather_evidence({split: each.labels for split, each in splits.items()}, embedded)


def _selected(parts: Sequence[Embedding], rows: Array) -> Embedding:
    def chosen(name: str) -> Array | None:
        arrays = [getattr(part, name) for part in parts]
        whole = arrays[0] if len(arrays) == 1 or arrays[0] is None else np.concatenate(arrays)
        return None if whole is None else whole[rows]

    return Embedding(chosen("features"), chosen("logits"), chosen("labels"), parts[0].class_names)


def gather_evidence(
    labels: Mapping[str, Array], embedded: Callable[[str, Array], Embedding]
) -> dict[str, Evidence]:
    order = stratified_order(labels["train"], 0)
    fitted = embedded("train", order[:MOST_FITTED])
    discriminant, found = Discriminant(fitted), {}
    for split, given in labels.items():
        positions = order if split == "train" else np.arange(len(given))
        parts = [Evidence.of(fitted, discriminant.own)] if split == "train" else []
        rest = positions[len(fitted) :] if parts else positions
        for rows in batches(len(rest), _ROWS_AT_ONCE):
            part = embedded(split, rest[rows])
            parts.append(Evidence.of(part, discriminant(part)))
        found[split] = Evidence.joined(parts, positions)
    return found
