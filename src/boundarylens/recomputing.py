"""Computing a result again, with the models themselves, when a faster copy proves wrong."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class StartAgain(BaseException):
    """A faster copy failed a check after it had answered. No handler of errors may catch this."""


@dataclass
class Attempt:
    """`copies` are those that have answered for this result. An `exact` attempt may use none."""

    exact: bool
    copies: set[object] = field(default_factory=set)


ATTEMPT: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


def recomputed(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a function that makes a result. Of nested ones the outermost starts again."""

    def attempt(exact: bool, compute: Callable[[], Result]) -> Result:
        token = ATTEMPT.set(Attempt(exact))
        try:
            return compute()
        finally:
            ATTEMPT.reset(token)

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        compute = functools.partial(function, *args, **kwargs)
        if ATTEMPT.get():
            return compute()
        try:
            return attempt(False, compute)
        except StartAgain:
            return attempt(True, compute)

    return call
