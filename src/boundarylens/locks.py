"""Locks for objects that cannot carry one, because they are the user's or must stay picklable."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

_LOCKS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


@contextmanager
def held(*things: Any) -> Iterator[None]:
    """Wait until no other thread holds any of them. A fixed order rules out a deadlock."""
    with ExitStack() as stack:
        for thing in sorted(things, key=id):
            stack.enter_context(_LOCKS.setdefault(thing, threading.RLock()))
        yield
