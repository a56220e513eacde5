"""The memory's settings for the command line's own process. The library never changes them."""

import atexit
import ctypes
import gc
import platform

from boundarylens.environment import HEAP_VARIABLES

_OPTIONS = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_THRESHOLD_": -3}  # mallopt's numbers


def retain_heap() -> None:
    atexit.register(gc.freeze)  # or the last searches for garbage would take a second
    if platform.libc_ver()[0] == "glibc":
        for name, value in HEAP_VARIABLES.items():
            ctypes.CDLL(None).mallopt(_OPTIONS[name], int(value))
