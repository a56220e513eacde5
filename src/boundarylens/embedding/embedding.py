"""What a model makes of labelled samples: features and logits."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from boundarylens.arguments import checked
from boundarylens.classifier import Classifier, order
from boundarylens.classifier.heads import Head, LinearHead
from boundarylens.classifier.outputs import COARSE_ROUNDING, same_gaps, with_lacking
from boundarylens.classifier.passes import Part, answers_of
from boundarylens.classifier.threshold import check_two_classes, moved, moved_head, reaches
from boundarylens.data.arrays import Array, check_finite, to_numpy
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.identities import Identities
from boundarylens.data.mapped import as_float32, row_batches, zeros_beside
from boundarylens.data.matching import Matching, by_place
from boundarylens.data.samples import Samples
from boundarylens.embedding.moments import ClassMoments
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.recomputing import recomputed
from boundarylens.results.binding import Binding
from boundarylens.results.display import Displayed
from boundarylens.results.thresholds import check_threshold, own_logits, own_probabilities


class Embedding(Displayed):
    """The features, logits and labels of some samples.

    `embed` makes one from a model. You can also make one from the arrays of any framework.

    Args:
        features: What the model's final layer receives, shaped (N, width). With None, only the
            views that need logits alone work.
        logits: The model's logits, shaped (N, classes). A single column stands for two classes.
        labels: One label for each sample, as a name or a model output index.
        class_names: The name of each of the model's outputs.
        head: The final layer, as (weight, bias), a torch Linear or a function of the features. Only
            a head that is not linear has to be given.
        indices: The numbers by which tables and reports identify the samples.
        half_precision: Whether the features were computed in 16 bits, in which case no rank is
            given.
        threshold: The probability from which the second of two classes is predicted. It shifts the
            attribute `logits`, whose largest is always the prediction, but not `probabilities`.

    Examples:
        >>> import boundarylens as bl
        >>> logits = [[2.0, 0.0], [0.0, 1.0], [1.0, 0.0]]
        >>> embedding = bl.Embedding(logits, logits, ["cat", "dog", "dog"])
        >>> round(embedding.accuracy, 2), embedding.require_features().shape
        (0.67, (3, 2))
        >>> embedding.rows(embedding.resolve("dog")).tolist()
        [1, 2]
        >>> embedding.to_frame()["prediction"].tolist()
        ['cat', 'dog', 'cat']
    """

    @checked
    def __init__(
        self,
        features: Any,
        logits: Any,
        labels: Any,
        class_names: Sequence[str] | None = None,
        *,
        head: Any = None,
        indices: Any = None,
        half_precision: bool = False,
        threshold: float | None = None,
    ) -> None:
        self.half_precision = half_precision or "float16" in str(getattr(features, "dtype", ""))
        self.features = None if features is None else _rows(features, "features")
        self.logits = _rows(logits, "logits")
        if self.logits.shape[1] == 1:
            self.logits = np.hstack([np.zeros_like(self.logits), self.logits])
        if self.features is not None and len(self.features) != len(self.logits):
            raise BoundaryLensError(
                f"there are {len(self.features):,} rows of features but {len(self.logits):,} of "
                "logits; give one of each for every sample"
            )
        labelled = Samples(self.logits[:, :1], labels, class_names)
        matched = self._matching(labelled).relabeled(labelled)
        self.labels: Array = matched.labels
        self.class_names: tuple[str, ...] = matched.class_names or ()
        numbers = np.arange(len(self)) if indices is None else to_numpy(indices)
        self.ids = Identities(numbers, numbers)
        self.head = self._checked(_as_head(head))
        self.has_scores, self.engine = True, "original"
        self.binding: Binding | None = None
        self.no_features = "none were given"
        self.threshold = None if threshold is None else check_threshold(threshold)
        if self.threshold is not None:
            check_two_classes("the model", "logits", self.logits.shape[1])
            is_second = reaches(self.logits, "logits", self.threshold)
            self.logits = moved(self.logits, self.threshold, is_second)
            self.head = moved_head(self.head, self.threshold)
            vars(self).pop("predictions", None)  # matching the classes may have read them

    def __len__(self) -> int:
        return len(self.logits)

    def __repr__(self) -> str:
        width = "no" if self.features is None else self.features.shape[1]
        return f"Embedding({len(self)} samples, {width} features, {len(self.class_names)} classes)"

    @property
    def indices(self) -> Array:
        """The numbers by which tables and reports identify the samples."""
        return self.ids.index

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each sample, with its label, its prediction and any file."""
        names = np.array(self.class_names, dtype=object)
        columns = {"index": self.indices, "label": names[self.labels]}
        columns["prediction"] = names[self.predictions]
        return pd.DataFrame(columns if self.ids.file is None else columns | {"file": self.ids.file})

    def _matching(self, samples: Samples) -> Matching:
        options = by_place(samples, self.logits.shape[1])
        if options[0].by != "order":
            return options[0]
        answers = np.searchsorted(samples.label_set, samples.labels), self.predictions
        found = order.chosen("the model", options, *answers)
        order.check_order("the model", found, *answers)
        return found

    def _checked(self, head: Head | None) -> Head | None:
        if head is None or self.features is None:
            return None
        with explained("the head does not take these features", "pass the model's final layer"):
            logits = to_numpy(head(self.features[:8]))
        if not same_gaps(logits, self.logits[:8], "probabilities", COARSE_ROUNDING):
            raise BoundaryLensError(
                "head(features) does not reproduce the logits; pass the layer that made them"
            )
        return head

    @cached_property
    def predictions(self) -> Array:
        """The predicted class index of each sample."""
        # In parts, because argmax copies the whole of a read-only array.
        return np.concatenate([self.logits[r].argmax(axis=1) for r in row_batches(self.logits)])

    @property
    def outputs(self) -> int:
        """The number of the model's own classes, which come before any that only the data has."""
        return len(self.class_names) - (len(self.binding.lacking) if self.binding else 0)

    @property
    def own_logits(self) -> Array:
        """The model's logits as they were before any threshold shifted them."""
        return own_logits(self.logits, self.threshold)

    @property
    def probabilities(self) -> Array:
        """The model's own probabilities, shaped (N, classes), whatever its threshold."""
        if not self.has_scores:
            raise BoundaryLensError("the model gives only labels; use `predictions` for those")
        return own_probabilities(self.logits, self.threshold)

    @property
    def accuracy(self) -> float:
        """The share of the samples whose prediction is their label."""
        return float(np.mean(self.predictions == self.labels))

    @cached_property
    def counts(self) -> Array:
        """The number of samples in each class."""
        return np.bincount(self.labels, minlength=len(self.class_names))

    @cached_property
    def _members(self) -> list[Array]:
        return np.split(np.argsort(self.labels, kind="stable"), np.cumsum(self.counts)[:-1])

    def rows(self, classes: Sequence[int]) -> Array:
        """Return the positions of some classes' samples, class by class.

        Args:
            classes: The class indices.
        """
        return np.concatenate([self._members[index] for index in classes])

    def resolve(self, *references: ClassRef) -> tuple[int, ...]:
        """Return the indices of some classes, which must differ and must each have samples.

        Args:
            *references: The classes, as names or indices.
        """
        classes = tuple(class_index(reference, self.class_names) for reference in references)
        for index in classes:
            name = self.class_names[index]
            if classes.count(index) > 1:
                raise BoundaryLensError(f"the class {name!r} is named twice; name different ones")
            if not self.counts[index]:
                raise BoundaryLensError(f"the class {name!r} has no samples; name one that has")
        return classes

    def require_features(self) -> Array:
        """Return the features, or raise an error that says why there are none."""
        if self.features is None:
            raise BoundaryLensError(
                f"this view needs the model's embedding, but {self.no_features}; "
                "feature maps, data maps, planes and the decision space work without one"
            )
        return self.features

    @cached_property
    def head_weight(self) -> Array | None:
        """A linear head's weight: the known one, or the one that least squares finds exact."""
        if self.head is not None or self.features is None or not self.has_scores:
            return self.head.weight if isinstance(self.head, LinearHead) else None
        width = self.features.shape[1]
        if len(self) < width + 8:  # so few samples would fit any logits
            return None
        rows = np.linspace(0, len(self) - 1, min(len(self), 4 * width + 1000)).astype(int)
        features, logits = (each[rows].astype(np.float64) for each in (self.features, self.logits))
        features -= features.mean(axis=0)
        logits -= logits.mean(axis=1, keepdims=True)  # log-probabilities differ by such a shift
        logits -= logits.mean(axis=0)
        gram = features.T @ features
        gram.flat[:: width + 1] += 1e-12 * gram.trace() or 1  # dead features make it singular
        weight = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), features.T @ logits)
        exact = np.std(features @ weight - logits) <= 1e-2 * np.std(logits)
        return weight.T if exact else None

    @cached_property
    def moments(self) -> ClassMoments:
        return ClassMoments(self.require_features(), self._members)


