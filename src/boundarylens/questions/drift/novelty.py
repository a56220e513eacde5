"""How unlike the reference each sample is: near the boundaries, and far from its samples."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special
from scipy.spatial.distance import cdist

from boundarylens.boundaries.data_map import DataSpace
from boundarylens.data.arrays import Array, chunks
from boundarylens.data.samples import Samples
from boundarylens.data.words import words_of
from boundarylens.embedding.embedding import Embedding
from boundarylens.questions.drift.inputs import Part

_FAMILIAR = 0.99  # the quantile of the reference above which a sample counts as unfamiliar
_NEIGHBORS = 5
_SPARSE = 0.05


class Neighborhood:
    """The mean distance to the nearest known vectors. With `by_angle`, lengths do not count."""

    def __init__(self, known: Array, by_angle: bool) -> None:
        self._by_angle = by_angle
        self._is_sparse = np.count_nonzero(known) < _SPARSE * known.size
        self._centre = 0 if self._is_sparse else known.mean(axis=0)
        self._known = self._placed(known)
        self._squares = np.sum(self._known**2, axis=1)
        self._columns = sparse.csr_array(self._known.T) if self._is_sparse else self._known.T
        # A known vector's nearest is itself.
        self.of_known = self(known, skipped=1)

    def _placed(self, vectors: Array) -> Array:
        centred = (vectors - self._centre).astype(np.float32)
        if not self._by_angle:
            return centred
        return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)

    def __call__(self, vectors: Array, skipped: int = 0) -> Array:
        found, count = [], min(_NEIGHBORS, len(self._known) - 1) + skipped
        for part in chunks(len(vectors), len(self._known)):
            own = self._placed(vectors[part])
            products = (
                (sparse.csr_array(own) @ self._columns).toarray()
                if self._is_sparse
                else own @ self._columns
            )
            nearest = np.partition(self._squares - 2 * products, count - 1, axis=1)[:, :count]
            # A vector of zeros, such as a text of unknown words, is at right angles to all.
            lengths = 1 if self._by_angle else np.sum(own**2, axis=1, keepdims=True)
            found.append(np.sqrt(np.maximum(np.sort(nearest)[:, skipped:] + lengths, 0)).mean(1))
        return np.concatenate(found)


@dataclass(frozen=True, eq=False)
class Boundaries:
    """fDBD (Liu and Qin, 2024): the mean distance in the embedding to the boundaries with the other
    classes, as a share of the distance from the reference's centre."""

    gaps: Array  # between each two rows of the head's weight
    centre: Array

    @classmethod
    def of(cls, weight: Array, features: Array) -> "Boundaries":
        gaps = cdist(weight, weight)
        return cls(np.where(gaps > 0, gaps, np.inf), features.mean(axis=0))

    def __call__(self, features: Array, logits: Array) -> Array:
        behind = logits.max(axis=1, keepdims=True) - logits
        distance = np.sum(behind / self.gaps[logits.argmax(axis=1)], axis=1) / (len(self.gaps) - 1)
        return distance / np.maximum(np.linalg.norm(features - self.centre, axis=1), 1e-12)


class Novelty:
    """The weighted mean of some signs, each in the reference's standard deviations.

    A sign that is below the usual counts for little, so that a sample far from everything stays
    novel however sure the model is of it. `distances` are the known samples' to each other.
    """

    def __init__(self, space: DataSpace, known: Part, probabilities: Array) -> None:
        embedding, samples, vectors = space.embedding, known.samples, space.vectors(known.rows)
        is_table, weight = samples.quantities is not None, embedding.head_weight
        self._space, self._width = space, vectors.shape[1]
        # A table's rows are strange by their size, whereas a network's features shrink.
        self._neighborhood = Neighborhood(vectors, by_angle=not is_table)
        self._boundaries = None if weight is None else Boundaries.of(weight, vectors)
        self.distances = self._neighborhood.of_known
        nearness = self._nearness(vectors, embedding.logits[known.rows], probabilities[known.rows])
        signs, self._weights = [self.distances, nearness], [4, 1] if is_table else [1, 2]
        self._words: Counter[str] = Counter()
        if samples.kind == "text":
            texts = samples.take(range(len(samples)))
            self._words.update(word for text in texts for word in set(words_of(str(text))))
            signs.append(self._unknown_words(texts, own=1))
            self._weights.append(1)
        self._centre = np.median(signs, axis=1, keepdims=True)
        self._spread = np.maximum(np.std(signs, axis=1, keepdims=True), 1e-3)
        self.familiar = float(np.quantile(self._combined(signs), _FAMILIAR))

    def __call__(self, answers: Embedding, new: Samples, probabilities: Array) -> Array:
        """A row of the samples' novelty, and one of their distances from the known ones."""
        found = []
        for part in chunks(len(new), self._width):
            vectors = self._space.vectors_of(answers, new, np.r_[part])
            nearness = self._nearness(vectors, answers.logits[part], probabilities[part])
            signs = [self._neighborhood(vectors), nearness]
            if self._weights[2:]:
                signs.append(self._unknown_words(new.take(np.r_[part])))
            found.append([self._combined(signs), signs[0]])
        return np.hstack(found)

    def _nearness(self, vectors: Array, logits: Array, probabilities: Array) -> Array:
        """Without a linear head it is the entropy, whose logarithm tells sure answers apart."""
        if self._boundaries:
            return -self._boundaries(vectors, logits)
        return np.log(special.entr(probabilities).sum(axis=1) + 1e-6)

    def _unknown_words(self, texts: Array, own: int = 0) -> Array:
        """The share of each text's words that no other known text has. A model may drop them."""
        unknown = ([self._words[word] <= own for word in words_of(str(text))] for text in texts)
        return np.array([np.mean(each or [True]) for each in unknown])

    def _combined(self, signs: list[Array]) -> Array:
        standard = (np.array(signs) - self._centre) / self._spread
        return np.average(np.logaddexp(0, standard), axis=0, weights=self._weights)
