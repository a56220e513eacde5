"""Importing the optional dependencies."""

import importlib
from typing import Any

from boundarylens.errors import BoundaryLensError


def require(module: str, *, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BoundaryLensError(
            f"{purpose} needs {error.name or module}, which is not installed; "
            f"run: pip install 'boundarylens[{extra}]'"
        ) from error
