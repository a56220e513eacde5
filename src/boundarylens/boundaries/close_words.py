"""Words that may stand in for a word, because the model or the reference texts keep them close."""

import difflib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from boundarylens.classifier.text_space import TextSpace
from boundarylens.data.words import words_of

COUNT = 12
_MOST_WORDS = 500_000  # of the reference texts
_LEAST_COSINE, _LEAST_SPELLING = 0.1, 0.8


class CloseWords:
    """A model with embeddings and a tokenizer says itself which words are close.

    For any other they are the reference texts' words that stand between the same neighbours, and
    then the known words that are spelled almost alike.

    >>> texts = ["the food was good", "the food was bad", "the room was bad", "we like rooms"]
    >>> CloseWords(None, texts)(["good", "room"])
    [['bad', 'rooms'], ['food', 'rooms']]
    """

    def __init__(self, space: TextSpace | None, reference: Sequence[str]) -> None:
        self._space, self._reference = space, reference
        self._known: dict[str, list[str]] = {}

    def __call__(self, words: Sequence[str]) -> list[list[str]]:
        """For each word in lower case, those that are close to it, the closest first."""
        if new := [word for word in dict.fromkeys(words) if word not in self._known]:
            own = self._space and self._space.close_words(new, COUNT)
            self._known.update(zip(new, own or map(self._by_use_or_spelling, new)))
        return [self._known[word] for word in words]

    def _by_use_or_spelling(self, word: str) -> list[str]:
        numbers, contexts = self._contexts
        used, names = [], list(numbers)
        if word in numbers:
            cosines = (contexts @ contexts[[numbers[word]]].T).toarray()[:, 0]
            nearest = np.argsort(-cosines, kind="stable")[: COUNT + 1]
            used = [names[n] for n in nearest if cosines[n] > _LEAST_COSINE and names[n] != word]
        alike = self._by_initial.get(word[0], []) if len(used) < COUNT else []
        spelled = difflib.get_close_matches(word, alike, COUNT, _LEAST_SPELLING)
        return [each for each in dict.fromkeys(used + spelled) if each != word][:COUNT]

    @cached_property
    def _by_initial(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for word in sorted(
            {*self._contexts[0], *(self._space.vocabulary() if self._space else ())}
        ):
            found.setdefault(word[0], []).append(word)
        return found

    @cached_property
    def _contexts(self) -> tuple[dict[str, int], sparse.csr_array]:
        """Each word's number, and a unit row of how much more often than by chance each word comes
        before it and after it (their positive pointwise mutual information)."""
        numbers: dict[str, int] = {}
        stream = [-1]  # which stands between two texts
        for text in self._reference:
            if len(stream) < _MOST_WORDS:
                stream += [*(numbers.setdefault(w, len(numbers)) for w in words_of(text)), -1]
        words, count = np.array(stream), len(numbers)
        at = np.flatnonzero(words >= 0)
        beside = np.r_[words[at - 1] + 1, words[at + 1] + count + 2]
        shape = count, 2 * count + 2
        met = sparse.coo_array((np.ones(len(beside)), (np.tile(words[at], 2), beside)), shape)
        met.sum_duplicates()
        # The power keeps a rare neighbour from counting for too much.
        usual = met.sum(axis=0) ** 0.75
        chance = met.sum(axis=1)[met.row] * usual[met.col] / usual.sum()
        met.data = np.log(met.data / chance).clip(0)
        lengths = np.sqrt(np.bincount(met.row, met.data**2, count))
        met.data /= np.maximum(lengths, 1e-12)[met.row]
        return numbers, met.tocsr()
