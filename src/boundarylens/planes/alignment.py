"""Putting several models' predictions in one numbering of the classes."""

from collections.abc import Sequence

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError


class SharedClasses:
    """The first model's numbering. Another model's is translated only if its names demand it."""

    def __init__(
        self, models: Sequence[Classifier], samples: Samples, labeled: bool = True
    ) -> None:
        self.samples = samples
        self._models, self._own = models, [samples] * len(models)
        if labeled:
            self._own = [model.match(samples) for model in models]
            self.samples = self._own[0]
        else:
            for model in models:
                with model.active(samples.take(range(len(samples)))):
                    pass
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
        return (*known, *self._models[model].names()[len(known) :])

    def translate(self, model: int, labels: Array) -> Array:
        own = self._names_of(model)
        renamed = self._models[model].class_names and self._models[0].class_names
        same_places = np.array_equal(self._own[model].labels, self.samples.labels)
        shared = set(own) & set(self.names)
        reordered = renamed and len(shared) == min(len(own), len(self.names))
        if model == 0 or (same_places and not reordered):
            self.names += own[len(self.names) :]
            return labels
        # The data's own classes pair up through their samples, and any others by name.
        table = dict(zip(self._own[model].labels.tolist(), self.samples.labels.tolist()))
        for index in set(np.unique(labels).tolist()) - set(table):
            if own[index] not in self.names:
                self.names.append(own[index])
            table[index] = self.names.index(own[index])
        lookup = np.zeros(max(table) + 1, labels.dtype)
        lookup[list(table)] = list(table.values())
        return lookup[labels]