def _rows(values: Any, what: str) -> Array:
    array = to_numpy(values)
    if array.dtype.kind not in "fiub" or array.ndim == 0 or not array.size:
        raise BoundaryLensError(f"the {what} must be numbers, with one row for each sample")
    array = array.reshape(len(array), -1)
    array = array if array.dtype in (np.float32, np.float64) else as_float32(array)
    check_finite(array, f"the {what}")
    return array


def _as_head(head: Any) -> Head | None:
    if head is None or isinstance(head, LinearHead):
        return head
    if hasattr(head, "weight"):
        head = head.weight, head.bias
    if isinstance(head, tuple | list):
        return LinearHead.of(to_numpy(head[0]), None if head[1] is None else to_numpy(head[1]))
    return head if callable(head) else LinearHead.of(to_numpy(head))


@recomputed
def embed(model: Classifier, samples: Samples, *, labeled: bool = True) -> Embedding:
    """Run the samples through the model, a chunk at a time. Unless `labeled`, all count as 0."""
    model = model.bind(samples, labelled=labeled)
    if labeled:
        samples = model.match(samples)
    else:
        samples = model.view(samples).relabeled(0 * samples.label_set, model.names())
    with closing(answers_of(model, samples, features=True)) as parts:
        return assembled(model, samples, parts)


