"""Running each request in a thread, from which its answers and progress stream to the page."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any

from boundarylens.deadline import Deadline, OutOfTime
from boundarylens.errors import BoundaryLensError, summary
from boundarylens.explorer import limits
from boundarylens.progress import Job
from boundarylens.recomputing import recomputed
from boundarylens.report.privacy import without_folders

Line = dict[str, Any]
Work = Callable[[], Iterable[str]]

_BETWEEN_REPORTS = 0.25  # seconds
_OWN: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


class SharedDeadline(Deadline):
    """For models that serve many requests: inside one, it stands for that request's deadline."""

    def check(self, queries: int = 0) -> None:
        if own := _OWN.get():
            own.check(queries)
        else:
            super().check(queries)


def may_stop() -> None:
    """A place where work that asks no model can be cancelled."""
    if own := _OWN.get():
        own.check()


class Jobs:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(limits.AT_ONCE, "boundarylens-request")
        self._context = copy_context()  # it knows the inputs, which no answer names or replaces
        self._running: set[Deadline] = set()

    async def lines(self, work: Work) -> AsyncIterator[Line]:
        """Each answer of `work`, with progress in between. Ceasing to listen cancels it."""
        if len(self._running) >= limits.AT_ONCE:
            yield {"error": f"{limits.AT_ONCE} requests are running; wait, or cancel one"}
            return
        loop, queue = asyncio.get_running_loop(), asyncio.Queue[Line]()
        deadline, job, start = Deadline(lambda: None), Job(lambda: None), time.monotonic()
        deadline.at, job.stage = start + limits.SECONDS, ""

        def send(line: Line) -> None:
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(queue.put_nowait, line)

        self._running.add(deadline)
        self._pool.submit(self._context.copy().run, self._run, work, deadline, job, send)
        try:
            line: Line = {}
            while not line.keys() & {"done", "error"}:
                try:
                    line = await asyncio.wait_for(queue.get(), _BETWEEN_REPORTS)
                except TimeoutError:
                    state = {"stage": job.stage, "queries": deadline.queries}
                    line = {"progress": state | {"seconds": time.monotonic() - start}}
                yield line
        finally:
            deadline.at = -math.inf

    def _run(self, work: Work, deadline: Deadline, job: Job, send: Callable[[Line], None]) -> None:
        @recomputed
        def answer() -> None:
            for each in work():
                send({"answer": each})

        _OWN.set(deadline)
        last: Line = {"done": True}
        try:
            with job.current():
                answer()
        except OutOfTime:
            late = f"a request is stopped after {limits.SECONDS} seconds"
            last = {"error": "the request was stopped" if deadline.at < 0 else late}
        except BoundaryLensError as error:
            last = {"error": without_folders(str(error))}
        except BaseException as error:
            logging.getLogger("boundarylens").exception("A request failed.")
            last = {"error": f"the request failed ({without_folders(summary(error))})"}
        self._running.discard(deadline)
        send(last)

    def cancel_all(self) -> None:
        for deadline in list(self._running):
            deadline.at = -math.inf

    def close(self) -> None:
        """It waits for the batches under way, so that the models are as they were found."""
        self.cancel_all()
        self._pool.shutdown()
