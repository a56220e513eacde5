"""Matching the data's classes to a model's outputs."""

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_name, name_index, numbered
from boundarylens.data.labels import Names, plain_labels
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing, warn
from boundarylens.limits import MAX_CLASSES


def match_classes(
    samples: Samples,
    count: int,
    model_names: Names | None = None,
    aliases: Names | None = None,
    open_ended: bool = False,
) -> Samples:
    """The samples with labels that are output indices, and a name for each of `count` outputs.

    Names are matched first (`aliases` is a second name for each output, such as a WordNet id).
    Failing that, labels are indices if they fit, and otherwise are taken in ascending order if
    there is one for each output. An `open_ended` model gives labels, so it may have more outputs
    than have been seen.
    """
    if open_ended and not model_names:
        count = max(count, len(samples.class_names or ()), int(samples.label_set[-1]) + 1)
    used, labels = samples.used_names(), samples.label_set
    index = name_index(aliases or ()) | name_index(model_names or ())
    found = [find_name(name, index) for name in used]
    if model_names and None not in found and len(set(found)) == len(found):
        return samples.relabeled(np.array(found), model_names)

    own = samples.class_names
    if own and len(own) != count and all(name.isdecimal() and int(name) < count for name in used):
        own, labels = None, np.array([int(name) for name in used])  # folders named 281, 282, ...
    if own and model_names and model_names != numbered(count):
        _check_unmatched(used, found, len(own) == count, model_names)
    if labels[-1] < count:
        if own and len(own) < count:
            warn(
                f"the data names {len(own)} classes ({listing(own)}) but the model has {count} "
                "outputs; they are taken as its first ones, unless class_names names all in order"
            )
        names = (*own, *numbered(count)[len(own) :])[:count] if own else model_names
        return samples.relabeled(labels, names or numbered(count))
    if len(labels) == count:
        return samples.relabeled(np.arange(count), tuple(used))
    raise BoundaryLensError(
        f"the data has {len(labels)} classes ({listing(used)}) but the model has {count} outputs; "
        "check that the model was made for this data"
    )


def _check_unmatched(
    used: list[str], found: list[int | None], same_count: bool, model_names: Names
) -> None:
    """Order can stand in for names only if the counts agree and no name contradicts it."""
    strangers = [name for name, match in zip(used, found) if match is None] or used
    problem = (
        f"the model has no class of its own for {listing(map(repr, strangers))} "
        f"(its classes are {listing(model_names)})"
    )
    in_place = all(match in (None, position) for position, match in enumerate(found))
    if not (same_count and in_place):
        raise BoundaryLensError(f"{problem}; rename the data's classes, or label by output index")
    warn(f"{problem}; the classes are matched by their order")


class LabelReader:
    """Reads the labels that a model returns, which may be names or output indices."""

    def __init__(self, data_names: Names | None = None) -> None:
        self.data_names, self._are_indices = data_names, False

    def read(self, labels: Array, model_names: Names | None) -> tuple[Array, Names | None, int]:
        """The indices, and the model's names and least number of classes as these show them."""
        labels, names = plain_labels(labels), model_names or self.data_names or ()
        distinct, positions = np.unique(labels, return_inverse=True)
        index = name_index(names)
        found = [find_name(str(label), index) for label in distinct]
        if None not in found and not self._are_indices:
            return np.array(found, dtype=np.int64)[positions], model_names, len(model_names or ())
        if labels.dtype.kind == "i" and distinct[0] >= 0 and distinct[-1] < MAX_CLASSES:
            self._are_indices = True  # also in a batch whose numbers could all be names
            return labels, model_names, int(distinct[-1]) + 1
        # A class that the data does not name gets the next free index.
        new = (str(label) for label, match in zip(distinct, found) if match is None)
        return self.read(labels, (*names, *new))
