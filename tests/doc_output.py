"""Whether a page's examples printed what it shows: the same words, and numbers that are close.

Training amplifies rounding, so another processor or number of threads gives another network.
Output that rests on one may name other classes, and its numbers have more room. Its other words,
and so its verdicts, must be the same.
"""

import math
import re
from collections.abc import Iterable
from itertools import zip_longest

from run_docs import BLOCK

# The digits of a name, as in int8, are part of a word. So is an exit status, which is a verdict.
_TOKEN = re.compile(
    r"(?P<number>(?<![\w.])[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?(?!\w))(?P<percent> ?%)?"
    r"|status is \d+|\w+(?:-\w+)*|\S"
)
_CLASS = re.compile(
    r"\b(T-shirt|trouser|pullover|dress|coat|sandal|shirt|sneaker|bag|ankle boot)\b"
)


def _close(shown: re.Match, printed: re.Match, trained: bool) -> bool:
    if not (shown["number"] and printed["number"]):
        return shown[0] == printed[0]
    if bool(shown["percent"]) != bool(printed["percent"]):
        return False
    text = shown["number"]
    a, b = (float(each["number"].replace(",", "")) for each in (shown, printed))
    size, whole = max(abs(a), abs(b)), "." not in text
    last_digit = 0 if whole else 10 ** -len(text.partition(".")[2])
    if not trained:
        room = size / 200 + last_digit
    elif shown["percent"]:  # a share varies less as it nears 0 or 100 %
        room = 2 + min(a, 100 - a) / 3
    elif text[0] in "+-":  # a change near zero can have either sign
        room = size / 3 + 50 * last_digit
    else:  # a small count varies with its square root
        room = size / 3 + (2 * math.sqrt(size) if whole else 0.02)
    return abs(a - b) <= room


def _same(shown: str, printed: str, trained: bool) -> bool:
    lines = [_CLASS.sub("CLASS", line) if trained else line for line in (shown, printed)]
    return all(
        a and b and _close(a, b, trained) for a, b in zip_longest(*map(_TOKEN.finditer, lines))
    )


def _outputs(page: str, by_chance: Iterable[str]) -> list[list[str]]:
    blocks = [body for kind, _, body in BLOCK.findall(page) if kind in ("text", "console")]
    for pattern in by_chance:
        blocks = [re.sub(pattern, "", block, flags=re.MULTILINE) for block in blocks]
    return [[line for line in block.splitlines() if line.strip()] for block in blocks]


def differences(
    shown: str, printed: str, *, trained: bool = False, by_chance: Iterable[str] = ()
) -> list[tuple[str, str]]:
    """Each line of output in the page `shown` that differs in the page `printed`, with that line.

    What matches a pattern in `by_chance` is left out of both.
    """
    return [
        lines
        for blocks in zip(_outputs(shown, by_chance), _outputs(printed, by_chance), strict=True)
        for lines in zip_longest(*blocks, fillvalue="")
        if not _same(*lines, trained)
    ]
