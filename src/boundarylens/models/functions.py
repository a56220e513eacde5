"""Any callable as a Classifier: Keras and JAX models, services, plain functions."""

from collections.abc import Callable
from typing import Any

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.models.options import ModelOptions
from boundarylens.models.outputs import class_scores


class FunctionClassifier(Classifier):
    """The function receives a NumPy batch, or a list of texts."""

    no_embedding = "a function shows only its outputs (pass its features as an Embedding)"

    def __init__(self, function: Callable[[Any], Any], options: ModelOptions) -> None:
        options.refuse("a function", "weights", "head", "width", "dtype")
        name = options.name or getattr(function, "__name__", type(function).__name__)
        super().__init__(name, output=options.output, class_names=options.names)
        self._function, self._preprocessing = function, options.preprocessing()

    def _forward(self, batch: Array) -> Array:
        # A copy, because a function may normalise its argument in place.
        inputs = batch.tolist() if batch.dtype == object and batch.ndim == 1 else batch.copy()
        return to_numpy(class_scores(self._function(self._preprocessing(inputs))))
