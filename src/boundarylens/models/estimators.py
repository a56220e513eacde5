"""scikit-learn estimators and pipelines as Classifiers."""

from typing import Any, Literal

import numpy as np
from scipy import sparse, special

from boundarylens.boundaries.flips.ensemble import Ensemble
from boundarylens.classifier import Classifier
from boundarylens.classifier.given_labels import LabelReader
from boundarylens.classifier.heads import LinearHead
from boundarylens.classifier.outputs import TIE, as_logits, led_by, same_gaps
from boundarylens.classifier.text_space import TextSpace
from boundarylens.classifier.threshold import check_two_classes
from boundarylens.classifier.trial import spread
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.labels import plain_labels
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.models.estimator_inputs import EstimatorInputs
from boundarylens.models.estimator_structure import (
    column_use,
    deciders,
    has_own_code,
    is_a,
    steps,
)
from boundarylens.models.estimator_thresholds import Cut, cut_of
from boundarylens.models.options import ModelOptions
from boundarylens.models.preprocessing import Preprocessing
from boundarylens.models.trees import read_trees
from boundarylens.models.vectorisers import VectorisedTexts

_METHODS = {"logits": "decision_function", "probabilities": "predict_proba", "labels": "predict"}
_OUTLIER_CLASSES = {"-1": "outlier", "1": "inlier"}
_ACTIVATIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "logistic": special.expit}
_WIDEST_EMBEDDING = 8192
_LARGEST_BATCH, _CELLS_AT_ONCE = 32_768, 1 << 22
_TRIAL_ROWS, _COMPARED_ROWS = 512, 64
_TREES = ("ForestClassifier", "BaseHistGradientBoosting", "LGBMModel", "XGBModel", "CatBoost")
_TREES_CALL = 1500  # rows, which an ensemble of trees answers in the time that it checks its input


def _classes_of(estimator: Any, name: str) -> tuple[str, ...]:
    last = deciders(estimator)[-1]
    if is_a(last, "RegressorMixin", "ClusterMixin", "CatBoostRegressor"):
        raise BoundaryLensError(
            f"{name} predicts numbers or clusters, not classes; pass a classifier, or a function "
            "that turns its predictions into class labels"
        )
    if is_a(last, "OutlierMixin") and hasattr(last, "offset_"):
        return tuple(_OUTLIER_CLASSES)
    if not np.size(getattr(estimator, "classes_", ())):
        raise BoundaryLensError(f"{name} is not a fitted classifier; call its fit() first")
    return tuple(map(str, _plain(to_numpy(estimator.classes_))))


def _plain(classes: Array) -> Array:
    return classes.astype(int) if classes.dtype.kind == "f" else classes


