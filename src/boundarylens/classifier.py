"""What the measures need from a model, whichever framework it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.classes import find_name, name_index, numbered
from boundarylens.data.arrays import Array
from boundarylens.data.labels import Names, plain_labels
from boundarylens.data.matching import match_classes
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, NotFinite, explained, unknown
from boundarylens.limits import MAX_CLASSES

OUTPUTS = ("logits", "probabilities", "labels")
_PROBE_SIZE = 8
_SMALLEST_PROBABILITY = 1e-38


@dataclass(frozen=True, eq=False)
class LinearHead:
    """The final layer: logits = features @ weight.T + bias."""

    weight: Array
    bias: Array

    @classmethod
    def of(cls, weight: Array, bias: Array | None = None) -> "LinearHead":
        """A head with a row for each class; a single logit z stands for the pair (0, z)."""
        weight = np.atleast_2d(np.array(weight, dtype=np.float64))
        bias = np.zeros(len(weight)) if bias is None else np.array(bias, np.float64).reshape(-1)
        if len(weight) == 1:
            weight, bias = np.vstack([np.zeros_like(weight), weight]), np.append(0.0, bias)
        return cls(weight, bias)

    def __call__(self, features: Array) -> Array:
        return features @ self.weight.T + self.bias


Head = Callable[[Array], Array]


def reproduces(candidate: Array, scores: Array, tolerance: float = 1e-3) -> bool:
    """Whether two sets of logits differ by no more than a shift for each sample."""
    if candidate.shape != scores.shape:
        return False
    top = scores.argmax(axis=1)[:, None]
    ours, theirs = (each - np.take_along_axis(each, top, axis=1) for each in (candidate, scores))
    # A softmax output has lost the logits far below the top one.
    ours, theirs = np.maximum(ours, -12), np.maximum(theirs, -12)
    return bool(np.abs(ours - theirs).max() <= tolerance * max(np.abs(scores).max(), 1e-3))


def rough_multiplications(weights: float, batch: Array) -> float:
    """For a model whose layers cannot be watched: vision networks use a weight once for every
    few hundred pixels."""
    return weights * max(1.0, float(np.prod(batch.shape[2:])) / 300)


def predictions(scores: Array) -> Array:
    """Class indices from `Classifier.scores`."""
    return scores if scores.ndim == 1 else scores.argmax(axis=1)


class Classifier(ABC):
    """A model behind one small interface. `load_model` makes one from anything it accepts.

    An adapter implements `_forward`. It may add `_probe` and `_features` for the embedding
    view, and `_forward_blends` to build points between anchors on its own device.
    """

    batch_size = 256
    device = "cpu"
    half_precision = False
    takes_tokens = False
    single_output = False
    multiplications = 0.0  # for one input, where the adapter can tell
    head: Head | None = None
    class_aliases: Names | None = None
    origin: tuple[Any, Any] | None = None  # the run and checkpoint that it was loaded from
    no_embedding: str | None = "it does not expose the input of a final linear layer"

    def __init__(
        self, name: str, *, output: str | None = None, class_names: Names | None = None
    ) -> None:
        if output is not None and output not in OUTPUTS:
            raise unknown("output", output, OUTPUTS)
        self.name, self.output, self.class_names = name, output, class_names
        self.class_count: int | None = len(class_names) if class_names else None
        self._probed: object = None
        self._depth = 0
        self._data_names: Names | None = None
        self._gives_indices = False

    def __repr__(self) -> str:
        return f"<Classifier {self.name!r} on {self.device}>"

    @abstractmethod
    def _forward(self, batch: Array) -> Array:
        """The model's own output for inputs in data space."""

    def _probe(self, batch: Array) -> None:
        """Learn what a first batch shows: the kind of output, and in adapters the head."""
        self._as_scores(self._forward(batch))

    def _features(self, batch: Array) -> tuple[Array, Array]:
        """The head's input and the model's own output. Called only if `no_embedding` is None."""
        raise NotImplementedError

    def _forward_blends(self, anchors: Array, groups: Array, weights: Array) -> Array:
        flat = anchors.reshape(-1, anchors[0, 0].size)
        outputs = []
        for rows, mixture in blend_batches(groups, weights.astype(flat.dtype), self.batch_size):
            outputs.append(self._forward((mixture @ flat[rows]).reshape(-1, *anchors.shape[2:])))
        return np.concatenate(outputs)

    def _map(self, work: Callable[[Any], Any], batches: Iterable[Any]) -> list[Any]:
        return [work(batch) for batch in batches]

    def _listening(self) -> AbstractContextManager[Any]:
        """Whatever `_features` needs around its calls."""
        return nullcontext()

    def _activate(self, example: Array, queries: int) -> AbstractContextManager[Any]:
        """Whatever must hold while the model is being queried."""
        return nullcontext()

    @contextmanager
    def active(self, example: Array, queries: int = 0) -> Iterator[None]:
        """Hold the model ready for about `queries` inputs like `example`, then restore it."""
        if self._depth:
            yield
            return
        example = example[:_PROBE_SIZE]
        self._depth += 1
        try:
            with self._activate(example, queries):
                self._ensure_probed(example)
                yield
        finally:
            self._depth -= 1

    def _ensure_probed(self, example: Array) -> None:
        if self._probed != example.shape[1:]:
            with self._explained(example.shape[1:]):
                self._probe(example)
            self._probed = example.shape[1:]

    def _explained(self, shape: tuple[int, ...]) -> AbstractContextManager[None]:
        return explained(
            f"{self.name} failed on inputs of shape {shape}",
            "check that the data has the shape that the model takes, or pass a transform",
        )

    def scores(self, batch: Array) -> Array:
        """Logits, shaped (N, classes), or class indices, (N,), if the model gives only labels."""
        with self.active(batch, len(batch)), self._explained(batch.shape[1:]):
            parts = self._map(self._forward, self._split(batch))
            return self._as_scores(np.concatenate(parts), len(batch))

    def features(self, batch: Array) -> tuple[Array | None, Array]:
        """The embedding, or None if the model has none, and the scores."""
        with self.active(batch, len(batch)), self._explained(batch.shape[1:]):
            if self.no_embedding:
                return None, self.scores(batch)
            with self._listening():
                features, outputs = zip(*self._map(self._features, self._split(batch)))
            return np.concatenate(features), self._as_scores(np.concatenate(outputs), len(batch))

    def blend_scores(self, anchors: Array, groups: Array, weights: Array) -> Array:
        """Scores of the points `weights[i] @ anchors[groups[i]]`, built a batch at a time.

        `anchors` is (groups, anchors in a group, *input shape), `groups` ascends, and each row
        of `weights` sums to one, so that affine preprocessing can be applied to anchors alone.
        """
        if self.takes_tokens:
            raise BoundaryLensError(
                f"{self.name} reads token ids, and a blend of token ids is not a text, so no "
                "plane or ray passes through them; use the embedding view (pair maps) instead"
            )
        with self.active(anchors[0], len(groups)), self._explained(anchors.shape[2:]):
            return self._as_scores(self._forward_blends(anchors, groups, weights), len(groups))

    def meet(self, samples: Samples) -> None:
        """Try the model on a few of the samples, after which its outputs and head are known."""
        self._note_data(samples)
        with self.active(samples.take(np.linspace(0, len(samples) - 1, _PROBE_SIZE))):
            pass

    def match(self, samples: Samples) -> Samples:
        """The samples with labels that are this model's output indices, and all its names."""
        self.meet(samples)
        count = self.class_count or 0
        if self.output == "labels" and not self.class_names:
            count = max(count, len(samples.class_names or ()), int(samples.label_set[-1]) + 1)
        return match_classes(samples, count, self.class_names, self.class_aliases)

    def _note_data(self, samples: Samples) -> None:
        """Take note of the data that is about to be used."""
        if samples.class_names != self._data_names and self.output in (None, "labels"):
            self._data_names, self._gives_indices, self._probed = samples.class_names, False, None

    def with_weights(self, file: Path) -> "Classifier":
        """The same architecture and preprocessing with other weights."""
        raise BoundaryLensError(f"{self.name} is not a torch module, so it takes no weights")

    def names(self) -> Names:
        return self.class_names or numbered(self.class_count or 0)

    def _split(self, batch: Array) -> Iterator[Array]:
        return (batch[n : n + self.batch_size] for n in range(0, len(batch), self.batch_size))

    def _as_scores(self, raw: Array, count: int | None = None) -> Array:
        raw = raw.reshape(raw.shape[:2]) if raw.ndim > 2 and raw[0, 0].size == 1 else raw
        if raw.ndim not in (1, 2) or count not in (None, len(raw)):
            raise BoundaryLensError(
                f"{self.name} returned shape {raw.shape}; a classifier returns one row of class "
                "scores, or one label, for each input"
            )
        if raw.dtype.kind == "f" and not np.isfinite(raw).all():
            raise NotFinite(
                f"{self.name} returned NaN or infinite values; check its weights and preprocessing"
            )
        self.output = self.output or _output_kind(raw)
        if self.output == "labels":
            if raw.dtype.kind == "f" and (raw != np.round(raw)).any():
                raise BoundaryLensError(
                    f"{self.name} was taken to give labels, but returned fractions; "
                    "pass output='logits' or output='probabilities'"
                )
            return self._label_indices(plain_labels(raw))
        values = raw.reshape(len(raw), -1)
        self.single_output = values.shape[1] == 1
        if self.output == "probabilities":
            values = self._log_probabilities(values.astype(np.float64))
        elif values.shape[1] == 1:
            values = np.hstack([np.zeros_like(values), values])
        self.class_count = values.shape[1]
        return values.astype(np.float32, copy=False)

    def _log_probabilities(self, values: Array) -> Array:
        if values.min() < -1e-3 or values.max() > 1 + 1e-3:
            raise BoundaryLensError(
                f"{self.name} returned values outside 0 to 1, which are not probabilities; "
                "pass output='logits'"
            )
        values = np.hstack([1 - values, values]) if values.shape[1] == 1 else values
        logs = np.log(np.maximum(values, _SMALLEST_PROBABILITY))
        # Centring undoes the softmax's normaliser, which bends at every boundary.
        return logs - logs.mean(axis=1, keepdims=True)

    def _label_indices(self, labels: Array) -> Array:
        distinct, positions = np.unique(labels, return_inverse=True)
        names = self.class_names or self._data_names or ()
        index = name_index(names)
        found = [find_name(str(label), index) for label in distinct]
        if None not in found and not self._gives_indices:
            return np.array(found, dtype=np.int64)[positions]
        if labels.dtype.kind == "i" and distinct[0] >= 0 and distinct[-1] < MAX_CLASSES:
            self.class_count = max(self.class_count or 0, int(distinct[-1]) + 1)
            self._gives_indices = True  # also in a batch whose numbers could all be names
            return labels
        # A class that the data does not name gets the next free index.
        new = (str(label) for label, match in zip(distinct, found) if match is None)
        self.class_names = (*names, *new)
        self.class_count = len(self.class_names)
        return self._label_indices(labels)


def _output_kind(raw: Array) -> str:
    one_column = raw.ndim == 1 or raw.shape[1] == 1
    if raw.dtype.kind != "f" and one_column:
        return "labels"
    in_unit_range = raw.min() >= 0 and raw.max() <= 1 + 1e-6
    if in_unit_range and (one_column or np.allclose(raw.sum(axis=1), 1, atol=0.02)):
        return "probabilities"
    return "labels" if one_column and (raw == np.round(raw)).all() else "logits"


def blend_batches(groups: Array, weights: Array, size: int) -> Iterator[tuple[slice, Array]]:
    """For each batch of blends: the rows of the stacked anchors it uses, and their mixture."""
    width = weights.shape[1]
    for start in range(0, len(groups), size):
        local = groups[start : start + size] - groups[start]
        mixture = np.zeros((len(local), local[-1] + 1, width), dtype=weights.dtype)
        mixture[np.arange(len(local)), local] = weights[start : start + size]
        first = groups[start] * width
        yield slice(first, first + mixture[0].size), mixture.reshape(len(local), -1)
