"""Matching the data's classes to a model's outputs."""

import numpy as np

from boundarylens.classes import find_name, name_index, numbered
from boundarylens.data.labels import Names
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing, warn


def match_classes(
    samples: Samples,
    count: int,
    model_names: Names | None = None,
    aliases: Names | None = None,
) -> Samples:
    """The samples with labels that are output indices, and a name for each of `count` outputs.

    Names are matched first (`aliases` is a second name for each output, such as a WordNet id).
    Failing that, labels are indices if they fit, and otherwise are taken in ascending order if
    there is one for each output.
    """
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
