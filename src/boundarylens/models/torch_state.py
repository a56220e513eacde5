"""Borrowing a torch module and giving it back as it was."""

import copy
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from boundarylens.errors import BoundaryLensError, explained
from boundarylens.locks import held
from boundarylens.models.cuda_precision import without_tf32


def unwrapped(module: nn.Module) -> nn.Module:
    """The module inside torch.compile, DataParallel and DistributedDataParallel."""
    while True:
        if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
            module = module.module
        elif isinstance(inner := getattr(module, "_orig_mod", None), nn.Module):
            module = inner
        else:
            return module


def tensors(module: nn.Module) -> Iterator[torch.Tensor]:
    return chain(module.parameters(), module.buffers())


def device_of(module: nn.Module) -> torch.device:
    return next((tensor.device for tensor in tensors(module)), torch.device("cpu"))


def dtype_of(module: nn.Module) -> torch.dtype:
    return next((t.dtype for t in tensors(module) if t.is_floating_point()), torch.float32)


def choose_device(name: str) -> torch.device:
    """ "auto" is CUDA, then MPS, then the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = next((kind for kind, there in present.items() if there), "cpu")
    with explained(f"unknown device {name!r}", "use auto, cpu, cuda, cuda:N or mps"):
        device = torch.device(name)
    if not present.get(device.type, True):
        raise BoundaryLensError(f"this machine has no {device.type} device; use 'auto' or 'cpu'")
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps", 0) if device.type == "mps" else device


def private_copy(module: nn.Module) -> nn.Module:
    with explained("cannot copy the model", "load its weights and move it to the device yourself"):
        return copy.deepcopy(module)


def tensor_bytes(module: nn.Module) -> Iterator[memoryview]:
    dense = (each.detach() for each in tensors(module) if each.layout == torch.strided)
    plain = (each.dequantize() if each.is_quantized else each for each in dense)
    packed = (each.cpu().resolve_conj().contiguous() for each in plain)
    # Not reshape: a tensor of one element counts as contiguous whatever its stride.
    return (each.as_strided([each.numel()], [1]).view(torch.uint8).numpy().data for each in packed)


def weights_stamp(module: nn.Module) -> list[int]:
    """A checksum of each tensor, since a change through `.data` leaves no other trace."""
    return [zlib.crc32(each) for each in tensor_bytes(module)]


class watching(TorchDispatchMode):
    """Tells `note` each operation that this thread runs, with its arguments and its result."""

    def __init__(self, note: Callable[[Any, Any, Any, Any], None]) -> None:
        super().__init__()
        self._note = note

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it means importing it

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self._note(func, args, kwargs or {}, result)
        return result


@contextmanager
def own_random_state(device: torch.device) -> Iterator[None]:
    """Restore torch's generators afterwards."""
    on_gpu = device.type in ("cuda", "mps")
    with torch.random.fork_rng(
        [device] if on_gpu else [], device_type=device.type if on_gpu else "cuda"
    ):
        yield


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed only the generators that `own_random_state` restores."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


def is_out_of_memory(error: BaseException) -> bool:
    """MPS has no exception class of its own for it."""
    cause = error.__cause__ or error
    return isinstance(cause, torch.OutOfMemoryError) or "backend out of memory" in str(cause)


@contextmanager
def evaluating(module: nn.Module, device: torch.device) -> Iterator[None]:
    """Eval mode at full precision, without gradients; every mode is restored afterwards.

    Threads take turns with each layer, or the first to finish would restore the others' modes.
    """
    with held(*module.modules()), ExitStack() as stack:
        # Not inference_mode: a tensor that the model caches there would break its training.
        stack.enter_context(torch.no_grad())
        if torch.amp.is_autocast_available(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        if "_original_forward" in vars(module):  # accelerate's mixed precision wraps forward itself
            stack.callback(setattr, module, "forward", module.forward)
            module.forward = vars(module)["_original_forward"]
        stack.enter_context(own_random_state(device))
        if device.type == "cuda":
            stack.enter_context(without_tf32)
        # The flags are set directly because train() may be overridden, or forbidden by an export.
        for part in (each for each in module.modules() if getattr(each, "training", False)):
            stack.callback(setattr, part, "training", True)
            part.training = False
        # Quantisation-aware layers go on observing in eval mode.
        for name, switch in module.named_buffers():
            if name.endswith("observer_enabled"):
                stack.callback(switch.copy_, switch.clone())
                switch.zero_()
        yield
