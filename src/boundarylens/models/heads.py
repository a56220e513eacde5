"""Finding a torch model's final linear layer, and listening to its input."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from boundarylens.classifier.heads import Head, LinearHead
from boundarylens.classifier.outputs import COARSE_ROUNDING, as_logits, same_gaps
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.models.torch_state import device_of, dtype_of, evaluating, private_copy, watching

_CANDIDATES = 4  # an auxiliary head or two may run after the real one

# Ways in which a head that runs on every token or pixel is reduced to one row a sample.
_POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "flat": lambda x: x.reshape(len(x), -1),
    "pixels": lambda x: x.flatten(2).mean(2),
    "tokens": lambda x: x.flatten(1, -2).mean(1),
    "first token": lambda x: x[:, 0],
    "last token": lambda x: x[:, -1],
}
_CHOSEN_TOKEN = "chosen token"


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
class Source:
    """One layer's input. The site is a module's name, or the weight shape of a bare operation."""

    site: str | tuple[int, ...]
    pooling: str
    later_calls: int  # of the same layer, such as for an auxiliary output

    def features(self, calls: Sequence[Call], output: Tensor) -> Tensor:
        call = [each for each in calls if each.site == self.site][-1 - self.later_calls]
        if self.pooling != _CHOSEN_TOKEN:
            return _POOLINGS[self.pooling](call.inputs)
        # A decoder scores every token and returns one, such as the last before the padding.
        scores = nn.functional.linear(call.inputs, call.weight, call.bias)  # type: ignore[arg-type]
        chosen = (scores - output.reshape(len(scores), 1, -1)).abs().sum(2).argmin(1)
        return call.inputs[torch.arange(len(scores)), chosen]


@dataclass(frozen=True)
class Tap:
    """Where the embedding is read: one source, or two side by side for a distilled model."""

    sources: tuple[Source, ...]
    head: Head

    @property
    def site(self) -> str | tuple[int, ...]:
        """The name of its one layer, or else a tuple."""
        return () if self.sources[1:] else self.sources[0].site

    def listen(self, module: nn.Module) -> AbstractContextManager[Calls]:
        names = {source.site for source in self.sources if isinstance(source.site, str)}
        return _module_calls(module, list(names)) if names else _operations()

    def features(self, calls: Calls, output: Tensor) -> Tensor:
        return torch.cat([each.features(calls.latest, output) for each in self.sources], 1)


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


def _through(layer: nn.Module, shape: tuple[int, ...], features: Array) -> Array:
    """A head of any form, as a function of flat features."""
    batch = torch.tensor(features).to(device_of(layer), dtype_of(layer))
    with evaluating(layer, batch.device):
        return as_logits(to_numpy(layer(batch.reshape(-1, *shape))), "the head", "logits")


def _candidates(
    module: nn.Module, calls: list[Call], output: Tensor
) -> Iterator[tuple[Tap, Array]]:
    """Each way of reading a call as the head, with its features, the latest call first."""
    linear: list[tuple[Source, LinearHead, Array]] = []
    for position, call in reversed(list(enumerate(calls))):
        later = sum(other.site == call.site for other in calls[position + 1 :])
        if call.weight is None:
            layer = private_copy(module.get_submodule(str(call.site)))  # a result keeps it
            head = partial(_through, layer, tuple(call.inputs.shape[1:]))
            yield Tap((Source(call.site, "flat", later),), head), to_numpy(call.inputs.flatten(1))
            continue
        weights = LinearHead.of(
            to_numpy(call.weight.flatten(1)), None if call.bias is None else to_numpy(call.bias)
        )
        poolings = list(_POOLINGS) if call.inputs.ndim > 2 else ["flat"]
        of_tokens = (
            call.inputs.ndim == 3
            and call.weight.ndim == 2
            and output.numel() == len(call.inputs) * len(call.weight)
        )
        # The chosen token comes first, since it is the last one wherever nothing is padded.
        for pooling in [_CHOSEN_TOKEN] * of_tokens + poolings:
            source = Source(call.site, pooling, later)
            features = to_numpy(source.features(calls, output))
            if features.shape[1:] == call.weight.shape[1:2]:
                linear.append((source, weights, features))
                yield Tap((source,), weights), features
    for (a, first, x), (b, second, y) in combinations(linear, 2):
        if a.site != b.site and first.bias.shape == second.bias.shape:
            mean = LinearHead(
                np.hstack([first.weight, second.weight]) / 2, (first.bias + second.bias) / 2
            )
            yield Tap((a, b), mean), np.hstack([x, y])


def _verified(
    module: nn.Module, calls: list[Call], raw: Tensor, scores: Array, output: str
) -> Tap | None:
    """The first candidate that reproduces the model's scores, at whatever temperature."""
    rounding = [COARSE_ROUNDING] if torch.finfo(dtype_of(module)).bits <= 16 else []
    for tap, features in _candidates(module, calls, raw):
        if (logits := tap.head(features)).shape != scores.shape:
            continue
        if same_gaps(logits, scores, output, *rounding):
            return tap
        ours, theirs = (np.diff(np.sort(each)[:, -2:])[:, 0] for each in (logits, scores))
        # The closest call is the one that a softmax has saturated least.
        scale = theirs[theirs.argmin()] / ours[theirs.argmin()] if ours.all() else 0
        scale = np.median(theirs / ours) if scale and output == "logits" else scale
        varied = len(np.unique(logits, axis=0)) > 2
        if (
            isinstance(tap.head, LinearHead)
            and scale
            and varied
            and same_gaps(scale * logits, scores, output, *rounding)
        ):
            return replace(tap, head=LinearHead(scale * tap.head.weight, scale * tap.head.bias))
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
    module: nn.Module, run: Callable[[], Tensor], name: str | None, output: str
) -> Tap | None:
    """Locate the head; `run` sends one batch through `module`, whose kind of output is given."""

    def found(listening: AbstractContextManager[Calls]) -> Tap | None:
        with listening as calls:
            raw = run()
        return _verified(
            module, list(calls.latest), raw, as_logits(to_numpy(raw), "it", output), output
        )

    if name is not None and not isinstance(module, torch.jit.ScriptModule | torch.fx.GraphModule):
        return found(_module_calls(module, [name]))
    linear = [key for key, layer in module.named_modules() if _is_linear(layer)]
    return found(_module_calls(module, linear)) or found(_operations())
