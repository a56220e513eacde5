"""Keeping freed activations in the process from one batch to the next."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's option numbers
_LARGEST_DYNAMIC = 32 << 20  # where glibc's own adjustment ends up after one large array


@contextmanager
def retained_heap() -> Iterator[None]:
    """glibc otherwise returns them to the system after each batch, and faults them in again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, _LARGEST_DYNAMIC)
    mallopt(_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_DYNAMIC)
