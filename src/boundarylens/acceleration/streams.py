"""One batch on each core, instead of each batch on all of them.

Cores that share a layer wait for one another after it, and pass its output between their caches.
"""

import math
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch

from boundarylens.data.arrays import Array

_ROUND_WORK, _ROUND_BATCHES = 1e11, 64  # for one core: about two seconds of multiplications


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


def shared_batches(rows: Array, size: int) -> list[Array]:
    """Batches of up to `size`, as many for each core; none if a core would be idle."""
    cores = torch.get_num_threads()
    if not size or cores == 1 or len(rows) <= size * (cores - 1):
        return []
    return np.array_split(rows, min(len(rows), cores * math.ceil(len(rows) / (size * cores))))


def in_rounds(batches: list[Array], multiplications: float) -> list[list[Array]]:
    """A job can stop between rounds, and the cores wait for one another only there.

    `multiplications` is the work of one batch.
    """
    each = int(np.clip(_ROUND_WORK / max(1, multiplications), 1, _ROUND_BATCHES))
    step = torch.get_num_threads() * each
    return [batches[first : first + step] for first in range(0, len(batches), step)]


def in_streams(work: Callable[[Any], Any], batches: Iterable[Any]) -> list[Any]:
    """`work` of each batch, in order. It must be safe to run on several threads at once."""
    batches, cores = list(batches), torch.get_num_threads()
    if cores == 1 or len(batches) < cores:
        return [work(batch) for batch in batches]
    return list(_workers(cores, os.getpid()).map(work, batches))
