"""Texts that are the same but for their letter case, spacing or punctuation."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.copies import numbered
from boundarylens.questions.leaks.twins import NO_PAIRS, Pool, Twins, examined, firsts

# Between digits a mark changes the number, so it stays.
_MARKS = re.compile(
    r"""(?!(?<=\d)\S\d)[!"'(),\-./:;?\[\]_`\xa1\xab\xbb\xbf\u2010-\u2027\u3001\u3002]"""
)
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]{1,12}")  # some scripts have no spaces
_WORDS_READ = 60
_OWN_PHRASES = 3  # two stock phrases make two new ones where they meet
_SHORT = 5  # words


def plain(text: object) -> str:
    """
    >>> plain("  Don't pay 1.50, OK?")
    'dont pay 1.50 ok'
    """
    return " ".join(_MARKS.sub("", unicodedata.normalize("NFKC", str(text)).casefold()).split())


def text_twins(pool: Pool) -> Twins:
    texts = [plain(text) for _, batch in pool.batches(1000) for text in batch]
    inputs = numbered([text.replace(" ", "") for text in texts])
    distinct = [texts[position] for position in firsts(inputs)]
    return Twins(inputs, _are_distinctive(distinct, examined(inputs)), NO_PAIRS)


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text, 0, 12 * _WORDS_READ)[:_WORDS_READ]
    return set(zip(words, words[1:], words[2:])) if len(words) > _SHORT else set()


def _are_distinctive(texts: Sequence[str], asked: Array) -> Array:
    """Those that are not short, and have runs of three words that no other text has."""
    own = {number: _phrases(texts[number]) for number in asked.tolist()}
    distinctive = np.zeros(len(texts), bool)
    if wanted := set().union(*own.values()):
        uses = Counter(phrase for text in texts for phrase in _phrases(text) & wanted)
        for number, phrases in own.items():
            distinctive[number] = sum(uses[each] == 1 for each in phrases) >= _OWN_PHRASES
    return distinctive
