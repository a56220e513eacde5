"""Work that lets go of Python's lock, spread over the cores."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import copy_context
from typing import TypeVar

from threadpoolctl import threadpool_limits

from boundarylens.environment import Shared, usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS, _WORTH_THREADS = 8, 5000
_OWN = threading.local()

# On small matrices BLAS's threads gain nothing, and spin on the cores that other work then needs.
one_blas_thread = Shared(lambda undo: undo.enter_context(threadpool_limits(1, "blas")))


def thread_count(items: float = math.inf) -> int:
    """How many threads to start from this one, for so many items of about a microsecond each.

    Within `in_threads`, the cores are taken already. OpenMP's own setting comes first: more
    threads than free cores are slower than one.
    """
    if getattr(_OWN, "is_worker", False) or items < _WORTH_THREADS:
        return 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(wanted)) if wanted.isdecimal() else min(_MOST_THREADS, usable_cores())


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """`work` of each item, in order. Only a few are done ahead, and closing it drops the rest.

    >>> list(in_threads(abs, [-1, 2, -3]))
    [1, 2, 3]
    """
    if (count := thread_count()) == 1:
        yield from map(work, items)
        return
    with _pool(count, lambda: setattr(_OWN, "is_worker", True)) as pool:
        yield from _in_order(pool, work, items, 2 * count)


@contextmanager
def side_by_side(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Iterator[Result]]:
    """`in_threads`, for work on small matrices."""
    with one_blas_thread, closing(in_threads(work, items)) as results:
        yield results


def one_ahead(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Like `in_threads`, but one thread does the next item while the caller uses this one."""
    with _pool(1, None) as pool:
        yield from _in_order(pool, work, items, 1)


@contextmanager
def _pool(count: int, prepare: Callable[[], None] | None) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(count, "boundarylens-work", prepare)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _in_order(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    begun: deque[Future[Result]] = deque()
    for item in items:
        begun.append(pool.submit(copy_context().run, work, item))
        if len(begun) > ahead:
            yield begun.popleft().result()
    while begun:
        yield begun.popleft().result()
