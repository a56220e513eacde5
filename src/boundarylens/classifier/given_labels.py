"""Reading the answers of a model that gives labels, which may be names or output indices."""

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_name, name_index, numbered
from boundarylens.data.labels import Names, natural_key, plain_labels
from boundarylens.data.matching import NAME_THE_OUTPUTS, OWN_NAMES, as_numbers
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.limits import MAX_CLASSES

_LEAST_OF_A_CLASS = 4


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
        cls, model: str, answers: Array, own: Names | None, data: Samples | None, rows: Array
    ) -> "LabelReader":
        """From the `answers` for some `rows` of the `data`, which is None if it has no labels."""
        own = own or (("False", "True") if answers.dtype == bool else None)
        seen = np.unique(given := _plain(answers))
        truth = None if data is None else _classes_at(data, rows)
        texts = [str(label) for label in seen]
        known = own or (data and data.class_names) or ()
        could_be_indices = seen.dtype.kind == "i" and seen[0] >= 0 and seen[-1] < MAX_CLASSES
        index = name_index(known)
        could_be_names = answers.dtype != bool and all(
            find_name(text, index) is not None for text in texts
        )
        if could_be_indices and not (could_be_names and _are_meant_as_names(given, known, truth)):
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
        if truth is not None and not own:
            _check_spelling(model, given.astype(str), truth, new)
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
                    f"{OWN_NAMES}"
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


def _classes_at(data: Samples, rows: Array) -> Array:
    return np.array(data.used_names())[np.searchsorted(data.label_set, data.labels[rows])]


def _places(labels: Array, names: Names) -> Array:
    index = name_index(names)
    return np.array([find_name(str(label), index) for label in labels])


def _are_meant_as_names(given: Array, names: Names, truth: Array | None) -> bool:
    """Of numbers that are among the classes' names. Indices stay in range, and start at 0.

    Data without the first class hides that start, so there the true classes decide.
    """
    if given.max() >= len(names) or given.min() == 0 or truth is None:
        return bool(given.max() >= len(names) or given.min() > 0)
    right = _places(truth, names)
    return bool(np.sum(_places(given, names) == right) >= np.sum(given == right))


def _check_spelling(model: str, given: Array, truth: Array, new: list[str]) -> None:
    """A class that is never given, and mostly gets one `new` label, may be spelled in that way."""
    index = name_index(np.unique(given).tolist())
    for name in (each for each in np.unique(truth).tolist() if find_name(each, index) is None):
        labels, counts = np.unique(given[truth == name], return_counts=True)
        label, count = str(labels[counts.argmax()]), counts.max()
        if label in new and count >= _LEAST_OF_A_CLASS and 2 * count > counts.sum():
            raise BoundaryLensError(
                f"{model} gives samples of {name!r} the label {label!r}, which the data does not "
                "have. If they are one class, spell them alike; if they are two, list the data's "
                f"classes and the model's other labels with {OWN_NAMES}"
            )


def _check_numbers(model: str, seen: Array, labels: Array) -> None:
    """An argmax counts from 0, and labels may count from 1 or be codes."""
    if len(labels) > 1 and seen[0] < labels[0] and seen[-1] < len(labels):
        raise _nothing_in_common(model, list(map(str, seen)), tuple(map(str, labels)))


def _nothing_in_common(model: str, texts: list[str], known: Names) -> BoundaryLensError:
    remedy = "spell them alike"
    if as_numbers(texts) and not texts[0].startswith("-"):
        remedy += f", or {NAME_THE_OUTPUTS}"
    elif known == numbered(len(known)):
        remedy += f", or list its labels in the order of those numbers with {OWN_NAMES}"
    return BoundaryLensError(
        f"{model} gives the labels {listing(texts)}, which do not fit the classes "
        f"{listing(known)}; {remedy}"
    )
