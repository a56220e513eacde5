"""Whether a quick second model does better than the user's, or makes the same errors."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.classifier.content import content_key
from boundarylens.data.arrays import Array
from boundarylens.data.samples import stratified_order
from boundarylens.deadline import Deadline
from boundarylens.inquiry.subjects import Subject
from boundarylens.questions.causes.gain import Gain
from boundarylens.questions.causes.learners import scores_of, vectors_of
from boundarylens.results.thresholds import own_probabilities

_MOST_SAMPLES, _FEWEST_SAMPLES = 3000, 50
_LEAST_GAIN, _LEAST_OF_THE_ERRORS = 0.05, 0.2
_AS_GOOD, _FAR_WEAKER = 0.04, 0.1
_MANY_ERRORS, _MOSTLY, _CURVED = 0.1, 0.55, 0.015

Fitted = dict[str, list[tuple[str, Array]]]


@dataclass(frozen=True)
class Second:
    """The best `learner`, fitted on `fitted` samples and set against the model on `tested` others.

    `shared` is the share of the model's errors that it makes too. `fit` is how well the model does
    on its training samples or, without those, how well it expects to do by its own probabilities.
    `may_be_beaten` says that a stronger kind of model than any here is likely to do better.
    """

    learner: str
    fitted: int
    tested: int
    gain: Gain
    shared: float
    fit: float | None
    may_be_beaten: bool = False

    @property
    def is_better(self) -> bool:
        least = max(_LEAST_GAIN, _LEAST_OF_THE_ERRORS * (1 - self.gain.mean.before))
        return self.gain.is_clear and self.gain.size >= least

    @property
    def shows_underfitting(self) -> bool:
        """A model that overfits is beaten too, but does well on what it was trained on."""
        return self.is_better and self.fit is not None and self.fit < self.gain.mean.after

    @property
    def shows_overlap(self) -> bool:
        """It is as good, cannot be much better, and fails on the same samples."""
        gain = self.gain
        is_level = abs(gain.size) <= _AS_GOOD and gain.size + 2 * gain.mean.error < _FAR_WEAKER
        errs_alike = 1 - gain.mean.before >= _MANY_ERRORS and self.shared >= _MOSTLY
        return is_level and errs_alike and not self.may_be_beaten

    @property
    def is_telling(self) -> bool:
        """A far weaker one could not have shown that better is possible."""
        return self.gain.size > -_FAR_WEAKER and (self.fit is not None or not self.is_better)


def quality(predictions: Array, labels: Array) -> float:
    """The mean of accuracy and balanced accuracy."""
    return Gain.of(predictions, predictions, labels).mean.before


def leaves_room(subject: Subject) -> bool:
    """Whether it errs enough for either underfitting or overlap to show."""
    errors = {k: 1 - quality(each.predictions, each.labels) for k, each in subject.measured.items()}
    held_out = errors[subject.held_out_split]
    return held_out >= _MANY_ERRORS or min(errors.values()) >= _LEAST_GAIN


def second_model(
    subject: Subject,
    predictions: Array,
    unfair: Array,
    seed: int,
    deadline: Deadline,
    fitted: Fitted,
) -> Second | None:
    """None without inputs. `unfair` are the held-out samples that also stand in training.

    `fitted` keeps the learners' answers, which another model of the same data can use.
    """
    train, held_out = subject.measured["train"], subject.held_out
    inputs = subject.measured_samples("train"), subject.held_out_samples
    if inputs[0] is None or inputs[1] is None:
        return None
    is_split = held_out is not train
    fair = np.setdiff1d(np.arange(len(held_out)), unfair)
    asked = fair[np.sort(stratified_order(held_out.labels[fair], seed)[:_MOST_SAMPLES])]
    shown = np.sort(stratified_order(train.labels, seed)[:_MOST_SAMPLES]) if is_split else asked
    if min(len(shown), len(asked)) < _FEWEST_SAMPLES:
        return None
    deadline.check()
    known, new = vectors_of(inputs[0].subset(shown), inputs[1].subset(asked), subject.classifier)
    if not is_split:
        half = _halves(known)
        known, new, shown, asked = known[half], new[~half], shown[half], asked[~half]
    classes, labels = np.unique(train.labels[shown], return_inverse=True)
    if len(classes) < 2 or len(asked) < _FEWEST_SAMPLES:
        return None
    own, given, found = predictions[asked], held_out.labels[asked], []
    fit = quality(train.predictions, train.labels) if is_split else _expected(subject)
    key = content_key([labels, *(v.data if sparse.issparse(v) else v for v in (known, new))])
    answers = []
    for learner, scores in fitted.get(key) or scores_of(known, labels, new, seed):
        deadline.check()
        answers.append((learner, scores))
        said = _as_often_as(own, scores, classes, np.bincount(labels))
        shared = np.sum((own != given) & (said != given)) / max(1, np.sum(own != given))
        gain = Gain.of(own, said, given)
        found.append(Second(learner, len(shown), len(asked), gain, float(shared), fit))
    fitted[key] = answers
    best = max(found, key=lambda each: each.gain.size, default=None)
    # If a curved boundary helps on pixels, a convolutional network would gain still more.
    if best and inputs[0].kind == "image" and best.gain.size > found[0].gain.size + _CURVED:
        return replace(best, may_be_beaten=True)
    return best


def _halves(vectors: Array) -> Array:
    """Copies of a sample fall in the same half, so that memorising gains nothing."""
    keys = vectors @ np.random.default_rng(0).normal(size=vectors.shape[1])
    return pd.util.hash_array(keys.astype(np.float32)) % 2 == 0


def _expected(subject: Subject) -> float | None:
    answers = subject.held_out
    if not answers.has_scores:
        return None
    own = own_probabilities(answers.logits[:_MOST_SAMPLES], answers.threshold)
    return float(own.max(axis=1).mean())


def _as_often_as(own: Array, scores: Array, classes: Array, counts: Array) -> Array:
    """The predictions that favour the rare classes about as much as the model's own do."""
    size = max(own.max(), classes.max()) + 1
    wanted = np.bincount(own, minlength=size)
    options = (classes[np.argmax(scores / counts**power, axis=1)] for power in np.arange(6) / 4)
    return min(options, key=lambda said: np.abs(np.bincount(said, minlength=size) - wanted).sum())
