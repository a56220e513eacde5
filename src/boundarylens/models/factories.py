"""Models named as file.py:factory or package.module:factory."""

import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from boundarylens.errors import BoundaryLensError, explained, unknown


def call_factory(reference: str) -> Any:
    """The named object, called first if it is a class or a function without arguments."""
    place, _, name = reference.rpartition(":")
    with explained(f"cannot import {place}", "check that it runs on its own"):
        module = _import(place)
    if not hasattr(module, name):
        raise unknown(f"name in {place}:", name, [n for n in vars(module) if n[0] != "_"])
    target = getattr(module, name)
    if inspect.isfunction(target):
        try:
            inspect.signature(target).bind()
        except TypeError:
            return target  # it takes a batch, so it is the model
    elif not inspect.isclass(target):
        return target
    with explained(
        f"{reference} failed", "name a function that builds the model without arguments"
    ):
        return target()


def _import(place: str) -> ModuleType:
    is_file = place.endswith(".py")
    file = Path(place).expanduser().resolve()
    if is_file and not file.is_file():
        raise BoundaryLensError(f"there is no file {place}; check the path")
    # As when Python runs a script, its neighbours can be imported. The folder stays on the path,
    # because the model may import one only when it is called.
    folder = str(file.parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    if not is_file:
        return importlib.import_module(place)
    spec = importlib.util.spec_from_file_location(f"boundarylens_user_{file.stem}", file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
