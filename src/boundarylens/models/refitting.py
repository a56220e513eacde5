"""An estimator's answers for samples that it was not fitted on, from clones fitted without them."""

import io
import random
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np
from scipy import sparse, special

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import as_logits
from boundarylens.data.arrays import Array, batches, to_numpy
from boundarylens.data.samples import Samples, stratified_order
from boundarylens.errors import BoundaryLensError
from boundarylens.models.estimator_structure import is_a
from boundarylens.models.estimators import EstimatorClassifier

FOLD_COUNTS = 5, 3  # the second, where there is no time for the first
_FIRST_TRIAL, _GROWTH = 250, 4
_TOO_SLOW = "that would take too long"
_SMOOTHING = 0.02  # shared among the classes, since a vote of none is not a probability of zero


class NotRefitted(BoundaryLensError):
    """Its message says why, as the end of a sentence."""


def can_refit(model: Classifier | None) -> bool:
    return isinstance(model, EstimatorClassifier) and all(
        hasattr(model.estimator, name) for name in ("get_params", "fit", "classes_")
    )


def folds_of(labels: Array, count: int, seed: int) -> Array:
    """Each sample's fold. Every class is spread evenly over them."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), np.int64)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % count
    return folds


def out_of_fold(
    model: Classifier, samples: Samples, seconds: float, seed: int
) -> tuple[Array, int]:
    """The logits and the number of folds, for a bound model and samples that it has matched."""
    assert isinstance(model, EstimatorClassifier)
    end = time.monotonic() + seconds
    try:
        with _unobserved(seed):
            clones = _Clones(model, samples, seed)
            count = clones.affordable_folds(end)
            return clones.cross_validated(folds_of(samples.labels, count, seed), end), count
    except NotRefitted:
        raise
    except Exception as error:  # an estimator may raise anything
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise NotRefitted(f"a clone of it failed ({type(error).__name__}: {reason})") from error


def smoothed(model: Classifier, logits: Array) -> Array:
    """The model's logits, such that no class is impossible because it got no vote."""
    if model.output == "logits":
        return logits
    return np.log(special.softmax(logits, axis=1) + _SMOOTHING / logits.shape[1])


@contextmanager
def _unobserved(seed: int) -> Iterator[None]:
    """Fitting prints, warns and draws from the global generators, and the user asked for none."""
    states = np.random.get_state(), random.getstate()
    try:
        np.random.seed(seed % 2**32)
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        np.random.set_state(states[0])
        random.setstate(states[1])


def _template(estimator: Any) -> Any:
    """An unfitted copy that does not search for its parameters again, and writes no files."""
    from sklearn.base import clone

    if is_a(estimator, "FrozenEstimator"):
        return _template(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return _template(estimator.best_estimator_)
    template = clone(estimator)
    for name, part in {"": template, **template.get_params()}.items():
        is_frozen = is_a(part, "FrozenEstimator") and hasattr(part, "predict")
        if is_frozen or (name.endswith("cv") and isinstance(part, str) and part == "prefit"):
            raise NotRefitted("a part of it is frozen")
        if is_a(part, "Pipeline"):
            part.set_params(memory=None)
        if is_a(part, "CatBoostClassifier"):
            part.set_params(allow_writing_files=False)
    return template


class _Clones:
    def __init__(self, model: EstimatorClassifier, samples: Samples, seed: int) -> None:
        self._model, self._samples, self._seed = model, samples, seed
        self._template, self._classes = _template(model.estimator), model.estimator.classes_
        self._is_known = samples.labels < len(self._classes)
        # Some libraries refuse to fit without a class, so a lone sample is never left out.
        self._is_alone = np.bincount(samples.labels)[samples.labels] == 1

    def affordable_folds(self, end: float) -> int:
        """Ever larger trial fits tell, since a fit cannot be stopped once it has begun."""
        labels, each = self._samples.labels, 0.0
        order, firsts = stratified_order(labels, self._seed), np.unique(labels, return_index=True)
        steps = int(np.log(max(1, len(labels) / _FIRST_TRIAL)) / np.log(_GROWTH))
        last = 0.0
        for step in range(steps, 0, -1):
            rows, start = np.union1d(order[: len(order) // _GROWTH**step], firsts[1]), _now(end)
            try:
                self._fitted(rows)
            except ValueError:  # too few samples for this estimator, which may yet fit a fold
                continue
            spent = time.monotonic() - start
            each, last = spent * np.clip(spent / last if last else 0, 2, _GROWTH**2), spent
            if start + FOLD_COUNTS[-1] * each / 2 > end:
                break
        for count in FOLD_COUNTS:
            if time.monotonic() + (count - 1) * each < end:
                return count
        raise NotRefitted(_TOO_SLOW)

    def cross_validated(self, folds: Array, end: float) -> Array:
        logits = np.zeros((len(folds), len(self._model.names())), np.float32)
        for fold in np.unique(folds):
            _now(end)
            fitted = self._fitted(np.flatnonzero((folds != fold) | self._is_alone))
            asked = np.flatnonzero(folds == fold)
            for rows in batches(len(asked), self._model.batch_size):
                logits[asked[rows]] = self._logits(fitted, asked[rows], logits.shape[1])
        if not np.isfinite(logits).all():
            raise NotRefitted("a clone of it gave scores that are not finite")
        return logits

    def _table(self, rows: Array) -> Any:
        if not self._samples.is_sparse:
            return self._model._table(self._samples.take(rows))
        parts = (rows[part] for part in batches(len(rows), self._model.batch_size))
        tables = [self._model._table(self._samples.take(part)) for part in parts]
        return sparse.vstack(tables, format="csr")

    def _fitted(self, rows: Array) -> Any:
        from sklearn.base import clone

        rows, fresh = rows[self._is_known[rows]], clone(self._template)
        fresh.fit(self._table(rows), np.asarray(self._classes)[self._samples.labels[rows]])
        return fresh

    def _logits(self, fitted: Any, rows: Array, width: int) -> Array:
        """A class that the clone has not met gets the lowest of the others' scores."""
        self._model._note_queries(0)
        table, known = self._table(rows), list(self._classes)
        model, is_logits = self._model, self._model.output == "logits"
        answer = fitted.decision_function(table) if is_logits else fitted.predict_proba(table)
        found = smoothed(model, as_logits(to_numpy(answer), model.name, model.output))
        logits = found.min(axis=1, keepdims=True).repeat(width, axis=1)
        logits[:, [known.index(each) for each in fitted.classes_]] = found
        return logits


def _now(end: float) -> float:
    if (now := time.monotonic()) > end:
        raise NotRefitted(_TOO_SLOW)
    return now
