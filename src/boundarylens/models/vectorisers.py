"""An estimator of texts, with other vectors in place of those that its vectoriser makes."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from boundarylens.classifier.text_space import TextSpace
from boundarylens.data.arrays import Array, batches
from boundarylens.errors import BoundaryLensError
from boundarylens.models.estimator_structure import is_a, members, steps

_POINTS_AT_ONCE = 2048


def _are_numbers(rows: Any) -> bool:
    return sparse.issparse(rows) or np.asarray(rows).dtype.kind in "fiub"


class _Vectoriser:
    """The steps from texts to numbers. In `twins`, they give `blend` whatever they are given."""

    blend: Any = None

    def __init__(self, chain: Sequence[Any], rest: Sequence[Any]) -> None:
        self.chain, self.twins = chain, {id(step): step for step in rest}
        for step in chain:
            self.twins[id(step)] = twin = copy.copy(step)
            twin.transform = (lambda _: self.blend) if step is chain[-1] else (lambda rows: rows)

    def __call__(self, rows: Any, end: int | None = None) -> Any:
        for step in self.chain[:end]:
            rows = step.transform(rows)
        return rows


def _vectorisers(estimator: Any, rows: Any, before: Sequence[Any] = ()) -> Iterator[_Vectoriser]:
    """A wrapper around whole pipelines, such as a calibrated one, has one for each."""
    *transformers, last = steps(estimator)
    for end, step in enumerate(transformers, 1):
        rows = step.transform(rows)
        # Weighing counts by their logarithm or their norm is still part of the vectoriser.
        if _are_numbers(rows) and not any(is_a(s, "TfidfTransformer") for s in transformers[end:]):
            yield _Vectoriser([*before, *transformers[:end]], [*transformers[end:], last])
            return
    calibrated = [each.estimator for each in getattr(last, "calibrated_classifiers_", ())]
    for member in calibrated or members(last):
        yield from _vectorisers(member, rows, [*before, *transformers])


def _word_counters(step: Any) -> Iterator[Any]:
    if hasattr(step, "build_analyzer"):
        yield step
    for _, part, *_ in getattr(step, "transformers_", getattr(step, "transformer_list", ())):
        for inner in steps(part):
            yield from _word_counters(inner)


def _cut(counter: Any, text: str) -> tuple[Any, ...]:
    """The tokens from which it makes its terms, whichever n-grams and stop words it has."""
    if callable(counter.analyzer):
        return tuple(counter.analyzer(text))
    text = counter.build_preprocessor()(text)
    return tuple(counter.build_tokenizer()(text) if counter.analyzer == "word" else text)


class VectorisedTexts(TextSpace):
    """A copy of the estimator answers, in which the vectorisers hand on the blends.

    `table` turns texts into the estimator's input, and `answer(estimator, texts, rows)` gives the
    output. `rows` stands in for the table where the user's transform is the vectoriser.
    """

    description = "the vectors that the model's vectoriser makes of the three texts"

    def __init__(
        self,
        estimator: Any,
        example: Array,
        table: Callable[[Array], Any],
        answer: Callable[[Any, Array, Any], Array],
    ) -> None:
        self._table, self._answer, self._clips = table, answer, False
        rows = table(example[:1])
        self._is_outside = _are_numbers(rows)
        outside = [_Vectoriser([], [estimator])]
        self.vectorisers = outside if self._is_outside else list(_vectorisers(estimator, rows))
        twins = {key: twin for each in self.vectorisers for key, twin in each.twins.items()}
        self._twin = copy.deepcopy(estimator, twins) if twins else estimator

    def blends(self, anchors: Array, groups: Array, weights: Array) -> Array:
        outputs, size = [], anchors.shape[1]
        for rows in batches(len(groups), _POINTS_AT_ONCE):
            used, local = np.unique(groups[rows], return_inverse=True)
            columns = size * local[:, None] + np.arange(size)
            ends = np.arange(0, columns.size + 1, size)
            mix = sparse.csr_matrix((weights[rows].ravel(), columns.ravel(), ends))
            table = self._table(anchors[used].ravel())
            for each in self.vectorisers:
                vectors = each(table)
                each.blend = mix @ (vectors if sparse.issparse(vectors) else np.asarray(vectors))
                if sparse.issparse(vectors):  # trees and SVMs read the indices themselves
                    each.blend.sort_indices()
            outputs.append(self._asked(anchors[groups[rows], weights[rows].argmax(axis=1)]))
        return np.concatenate(outputs)

    def _asked(self, nearest: Array) -> Array:
        """Outside the triangle a count can be negative, which some steps refuse."""

        def answer() -> Array:
            rows = self.vectorisers[0].blend if self._is_outside else None
            return self._answer(self._twin, nearest, rows)

        if not self._clips:
            with suppress(BoundaryLensError):
                return answer()
        self._clips = True
        for each in self.vectorisers:
            each.blend = (each.blend + abs(each.blend)) / 2
        return answer()

    def tokens(self, text: str) -> Hashable:
        table, found = self._table(np.array([text], object)), set()
        for each in self.vectorisers:
            for place, step in enumerate(each.chain):
                for counter in _word_counters(step):
                    found.add(_cut(counter, np.asarray(each(table, place), object).flat[0]))
            if not found:  # a vectoriser of the user's own shows only its vectors
                vector = sparse.csr_matrix(each(table))
                found.add((*vector.indices.tolist(), *vector.data.tolist()))
        return tuple(sorted(found, key=repr))

    def vocabulary(self) -> Sequence[str]:
        parts = (step for each in self.vectorisers for step in each.chain)
        counters = (c for step in parts for c in _word_counters(step) if c.analyzer == "word")
        terms = {term for each in counters for term in getattr(each, "vocabulary_", ())}
        return sorted(term for term in terms if term.isalpha())
