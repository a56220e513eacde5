"""A Keras model as a Classifier, called as its own input layer asks."""

from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.samples import Samples
from boundarylens.models.functions import FunctionClassifier
from boundarylens.models.layouts import laid_out
from boundarylens.models.options import ModelOptions

_BYTE_SCALES = (1 / 255, 1 / 127.5)


def is_keras(source: Any) -> bool:
    return hasattr(source, "layers") and any(
        b.__module__.startswith("keras") for b in type(source).__mro__
    )


def _layers(model: Any) -> list[Any]:
    return [inner for layer in getattr(model, "layers", ()) for inner in (layer, *_layers(layer))]


class KerasClassifier(FunctionClassifier):
    """With a `transform`, the layout is whatever that returns."""

    def __init__(self, model: Any, options: ModelOptions) -> None:
        super().__init__(model, options.with_defaults(name=model.name))
        self._as_given = options.transform is not None
        self._inputs = getattr(model, "inputs", None) or ()
        layers = {type(layer).__name__: layer for layer in reversed(_layers(model))}
        weighted = next(
            (layer for layer in _layers(model) if layer.weights and not _layers(layer)), None
        )
        self.takes_tokens = type(weighted).__name__ == "Embedding" and not self._as_given
        scale = getattr(layers.get("Rescaling"), "scale", 1)
        self._rescales = np.ndim(scale) == 0 and np.isclose(scale, _BYTE_SCALES).any()
        self._gain = 1

    def _adapt(self, samples: Samples) -> None:
        # Its own Rescaling layer divides by 255, which reading the images has done already.
        if self._rescales and samples.kind == "image":
            with self._users_code(samples.shape):
                pixels = to_numpy(self._preprocessing(samples.take(range(min(len(samples), 64)))))
            if 0 <= pixels.min() <= pixels.max() <= 1:
                self._gain, self._inputs_text = 255, "pixels from 0 to 255, for its own Rescaling"
        super()._adapt(samples)

    def _run(self, batch: Array) -> Any:
        if not isinstance(batch, list | dict | pd.DataFrame):
            batch = to_numpy(batch).astype(np.int32) if self.takes_tokens else self._gain * batch
            batch = (
                laid_out(batch, self._inputs[0].shape)
                if self._inputs and not self._as_given
                else batch
            )
        return self._function(batch, training=False)  # type: ignore[call-arg]
