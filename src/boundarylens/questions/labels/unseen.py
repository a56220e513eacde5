"""Judges that have not seen the labels that they judge: clones out of fold, and a second model."""

from dataclasses import replace

import numpy as np
from scipy import special

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.errors import BoundaryLensError
from boundarylens.models.refitting import NotRefitted, can_refit, out_of_fold, smoothed
from boundarylens.questions.labels.counting import tied_share
from boundarylens.questions.labels.history import LabelHistory
from boundarylens.questions.labels.second_model import left_out_scores, suits
from boundarylens.questions.labels.stacking import stacked
from boundarylens.runs.evidence import Evidence
from boundarylens.runs.traces import Trace

REFITTING_SECONDS = 60.0
_COARSE = 0.25  # of the samples are tied for surest
_GAP, _FITS_ALL = 0.01, 0.97
_KEPT_ACCURACY, _MAY_BE_WEAK = 0.6, 0.9


def with_unseen(
    history: LabelHistory,
    model: Classifier | None,
    split: str,
    *,
    refit: bool | None = None,
    seconds: float = REFITTING_SECONDS,
    seed: int = 0,
    answers: Embedding | None = None,
) -> LabelHistory:
    """Unless `refit` says otherwise, an estimator is refitted if that takes under `seconds`.

    `answers` are the model's for these samples, if they are known.
    """
    is_estimator = history.binding is not None and can_refit(model)
    if refit and not is_estimator:
        raise BoundaryLensError(
            f"{history.name} is not an estimator that can be refitted; leave the option out"
        )
    if history.samples is None or history.places.min() < 0:
        return history
    model = model.bind(history.samples) if model and is_estimator else None
    if model and split == "test":
        logits = smoothed(model, (answers or embed(model, history.samples)).own_logits)
        return _judged_by(history, model, logits, None)
    if model and refit is not False:
        try:
            return _refitted(history, model, np.inf if refit else seconds, seed, bool(refit))
        except NotRefitted as reason:
            history.warnings.append(f"{history.name} was not refitted out of fold, since {reason}")
    is_wanted = is_estimator or _is_doubtful(history, split)
    if is_wanted and (scores := _second_opinion(history, model)) is not None:
        return replace(history, second=_evidence(history, [scores]))
    return history


def _refitted(
    history: LabelHistory, model: Classifier, seconds: float, seed: int, insists: bool
) -> LabelHistory:
    assert history.samples is not None
    logits, folds = out_of_fold(model, model.match(history.samples), seconds, seed)
    judged, own = _judged_by(history, model, logits, folds), history.leading[1].accuracy
    # It is far better than its clones without having fitted these labels: it learnt from others.
    if not insists and own < _FITS_ALL and judged.leading[1].accuracy < _KEPT_ACCURACY * own:
        raise NotRefitted("these samples are too few to fit it well")
    return judged


def _judged_by(
    history: LabelHistory, model: Classifier, logits: Array, folds: int | None
) -> LabelHistory:
    second = _second_opinion(history, model)
    evidence = _evidence(history, [logits] if second is None else [logits, second])
    trace = history.leading[0]
    step = Trace(0, 0, evidence.accuracy, trace.test_accuracy), evidence
    return replace(history, steps=[step], is_unseen=True, is_blend=second is not None, folds=folds)


def is_coarse(evidence: Evidence) -> bool:
    """Whether its scores take so few values that they hardly order the samples."""
    return tied_share(evidence.classes, evidence.model) > _COARSE


def _is_doubtful(history: LabelHistory, split: str) -> bool:
    """Whether the model may have learnt wrong labels, be too weak, or not say where it is sure."""
    if is_coarse(history.leading[1]):
        return True
    if split == "test":
        return False
    if history.leading[1].accuracy < _MAY_BE_WEAK:
        return True
    # Of a run, the last checkpoint tells: the earlier ones are on their way to the same labels.
    trace = history.traces[-1]
    held = trace.test_accuracy
    if held is None:
        return len(history.steps) == 1 or trace.train_accuracy > _FITS_ALL
    return trace.train_accuracy > held + _GAP


def _second_opinion(history: LabelHistory, model: Classifier | None) -> Array | None:
    assert history.samples is not None
    if not suits(history.samples, len(history.places), len(history.class_names)):
        return None
    samples = history.samples.subset(history.places)
    samples = model.complete(samples) if model else samples
    read = model.column_use(samples.shape[0])[0] if model and samples.columns else None
    return left_out_scores(samples, history.labels, len(history.class_names), read)


def _evidence(history: LabelHistory, opinions: list[Array]) -> Evidence:
    logits = stacked(opinions, history.labels)
    embedding = Embedding(None, logits, history.labels, history.class_names)
    return Evidence.of(embedding, special.log_softmax(logits, axis=1))
