"""What the library knows of its process: environment variables, and the command line."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

COMMAND: ContextVar[str] = ContextVar("command", default="")  # while the command line runs one
ACCELERATE_VARIABLE = "BOUNDARYLENS_ACCELERATE"
# glibc otherwise returns activations to the system after each batch, and faults them in again.
# Only processes of our own get these: the command line, and a study's workers.
HEAP_VARIABLES = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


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


def usable_cores() -> int:
    """A job on a cluster may use only some of its machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
