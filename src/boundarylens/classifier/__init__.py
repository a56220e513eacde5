"""What the measures need from a model, whichever framework it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.classifier.blends import blended_rows, has_held_cells, mixture
from boundarylens.classifier.heads import Head
from boundarylens.classifier.outputs import OUTPUTS, as_logits, checked, output_kind, same_gaps
from boundarylens.data.arrays import Array, batches
from boundarylens.data.classes import numbered
from boundarylens.data.labels import Names
from boundarylens.data.matching import LabelReader, match_classes
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, models_code, unknown, warn
from boundarylens.locks import held

_PROBE_SIZE = 8
RANDOM_ANSWERS = (
    "answers differently for the same input, so every number here includes that noise; "
    "switch off its dropout or random augmentation"
)


class Classifier(ABC):
    """A model behind one small interface: a batch goes in, and class scores come out.

    `load_model` makes one from anything it accepts. An adapter implements `_forward`, and may add
    three capabilities: `_features`, `_blends` and `_gradients`. Threads take turns with it.
    """

    batch_size = 256
    device = "cpu"
    engine = "original"  # or "fused", while a faster copy answers for the model
    half_precision = takes_tokens = single_output = False
    multiplications = 0.0  # for one input, where the adapter can tell
    is_random: bool | None = None  # known once it has been asked twice
    head: Head | None = None
    class_aliases: Names | None = None
    fitted_columns: Names | None = None  # for a model that recorded the names of its columns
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
        self._is_active, self._is_guess, self._labels = False, False, LabelReader()

    def __repr__(self) -> str:
        return f"<Classifier {self.name!r} on {self.device}>"

    def scores(self, batch: Array) -> Array:
        """Logits, shaped (N, classes), or class indices, (N,), if the model gives only labels."""
        with self.active(batch, len(batch)):
            return self._as_scores(self._outputs(batch), len(batch))

    def features(self, batch: Array) -> tuple[Array | None, Array]:
        """The embedding, or None if the model has none, and the scores."""
        with self.active(batch, len(batch)):
            if self.no_embedding:
                return None, self.scores(batch)
            features, outputs = self._features(batch)
            return features, self._as_scores(outputs, len(batch))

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
        with self.active(anchors[0], len(groups)):
            if not has_held_cells(anchors):
                return self._as_scores(self._blends(anchors, groups, weights), len(groups))
            parts = batches(len(groups), self.batch_size)
            rows = (blended_rows(anchors, groups[part], weights[part]) for part in parts)
            return self._as_scores(np.concatenate([self._outputs(r) for r in rows]), len(groups))

    def gradients(self, batch: Array, pairs: Array) -> tuple[Array, Array] | None:
        """The scores, and for each input the gradient of `scores[b] - scores[a]`, where (a, b) is
        its row of `pairs`. A model that has no gradients gives None."""
        with self.active(batch):
            found = self._gradients(batch, pairs)
            return found and (self._as_scores(found[0], len(batch)), found[1])

    @contextmanager
    def active(self, example: Array, queries: int = 0) -> Iterator[None]:
        """Hold the model ready for about `queries` inputs like `example`, then restore it."""
        with held(self):
            if self._is_active:
                yield
                return
            self._is_active = True
            try:
                with self._activate(example[:_PROBE_SIZE], queries):
                    self._ensure_probed(example[:_PROBE_SIZE])
                    yield
            finally:
                self._is_active = False

    def meet(self, samples: Samples) -> None:
        """Try the model on a few of the samples, after which its outputs and head are known."""
        samples = self.complete(samples)
        with held(self), self._blaming_gaps(samples) as gap:
            self._note_data(samples)
            with self.active(samples.take(np.linspace(0, len(samples) - 1, _PROBE_SIZE))):
                if gap is not None:
                    self.scores(samples.take([gap]))

    def complete(self, samples: Samples) -> Samples:
        """The samples with each column that was set aside, such as `id`, if the model names it."""
        return samples.with_columns(self.fitted_columns or ())

    def column_use(self, count: int) -> tuple[Array, Array]:
        """Which of the `count` columns of the table that it last met the model reads, and which
        it is known to read as categories."""
        return np.ones(count, bool), np.zeros(count, bool)

    def match(self, samples: Samples) -> Samples:
        """The samples with labels that are this model's output indices, and all its names."""
        samples = self.complete(samples)
        self.meet(samples)
        names, open_ended = self.class_names, self.output == "labels"
        return match_classes(samples, self.class_count or 0, names, self.class_aliases, open_ended)

    def with_weights(self, file: Path) -> "Classifier":
        """The same architecture and preprocessing with other weights."""
        raise BoundaryLensError(f"{self.name} is not a torch module, so it takes no weights")

    def names(self) -> Names:
        return self.class_names or numbered(self.class_count or 0)

    @abstractmethod
    def _forward(self, batch: Array) -> Array:
        """The model's own output for a batch of inputs in data space."""

    def _outputs(self, inputs: Array) -> Array:
        return self._in_batches(self._forward, inputs)

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        """The head's input and the model's own output. Called only if `no_embedding` is None."""
        raise NotImplementedError

    def _blends(self, anchors: Array, groups: Array, weights: Array) -> Array:
        flat, outputs = anchors.reshape(-1, anchors[0, 0].size), []
        for rows in batches(len(groups), self.batch_size):
            used, mix = mixture(groups[rows], weights[rows].astype(flat.dtype))
            outputs.append(self._outputs((mix @ flat[used]).reshape(-1, *anchors.shape[2:])))
        return np.concatenate(outputs)

    def _gradients(self, inputs: Array, pairs: Array) -> tuple[Array, Array] | None:
        return None

    def _probe(self, batch: Array) -> None:
        """Learn what a first batch shows: the kind of output, and in adapters the head."""
        self._as_scores(self._outputs(batch))

    def _activate(self, example: Array, queries: int) -> AbstractContextManager[Any]:
        """Whatever must hold while the model is being queried."""
        return nullcontext()

    def _note_data(self, samples: Samples) -> None:
        if samples.class_names != self._labels.data_names and self.output in (None, "labels"):
            self._labels, self._probed = LabelReader(samples.class_names), None

    @contextmanager
    def _blaming_gaps(self, samples: Samples) -> Iterator[int | None]:
        """Gives the first row with a missing value, and names it if the model fails on gaps."""
        gaps = samples.inputs != samples.inputs if samples.quantities is not None else False
        if not np.any(gaps):
            yield None
            return
        row, column = np.argwhere(gaps)[0].tolist()
        try:
            yield row
        except BoundaryLensError as error:
            if "nan" not in str(error).lower():
                raise
            where = f"sample {samples.rows[row]}" if samples.files is None else samples.files[row]
            raise BoundaryLensError(
                f"{self.name} does not accept missing values (NaN), and the data has some, first "
                f"at {where}, column {samples.column_names()[column]!r}; fill them in as you did "
                "for training, or drop those rows"
            ) from error

    def _ensure_probed(self, example: Array) -> None:
        if self._probed != example.shape[1:]:
            self._probe(example)
            self._probed = example.shape[1:]
            if self.is_random is None:
                self._check_repeatable(example)

    def _check_repeatable(self, example: Array) -> None:
        first, second = (
            self._as_scores(self._in_batches(self._forward, example)) for _ in range(2)
        )
        same = np.array_equal(first, second) or (
            first.ndim == 2 and same_gaps(first, second, self.output)
        )
        self.is_random = not same
        if self.is_random:
            warn(f"{self.name} {RANDOM_ANSWERS}")

    def _users_code(self, shape: tuple[int, ...]) -> AbstractContextManager[None]:
        return models_code(self.name, shape)

    def _in_batches(self, call: Callable[[Array], Array], inputs: Array) -> Array:
        parts = [inputs[rows] for rows in batches(len(inputs), self.batch_size)]
        with self._users_code(inputs.shape[1:]):
            return np.concatenate([call(part) for part in parts])

    def _as_scores(self, raw: Array, count: int | None = None) -> Array:
        raw = checked(raw, self.name, self.output, count)
        if self.output is None:
            self.output, self._is_guess = output_kind(raw), True
        elif self._is_guess and self.output == "probabilities" and output_kind(raw) != self.output:
            raise BoundaryLensError(
                f"the first outputs of {self.name} looked like probabilities, but later ones do "
                "not; pass --output logits or --output labels (output=)"
            )
        if self.output == "labels":
            return self._label_indices(raw)
        logits = as_logits(raw, self.name, self.output)
        self.single_output, self.class_count = raw[0].size == 1, logits.shape[1]
        return logits

    def _label_indices(self, labels: Array) -> Array:
        indices, self.class_names, count = self._labels.read(labels, self.class_names)
        self.class_count = max(self.class_count or 0, count) or None
        return indices
