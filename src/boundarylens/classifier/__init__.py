"""What the measures need from a model, whichever framework it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from boundarylens.classifier import binding as bindings
from boundarylens.classifier.blends import blended_rows, has_held_cells, mixture
from boundarylens.classifier.given_labels import LabelReader
from boundarylens.classifier.heads import Head
from boundarylens.classifier.outputs import (
    OUTPUTS,
    are_probabilities,
    as_logits,
    checked,
    with_lacking,
)
from boundarylens.classifier.text_space import TextSpace
from boundarylens.classifier.threshold import moved, reaches
from boundarylens.data.arrays import Array, batches
from boundarylens.data.classes import numbered, padded
from boundarylens.data.labels import Names
from boundarylens.data.matching import Matching
from boundarylens.data.samples import Samples
from boundarylens.deadline import Deadline
from boundarylens.errors import BoundaryLensError, models_code, unknown
from boundarylens.locks import held
from boundarylens.results.binding import Binding
from boundarylens.results.thresholds import own_probabilities


class Classifier(ABC):
    """A model from any framework, behind one interface: a batch goes in, and scores come out.

    `load_model` makes one. Keep it if you use the model more than once, since it keeps any faster
    copy of the model. Threads take turns with it.

    To support another framework, subclass it and implement `_forward`. A subclass may add
    `_features`, `_blends` and `_gradients`.

    Args:
        name: The model's name in results and figures.
        output: Whether the model gives "logits", "probabilities" or "labels". By default that is
            read from some of the samples.
        class_names: The name of each of the model's outputs.

    Attributes:
        threshold: The probability from which a two-class model predicts its second class, or None
            if it predicts its most probable class.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> classifier = bl.load_model(model)
        >>> classifier.scores(x[[0, 50, 100]]).argmax(axis=1).tolist()
        [0, 1, 2]
        >>> classifier.probabilities(x[:1]).round(2).tolist()
        [[0.98, 0.02, 0.0]]
    """

    batch_size = 256
    _call_cost = 0  # about how many more inputs take as long as one more call, where that is many
    device = "cpu"
    cache: Path | None = None  # where its answers for samples are kept between calls
    class_aliases: Names | None = None
    fitted_columns: Names | None = None  # for a model that recorded the names of its columns
    origin: tuple[Any, Any] | None = None  # the run and checkpoint that it was loaded from
    threshold: float | None = None

    _deadline: Deadline | None = None
    _no_text_space = "it shows only its answers for whole texts"

    # `bind` settles the rest on a copy. Nothing changes it afterwards.
    binding: Binding
    half_precision = takes_tokens = False
    multiplications = 0.0  # for one input, where the adapter can tell
    head: Head | None = None
    no_embedding: str | None = "it does not expose the input of a final linear layer"
    _loaded: "Classifier | None" = None
    _matching: Matching | None = None
    _labels: LabelReader | None = None
    _forms: tuple[Hashable, Hashable]  # of the inputs and of the classes that it was bound to
    _at: Hashable  # the stamp of the weights that it was bound with
    _output_is_read = _batches_matter = _takes_frames = False
    _is_moved = False  # to its threshold, which waits until its own output has been tried
    _step = 0.0  # the spacing of a quantised output
    _scores_key: str | None = None
    _inputs_text: str | None = None

    def __init__(
        self, name: str, *, output: str | None = None, class_names: Names | None = None
    ) -> None:
        if output is not None and output not in OUTPUTS:
            raise unknown("output", output, OUTPUTS)
        self.name, self.output, self.class_names = name, output, class_names
        self.class_count: int | None = len(class_names) if class_names else None
        self._kept: dict[Hashable, Any] = {}  # what is costly to make again; its copies share it
        self._is_active = False

    def __repr__(self) -> str:
        return f"<Classifier {self.name!r} on {self.device}>"

    def __getstate__(self) -> dict[str, Any]:
        """A worker binds the model afresh, but reads its output as it is read here."""
        settled = {"output": self.output, "_scores_key": self._scores_key}
        return (
            vars(self.unbound)
            | settled
            | {"_kept": {}, "_is_active": False, "origin": None, "_deadline": None}
        )

    def _with(self, **changes: Any) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), _is_active=False, **changes)
        return copy

    @property
    def unbound(self) -> "Classifier":
        """The model as it was loaded."""
        return self._loaded or self

    @property
    def engine(self) -> str:
        """It is "fused" while a faster copy answers for the model, and otherwise "original"."""
        return "original"

    def watched_by(self, deadline: Deadline) -> "Classifier":
        """Return a copy that stops between two batches once the deadline has passed."""
        return self.unbound._with(_deadline=deadline)

    def bind(self, samples: Samples, *, labelled: bool = True) -> Self:
        """Return a copy for which the layout, the columns, the output and the classes are settled.

        What cannot be settled is refused here, before any work. The copy's `binding` says the rest.

        Args:
            samples: The `Samples` that the model is to be asked about, or another split of them.
            labelled: Whether their labels mean anything.
        """
        return bindings.bind_all([self], samples, labelled=labelled)[0]

    def scores(self, batch: Array) -> Array:
        """Return the logits, shaped (N, classes), or N class indices if it gives only labels.

        The largest is the predicted class, so a `threshold` shifts them.

        Args:
            batch: A batch of inputs, as `Samples.take` gives them.
        """
        with self.active(batch, len(batch)) as bound:
            return bound._as_scores(bound._outputs(batch), len(batch))

    def probabilities(self, batch: Array) -> Array:
        """Return the model's own probabilities, shaped (N, classes), whatever its `threshold`.

        Args:
            batch: A batch of inputs, as `Samples.take` gives them.
        """
        with self.active(batch, len(batch)) as bound:
            if bound.output == "labels":
                raise BoundaryLensError(f"{self.name} gives only labels; use scores() for those")
            return own_probabilities(bound.scores(batch), bound.threshold)

    def probability_source(self, samples: Samples) -> Literal["scores", "apart", "none"]:
        """Say whether the bound model's probabilities are the softmax of its scores.

        An estimator may compute them "apart" from its scores, or have "none" of its own.

        Args:
            samples: The `Samples` that it was bound to.
        """
        return "scores"

    def features(self, batch: Array) -> tuple[Array | None, Array]:
        """Return the features, or None if the model has no embedding, and the scores.

        Args:
            batch: A batch of inputs, as `Samples.take` gives them.
        """
        with self.active(batch, len(batch)) as bound:
            if bound.no_embedding:
                return None, bound.scores(batch)
            features, outputs = bound._features(batch)
            return features, bound._as_scores(outputs, len(batch))

    def blend_scores(self, anchors: Array, groups: Array, weights: Array) -> Array:
        """Return the scores of the points `weights[i] @ anchors[groups[i]]`, a batch at a time.

        Args:
            anchors: The inputs to blend, shaped (groups, anchors in a group, *input shape).
            groups: The group of each point, in ascending order.
            weights: Each point's weights for its group's anchors. A row sums to one, so that affine
                preprocessing can be applied to the anchors alone.
        """
        with self.active(anchors[0], len(groups)) as bound:
            if anchors.ndim == 2 and anchors.dtype == object:
                outputs = bound._blending_space(anchors[0]).blends(anchors, groups, weights)
                return bound._as_scores(outputs, len(groups))
            if bound.takes_tokens:
                raise BoundaryLensError(
                    f"{self.name} reads token ids, and a blend of token ids is not a text, so no "
                    "plane or ray passes through them; use the embedding view (pair maps) instead"
                )
            if not has_held_cells(anchors):
                return bound._as_scores(bound._blends(anchors, groups, weights), len(groups))
            parts = batches(len(groups), bound.batch_size)
            rows = (blended_rows(anchors, groups[part], weights[part]) for part in parts)
            return bound._as_scores(np.concatenate([bound._outputs(r) for r in rows]), len(groups))

    def gradients(self, batch: Array, pairs: Array) -> tuple[Array, Array] | None:
        """Return the scores and each input's gradient, or None if the model has no gradients.

        Args:
            batch: A batch of inputs, as `Samples.take` gives them.
            pairs: Two class indices (a, b) for each input. The gradient is that of
                `scores[b] - scores[a]`.
        """
        with self.active(batch) as bound:
            if bound._matching and pairs.max() >= bound._matching.outputs:
                return None
            self._note_queries(len(batch))
            found = bound._gradients(batch, pairs)
            return found and (bound._as_scores(found[0], len(batch)), found[1])

    @contextmanager
    def active(self, example: Array, queries: int = 0) -> Iterator[Self]:
        """Hold the model ready inside a `with` block, and restore its state afterwards.

        Args:
            example: A batch like those that will follow. A model that is not bound is bound to it.
            queries: About how many inputs will follow, which decides whether a faster copy is worth
                making.
        """
        with held(self.unbound):
            bound = self if self._loaded else bindings.for_batch(self, example)
            if bound._is_active:
                yield bound
                return
            bound._is_active = True
            if bound is not self:  # for the calls inside the block
                self._kept["active"] = bound
            try:
                with bound._activate(queries):
                    yield bound
            finally:
                bound._is_active = False
                self._kept.pop("active", None)
                self._kept.pop("text space", None)

    def complete(self, samples: Samples) -> Samples:
        """Return the samples with any set-aside column, such as `id`, that the model names.

        Args:
            samples: The `Samples` of a table.
        """
        return samples.with_columns(self.fitted_columns or ())

    def view(self, samples: Samples) -> Samples:
        """Return the samples as the bound model is to get them.

        A model with an image processor of its own gets what that makes of the original files.

        Args:
            samples: The `Samples` that it was bound to.
        """
        return self.complete(samples)

    def match(self, samples: Samples) -> Samples:
        """Return the `view` of the samples, with this model's output indices as their labels.

        Args:
            samples: The `Samples` to renumber.
        """
        bound = self.bind(samples)
        assert bound._matching is not None
        is_matched = bindings.is_matched(samples, bound._matching)
        return bound.view(samples if is_matched else bound._matching.relabeled(samples))

    def column_use(self, count: int) -> tuple[Array, Array]:
        """Say which columns the bound model reads, and which it is known to read as categories.

        Args:
            count: The number of columns in the table.

        Returns:
            Two boolean arrays with an entry for each column.
        """
        return np.ones(count, bool), np.zeros(count, bool)

    def with_weights(self, file: Path) -> "Classifier":
        """Return a Classifier with the same architecture and preprocessing, and other weights.

        Args:
            file: The file of weights. Only a torch module takes one.
        """
        raise BoundaryLensError(f"{self.name} is not a torch module, so it takes no weights")

    def names(self) -> Names:
        """Return the name of each output, which is its number if the model has no names."""
        met = self._labels.names if self._labels else numbered(self.class_count or 0)
        return padded(self.class_names or (), met)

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

    def _at_threshold(self, threshold: float) -> "Classifier":
        loaded = self.unbound
        origin = loaded.origin and (loaded.origin[0].at_threshold(threshold), loaded.origin[1])
        return loaded._with(name=self.name, threshold=threshold, origin=origin, _kept={})

    def _is_second(self, raw: Array, threshold: float) -> Array:
        return reaches(raw, self.output, threshold)

    def _make_text_space(self, example: Array) -> TextSpace | None:
        return None

    def _text_space(self, example: Array) -> TextSpace | None:
        """The numbers that an active model makes of texts, if it shows them."""
        if "text space" not in self._kept:
            self._kept["text space"] = self._make_text_space(example)
        return self._kept["text space"]

    def _blending_space(self, example: Array) -> TextSpace:
        if (space := self._text_space(example)) is None:
            raise BoundaryLensError(
                f"no plane passes through texts for {self.name}, since {self._no_text_space}, and "
                "nothing lies between two of those; pass the transformer or the scikit-learn "
                "pipeline itself, or use nearest_boundary (boundarylens flips)"
            )
        return space

    def _check_inputs(self, samples: Samples) -> None:
        """Refuse samples whose values the model is known not to take."""

    def _check_labels(self, samples: Samples) -> None:
        """Refuse labels that cannot be meant for this kind of model."""

    def _adapt(self, samples: Samples) -> None:
        """The first step of binding: how inputs reach the model, and where its scores are."""

    def _inspect(self, batch: Array, scores: Array) -> Array:
        """The second step: find the head. It returns the scores as they are then read."""
        return scores

    def _stamp(self) -> Hashable:
        """It changes with the weights. None means that a change would go unseen."""
        return None

    def _content(self) -> Any:
        """Everything that decides its answers, for a cache's key, or None if that is not known."""
        return None

    def _activate(self, queries: int) -> AbstractContextManager[Any]:
        """Whatever must hold while the model is being queried."""
        return nullcontext()

    def _note_queries(self, count: int) -> None:
        if self._deadline:
            self._deadline.check(count)

    def _users_code(self, shape: tuple[int, ...]) -> AbstractContextManager[None]:
        return models_code(self.name, shape)

    def _in_batches(self, call: Callable[[Array], Array], inputs: Array) -> Array:
        found = []
        for rows in batches(len(inputs), self.batch_size):
            self._note_queries(count := rows.stop - rows.start)
            with self._users_code(inputs.shape[1:]):
                part = np.asarray(call(inputs[rows]))
            # A bare squeeze() in the model drops the batch axis of a batch of one.
            found.append(part[None] if count == 1 and part.shape[:1] != (1,) else part)
        with self._users_code(inputs.shape[1:]):
            return np.concatenate(found)

    def _as_scores(self, raw: Array, count: int | None = None) -> Array:
        raw = checked(raw, self.name, self.output, count)
        if self._labels:
            return self._labels(raw)
        is_read = self._output_is_read and self.output == "probabilities"
        if is_read and not are_probabilities(raw, self._step):
            raise BoundaryLensError(
                f"the first outputs of {self.name} looked like probabilities, but later ones do "
                "not; pass --output logits or --output labels (output=)"
            )
        logits = as_logits(raw, self.name, self.output)
        if self._is_moved and self.threshold is not None:
            logits = moved(logits, self.threshold, self._is_second(raw, self.threshold))
        matching = self._matching
        return with_lacking(logits, len(matching.names) - matching.outputs if matching else 0)
