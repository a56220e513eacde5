"""A user's text in a form that a picture, a page and a terminal can all hold."""

import re
from collections.abc import Callable, Mapping
from typing import Any

# Control characters, and the halves of characters that stand for a file name's undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff](?<!\r(?=\n))")
_PLAIN = {int, float, bool, type(None)}


def printable(text: str) -> str:
    r"""
    >>> print(printable("\x1b[32mok"))
    \x1b[32mok
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Nested lists and dicts, with `change` applied to each text among their values."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [each if type(each) in _PLAIN else with_texts(each, change) for each in value]
    if isinstance(value, Mapping):
        return {key: with_texts(each, change) for key, each in value.items()}
    return value
