"""What the measures need from a model, whichever framework it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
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
from boundarylens.progress import note_queries

_PROBE_SIZE = 8
RANDOM_ANSWERS = (
    "answers differently for the same input, so every number here includes that noise; "
    "switch off its dropout or random augmentation"
)


class Classifier(ABC):
    """A model from any framework, behind one interface: a batch goes in, and scores come out.

    `load_model` makes one. Keep it if you use the model more than once, since it remembers what it
    has learnt about the model and any faster copy of it. Threads take turns with it.

    To support another framework, subclass it and implement `_forward`. A subclass may add
    `_features`, `_blends` and `_gradients`.

    Args:
        name: The model's name in results and figures.
        output: Whether the model gives "logits", "probabilities" or "labels". By default that is
            read from a first batch.
        class_names: The name of each of the model's outputs.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> classifier = bl.load_model(model)
        >>> classifier.scores(x[[0, 50, 100]]).argmax(axis=1).tolist()
        [0, 1, 2]
    """

    batch_size = 256
    device = "cpu"
    engine = "original"  # or "fused", while a faster copy answers for the model
    half_precision = takes_tokens = single_output = False
    multiplications = 0.0  # for one input, where the adapter can tell
    is_random: bool | None = None  # known once it has been asked twice
    head: Head | None = None
    cache: Path | None = None  # where its answers for samples are kept between calls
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
        """Return the logits, shaped (N, classes), or N class indices if it gives only labels.

        Args:
            batch: A batch of inputs, as `Samples.take` gives them.
        """
        with self.active(batch, len(batch)):
            return self._as_scores(self._outputs(batch), len(batch))

    def features(self, batch: Array) -> tuple[Array | None, Array]:
        """Return the features, or None if the model has no embedding, and the scores.

        Args:
            batch: A batch of inputs, as `Samples.take` gives them.
        """
        with self.active(batch, len(batch)):
            if self.no_embedding:
                return None, self.scores(batch)
            features, outputs = self._features(batch)
            return features, self._as_scores(outputs, len(batch))

    def blend_scores(self, anchors: Array, groups: Array, weights: Array) -> Array:
        """Return the scores of the points `weights[i] @ anchors[groups[i]]`, a batch at a time.

        Args:
            anchors: The inputs to blend, shaped (groups, anchors in a group, *input shape).
            groups: The group of each point, in ascending order.
            weights: Each point's weights for its group's anchors. A row sums to one, so that affine
                preprocessing can be applied to the anchors alone.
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
        """Return the scores and each input's gradient, or None if the model has no gradients.

        Args:
            batch: A batch of inputs, as `Samples.take` gives them.
            pairs: Two class indices (a, b) for each input. The gradient is that of
                `scores[b] - scores[a]`.
        """
        with self.active(batch):
            note_queries(len(batch))
            found = self._gradients(batch, pairs)
            return found and (self._as_scores(found[0], len(batch)), found[1])

    @contextmanager
    def active(self, example: Array, queries: int = 0) -> Iterator[None]:
        """Hold the model ready inside a `with` block, and restore its state afterwards.

        Args:
            example: A batch like those that will follow.
            queries: About how many inputs will follow, which decides whether a faster copy is worth
                making.
        """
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
        """Try the model on a few samples, after which its kind of output and its head are known.

        Args:
            samples: The `Samples` to try it on.
        """
        samples = self.complete(samples)
        with held(self), self._blaming_gaps(samples) as gap:
            self._note_data(samples)
            with self.active(samples.take(np.linspace(0, len(samples) - 1, _PROBE_SIZE))):
                if gap is not None:
                    self.scores(samples.take([gap]))

    def complete(self, samples: Samples) -> Samples:
        """Return the samples with any set-aside column, such as `id`, that the model names.

        Args:
            samples: The `Samples` of a table.
        """
        return samples.with_columns(self.fitted_columns or ())

    def column_use(self, count: int) -> tuple[Array, Array]:
        """Say which columns the model reads, and which it is known to read as categories.

        Args:
            count: The number of columns in the table that the model last met.

        Returns:
            Two boolean arrays with an entry for each column.
        """
        return np.ones(count, bool), np.zeros(count, bool)

    def match(self, samples: Samples) -> Samples:
        """Return the samples with this model's output indices as labels, and all its class names.

        Args:
            samples: The `Samples` to renumber.
        """
        samples = self.complete(samples)
        self.meet(samples)
        names, open_ended = self.class_names, self.output == "labels"
        return match_classes(samples, self.class_count or 0, names, self.class_aliases, open_ended)

    def with_weights(self, file: Path) -> "Classifier":
        """Return a Classifier with the same architecture and preprocessing, and other weights.

        Args:
            file: The file of weights. Only a torch module takes one.
        """
        raise BoundaryLensError(f"{self.name} is not a torch module, so it takes no weights")

    def _content(self) -> Iterable[Any] | None:
        """Buffers that together decide its answers, for a cache's key, or None if not known."""
        return None

    def names(self) -> Names:
        """Return the name of each output, which is its number if the model has no names."""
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
        found = []
        for rows in batches(len(inputs), self.batch_size):
            note_queries(rows.stop - rows.start)
            with self._users_code(inputs.shape[1:]):
                found.append(call(inputs[rows]))
        with self._users_code(inputs.shape[1:]):
            return np.concatenate(found)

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
