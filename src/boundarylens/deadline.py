"""A time by which work must stop, which is handed to whatever does that work."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass


class OutOfTime(BaseException):
    """Not an Exception, so that, like Ctrl-C, it is never taken for a failure of the model."""


class Deadline:
    """`at` is a reading of `time.monotonic`. `tick` is called at each check, to show progress."""

    def __init__(self, tick: Callable[[], None]) -> None:
        self.at, self.queries, self._tick = math.inf, 0, tick

    def check(self, queries: int = 0) -> None:
        """A place where the work can stop, before it asks a model about this many inputs."""
        self._tick()
        if time.monotonic() > self.at:
            raise OutOfTime
        self.queries += queries


@dataclass(frozen=True)
class Limit:
    """Work that can stop at any time does so after so many `seconds` or `queries`.

    It may always make the `fewest` queries.
    """

    seconds: float = math.inf
    queries: float = math.inf
    fewest: int = 0

    def started(self) -> Callable[[int], float]:
        """A function from the queries made since now to those that still fit, at their pace."""
        start = time.monotonic()

        def left(made: int) -> float:
            spent = time.monotonic() - start
            in_time = made * (self.seconds / spent - 1) if made and spent else math.inf
            return min(self.queries - made, max(self.fewest - made, in_time))

        return left