def assembled(model: Classifier, samples: Samples, parts: Iterable[Part]) -> Embedding:
    """From the rows, features and scores of each part of the matched samples."""
    count, names = len(samples), samples.class_names or ()
    features: Array | None = None
    logits = zeros_beside(samples.inputs, (count, len(names)), np.float32)
    for rows, part, scores in parts:
        if part is not None:
            if features is None:
                features = zeros_beside(samples.inputs, (count, part.shape[1]), part.dtype)
            features[rows] = part
        if scores.ndim == 1:  # a model that gives labels may name a class not seen yet
            if scores.max() >= len(names):
                logits = np.pad(logits, ((0, 0), (0, scores.max() + 1 - len(names))))
                names = (*names, *model.names()[len(names) : logits.shape[1]])
            logits[np.r_[rows], scores] = 1
        else:
            logits[rows] = with_lacking(scores, len(names) - scores.shape[1])
    if len(names) == 1:  # all that it gave is one label, and a lone column would be a logit
        logits, names = np.pad(logits, ((0, 0), (0, 1))), (*names, f"not {names[0]}")
    embedding = Embedding(
        features, logits, samples.labels, names, half_precision=model.half_precision
    )
    embedding.head, embedding.ids = model.head, samples.ids  # the model has checked its head
    embedding.has_scores, embedding.engine = model.output != "labels", model.engine
    embedding.binding, embedding.threshold = model.binding, model.threshold
    embedding.no_features = f"{model.name} has none: {model.no_embedding}"
    return embedding
