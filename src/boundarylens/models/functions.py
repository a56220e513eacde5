"""Any callable as a Classifier: JAX models, services, plain functions."""

from collections.abc import Callable
from typing import Any

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.samples import Samples
from boundarylens.models.options import ModelOptions
from boundarylens.models.outputs import ScorePicker


class FunctionClassifier(Classifier):
    """The function receives a NumPy batch, or a list of texts."""

    no_embedding = "a function shows only its outputs (pass its features as an Embedding)"

    def __init__(self, function: Callable[[Any], Any], options: ModelOptions) -> None:
        options.refuse("a function", "weights", "head", "width", "dtype")
        name = options.name or getattr(function, "__name__", type(function).__name__)
        super().__init__(name, output=options.output, class_names=options.names)
        self._function, self._preprocessing = function, options.preprocessing()
        self._pick = ScorePicker(name, options.scores)
        self._pick.expect(self.class_count)

    def _note_data(self, samples: Samples) -> None:
        super()._note_data(samples)
        self._pick.note(samples)

    def _forward(self, batch: Array) -> Array:
        # A copy, because a function may normalise its argument in place.
        inputs = batch.tolist() if batch.dtype == object and batch.ndim == 1 else batch.copy()
        return to_numpy(self._pick(self._function(self._preprocessing(inputs))))
