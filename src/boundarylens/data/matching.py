"""Matching the data's classes to a model's outputs: by name, or else by place."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from boundarylens.data.classes import find_name, name_index, numbered, padded
from boundarylens.data.labels import Names, natural_key
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing

# The flag --class-names gives the data's names, which whole-number labels are indices into.
OWN_NAMES = "load_model(class_names=...), or MODEL,class_names=a/b/c on the command line"
NAME_THE_OUTPUTS = (
    f"name the model's outputs in their order, as the data spells them, with {OWN_NAMES}"
)
_NAME_EVERY_CLASS = (
    "name the model's outputs in their order, as the data spells them, with --class-names "
    "(class_names=)"
)
_TRUTH = {"False": 0, "True": 1}


@dataclass(frozen=True)
class Matching:
    """`targets` has an index into `names` for each class of the data's `label_set`.

    The first `outputs` names are the model's outputs. Any others are classes that it lacks.
    """

    targets: tuple[int, ...]
    names: Names
    outputs: int
    by: str

    def relabeled(self, samples: Samples) -> Samples:
        return samples.relabeled(np.array(self.targets), self.names)


def as_numbers(names: Sequence[str]) -> list[int] | None:
    """The names' values if they are all whole numbers or truth values, which name nothing.

    >>> as_numbers(["-1", "07"]), as_numbers(["True"]), as_numbers(["1", "cat"])
    ([-1, 7], [1], None)
    """
    if all(name in _TRUTH for name in names):
        return [_TRUTH[name] for name in names]
    are_whole = all(re.fullmatch(r"-?\d+(\.0+)?", name) for name in names)
    return [int(name.partition(".")[0]) for name in names] if are_whole else None


def by_name(
    samples: Samples,
    names: Names | None,
    aliases: Names | None = None,
    real_classes: Collection[str] = (),
) -> Matching | None:
    """None where one side has only numbers, so that names cannot settle it.

    `aliases` is a second name for each output, such as a WordNet id. `real_classes` are known not
    to be other spellings of the model's own, because another model has them beside those.
    """
    if not names:
        return None
    used, found = samples.used_names(), _found(samples, names, aliases)
    strangers = [name for name, place in zip(used, found) if place is None]
    places = [place for place in found if place is not None]
    if len(set(places)) < len(places):
        twins = [name for name, at in zip(used, found) if at is not None and places.count(at) > 1]
        raise BoundaryLensError(
            f"the data's classes {listing(map(repr, twins))} share one of the model's outputs; "
            "spell each class in one way"
        )
    numbers, own_numbers = as_numbers(used), as_numbers(names)
    if strangers and not places:
        are_indices = numbers is not None and min(numbers) >= 0 and max(numbers) < len(names)
        if (numbers is None) != (own_numbers is None) or are_indices:
            return None
    if strangers and not (places and _are_other_classes(samples, strangers, names, real_classes)):
        raise BoundaryLensError(
            f"the model has no class of its own for {listing(map(repr, strangers))} (its classes "
            f"are {listing(names)}). If they are those under other names, rename them in the "
            f"data, or give the model the data's names with {OWN_NAMES}; if they are not, drop "
            "their samples"
        )
    every = (*names, *strangers)
    targets = (every.index(name, len(names)) if at is None else at for name, at in zip(used, found))
    return Matching(
        tuple(targets), every, len(names), "index" if names == numbered(len(names)) else "name"
    )


def _found(samples: Samples, names: Names, aliases: Names | None) -> list[int | None]:
    index = name_index(aliases or ()) | name_index(names)
    used = samples.used_names()
    found = [find_name(name, index) for name in used]
    if (numbers := as_numbers(used)) and (own := as_numbers(aliases or names)):  # True is 1
        return [own.index(n) if at is None and n in own else at for n, at in zip(numbers, found)]
    if samples.order_is_stated and len(samples.class_names or ()) == len(names):
        # A name that two outputs share, as ImageNet's "crane", is told apart by its place.
        for n, (name, label) in enumerate(zip(used, samples.label_set.tolist())):
            if find_name(name, name_index(names[label : label + 1])) is not None:
                found[n] = label
    return found


def _are_other_classes(
    samples: Samples, strangers: list[str], names: Names, real_classes: Collection[str]
) -> bool:
    """Whether no output is left over for which one of the strangers could be meant."""
    used, real = samples.used_names(), name_index(list(real_classes))
    if all(find_name(name, real) is not None for name in strangers):
        return True
    index = name_index(names)
    if len({find_name(name, index) for name in samples.class_names or used} - {None}) == len(names):
        return True
    numbers = as_numbers(used)  # they could be meant as indices, or be counted from another start
    is_numeric = numbers is not None and as_numbers(names) is not None
    return is_numeric and len(used) != len(names) and max(numbers or ()) >= len(names)


def by_place(samples: Samples, count: int, names: Names | None = None) -> list[Matching]:
    """Each usual way to put the data's classes on `count` outputs, the data's own order first.

    There are two where sorting by characters and by value differ, as for "c2" and "c10".
    """
    own, used, labels = samples.class_names, samples.used_names(), samples.label_set.tolist()
    numbers = as_numbers(used)
    fit = numbers is not None and min(numbers) >= 0 and max(numbers) < count
    if own and samples.order_is_stated and labels[-1] < count and (len(own) == count or not fit):
        return [Matching(tuple(labels), padded(own, numbered(count))[:count], count, "index")]
    if numbers and fit and not (own and len(own) == count):
        return [Matching(tuple(numbers), names or numbered(count), count, "index")]
    every = own or tuple(used)
    if len(every) != count:
        remedy = _NAME_EVERY_CLASS if len(every) < count else "check that it was made for this data"
        raise BoundaryLensError(
            f"the data has {len(every)} classes ({listing(every)}) but the model has {count} "
            f"outputs; {remedy}"
        )
    if numbers and not own and not _are_counted(numbers, count):
        raise BoundaryLensError(
            f"the labels {listing(used)} may be the model's {count} outputs in ascending order, or "
            f"output indices with a class that it lacks; {_NAME_EVERY_CLASS}"
        )
    orders = [every]
    if own and not own[0].startswith("-"):  # text, as the names of folders are
        orders += [tuple(sorted(own)), tuple(sorted(own, key=natural_key))]
    return [
        Matching(tuple(map(order.index, used)), order, count, "order")
        for order in dict.fromkeys(orders)
    ]


def _are_counted(numbers: list[int], count: int) -> bool:
    """Whether they run on without a gap, as 1, 2 and 3 do, or none could be an output index."""
    return numbers[-1] - numbers[0] == count - 1 or numbers[0] >= count


def match_classes(samples: Samples, count: int, names: Names | None = None) -> Matching:
    """Where the order is ours to choose, as in training, or a run has recorded it."""
    return by_name(samples, names) or by_place(samples, count, names)[0]
