"""Importing the slow libraries of a data map when it is first made."""

import importlib
import random
from typing import Any


def imported(module: str) -> Any:
    """scikit-learn imports rich if that is installed, which draws from Python's generator."""
    state = random.getstate()
    try:
        return importlib.import_module(module)
    finally:
        random.setstate(state)
