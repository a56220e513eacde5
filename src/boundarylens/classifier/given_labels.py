"""Reading the answers of a model that gives labels, which may be names or output indices."""

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_name, name_index, numbered
from boundarylens.data.labels import Names, natural_key, plain_labels
from boundarylens.data.matching import NAME_THE_OUTPUTS
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.limits import MAX_CLASSES


def _plain(labels: Array) -> Array:
    return labels.ravel().astype(np.int64) if labels.dtype == bool else plain_labels(labels)


class LabelReader:
    """Turns labels into indices. `names` are the classes met so far.

    A class that first turns up later gets the next free index, which moves no other. A `closed`
    list of classes is the model's own, so there is no such class.
    """

    def __init__(self, model: str, names: Names, *, are_indices: bool, closed: bool) -> None:
        self.names, self.are_indices = names, are_indices
        self._model, self._closed = model, closed

    @classmethod
    def of(
        cls, model: str, answers: Array, own: Names | None, data: Samples | None
    ) -> "LabelReader":
        """From the `answers` for some of the `data`, which is None if it has no labels."""
        own = own or (("False", "True") if answers.dtype == bool else None)
        seen = np.unique(_plain(answers))
        texts = [str(label) for label in seen]
        known = own or (data and data.class_names) or ()
        could_be_indices = seen.dtype.kind == "i" and seen[0] >= 0 and seen[-1] < MAX_CLASSES
        could_be_names = set(texts) <= set(known)
        if could_be_indices and not (could_be_names and _are_meant_as_names(seen, known)):
            count = max(len(known), int(seen[-1]) + 1)
            if known or data is None:
                closed = bool(own) or (could_be_names and known != numbered(count))
                return cls(model, own or numbered(count), are_indices=True, closed=closed)
            _check_numbers(model, seen, data.label_set)
            if data.label_set[-1] < MAX_CLASSES:
                count = max(count, int(data.label_set[-1]) + 1)
                return cls(model, numbered(count), are_indices=True, closed=False)
        known = known or (tuple(data.used_names()) if data else ())
        index = name_index(known)
        new = sorted((text for text in texts if find_name(text, index) is None), key=natural_key)
        if len(new) == len(texts) and len(known) > 1:
            raise _nothing_in_common(model, texts, known)
        return cls(model, (*known, *new), are_indices=False, closed=False)

    def beside(self, lacking: Names) -> "LabelReader":
        """A reader that leaves the next indices to classes which the model is known to lack."""
        names = self.names if self.are_indices else (*self.names, *lacking)
        closed = self._closed or bool(lacking)
        return LabelReader(self._model, names, are_indices=self.are_indices, closed=closed)

    def __call__(self, labels: Array) -> Array:
        labels = _plain(labels)
        if self.are_indices:
            most = len(self.names) if self._closed else MAX_CLASSES
            if labels.dtype.kind != "i" or labels.min() < 0 or labels.max() >= most:
                raise BoundaryLensError(
                    f"{self._model} first gave output indices, but later the labels "
                    f"{listing(np.unique(labels))}; list all the labels that it gives with "
                    "load_model(class_names=...)"
                )
            self.names += tuple(map(str, range(len(self.names), labels.max() + 1)))
            return labels
        distinct, positions = np.unique(labels, return_inverse=True)
        index, found = name_index(self.names), []
        for text in map(str, distinct):
            if (place := find_name(text, index)) is None:
                place, self.names = len(self.names), (*self.names, text)
            found.append(place)
        return np.array(found, dtype=np.int64)[positions]


def _are_meant_as_names(seen: Array, names: Names) -> bool:
    """Of numbers that are among the classes' names. Indices stay in range, and start at 0."""
    return bool(seen[-1] >= len(names) or seen[0] > 0)


def _check_numbers(model: str, seen: Array, labels: Array) -> None:
    """An argmax counts from 0, and labels may count from 1 or be codes."""
    if len(labels) > 1 and seen[0] < labels[0] and seen[-1] < len(labels):
        raise _nothing_in_common(model, list(map(str, seen)), tuple(map(str, labels)))


def _nothing_in_common(model: str, texts: list[str], known: Names) -> BoundaryLensError:
    return BoundaryLensError(
        f"{model} gives the labels {listing(texts)}, which do not fit the classes "
        f"{listing(known)}; spell them alike, or {NAME_THE_OUTPUTS}"
    )
