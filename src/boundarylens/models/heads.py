"""Finding a torch model's final linear layer, and listening to its input."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from boundarylens.classifier.heads import Head, LinearHead
from boundarylens.classifier.outputs import COARSE_ROUNDING, as_logits, same_gaps
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.models.torch_state import device_of, dtype_of, evaluating, watching

_CANDIDATES = 4  # an auxiliary head or two may run after the real one

# Ways in which a head that runs on every token or pixel is reduced to one row a sample.
_POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "flat": lambda x: x.reshape(len(x), -1),
    "pixels": lambda x: x.flatten(2).mean(2),
    "tokens": lambda x: x.flatten(1, -2).mean(1),
    "first token": lambda x: x[:, 0],
    "last token": lambda x: x[:, -1],
}


@dataclass(frozen=True)
class Call:
    """One run of a layer: where it is, what went in, and its weights if it is linear."""

    site: str | tuple[int, ...]
    inputs: Tensor
    weight: Tensor | None
    bias: Tensor | None


class Calls(threading.local):
    """The last few calls that this thread made."""

    def __init__(self) -> None:
        self.latest: deque[Call] = deque(maxlen=_CANDIDATES)


@dataclass(frozen=True)
class Tap:
    """Where the embedding is read: a module's name, or the weight shape of a bare operation."""

    site: str | tuple[int, ...]
    pooling: str
    head: Head
    later_calls: int  # of the same layer, such as for an auxiliary output

    def listen(self, module: nn.Module) -> AbstractContextManager[Calls]:
        return _module_calls(module, [self.site]) if isinstance(self.site, str) else _operations()

    def features(self, calls: Calls) -> Tensor:
        own = [call for call in calls.latest if call.site == self.site]
        return _POOLINGS[self.pooling](own[-1 - self.later_calls].inputs)


def _is_linear(layer: nn.Module) -> bool:
    is_conv = isinstance(layer, nn.Conv1d | nn.Conv2d)
    return isinstance(layer, nn.Linear) or (is_conv and set(layer.kernel_size) == {1})  # type: ignore[arg-type]


@contextmanager
def _module_calls(module: nn.Module, names: list[str]) -> Iterator[Calls]:
    calls = Calls()

    def listener(name: str) -> Callable[..., None]:
        def hook(layer: Any, args: Any, kwargs: Any) -> None:
            inputs = (*args, *kwargs.values())[0]
            weights = (layer.weight, layer.bias) if _is_linear(layer) else (None, None)
            calls.latest.append(Call(name, inputs, *weights))

        return hook

    handles = [
        module.get_submodule(name).register_forward_pre_hook(listener(name), with_kwargs=True)
        for name in names
    ]
    try:
        yield calls
    finally:
        for handle in handles:
            handle.remove()


@contextmanager
def _operations() -> Iterator[Calls]:
    """Sees the linear layers that hooks cannot: in TorchScript, exports and F.linear."""
    calls, aten = Calls(), torch.ops.aten

    def note(func: Any, args: Any, *_: Any) -> None:
        found = None
        if func is aten.addmm.default:
            found = args[1], args[2].T, args[0]
        elif func is aten.mm.default:
            found = args[0], args[1].T, None
        elif func in (aten.convolution.default, aten._convolution.default):
            found = args[:3] if args[1][0, 0].numel() == 1 else None
        if found:
            calls.latest.append(Call(tuple(found[1].shape), *found))

    with watching(note):
        yield calls


def _module_head(layer: nn.Module, shape: torch.Size) -> Head:
    """A head of any form, as a function of flat features."""

    def head(features: Array) -> Array:
        batch = torch.tensor(features).to(device_of(layer), dtype_of(layer))
        with evaluating(layer, batch.device):
            return as_logits(to_numpy(layer(batch.reshape(-1, *shape))), "the head", "logits")

    return head


def _verified(module: nn.Module, calls: list[Call], scores: Array, output: str) -> Tap | None:
    """The latest call whose layer, given its pooled input, reproduces the model's scores."""
    rounding = [COARSE_ROUNDING] if torch.finfo(dtype_of(module)).bits <= 16 else []
    for position, call in reversed(list(enumerate(calls))):
        if call.weight is None:
            head = _module_head(module.get_submodule(str(call.site)), call.inputs.shape[1:])
            poolings = ["flat"]
        else:
            bias = None if call.bias is None else to_numpy(call.bias)
            head = LinearHead.of(to_numpy(call.weight.flatten(1)), bias)
            poolings = list(_POOLINGS) if call.inputs.ndim > 2 else ["flat"]
        for pooling in poolings:
            features = to_numpy(_POOLINGS[pooling](call.inputs))
            fits = call.weight is None or features.shape[1:] == call.weight.shape[1:2]
            if fits and same_gaps(head(features), scores, output, *rounding):
                later = sum(other.site == call.site for other in calls[position + 1 :])
                return Tap(call.site, pooling, head, later)
    return None


def head_name(module: nn.Module, head: str | nn.Module) -> str:
    """The name, within `module`, of a head given by name or as the layer itself."""
    layers = dict(module.named_modules())
    if isinstance(head, str):
        for name in (head, head.removeprefix("_orig_mod.").removeprefix("module.")):
            if name in layers:
                return name
        raise unknown("head", head, [name for name in reversed(layers) if name])
    for name, layer in layers.items():
        if layer is head:
            return name
    raise BoundaryLensError("head= is not a part of the model; pass one of its layers, or a name")


def find_head(
    module: nn.Module, run: Callable[[], Array], name: str | None, output: str
) -> Tap | None:
    """Locate the head; `run` sends one batch through `module` and returns its scores."""
    hookable = not isinstance(module, torch.jit.ScriptModule | torch.fx.GraphModule)
    linear = [key for key, layer in module.named_modules() if _is_linear(layer)]
    named = name is not None and hookable
    with _module_calls(module, [str(name)] if named else linear) as calls:
        scores = run()
    tap = _verified(module, list(calls.latest), scores, output)
    if tap is None and named:
        raise BoundaryLensError(
            f"head={name!r} does not reproduce the model's logits; "
            "name the layer whose output the model returns"
        )
    if tap is None:
        with _operations() as calls:
            scores = run()
        tap = _verified(module, list(calls.latest), scores, output)
    return tap
