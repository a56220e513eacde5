"""What the library knows of its process: environment variables, and the command line."""

import gc
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ContextDecorator, ExitStack, contextmanager
from contextvars import ContextVar

COMMAND: ContextVar[str] = ContextVar("command", default="")  # while the command line runs one
ACCELERATE_VARIABLE = "BOUNDARYLENS_ACCELERATE"
# glibc otherwise returns activations to the system after each batch, and faults them in again.
# Only processes of our own get these: the command line, and a study's workers.
HEAP_VARIABLES = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
# An idle thread of OpenBLAS spins for 2 to this power of cycles. Its usual 26 holds up other work.
BLAS_VARIABLES = {"OPENBLAS_THREAD_TIMEOUT": "16"}
_NEW_OBJECTS = 100_000


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


class Shared(ContextDecorator):
    """A setting of the whole process: the first to enter makes it, and the last one undoes it.

    `change` makes it, and puts on the stack what undoes it.
    """

    def __init__(self, change: Callable[[ExitStack], object]) -> None:
        self._change, self._lock, self._users, self._undo = change, threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._change(self._undo)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


def _collect_seldom(undo: ExitStack) -> None:
    first, *others = gc.get_threshold()
    undo.callback(gc.set_threshold, first, *others)
    gc.set_threshold(first and max(first, _NEW_OBJECTS), *others)


# The libraries bring a million lasting objects, and a full search for garbage walks them all.
collecting_seldom = Shared(_collect_seldom)


def usable_cores() -> int:
    """A job on a cluster may use only some of its machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
