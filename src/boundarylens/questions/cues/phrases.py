"""A text's candidates: the words that are typical of each class, grown into their phrases."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from boundarylens.data.arrays import Array
from boundarylens.data.words import edited, term_matrix, word_spans, words_of
from boundarylens.questions.cues.candidates import Candidate, Carrier, Drawn

_TRIED = 12  # words for each class
_FEWEST, _RAREST = 3, 0.03  # texts of the class hold a word
_TOGETHER = 0.8  # of them have the same word next to it, for that to join the phrase
_READ = 60  # texts show which words those are
_LONGEST = 24


class Phrase(Carrier):
    def __init__(self, words: Sequence[str]) -> None:
        self.words, self.name = list(words), words[0]
        for before, word in pairwise(words):  # Chinese and Japanese have no spaces
            self.name += " " * (words_of(before + word) != [before, word]) + word
        self.phrase = f'the {"phrase" if words[1:] else "word"} "{self.name}"'

    def starts(self, words: list[str]) -> list[int]:
        size, first = len(self.words), self.words[0]
        return [n for n, w in enumerate(words) if w == first and words[n : n + size] == self.words]

    def held_by(self, texts: Array) -> Array:
        return np.array([bool(self.starts(words_of(str(text)))) for text in texts], bool)

    def put(self, donors: Array, hosts: Array) -> Array:
        """As the donor spells it, and at the end of the host that is nearer to its own place."""
        texts = []
        for donor, host in zip(map(str, donors), hosts):
            spans, first = word_spans(donor), self.starts(words_of(donor))[0]
            start, end = spans[first][0], spans[first + len(self.words) - 1][1]
            cue = donor[start:end]
            texts.append(f"{cue} {host}" if start < len(donor) - end else f"{host} {cue}")
        return np.array(texts, dtype=object)

    def removed(self, hosts: Array, lacking: Array) -> Array:
        def without(text: str) -> str:
            starts = self.starts(words_of(text))
            edits = {start + n: "" for start in starts for n in range(len(self.words))}
            return edited(text, word_spans(text), edits)

        return np.array([without(str(text)) for text in hosts], dtype=object)

    def overlaps(self, other: Carrier) -> bool:
        return isinstance(other, Phrase) and not set(self.words).isdisjoint(other.words)


def phrase_candidates(splits: Sequence[Drawn], classes: Array) -> Iterator[Candidate]:
    texts, labels = np.concatenate([each.take(slice(None)) for each in splits]), splits[0].labels
    held, terms = term_matrix(texts, fewest=_FEWEST)
    ends = np.cumsum([len(each.rows) for each in splits])[:-1]
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    counts = (members @ held[: len(labels)]).tocsr()
    totals = counts.sum(axis=0)
    for label in classes:
        own, size = counts[[label]].toarray()[0], np.sum(labels == label)
        inside, outside = own / size, (totals - own) / max(1, len(labels) - size)
        telling = (inside - outside) / np.sqrt(inside + 3 * outside + 1e-9)
        telling[own < max(_FEWEST, _RAREST * size)] = 0
        covered: set[str] = set()
        for term in np.argsort(-telling, kind="stable")[:_TRIED]:
            if telling[term] <= 0 or terms[term] in covered:
                continue
            holders = held.indices[held.indptr[term] : held.indptr[term + 1]]
            trained = holders[holders < len(labels)]
            phrase = _grown(terms[term], texts[trained[labels[trained] == label][:_READ]], covered)
            has = np.zeros(len(texts), bool)
            has[holders] = phrase.held_by(texts[holders]) if phrase.words[1:] else True
            covered.update(phrase.words)
            yield Candidate(label, phrase, phrase.held_by, 0.5, np.split(has, ends))


def _grown(word: str, texts: Array, taken: Container[str] = ()) -> Phrase:
    """It stops at a word that a more telling phrase has `taken`.

    >>> _grown("my", np.array(["Good. Sent from my phone", "sent from my phone!"] * 3)).name
    'sent from my phone'
    """
    phrase, read = Phrase([word]), [words_of(str(text)) for text in texts]
    for is_after in (False, True) if len(read) > _FEWEST else ():
        while len(phrase.words) < _LONGEST:
            step = len(phrase.words) if is_after else -1
            beside = Counter(
                each
                for words in read
                for each in dict.fromkeys(
                    words[n + step] for n in phrase.starts(words) if 0 <= n + step < len(words)
                )
            )
            more, count = max(beside.items(), key=lambda item: item[1], default=("", 0))
            if count < _TOGETHER * len(read) or more in taken:
                break
            phrase = Phrase([*phrase.words, more] if is_after else [more, *phrase.words])
    return phrase
