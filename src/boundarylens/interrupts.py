"""Choosing the moment at which Ctrl-C takes effect."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def intercepted(absorbs: Callable[[], bool]) -> Iterator[None]:
    """At each Ctrl-C `absorbs` is called, and the block goes on if it returns true.

    The process's own handler still runs. Only the main thread is ever interrupted.
    """
    previous = signal.getsignal(signal.SIGINT)
    if not callable(previous) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        try:
            previous(number, frame)
        except KeyboardInterrupt:
            if not absorbs():
                raise

    try:
        signal.signal(signal.SIGINT, handle)
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def uninterrupted() -> Iterator[Callable[[], bool]]:
    """Ctrl-C is raised after the block. The function given says whether one is waiting."""
    is_waiting = False

    def absorbs() -> bool:
        nonlocal is_waiting
        is_waiting = True
        return True

    try:
        with intercepted(absorbs):
            yield lambda: is_waiting
    finally:
        if is_waiting:
            raise KeyboardInterrupt
