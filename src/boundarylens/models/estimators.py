"""scikit-learn estimators and pipelines as Classifiers."""

from typing import Any

import numpy as np
import pandas
from scipy import sparse, special

from boundarylens.classifier import Classifier
from boundarylens.classifier.heads import LinearHead
from boundarylens.classifier.outputs import same_gaps
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.classes import canonical
from boundarylens.data.labels import plain_labels
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.models.options import ModelOptions

_METHODS = {"logits": "decision_function", "probabilities": "predict_proba", "labels": "predict"}
# These predict by votes or by a threshold of their own, not by their largest score.
_VOTERS = ("SVC", "NuSVC", "TunedThresholdClassifierCV", "FixedThresholdClassifier")
_ACTIVATIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "logistic": special.expit}
_WIDEST_EMBEDDING = 8192


class EstimatorClassifier(Classifier):
    """A linear model's or an MLP's last input is its embedding; other estimators have none."""

    batch_size = 4096
    no_embedding: str | None = "the estimator does not end in a linear layer"

    def __init__(self, estimator: Any, options: ModelOptions) -> None:
        options.refuse("an estimator", "weights", "head", "width", "dtype")
        self._estimator, self._preprocessing = estimator, options.preprocessing()
        self._pipeline = getattr(estimator, "best_estimator_", estimator)
        self._last = self._pipeline[-1] if hasattr(self._pipeline, "steps") else self._pipeline
        name = options.name or type(self._last).__name__
        if not hasattr(estimator, "classes_"):
            raise BoundaryLensError(f"{name} is not a fitted classifier; call its fit() first")
        classes = to_numpy(estimator.classes_)
        self._classes = classes
        own = tuple(map(str, classes.astype(int) if classes.dtype.kind == "f" else classes))
        output = options.output or self._best_output()
        super().__init__(name, output=output, class_names=options.names or own)
        self.class_aliases = own
        self._order: list[int] | None = None
        if not hasattr(estimator, _METHODS[output]):
            raise BoundaryLensError(f"{name} has no {_METHODS[output]}(); leave output out")

    def _best_output(self) -> str:
        kind = type(self._last).__name__
        if kind in _VOTERS and (len(self._classes) > 2 or "Threshold" in kind):
            return "labels"
        return next(key for key, method in _METHODS.items() if hasattr(self._estimator, method))

    def _note_data(self, samples: Samples) -> None:
        """Take the data's columns in the order in which the estimator was fitted."""
        wanted, self._order = getattr(self._estimator, "feature_names_in_", None), None
        if wanted is not None and samples.columns is not None:
            have = {canonical(name): position for position, name in enumerate(samples.columns)}
            if missing := [name for name in wanted if canonical(name) not in have]:
                raise BoundaryLensError(
                    f"{self.name} was fitted with the columns {listing(missing)}, which the data "
                    f"lacks (it has {listing(samples.columns)}); add or rename them"
                )
            self._order = [have[canonical(name)] for name in wanted]

    def _table(self, batch: Array) -> Any:
        columns = getattr(self._estimator, "feature_names_in_", None)
        if batch.ndim == 1 and columns is None:
            return self._preprocessing(batch.tolist())
        rows = to_numpy(self._preprocessing(batch)).reshape(len(batch), -1)
        if columns is None:
            return rows
        rows = rows if self._order is None else rows[:, self._order]
        return pandas.DataFrame(rows, columns=columns).infer_objects()

    def _forward(self, batch: Array) -> Array:
        return to_numpy(getattr(self._estimator, _METHODS[str(self.output)])(self._table(batch)))

    def _label_indices(self, labels: Array) -> Array:
        position = {name: index for index, name in enumerate(self.class_aliases or ())}
        return np.array([position[str(label)] for label in plain_labels(labels)], dtype=np.int64)

    def _probe(self, batch: Array) -> None:
        scores = self._as_scores(self._outputs(batch))
        last = self._last
        if hasattr(last, "coefs_"):
            head = LinearHead.of(last.coefs_[-1].T, last.intercepts_[-1])
        elif isinstance(getattr(last, "coef_", None), np.ndarray) and scores.ndim == 2:
            head = LinearHead.of(
                last.coef_, last.intercept_ + np.zeros(len(np.atleast_2d(last.coef_)))
            )
        else:
            return
        if head.weight.shape[1] > _WIDEST_EMBEDDING:
            self.no_embedding = f"its last step has over {_WIDEST_EMBEDDING} features"
        elif same_gaps(head(self._features(batch)[0]), scores, self.output):
            self.head, self.no_embedding = head, None

    def _last_input(self, batch: Array) -> Array:
        rows = self._table(batch)
        if len(getattr(self._pipeline, "steps", ())) > 1:
            rows = self._pipeline[:-1].transform(rows)
        rows = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=np.float64)
        if hasattr(self._last, "coefs_"):
            activation: Any = _ACTIVATIONS.get(self._last.activation, np.asarray)
            for weight, bias in zip(self._last.coefs_[:-1], self._last.intercepts_):
                rows = activation(rows @ weight + bias)
        return rows

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        return self._in_batches(self._last_input, inputs), self._outputs(inputs)
