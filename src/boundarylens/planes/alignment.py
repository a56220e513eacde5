"""Putting several models' predictions in one numbering of the classes."""

from collections.abc import Sequence

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_name, name_index
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError


class SharedClasses:
    """The first model's numbering. Another model's is translated only if its names demand it.

    `models` are the bound models, and `samples` have their labels in that numbering.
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

    def translate(self, model: int, labels: Array) -> Array:
        own = self.models[model].names()
        renamed = self.models[model].class_names and self.models[0].class_names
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
