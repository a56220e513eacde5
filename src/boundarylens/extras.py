"""Importing the optional and the slow dependencies when they are first needed."""

import importlib
import random
from typing import Any

from boundarylens.errors import BoundaryLensError


def imported(module: str) -> Any:
    """Some libraries import rich if that is installed, which draws from Python's generator."""
    state = random.getstate()
    try:
        return importlib.import_module(module)
    finally:
        random.setstate(state)


def require(module: str, *, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return imported(module)
    except ImportError as error:
        raise BoundaryLensError(
            f"{purpose} needs {error.name or module}, which is not installed; "
            f"run: pip install 'boundarylens[{extra}]'"
        ) from error
