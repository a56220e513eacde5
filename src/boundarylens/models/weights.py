"""Reading weights as people save them, without running anything in the file."""

import pickle
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping
from pathlib import Path, PosixPath
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.models.options import PICKLE_RISK

State = dict[str, Tensor]

_WRAPPERS = ("module", "_orig_mod")
_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "net", "network", "weights")
# Inert values that training scripts often save beside the weights.
_HARMLESS: list[Any] = [
    Namespace,
    PosixPath,
    np.ndarray,
    np.dtype,
    *(type(np.dtype(code)) for code in "?bBhiIlLefd"),
    *(
        (function, f"numpy.{package}.multiarray.{function.__name__}")
        for function in (np.float64(0).__reduce__()[0], np.empty(0).__reduce__()[0])
        for package in ("core", "_core")
        if callable(function)
    ),
]


def read_checkpoint(path: Path, allow_pickle: bool) -> Any:
    """The content of a safetensors or torch.save file, on the CPU."""
    if not path.is_file():
        raise BoundaryLensError(f"there is no weights file {path}; check the path")
    with explained(f"cannot read {path}", "check that it is a whole torch or safetensors file"):
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        try:
            with torch.serialization.safe_globals(_HARMLESS), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return torch.load(path, map_location="cpu", weights_only=not allow_pickle)
        except pickle.UnpicklingError as error:
            if "GLOBAL" not in str(error) and "allowlist" not in str(error):
                raise ValueError("it is not a checkpoint") from error
            raise BoundaryLensError(f"{path} holds Python objects, and {PICKLE_RISK}") from error


def serialised(state: Mapping[str, Any]) -> bytes:
    """The tensors as safetensors. They are copied first, because it refuses tied weights."""
    options: dict[str, Any] = {"copy": True, "memory_format": torch.contiguous_format}
    return save({k: v.to("cpu", **options) for k, v in state.items() if isinstance(v, Tensor)})


def find_state(content: Any, source: object) -> State:
    """The state dict in a checkpoint, without the prefixes that wrappers add."""
    if isinstance(content, nn.Module):
        content = content.state_dict()
    if isinstance(content, Mapping):
        nested = {k: v for k, v in content.items() if isinstance(v, nn.Module) or _is_state(v)}
        keys = [key for key in _KEYS if key in nested][:1] or list(nested)
        if len(keys) == 1:
            return find_state(nested[keys[0]], source)
        if keys:
            raise BoundaryLensError(
                f"{source} holds several sets of weights ({listing(keys)}); "
                "save the one you mean on its own, or pass it as weights="
            )
        if _is_state(content):
            return {_bare(key): value for key, value in content.items()}
    raise BoundaryLensError(f"{source} holds no state dict; save one with model.state_dict()")


def _is_state(value: Any) -> bool:
    tensors = isinstance(value, Mapping) and sum(isinstance(v, Tensor) for v in value.values())
    return bool(tensors) and 2 * tensors >= len(value) and all(isinstance(k, str) for k in value)


def _bare(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in _WRAPPERS)


def load_state(module: nn.Module, state: State, source: object) -> None:
    """Load `state` into `module`, or say how they differ."""
    own = module.state_dict()
    names = {_bare(key): key for key in own}
    if not names.keys() <= state.keys():
        # A Lightning module keeps the network under an attribute such as "model.".
        prefixes = Counter(k.removesuffix(n) for k in state for n in names if k.endswith(f".{n}"))
        prefix, count = (prefixes.most_common(1) or [("", 0)])[0]
        if count > len(names.keys() & state.keys()):
            state = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
    # Checkpoints from before torch 0.4.1 have no batch counters.
    missing = [n for n in names if n not in state and not n.endswith("num_batches_tracked")]
    extra = [name for name in state if name not in names]
    shapes = [
        f"{name} is {tuple(state[name].shape)} in the file but {tuple(own[key].shape)} in the model"
        for name, key in names.items()
        if isinstance(state.get(name), Tensor) and state[name].shape != own[key].shape
    ]
    problems = [
        *([f"{len(missing)} missing, such as {missing[0]}"] if missing else []),
        *([f"{len(extra)} unexpected, such as {extra[0]}"] if extra else []),
        *shapes[:1],
    ]
    if problems:
        raise BoundaryLensError(
            f"the weights in {source} do not fit the model ({'; '.join(problems)}); "
            "name the architecture and width that they were trained with"
        )
    module.load_state_dict({key: state[n] for n, key in names.items() if n in state}, strict=False)
