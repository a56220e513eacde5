"""Telling a caller who passed the wrong kind of argument which kind is right.

The right kind is read from the parameter's annotation. A parameter annotated `Any` is left to
`load_model`, `load_data` or `to_numpy`.
"""

import functools
import inspect
import os
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar

from boundarylens.errors import BoundaryLensError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_NOUNS = {
    int: "a whole number",
    float: "a number",
    str: "a string",
    os.PathLike: "a path",
    Callable: "a function",
    Mapping: "a dict",
    typing.get_origin(typing.Sequence): "a list",
}
# Where to get each of the library's types that a public function takes.
SOURCES = {
    "BoundaryMap": "a map from `plane_map`, `pair_map`, `feature_map` or `data_map`",
    "Checkpoint": "",  # only the library's own callers pass one
    "Cloud": "the result of `decision_space` or `class_triple`",
    "Comparison": "the result of `compare(models, samples)`",
    "Embedding": "an embedding from `embed(model, samples)` or `Run.embedding`",
    "Evolution": "the result of `evolution(run, a, b)`",
    "Forecast": "the result of `forecast(train, test)`",
    "Gate": "the result of the diff's `gate`",
    "DriftGate": "the result of the drift's `gate`",
    "Interference": "the result of `interference(embedding)`",
    "Plane": "one plane, such as `sample_planes(samples, 1)[0]` or `Plane(x1, x2, x3)`",
    "Planes": "the planes from `sample_planes(samples, count)` or `Planes(samples, triplets)`",
    "Recipe": "a `Recipe(...)` or the path of a TOML file with its keys",
    "Run": "a run or its folder, as `Recorder` or `train` wrote it",
    "Samples": "`Samples(inputs, labels)` or a split such as `data.test`",
    "Score": "a result of `fragmentation`, `reproducibility` or `margin`",
    "Slurm": "a `Slurm(...)` or any `concurrent.futures.Executor`",
    "Spectrum": "the result of `spectrum(embedding, a, b)`",
}


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make a public function refuse an argument that does not fit its annotation.

    A mix-up that involves one of the library's own types is refused before any work. Other values
    may be good stand-ins, as a torch.device is for a string, so they are blamed only if the call
    then fails without an explanation.
    """
    signature = inspect.signature(function)
    hints = functools.cache(lambda: typing.get_type_hints(function))

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        misfits = [
            (name, value, hints()[name])
            for name, value in [*zip(signature.parameters, args), *kwargs.items()]
            if not _fits(value, hints().get(name, Any))
        ]
        for name, value, hint in misfits:
            if is_ours(type(value)) or own_types(hint):
                raise _refusal(function, name, value, hint)
        try:
            return function(*args, **kwargs)
        except (TypeError, AttributeError, LookupError, ValueError) as error:
            if not misfits or isinstance(error, BoundaryLensError):
                raise
            raise _refusal(function, *misfits[0]) from error

    return call


def is_ours(kind: Any) -> bool:
    return isinstance(kind, type) and kind.__module__.startswith("boundarylens.")


def described(value: object) -> str:
    """What a value is, for a message.

    >>> described(3), described([1.5, 2.5]), described(None)
    ('an int', 'a list of float objects', 'None')
    """
    if value is None:
        return "None"
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        names = " and ".join(list(dict.fromkeys(type(each).__name__ for each in items))[:3])
        container = "list" if isinstance(value, list) else type(value).__name__
        return f"a {container} of {names} objects" if names else f"an empty {container}"
    return "a NumPy array" if type(value).__name__ == "ndarray" else _with_article(type(value))


def _with_article(kind: type) -> str:
    name = kind.__name__
    is_plural = is_ours(kind) and name.endswith("s") and not name.endswith("is")  # as Samples is
    return name if is_plural else f"{'an' if name[0] in 'AEIOUaeiou' else 'a'} {name}"


def _choices(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (typing.Union, UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def own_types(hint: Any) -> list[type]:
    """The library's classes that an annotation mentions."""
    return [hint] if is_ours(hint) else [k for h in typing.get_args(hint) for k in own_types(h)]


def _fits(value: object, hint: Any) -> bool:
    return any(_is_a(value, each) for each in _choices(hint))


def _is_a(value: Any, hint: Any) -> bool:
    kind, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is Literal:
        return isinstance(value, type(inner[0]))
    if kind is bool:
        return not is_ours(type(value))
    if kind in (int, float):  # NumPy's and torch's numbers count too
        return hasattr(value, "__float__")
    if kind is Any or not isinstance(kind, type):
        return True
    if kind is tuple or _NOUNS.get(kind) == "a list":  # any iterable serves, such as dict.values()
        if not isinstance(value, Iterable) or isinstance(value, str | Mapping):
            return False
        items = value if isinstance(value, Collection) else ()
        ours = [each for each in inner if is_ours(each)]
        return not ours or all(isinstance(item, tuple(ours)) for item in items)
    if kind is Mapping and isinstance(value, Mapping) and is_ours(inner[1]):
        return all(isinstance(item, inner[1]) for item in value.values())
    return isinstance(value, kind)


def _noun(hint: Any) -> str:
    kind, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is Literal:
        return " or ".join(map(repr, inner))
    if kind is bool:
        return "True or False"
    noun = _NOUNS.get(kind) or _with_article(kind)
    return f"{noun} of {inner[-1].__name__} objects" if inner and is_ours(inner[-1]) else noun


def _refusal(function: Any, name: str, value: object, hint: Any) -> BoundaryLensError:
    choices = [each for each in _choices(hint) if each is not NoneType]
    # The pair of a run and a checkpoint is how the library's own callers name a checkpoint.
    choices = [each for each in choices if typing.get_origin(each) is not tuple] or choices
    nouns = list(dict.fromkeys(map(_noun, choices)))
    nouns = [each for each in nouns if each != "a string" or "a path" not in nouns]
    called = function.__qualname__.removesuffix(".__init__")
    called = f"plot.{called}" if ".plot." in function.__module__ else called
    message = f"{called} takes {' or '.join(nouns)} as `{name}`, not {described(value)}"
    sources = dict.fromkeys(filter(None, (SOURCES.get(k.__name__) for k in own_types(hint))))
    return BoundaryLensError(f"{message}; pass {', or '.join(sources)}" if sources else message)
