"""The one exception and the one warning that the library raises on purpose."""

import difflib
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

_LISTED = 20
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class BoundaryLensError(ValueError):
    """Something is wrong with what was passed. The message names the cause and the way out.

    Examples:
        >>> import boundarylens as bl
        >>> try:
        ...     bl.load_model(42)
        ... except bl.BoundaryLensError as error:
        ...     print(str(error).split(";")[0])
        cannot use an int as a model
    """


class NotFinite(BoundaryLensError):
    """A model's loss, weights or outputs are NaN or infinite."""


class BoundaryLensWarning(UserWarning):
    """A result was produced, but it probably does not mean what you expect.

    A model that is no better than chance is one cause. You can make such a warning an error.

    Examples:
        >>> import boundarylens as bl
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=bl.BoundaryLensWarning):
        ...     bl.embed(lambda x: x < 0, ([-2.0, 2.0] * 20, [0, 1] * 20))
        Traceback (most recent call last):
        boundarylens.errors.BoundaryLensWarning: <lambda> is right on 0.0 % of 40 samples, ...
    """


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the library the doubt arose."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("boundarylens."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, BoundaryLensWarning, stacklevel=level)


def listing(values: Iterable[object]) -> str:
    """Join values for a message, cutting a long list short."""
    texts = [str(value) for value in values]
    more = f" and {len(texts) - _LISTED} more" if len(texts) > _LISTED else ""
    return ", ".join(texts[:_LISTED]) + more


def unknown(what: str, value: object, valid: Iterable[object]) -> BoundaryLensError:
    """The error for a value outside a known set, with the nearest valid one."""
    names = [str(name) for name in valid]
    close = difflib.get_close_matches(str(value), names, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return BoundaryLensError(f"unknown {what} {value!r}{hint}; choose from: {listing(names)}")


def summary(error: BaseException) -> str:
    """Another library's exception as part of one line."""
    text = " ".join(_COLOUR_CODE.sub("", str(error)).split()) or type(error).__name__
    return text if len(text) <= 240 else f"{text[:100]} ... {text[-135:]}"


@contextmanager
def explained(problem: str, remedy: str) -> Iterator[None]:
    """Turn a failure in someone else's code or file into one line with a way out."""
    try:
        yield
    except (BoundaryLensError, MemoryError):
        raise
    except SystemExit as stop:  # its status, which may be 0, must not become ours
        raise BoundaryLensError(
            f"{problem} (it called sys.exit({stop.code!r})); keep a script's own work under "
            'if __name__ == "__main__", and let a model raise an exception instead'
        ) from stop
    except Exception as error:
        raise BoundaryLensError(f"{problem} ({summary(error)}); {remedy}") from error


def models_code(name: str, shape: tuple[int, ...]) -> AbstractContextManager[None]:
    """Only a failure in here is put down to the model."""
    return explained(
        f"{name} failed on inputs of shape {shape}",
        "check that the data has the shape and layout that the model takes, or pass a transform",
    )
