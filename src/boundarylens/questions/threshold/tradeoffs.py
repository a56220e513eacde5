"""From a model's answers for its held-out samples to the curves of some classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.mapped import row_batches
from boundarylens.embedding.embedding import Embedding
from boundarylens.inquiry.subjects import Subject
from boundarylens.models.refitting import folds_of
from boundarylens.questions.threshold.curve import Curve
from boundarylens.results.binding import Binding
from boundarylens.results.thresholds import own_logits, own_probabilities

FEWEST = 4  # samples in a class and outside it, so that each half has some
_PAST_A_TIE = 1e-7


@dataclass(frozen=True, eq=False)
class Tradeoffs:
    """One model's. `left_out` counts the classes without a curve.

    `threshold` is the one that it has. With `needs_logits`, it can be given one only together with
    output="logits". `maps` has, by class, the level of each cell of a grid over its feature map.
    """

    name: str
    class_names: tuple[str, ...]
    outputs: int
    split: str
    threshold: float | None
    needs_logits: bool
    binding: Binding | None
    curves: Sequence[Curve]
    left_out: int
    maps: Mapping[int, Array] = field(default_factory=dict)

    def setting(self, curve: Curve, position: int) -> float | None:
        """The threshold for `load_model`, which is on the second class and wins a tie."""
        value = float(curve.thresholds[position])
        if self.outputs != 2:
            return None
        return value if curve.index == 1 else round(1 - value + _PAST_A_TIE, 12)


def testable_classes(answers: Embedding) -> list[int]:
    counts = answers.counts[: answers.outputs]
    has_enough = np.minimum(counts, len(answers) - counts) >= FEWEST
    return np.flatnonzero(has_enough & answers.has_scores).tolist()


def tradeoffs(subject: Subject, classes: Sequence[int], seed: int) -> Tradeoffs:
    answers, model, samples = subject.held_out, subject.classifier, subject.held_out_samples
    source = model.probability_source(samples) if model and samples else "scores"
    values, slack = (_asked if source == "apart" else _read)(subject, list(classes))
    halves = folds_of(answers.labels, 2, seed)
    return Tradeoffs(
        *(subject.name, answers.class_names, answers.outputs, subject.held_out_split),
        *(answers.threshold, source == "none", answers.binding),
        [Curve.of(answers, c, values[:, n], slack[:, n], halves) for n, c in enumerate(classes)],
        left_out=int(np.count_nonzero(answers.counts)) - len(classes),
    )


def _asked(subject: Subject, classes: list[int]) -> tuple[Array, Array]:
    model, samples = subject.classifier, subject.held_out_samples
    assert model is not None and samples is not None
    seen = model.view(samples)
    parts = (seen.take(np.r_[rows]) for rows in chunks(len(seen), int(np.prod(seen.shape))))
    values = np.concatenate([model.probabilities(part)[:, classes] for part in parts])
    return values, np.zeros_like(values)


def _read(subject: Subject, classes: list[int]) -> tuple[Array, Array]:
    logits, threshold = subject.held_out.logits, subject.held_out.threshold
    parts = (with_slack(logits[rows], threshold, classes) for rows in row_batches(logits))
    values, slack = map(np.concatenate, zip(*parts))
    return values, slack


def with_slack(scores: Array, threshold: float | None, classes: list[int]) -> tuple[Array, Array]:
    """The classes' probabilities, and how much rounding may have taken off each.

    Scores have single precision, which must not put a forest's 0.3 below a threshold of 0.3.
    """
    values = own_probabilities(scores, threshold)[:, classes]
    size = np.maximum(np.abs(own_logits(scores, threshold)), np.abs(scores)).max(axis=1)
    error = np.finfo(np.float32).eps * (1 + size.astype(np.float64))
    return values, values * (1 - values) * error[:, None]
