"""One batch on each core, instead of each batch on all of them.

Cores that share a layer wait for one another after it, and pass its output between their caches.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch


@cache
def _workers(count: int, process: int) -> ThreadPoolExecutor:
    """`process` is part of the key because threads do not survive a fork."""
    everyone = threading.Barrier(count)

    def keep_to_one_core(_: int) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next
        torch.set_num_threads(1)
        torch.set_grad_enabled(False)
        everyone.wait()

    pool = ThreadPoolExecutor(count, "boundarylens")
    list(pool.map(keep_to_one_core, range(count)))
    torch.set_num_threads(count)  # the workers also changed the default for new threads
    return pool


def in_streams(work: Callable[[Any], Any], batches: Iterable[Any]) -> list[Any]:
    """`work` of each batch, in order. It must be safe to run on several threads at once."""
    batches, cores = list(batches), torch.get_num_threads()
    if cores == 1 or len(batches) < cores:
        return [work(batch) for batch in batches]
    return list(_workers(cores, os.getpid()).map(work, batches))