class EstimatorClassifier(Classifier):
    """A linear model's or an MLP's last input is its embedding; other estimators have none.

    The class is always that of `predict`. Scores are used only while they lead to the same one.
    A threshold that the user gives takes its place, and applies to `predict_proba`.
    """

    batch_size = _LARGEST_BATCH
    no_embedding: str | None = "the estimator does not end in a linear layer"
    _cut: Cut | None = None  # of a wrapper that predicts by a threshold of its own
    _given_threshold: float | None = None

    def __init__(self, estimator: Any, options: ModelOptions) -> None:
        options.refuse("an estimator", "weights", "head", "width", "dtype")
        self.estimator, self._preprocessing = estimator, options.preprocessing()
        super().__init__(options.name or type(steps(estimator)[-1]).__name__, output=options.output)
        self._given_names, self._given_output = options.names, options.output
        self._read_classes()
        self.fitted_columns = tuple(EstimatorInputs(estimator, self.name).names or ()) or None
        if options.output and not hasattr(estimator, method := _METHODS[options.output]):
            raise BoundaryLensError(f"{self.name} has no {method}(); leave output out")

    def _read_classes(self) -> None:
        self.class_aliases = own = _classes_of(self.estimator, self.name)
        self._finds_outliers = not hasattr(self.estimator, "classes_")
        names = tuple(_OUTLIER_CLASSES.values()) if self._finds_outliers else own
        self.class_names, self.class_count = self._given_names or names, len(own)
        self._cut = cut_of(self.estimator) if self._given_threshold is None else None
        self.threshold = self._cut.threshold if self._cut else self._given_threshold

    @property
    def _has_probabilities(self) -> bool:
        """A bare XGBoost booster is asked for its margins, which are log-odds."""
        return hasattr(self.estimator, "predict_proba") or is_a(self.estimator, "XGBoostBooster")

    def _at_threshold(self, threshold: float) -> Classifier:
        check_two_classes(self.name, self._given_output, len(self.class_aliases or ()))
        if not self._given_output and not self._has_probabilities:
            if not hasattr(self.estimator, "decision_function"):
                check_two_classes(self.name, "labels", 2)
            raise BoundaryLensError(
                f"{self.name} has no predict_proba(), and a threshold is a probability; to set it "
                "on the logistic function of decision_function(), pass --output logits (output=)"
            )
        return super()._at_threshold(threshold)._with(_given_threshold=threshold, _cut=None)

    def _is_second(self, raw: Array, threshold: float) -> Array:
        return self._cut.is_second(raw) if self._cut else super()._is_second(raw, threshold)

    def _usable_outputs(self, classes: int) -> list[str]:
        last = deciders(self.estimator)[-1]
        if is_a(last, "BaseSVC") and classes > 2:  # it predicts by votes, not by its largest score
            return ["labels"]
        outputs = list(_METHODS)[is_a(last, "BaggingClassifier") :]
        return [output for output in outputs if hasattr(self.estimator, _METHODS[output])]

    def _check_labels(self, samples: Samples) -> None:
        known = {*(self.class_aliases or ()), *self.names()}
        if self._finds_outliers and not {name.lower() for name in samples.used_names()} <= known:
            raise BoundaryLensError(
                f"{self.name} is an outlier detector, and the labels "
                f"{listing(samples.used_names())} do not say which samples are the outliers; "
                "label outliers -1 and the others 1"
            )

    def column_use(self, count: int) -> tuple[Array, Array]:
        if self._preprocessing.transform:
            return super().column_use(count)
        order = self._inputs.order or list(range(count))
        read, coded = np.zeros((2, count), bool)
        read[order], coded[order] = column_use(self.estimator, len(order))
        return read, coded

    def _adapt(self, samples: Samples) -> None:
        self._read_classes()  # it may have been fitted again since it was loaded
        *self._transformers, self._last = steps(self.estimator)
        self._inputs = EstimatorInputs(self.estimator, self.name, samples)
        self.batch_size = int(np.clip(_CELLS_AT_ONCE // np.prod(samples.shape), 8, _LARGEST_BATCH))
        self._call_cost = _TREES_CALL * is_a(deciders(self.estimator)[-1], *_TREES)
        given = self._given_output
        outputs = [given] if given else self._usable_outputs(self.class_count or 0)
        # A forest's predict is defined as its most probable class, and each call to it is slow.
        if is_a(deciders(self.estimator)[-1], "ForestClassifier") and not has_own_code(
            self.estimator
        ):
            self.output, self._asks_predict = outputs[0], False
        else:
            rows = spread(samples, min(len(samples), _TRIAL_ROWS, self.batch_size))
            with self._users_code(samples.shape):
                choose = self._choose_output if self.threshold is None else self._choose_thresholded
                choose(samples.take(rows), outputs)
        if self.output == "labels":
            self._labels = LabelReader(self.name, self.names(), are_indices=True, closed=True)

    def _choose_output(self, batch: Array, outputs: list[str]) -> None:
        """The first kind of output whose largest score is what `predict` says, ties aside."""
        table = self._table(batch)
        predicted = self._predicted(table)
        for output in outputs:
            self.output = output
            if self.output == "labels":
                return
            scores = as_logits(self._answer(table), self.name, self.output)
            if scores.shape[1] != len(self.class_aliases or ()):
                continue  # a score for each pair of classes
            own = scores[np.arange(len(scores)), predicted]
            differs = bool((scores.argmax(axis=1) != predicted).any())
            self._asks_predict = differs or has_own_code(self.estimator)
            if not (scores.max(axis=1) - own > TIE).any():
                return

    def _choose_thresholded(self, batch: Array, outputs: list[str]) -> None:
        table, self._asks_predict = self._table(batch), False
        if self._cut:
            self.output = self._cut.output
            is_second = self._cut.is_second(self._answer(table))
            if self.output not in outputs or (is_second != self._predicted(table)).any():
                self.output, self.threshold, self._cut = "labels", None, None
        else:
            # Logits keep a linear model linear where its probabilities are saturated.
            is_logistic = "logits" in outputs and self._logits_give_probabilities(batch)
            self.output = self._given_output or ("logits" if is_logistic else "probabilities")

    def probability_source(self, samples: Samples) -> Literal["scores", "apart", "none"]:
        if self.output != "logits" or self._given_output or self.threshold is not None:
            return "scores"
        if not self._has_probabilities:
            return "none"
        with self._users_code(samples.shape):
            batch = self.view(samples).take(spread(samples, min(len(samples), _COMPARED_ROWS)))
            return "scores" if self._logits_give_probabilities(batch) else "apart"

    def probabilities(self, batch: Array) -> Array:
        with self.active(batch, len(batch)) as bound:
            if self._given_output or not hasattr(self.estimator, "predict_proba"):
                return super().probabilities(batch)
            own = bound._in_batches(lambda x: self.estimator.predict_proba(bound._table(x)), batch)
            return np.pad(own, ((0, 0), (0, len(bound.binding.lacking))))

    def _logits_give_probabilities(self, batch: Array) -> bool:
        """Whether `predict_proba` is the softmax of `decision_function`."""
        if not hasattr(self.estimator, "predict_proba"):
            return self._has_probabilities
        table = self._table(batch)
        logits = as_logits(to_numpy(self.estimator.decision_function(table)), self.name, "logits")
        own = to_numpy(self.estimator.predict_proba(table))
        found = special.softmax(logits.astype(np.float64), axis=1)
        return found.shape == own.shape and np.allclose(found, own, rtol=0, atol=1e-6)

    def _table(self, batch: Array) -> Any:
        if batch.ndim == 1 and self._inputs.names is None:
            return self._preprocessing(batch.tolist())
        return self._inputs(to_numpy(self._preprocessing(batch)).reshape(len(batch), -1))

    def _answer(self, table: Any) -> Array:
        return to_numpy(getattr(self.estimator, _METHODS[str(self.output)])(table))

    def _predicted(self, table: Any) -> Array:
        position = {name: index for index, name in enumerate(self.class_aliases or ())}
        labels = plain_labels(to_numpy(self.estimator.predict(table)))
        distinct, places = np.unique(labels, return_inverse=True)
        return np.array([position[str(label)] for label in distinct], dtype=np.int64)[places]

    def _forward(self, batch: Array) -> Array:
        table = self._table(batch)
        if self.output == "labels":
            return self._predicted(table)
        answer = self._answer(table)
        if not self._asks_predict:
            return answer
        return _agreeing(answer, self._predicted(table), self.output == "probabilities")

    def _inspect(self, batch: Array, scores: Array) -> Array:
        last = self._last
        if hasattr(last, "coefs_"):
            head = LinearHead.of(last.coefs_[-1].T, last.intercepts_[-1])
        elif isinstance(getattr(last, "coef_", None), np.ndarray) and hasattr(last, "intercept_"):
            head = LinearHead.of(
                last.coef_, last.intercept_ + np.zeros(len(np.atleast_2d(last.coef_)))
            )
        else:
            return scores
        if head.weight.shape[1] > _WIDEST_EMBEDDING:
            self.no_embedding = f"its last step has over {_WIDEST_EMBEDDING} features"
        elif same_gaps(head(self._in_batches(self._last_input, batch)), scores, self.output):
            self.head, self.no_embedding = head, None
        return scores

    def _last_input(self, batch: Array) -> Array:
        rows = self._table(batch)
        for transformer in self._transformers:
            rows = transformer.transform(rows)
        rows = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=np.float64)
        if hasattr(self._last, "coefs_"):
            activation: Any = _ACTIVATIONS.get(self._last.activation, np.asarray)
            for weight, bias in zip(self._last.coefs_[:-1], self._last.intercepts_):
                rows = activation(rows @ weight + bias)
        return rows

    _no_text_space = "none of its steps turns the texts into numbers"

    def _make_text_space(self, example: Array) -> TextSpace | None:
        def answer(twin: Any, texts: Array, rows: Any) -> Array:
            asked = self._with(estimator=twin, batch_size=len(texts))
            if rows is not None:
                vars(asked)["_table"] = lambda _: rows
            return asked._outputs(texts)

        with self._users_code(()):
            space = VectorisedTexts(self.estimator, example, self._table, answer)
        return space if space.vectorisers else None

    @property
    def preprocesses(self) -> bool:
        return self._preprocessing != Preprocessing()

    def _trees(self) -> Ensemble | None:
        return read_trees(self.estimator, self._table)

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        return self._in_batches(self._last_input, inputs), self._outputs(inputs)


def _agreeing(answer: Array, predicted: Array, are_probabilities: bool) -> Array:
    """The scores, with the predicted class put just ahead wherever another one leads."""
    scores = answer.astype(np.float64).reshape(len(answer), -1)
    if scores.shape[1] == 1:
        middle, side = 0.5 * are_probabilities, 2 * predicted[:, None] - 1
        return np.where(side * (scores - middle) > 0, scores, middle + side * TIE)
    scores = led_by(scores, predicted)
    return scores / scores.sum(axis=1, keepdims=True) if are_probabilities else scores
