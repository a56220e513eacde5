"""Any callable as a Classifier: JAX models, services, plain functions."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.trial import spread
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.classes import find_name, name_index
from boundarylens.data.frames import as_frame, needs_frame
from boundarylens.data.labels import Names, natural_key
from boundarylens.data.matching import OWN_NAMES, as_numbers
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.models.options import ModelOptions
from boundarylens.models.outputs import choose_scores, part_of, widths_of


class FunctionClassifier(Classifier):
    """It receives a NumPy batch, a list of texts, or a data frame for text and categories."""

    no_embedding = "a function shows only its outputs (pass its features as an Embedding)"
    _columns: slice = slice(None)
    _frame: tuple[list[str], Any] | None = None  # the columns' names and types
    _score_names: Names | None = None

    def __init__(self, function: Callable[[Any], Any], options: ModelOptions) -> None:
        options.refuse("a function", "weights", "head", "width", "dtype")
        name = options.name or getattr(function, "__name__", type(function).__name__)
        super().__init__(name, output=options.output, class_names=options.names)
        self._function, self._preprocessing = function, options.preprocessing()
        self._scores_key = options.scores_key

    def _adapt(self, samples: Samples) -> None:
        if samples.quantities is not None:
            # Columns such as `id` come last, where another model has asked for them.
            names = [name for name in samples.column_names() if name not in samples.set_aside]
            types = (samples.dtypes or (None,) * len(names))[: len(names)]
            self._columns = slice(len(names))
            if needs_frame(samples.take([0]), types):
                self._frame, self._takes_frames = (names, types), True
                self._inputs_text = "rows as a data frame"
        with self._users_code(samples.shape):
            output = self._call(samples.take(spread(samples)))
            records = _records(output)
        if records and "label" not in records[0]:
            self._score_names = self._in_order(tuple(sorted(records[0], key=natural_key)))
            self.class_names = self.class_names or self._score_names
        elif not records:
            widths = widths_of(self.class_count, samples)
            self._scores_key = choose_scores(self.name, output, self._scores_key, widths)

    def _in_order(self, keys: Names) -> Names:
        """The classes that it scores by name, in the order of `class_names`."""
        given, index = self.class_names or keys, name_index(keys)
        places = [find_name(name, index) for name in given]
        if set(places) == set(range(len(keys))):
            return tuple(keys[place or 0] for place in places)
        if as_numbers(keys):
            return keys
        raise BoundaryLensError(
            f"{self.name} names its classes {listing(keys)}, in no order, so class_names cannot "
            f"rename them to {listing(given)}; rename them in the function or in the data"
        )

    def _check_labels(self, samples: Samples) -> None:
        keys, used = self._score_names, samples.used_names()
        if not keys or self.unbound.class_names or as_numbers(keys):
            return
        if as_numbers(used) and find_name(used[0], name_index(keys)) is None:
            raise BoundaryLensError(
                f"{self.name} names its classes {listing(keys)}, in no order, but the labels are "
                f"numbers; list its classes in the order of those with {OWN_NAMES}"
            )

    def _users_code(self, shape: tuple[int, ...]) -> AbstractContextManager[None]:
        if self._frame is None:
            return super()._users_code(shape)
        return explained(
            f"{self.name} failed on a data frame with the columns {listing(self._frame[0])}",
            "a function gets a table with text or categories as a data frame, not as an array",
        )

    def _call(self, batch: Array) -> Any:
        rows = batch[:, self._columns] if batch.ndim == 2 else batch
        # A copy, because a function may normalise its argument in place.
        inputs: Any = rows.tolist() if rows.dtype == object and rows.ndim == 1 else rows.copy()
        inputs = as_frame(inputs, *self._frame) if self._frame else inputs
        return self._run(self._preprocessing(inputs))

    def _run(self, inputs: Any) -> Any:
        return self._function(inputs)

    def _forward(self, batch: Array) -> Array:
        output = self._call(batch)
        if not (records := _records(output)):
            return to_numpy(part_of(output, self._scores_key))
        if self._score_names is None:
            return to_numpy([_class_of(record["label"]) for record in records])
        for record in (each for each in records if each.keys() != set(self._score_names)):
            raise BoundaryLensError(
                f"{self.name} scores the classes {listing(self._score_names)} for one input and "
                f"{listing(record)} for another; let it score every class, or only name the best"
            )
        return np.array([[record[name] for name in self._score_names] for record in records], float)


def _class_of(label: Any) -> Any:
    """transformers calls the outputs of a model without names LABEL_0, LABEL_1 and so on."""
    numbered = re.fullmatch(r"LABEL_(\d+)", str(label))
    return int(numbered[1]) if numbered else label


def _records(output: Any) -> list[dict[str, Any]] | None:
    """A dict for each input, as a transformers pipeline gives: its label, or each class's score."""
    if not (isinstance(output, list) and output):
        return None
    if all(isinstance(each, list) and each and isinstance(each[0], Mapping) for each in output):
        if len(output[0]) == 1:
            return [each[0] for each in output]
        return [{str(_class_of(one["label"])): one["score"] for one in each} for each in output]
    if all(isinstance(each, Mapping) for each in output):
        return [{str(key): value for key, value in each.items()} for each in output]
    return None
