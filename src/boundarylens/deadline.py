"""A time by which work must stop, which is handed to whatever does that work."""

import math
import time
from collections.abc import Callable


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
