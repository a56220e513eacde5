"""Progress on stderr, only for work that turns out to be long.

A terminal or a notebook gets a bar, and a log file gets a plain line now and then.
"""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

QUIET_VARIABLE = "BOUNDARYLENS_QUIET"
_FIRST_LINE, _BETWEEN_LINES = 5, 10  # seconds


class _Lines:
    """Turns tqdm's redrawing of one line into a line for each update."""

    def write(self, text: str) -> None:
        if line := text.strip().replace("\x1b[A", ""):
            print(line, file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass


def _is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def _bar(description: str, total: float | None, line: str, **options: Any) -> Any:
    """`line` is the format for a log file."""
    from tqdm import auto, std

    options |= {"desc": description, "total": total, "leave": False}
    options["disable"] = is_quiet()
    if _is_watched():
        return auto.tqdm(delay=0.5, **options)
    options |= {"bar_format": line, "mininterval": _BETWEEN_LINES, "maxinterval": math.inf}
    return std.tqdm(file=_Lines(), delay=_FIRST_LINE, **options)


class Job:
    """Work of many stages under one bar, which shows the share of the time that has passed.

    `remaining` estimates the seconds to go, or gives None while nothing has been timed.
    """

    def __init__(self, remaining: Callable[[], float | None]) -> None:
        self.stage = "Starting"
        self._remaining, self._start = remaining, time.monotonic()
        self._bar: Any = None

    @contextmanager
    def current(self) -> Iterator[None]:
        """Work in the block shows no bar, but describes itself in `stage`."""
        token = _JOB.set(self)
        try:
            yield
        finally:
            _JOB.reset(token)

    @contextmanager
    def running(self) -> Iterator[None]:
        style = "{percentage:3.0f}%|{bar:20}| {desc}"
        with self.current(), _bar("", 1, "{desc}", bar_format=style, miniters=0) as self._bar:
            yield

    def report(self) -> None:
        now = time.monotonic()
        if self._bar is not None and not self._bar.disable:
            spent, left = now - self._start, self._remaining()
            clock = self._bar.format_interval
            estimate = "" if left is None else f", about {clock(math.ceil(left))} left"
            self._bar.set_description_str(f"{self.stage} [{clock(spent)} spent{estimate}]", False)
            self._bar.n = 0 if left is None else spent / max(spent + left, 1e-9)
            self._bar.update(0)


_JOB: ContextVar[Job | None] = ContextVar("job", default=None)


class _Stage:
    """Stands for a bar inside a job, whose own bar it describes."""

    def __init__(self, job: Job, description: str, total: int | None, unit: str) -> None:
        self._job, self._description, self._total, self._unit = job, description, total, unit
        self._outer, self._done = job.stage, 0

    def __enter__(self) -> "_Stage":
        self._job.stage = self._description
        return self

    def __exit__(self, *_: object) -> None:
        self._job.stage = self._outer

    def update(self, count: int = 1) -> None:
        self._done += count
        of = "" if self._total is None else f" of {self._total:,}"
        self._job.stage = f"{self._description}: {self._done:,}{of} {self._unit}"
        self._job.report()


def progress_bar(description: str, total: int | None, unit: str) -> Any:
    if job := _JOB.get():
        return _Stage(job, description, total, unit)
    count = "{n:,} of {total:,}{unit} [{elapsed} spent, about {remaining} left{postfix}]"
    line = "{desc}: " + (count if total else "{n:,}{unit} [{elapsed} spent{postfix}]")
    return _bar(description, total, line, unit=f" {unit}")


def is_quiet() -> bool:
    return bool(os.environ.get(QUIET_VARIABLE))
