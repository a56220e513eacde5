"""Putting several models' predictions in one numbering of the classes."""

from collections.abc import Sequence

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_name, name_index, padded
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError


def matched_like(model: Classifier, samples: Samples, named: Classifier | None) -> Samples:
    """A model without class names, such as an export, may number them as `named` does.

    Where the data's own numbering could be meant too, the one that it is right with is taken.
    """
    if named is None or model.class_names:
        return model.match(samples)
    theirs = named.match(samples)
    model.meet(samples)
    if model.output == "labels" or model.class_count != named.class_count:
        return model.match(samples)
    if len(samples.class_names or ()) != model.class_count:
        return theirs
    own, rows = model.match(samples), np.linspace(0, len(samples) - 1, 64).astype(int)
    if np.array_equal(own.labels, theirs.labels):
        return own
    predicted = predictions(model.scores(samples.take(rows)))
    return max(own, theirs, key=lambda each: np.sum(each.labels[rows] == predicted))


class SharedClasses:
    """The first model's numbering. Another model's is translated only if its names demand it."""

    def __init__(
        self, models: Sequence[Classifier], samples: Samples, labeled: bool = True
    ) -> None:
        self.samples = samples
        self._models, self._own = models, [samples] * len(models)
        if labeled:
            named = next((model for model in models if model.class_names), None)
            self._own = [matched_like(model, samples, named) for model in models]
            self.samples = self._own[0]
        else:
            for model in models:
                model.meet(samples)
        unnamed = [m for m in models if m.output != "labels" and not m.class_names]
        if len({model.class_count for model in unnamed}) > 1:
            counts = ", ".join(f"{model.name} has {model.class_count}" for model in unnamed)
            raise BoundaryLensError(
                f"the models have different numbers of classes ({counts}); "
                "compare models of the same task"
            )
        self._labeled = labeled
        self.names = list(self._names_of(0))

    def _names_of(self, model: int) -> tuple[str, ...]:
        known = (self._own[model].class_names or ()) if self._labeled else ()
        return padded(known, self._models[model].names())

    def translate(self, model: int, labels: Array) -> Array:
        own = self._names_of(model)
        renamed = self._models[model].class_names and self._models[0].class_names
        same_places = np.array_equal(self._own[model].labels, self.samples.labels)
        index = name_index(self.names)
        places = [find_name(name, index) for name in own]
        shared = set(places) - {None}
        reordered = renamed and len(shared) == min(len(own), len(self.names))
        if model == 0 or (same_places and not reordered):
            self.names += own[len(self.names) :]
            return labels
        # Where the names do not all match, the data's own classes pair up through their samples.
        paired = zip(self._own[model].labels.tolist(), self.samples.labels.tolist())
        table = {} if reordered else dict(paired)
        for label in set(np.unique(labels).tolist()) - set(table):
            if places[label] is None:
                self.names.append(own[label])
            table[label] = len(self.names) - 1 if places[label] is None else places[label]
        lookup = np.zeros(max(table) + 1, labels.dtype)
        lookup[list(table)] = list(table.values())
        return lookup[labels]
