"""A text's words: where they are, the text without some of them, and which texts share them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
# Python's \w leaves out combining accents and the vowel signs of the scripts of India and Thailand.
_LETTER = f"(?:(?![{_UNSPACED}])[\\w\u0300-\u036f\u0900-\u0963\u0971-\u0e4e])"
_WORD = re.compile(f"[{_UNSPACED}]|{_LETTER}+(?:['\u2019]{_LETTER}+)*")

Span = tuple[int, int]


def word_spans(text: str) -> list[Span]:
    """
    >>> word_spans("It isn't bad.")
    [(0, 2), (3, 8), (9, 12)]
    """
    return [found.span() for found in _WORD.finditer(text)]


def words_of(text: str) -> list[str]:
    """In lower case.

    >>> words_of("It isn't BAD, 好的")
    ['it', "isn't", 'bad', '好', '的']
    """
    return [word.lower() for word in _WORD.findall(text)]


def edited(text: str, spans: Sequence[Span], edits: Mapping[int, str]) -> str:
    """The text with other words at some positions of `spans`. An empty word removes one.

    A removed word takes the space before it along, or else the one after it.

    >>> text = "Not a bad film, not at all."
    >>> edited(text, word_spans(text), {0: "", 2: "poor", 6: ""})
    'a poor film, not at.'
    """
    result, done = "", 0
    for position in sorted(edits):
        start, end = spans[position]
        result, done = result + text[done:start] + edits[position], end
        if not edits[position] and result.endswith(" "):
            result = result[:-1]
        elif not edits[position] and not result and text[end : end + 1] == " ":
            done += 1
    return result + text[done:]


def term_matrix(
    texts: Iterable[object], *, phrases: bool = False, fewest: int = 1
) -> tuple[sparse.csc_array, list[str]]:
    """Which texts hold which words, and pairs of words if `phrases`, with those terms in order.

    A term in fewer than `fewest` texts is left out.

    >>> held, terms = term_matrix(["a b", "A b c", "c"], phrases=True, fewest=2)
    >>> terms, held.toarray().astype(int).tolist()
    (['a', 'b', 'a b', 'c'], [[1, 1, 1, 0], [1, 1, 1, 1], [0, 0, 0, 1]])
    """
    numbers: dict[str, int] = {}
    columns: list[int] = []
    ends = [0]
    for text in texts:
        words = words_of(str(text))
        terms = dict.fromkeys([*words, *(map(" ".join, pairwise(words)) if phrases else ())])
        columns += [numbers.setdefault(term, len(numbers)) for term in terms]
        ends.append(len(columns))
    places = np.array(columns, np.int64)
    shape = len(ends) - 1, len(numbers)
    held = sparse.csr_array((np.ones(len(places), bool), places, ends), shape).tocsc()
    kept, names = np.flatnonzero(np.diff(held.indptr) >= fewest), list(numbers)
    return held[:, kept], [names[column] for column in kept]
