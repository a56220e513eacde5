"""Models named as file.py:factory or package.module:factory."""

import ast
import importlib
import importlib.util
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from boundarylens.errors import BoundaryLensError, explained, unknown


def call_factory(reference: str) -> Any:
    """The named object, called first if it is a class or a function without arguments."""
    place, _, name = reference.rpartition(":")
    file = Path(place).expanduser().resolve() if place.endswith(".py") else None
    if file and not file.is_file():
        raise BoundaryLensError(f"there is no file {place}; check the path")
    with _among_its_neighbours(file):
        with explained(f"cannot import {place}", "check that it runs on its own"):
            module = _run_file(file) if file else importlib.import_module(place)
        if not hasattr(module, name):
            raise unknown(f"name in {place}:", name, [n for n in vars(module) if n[0] != "_"])
        return _built(getattr(module, name), reference)


def _built(target: Any, reference: str) -> Any:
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


def _run_file(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"boundarylens_user_{file.stem}", file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def _among_its_neighbours(file: Path | None) -> Iterator[None]:
    """As when Python runs a script, a file imports the modules beside it.

    Two versions of a project name theirs alike, so those of another folder step aside meanwhile.
    """
    folder = file.parent if file else Path.cwd()
    if str(folder) not in sys.path:  # it stays, as the model may import one only when it is called
        sys.path.append(str(folder))
    if file is None:
        yield
        return
    shared = {name for name in _names_in(folder) if _is_elsewhere(name, folder)}

    def take_out() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in shared]
        return {name: sys.modules.pop(name) for name in names}

    others = take_out()
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        own = take_out()
        sys.modules.update(others)
    for source in (file, *filter(None, (getattr(m, "__file__", None) for m in own.values()))):
        _check_late_imports(Path(source), shared)


def _names_in(folder: Path) -> set[str]:
    names = {path.stem for path in folder.iterdir() if path.suffix == ".py" or path.is_dir()}
    return {name for name in names if name.isidentifier() and not name.startswith("__")}


def _is_elsewhere(name: str, folder: Path) -> bool:
    """Whether importing it would give another of the user's modules than the folder's own."""
    if name in sys.stdlib_module_names or name == "boundarylens":
        return False
    spec = getattr(sys.modules.get(name), "__spec__", None)
    spec = spec or (None if name in sys.modules else importlib.util.find_spec(name))
    places = spec and (spec.submodule_search_locations or [spec.origin])
    if not (place := next(iter(places or ()), None)):
        return False
    is_installed = Path(place).is_relative_to(sysconfig.get_path("purelib"))
    return not is_installed and Path(place).resolve().parent != folder


def _check_late_imports(source: Path, shared: set[str]) -> None:
    """An import inside a function that runs later would get the other folder's module."""
    if not shared or source.suffix != ".py":
        return
    tree = ast.parse(source.read_bytes())
    # One without arguments is a factory, which has run by now.
    functions = (n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.args.args)
    for node in (inner for function in functions for inner in ast.walk(function)):
        names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        names += [node.module or "."] if isinstance(node, ast.ImportFrom) else []
        for name in {each.partition(".")[0] for each in names} & shared:
            raise BoundaryLensError(
                f"{source} imports {name} inside a function, and another folder has a module of "
                "that name too; move the import to the top of the file"
            )
