"""Putting several models' predictions in one numbering of the classes."""

from collections.abc import Iterable, Sequence

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_name, name_index, numbered
from boundarylens.data.labels import Names
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing


def one_numbering(
    class_names: Sequence[Names], models: Sequence[str], scored: Sequence[bool]
) -> tuple[Names, list[Array]]:
    """The first model's classes and then the others' new ones, and where each model's are in those.

    `models` are their names, for errors. One that is not `scored` gives only labels, and so may
    know just some of the classes. Outputs without names are matched by position.

    >>> one_numbering([("cat", "dog"), ("Dog", "cat", "ox")], ["old", "new"], [True, True])
    (('cat', 'dog', 'ox'), [array([0, 1]), array([1, 0, 2])])
    """
    names, tables = list(class_names[0]), []
    for own, model, has_scores in zip(class_names, models, scored):
        is_unnamed, is_as_long = own == numbered(len(own)), len(own) == len(names)
        can_name = has_scores and is_as_long and not set(names) & set(own)
        if can_name and tuple(names) == numbered(len(names)):
            names = list(own)
        places, are_all_known = _places(own, names), has_scores and scored[0]
        new = [name for name, place in zip(own, places) if place is None]
        lost = [name for place, name in enumerate(names) if place not in places]
        if own == tuple(names) or (is_unnamed and is_as_long and new):
            places = list(range(len(own)))
        elif are_all_known and is_unnamed and not is_as_long:
            raise BoundaryLensError(
                f"{models[0]} has {len(names)} classes but {model} has {len(own)} without names, "
                "so they cannot be matched; name its outputs in order with "
                "load_model(class_names=...)"
            )
        elif new and lost and (are_all_known or len(new) == len(own) > 1):
            raise BoundaryLensError(
                f"the models' classes cannot be matched by name: only {models[0]} has "
                f"{listing(lost)}, and only {model} has {listing(new)}; name them alike "
                "with load_model(class_names=...)"
            )
        tables.append(_table(own, places, names))
    return tuple(names), tables


def _places(own: Names, names: Sequence[str]) -> list[int | None]:
    index = name_index(names)
    return [find_name(name, index) for name in own]


def _table(own: Names, places: Iterable[int | None], names: list[str]) -> Array:
    """A class that has no place gets a new one, at the end of `names`."""
    table = []
    for name, place in zip(own, places):
        table.append(len(names) if place is None else place)
        names += [name] * (place is None)
    return np.array(table)


class SharedClasses:
    """The first model's numbering, for models that are bound to the same samples.

    Where their names do not all match, the data's classes pair up through those samples, so nothing
    is refused for its name. `samples` have their labels in that numbering.
    """

    def __init__(
        self, models: Sequence[Classifier], samples: Samples, labeled: bool = True
    ) -> None:
        self.models = bind_all(models, samples, labelled=labeled)
        self._own = [model.match(samples) if labeled else samples for model in self.models]
        self.samples, self.names = self._own[0], list(self.models[0].names())
        unnamed = [m for m in self.models if m.output != "labels" and not m.unbound.class_names]
        if len({model.class_count for model in unnamed}) > 1:
            counts = ", ".join(f"{model.name} has {model.class_count}" for model in unnamed)
            raise BoundaryLensError(
                f"the models have different numbers of classes ({counts}); "
                "compare models of the same task"
            )

    def second_class(self, model: int) -> int:
        """The number here of the class to which a model's threshold applies."""
        has_threshold = self.models[model].threshold is not None
        return int(self.translate(model, np.ones(1, int))[0]) if has_threshold else 1

    def translate(self, model: int, labels: Array) -> Array:
        own, given = self.models[model].names(), self._own[model].labels
        places = _places(own, self.names)
        are_named = self.models[model].class_names and self.models[0].class_names
        by_name = are_named and len(set(places) - {None}) == min(len(own), len(self.names))
        if model == 0 or (not by_name and np.array_equal(given, self.samples.labels)):
            self.names += own[len(self.names) :]
            return labels
        paired = {} if by_name else dict(zip(given.tolist(), self.samples.labels.tolist()))
        places = [paired.get(label, place) for label, place in enumerate(places)]
        return _table(own, places, self.names).astype(labels.dtype)[labels]
