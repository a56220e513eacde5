"""Sharing an analysis's time among its steps, and saying which of them were left out."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from boundarylens.deadline import Deadline, OutOfTime
from boundarylens.interrupts import intercepted
from boundarylens.limits import check_budget
from boundarylens.progress import Job

T = TypeVar("T")

_WRITING = 2.0  # seconds that are kept back for saving the report
_PLANNED = 0.85  # of the time that is left, since the estimates err both ways
_OVERRUN = 3
_VIEWS = 5.0  # about the seconds that one model's views of its embedding take


@dataclass(eq=False)
class Wish:
    """A step of `fewest` to `most` planes or samples, which take about `each` seconds apiece.

    One with an `unhurried` price has been cut down to the time at hand, if that was short. It gets
    its fewest at every effort, unless a budget was given.
    """

    title: str
    fewest: int
    most: int
    each: float
    unhurried: float | None = None


def allocate(wishes: Sequence[Wish], seconds: float) -> list[int]:
    """In order, each gets its fewest if they fit. What is over is shared by what more they want.

    >>> allocate([Wish("a", 10, 20, 1), Wish("b", 10, 10, 9), Wish("c", 1, 21, 1)], 26)
    [15, 0, 11]
    """
    fits = []
    for wish in wishes:
        fits.append(wish.fewest * wish.each <= seconds)
        seconds -= wish.fewest * wish.each * fits[-1]
    more = sum((w.most - w.fewest) * w.each for w, fit in zip(wishes, fits) if fit)
    share = min(1, seconds / more) if more else 1
    return [(w.fewest + int(share * (w.most - w.fewest))) * fit for w, fit in zip(wishes, fits)]


class Budget:
    """`seconds` run from now until the report is saved. Without them, `limit` may start a clock.

    After Ctrl-C, `interrupted` is true and every further attempt is skipped.
    """

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds, self.interrupted = (
            seconds if seconds is None else check_budget(seconds),
            False,
        )
        self.has_report = self._is_stoppable = False
        self.job, self._start = Job(self._remaining), time.monotonic()
        self.deadline = Deadline(self.job.report)
        self._end = math.inf if seconds is None else self._start + seconds - _WRITING
        self._left_out: dict[str, None] = {}
        self._thinned = False
        self._pending: list[Wish] = []
        self._enough: Callable[[], float] | None = None
        self._estimate: Callable[[], float | None] = lambda: None

    @property
    def left(self) -> float:
        return 0 if self.interrupted else max(0, self._end - time.monotonic())

    def limit(self, seconds: float) -> None:
        """An effort's preset, which a budget that was given overrides."""
        if self.seconds is None:
            self._end = time.monotonic() + seconds

    def expect_pass(self, samples: int, queries: int, preset: float) -> None:
        """For the estimate: so many samples are embedded now, and up to `queries` follow."""
        start, pace = time.monotonic(), 0.0

        def estimate() -> float | None:
            nonlocal pace
            if 0 < (done := self.deadline.queries) < samples:
                pace = (time.monotonic() - start) / done
            passing = pace * max(0, samples - done)
            later = min(queries * pace, preset if self.seconds is None else math.inf) + _VIEWS
            return max(passing, min(self.left, passing + later)) if pace else None

        self._estimate = estimate

    def expect_at_least(self, queries: float) -> None:
        """For the note, if no time is left to price the steps: so many more, at the pace so far."""
        spent = time.monotonic() - self._start
        enough = spent * (1 + queries / max(1, self.deadline.queries))
        self._enough = lambda: enough

    def attempt(self, title: str, work: Callable[[], T], within: float = math.inf) -> T | None:
        """The result of `work`, or None if the time, or Ctrl-C, rules it out or cuts it short."""
        return self._within(title, work, min(within, self.left))

    def _within(self, title: str, work: Callable[[], T], seconds: float) -> T | None:
        with self.stoppable():
            if seconds > 0:
                self.job.stage = f"Working on {title}"
                self.deadline.at = time.monotonic() + seconds
                self.deadline.check()
                return work()
        self.leave_out(title)
        return None

    def surviving_ctrl_c(self) -> AbstractContextManager[None]:
        """Once `has_report` is set, a first Ctrl-C cuts short only what is `stoppable`."""

        def absorbs() -> bool:
            if not self.has_report or self.interrupted:
                return False
            self.interrupted = True
            return not self._is_stoppable

        return intercepted(absorbs)

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Ctrl-C or the deadline ends the block, and no more than that."""
        outer = self._is_stoppable
        try:
            self._is_stoppable = True
            yield
        except KeyboardInterrupt:
            self.interrupted = True
        except OutOfTime:
            pass
        except Exception:
            if not self.interrupted:  # some libraries turn Ctrl-C into an error of their own
                raise
        finally:
            self._is_stoppable = outer
            self.deadline.at = math.inf

    def leave_out(self, title: str) -> None:
        self._left_out[title] = None

    def plan(self, wishes: Sequence[Wish]) -> None:
        """The steps that query the models, the most telling first. They may run in any order."""
        self._pending, before = list(wishes), time.monotonic() - self._start

        def enough() -> float:
            return before + sum(w.fewest * max(w.each, w.unhurried or 0) for w in wishes) / _PLANNED

        self._enough = enough

    def spend(
        self,
        wish: Wish,
        work: Callable[[int], T],
        *,
        trial: bool = False,
        kept: Sequence[object] = (),
    ) -> T | None:
        """`work` of as many as fit, or None if too few do.

        With `trial`, a short run first shows the true pace, and stands if the long one is cut off.
        `kept` is where `work` puts its parts, if they are of use without the rest.
        """
        count, found = self._granted()[wish], None
        few = max(wish.fewest, count // 10)
        if trial and count >= 4 * few and 3 * count * wish.each > self.left / len(self._pending):
            found = self._run(wish, work, few)
            count = 0 if found is None else self._granted()[wish]
            count = count if count > 1.3 * few else 0
        fuller = self._run(wish, work, count) if count else None
        found = found if fuller is None else fuller
        self._pending.remove(wish)
        self._left_out.pop(wish.title, None)
        if found is None and not kept:
            self.leave_out(wish.title)
        else:
            self._thinned |= count < wish.most or fuller is None
        return found

    def _granted(self) -> dict[Wish, int]:
        order = sorted(self._pending, key=lambda wish: not self._owes(wish))
        counts = allocate(order, _PLANNED * self.left) if self.left else [0] * len(order)
        return {w: max(n, w.fewest * self._owes(w)) for w, n in zip(order, counts)}

    def _owes(self, wish: Wish) -> bool:
        return wish.unhurried is not None and self.seconds is None and not self.interrupted

    def _run(self, wish: Wish, work: Callable[[int], T], count: int) -> T | None:
        granted, start = self._granted(), time.monotonic()
        ahead = list(granted)[: list(granted).index(wish)]
        reserved = sum(w.fewest * w.each for w in ahead if granted[w])
        # A step that is far slower than its price must not take the others' time either.
        others = sum(w.fewest * w.each for w, n in granted.items() if n and w is not wish)
        within = min(self.left - reserved, max(self.left - others, _OVERRUN * count * wish.each))
        later = sum(n * w.each for w, n in granted.items() if w is not wish)
        expected = start + count * wish.each
        self._estimate = lambda: min(self.left, max(0, expected - time.monotonic()) + later)
        within = math.inf if self._owes(wish) else min(within, self.left)
        found = self._within(wish.title, lambda: work(count), within)
        pace = (time.monotonic() - start) / count
        wish.each = max(wish.each, 1.5 * pace) if found is None else pace
        return found

    def _remaining(self) -> float | None:
        seconds = self._estimate()
        return None if seconds is None else seconds + _WRITING

    def notes(self) -> list[str]:
        titles, notes = ", ".join(self._left_out), []
        if self.interrupted:
            lacking = f"lacks {titles}" if titles else "rests on fewer planes and samples"
            return [f"The analysis was interrupted, so this report {lacking}."]
        if self._thinned and self.seconds is None:
            notes.append(
                "The model is slow here, so the time of this effort allowed fewer planes and "
                "samples than usual; a larger --budget (budget=) narrows the intervals."
            )
        if titles:
            needed = self._enough() if self._enough else 0
            needed = 1.25 * max(needed, time.monotonic() - self._start) + _WRITING + _VIEWS
            enough = 10 * math.ceil(needed / 10)
            notes.append(
                f"Left out, because too little would fit in the time to mean anything: {titles}. "
                f"To get that too, run boundarylens analyze again with --budget {enough} "
                f"(budget={enough}), which is in seconds."
            )
        return notes
