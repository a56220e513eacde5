"""A digest of everything that decides a model's answers: weights, settings and the user's code."""

import copyreg
import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

# The user's code may call on these. Another library, such as os, could bring in anything.
_COMPUTING = {
    *("torch", "torchvision", "timm", "transformers", "tokenizers", "einops", "PIL"),
    *("numpy", "scipy", "math", "builtins", "_operator", "operator", "functools", "itertools"),
    *("collections", "dataclasses", "enum", "abc", "typing", "copy", "re", "logging", "warnings"),
    "boundarylens",
}
_REACHING_OUT = {"open", "eval", "exec", "globals", "vars", "input", "__import__"}
_READING_FILES = {"load", "loadtxt", "fromfile", "genfromtxt", "memmap", "from_pretrained"}
_BUILDERS = ("__init__", "__post_init__")  # what they made is in the object
_DESCRIBING = ("__repr__", "__str__", "__getstate__", "__setstate__", "__annotate_func__")
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, type(Ellipsis))


class Unkeyable(Exception):
    """Something that may decide an answer cannot be seen."""


def content_key(content: Any) -> str:
    walk = _Walk()
    try:
        walk.add(content)
    except Unkeyable:
        raise
    except Exception as error:  # an object that cannot say what it holds
        raise Unkeyable(f"a part of it cannot be read ({error})") from error
    return walk.digest.hexdigest()[:32]


@cache
def _version(package: str) -> str:
    return str(getattr(sys.modules.get(package), "__version__", None) or sys.version)


@cache
def _is_library(module: str) -> bool:
    """Whether it is installed, and so changes only with its version."""
    package = module.partition(".")[0]
    if package in _COMPUTING or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    is_installed = file and Path(file).is_relative_to(sysconfig.get_path("purelib"))
    return bool(is_installed) and _version(package) != sys.version


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


class _Walk:
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}

    def _note(self, *parts: object) -> None:
        self.digest.update(repr(parts).encode())

    def add(self, value: Any) -> None:
        if type(value) in _PLAIN:
            return self._note(value)
        if type(value) is not tuple:
            if id(value) in self._seen:
                return self._note("seen", self._seen[id(value)][0])
            self._seen[id(value)] = len(self._seen), value  # kept, so that its id is not reused
        self._note(type(value).__qualname__)
        for part in self._parts(value):
            self.add(part)
        return self._note("end")

    def _parts(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            dense = value.detach().dequantize() if value.is_quantized else value.detach().to_dense()
            flat = dense.cpu().contiguous().reshape(-1).clone().view(torch.uint8)
            return str(value.dtype), tuple(value.shape), flat.numpy()
        if isinstance(value, np.ndarray) and value.dtype != object:
            self.digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return value.dtype.str, value.shape
        if isinstance(value, Path):
            raise Unkeyable(f"it refers to the file {value.name}")
        if type(value) in (tuple, list):
            return value
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if type(value) is dict:
            return value.items()
        if isinstance(value, MethodType | partial | property | staticmethod | classmethod):
            names = "__self__", "__func__", "func", "args", "keywords", "fget"
            return [getattr(value, name, None) for name in names]
        if isinstance(value, ModuleType | type | FunctionType | BuiltinFunctionType):
            return self._of_code(value)
        if torch and isinstance(value, torch.nn.Module):
            return _of_module(torch, value)
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # a name, as of a function under lru_cache
            return reduced, getattr(value, "__wrapped__", None)
        return type(value), *reduced[1:3], *(list(items or ()) for items in reduced[3:5])

    def _of_code(self, value: Any) -> Any:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__ or "builtins"
        own = [getattr(value, "__qualname__", module)]
        if isinstance(value, FunctionType):  # a library's closure may hold the user's settings
            own += [cell.cell_contents for cell in value.__closure__ or ()]
        if _is_library(module):
            return module, _version(module.partition(".")[0]), *own
        if isinstance(value, type):
            members = vars(value).items()
            kept = {k: v for k, v in members if k not in _BUILDERS and not _is_plumbing(k, v)}
            return *own, value.__bases__, kept
        if not isinstance(value, FunctionType):
            raise Unkeyable(f"it calls on {module}")
        return *own, value.__defaults__, value.__kwdefaults__, *self._of_function(value)

    def _of_function(self, function: FunctionType) -> Iterator[Any]:
        codes = list(_codes(function.__code__))
        names = list(dict.fromkeys(name for code in codes for name in code.co_names))
        for code in codes:
            constants = tuple(each for each in code.co_consts if not isinstance(each, CodeType))
            yield code.co_code, code.co_names, constants
            if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
                raise Unkeyable(f"{function.__qualname__} imports a module as it runs")
        for name in (_REACHING_OUT | _READING_FILES).intersection(names):
            raise Unkeyable(f"{function.__qualname__} uses {name}")
        yield from _referred(function.__globals__, names, set())


def _referred(scope: dict[str, Any], names: list[str], entered: set[str]) -> Iterator[Any]:
    """What these names mean in a scope, and in the user's own modules that they name."""
    for value in (scope[name] for name in names if name in scope):
        is_module = isinstance(value, ModuleType)
        home = value.__name__ if is_module else getattr(value, "__module__", None) or "builtins"
        if _is_library(home) and home.partition(".")[0] not in _COMPUTING:
            raise Unkeyable(f"its code calls on {home}")
        if not is_module or _is_library(home):
            yield value
            if isinstance(value, type) and not _is_library(home):  # it may be built in the call
                yield [
                    vars(base).get(builder)
                    for base in value.__mro__
                    for builder in _BUILDERS
                    if not _is_library(base.__module__)
                ]
        elif home not in entered:
            yield from _referred(vars(value), names, entered | {home})


def _is_plumbing(name: str, member: Any) -> bool:
    """What Python itself puts in a class, and the methods that only describe an object."""
    is_special = name.startswith("__") and name.endswith("__")
    return name in ("_abc_impl", *_DESCRIBING) or (is_special and not callable(member))


def _of_module(torch: Any, module: Any) -> Any:
    if isinstance(module, torch.jit.ScriptModule):
        return module.save_to_buffer(), dict(module.state_dict())
    if isinstance(module, torch.fx.GraphModule):
        own = {k: v for k, v in vars(module).items() if isinstance(v, torch.Tensor)}
        held = dict(module.named_parameters()), dict(module.named_buffers())
        return module.code, *held, own, list(module.children())
    # Hooks are numbered across the process, and the mode is always evaluation.
    state = {
        name: list(value.values()) if "_hooks" in name and isinstance(value, dict) else value
        for name, value in vars(module).items()
        if name != "training"
    }
    return type(module), state
