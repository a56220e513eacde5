"""Getting one whole model to rank zero in a training with several processes."""

import copy
import gc
import os
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch
from torch import distributed, nn

from boundarylens.errors import BoundaryLensError, explained
from boundarylens.models.torch_state import dtype_of, unwrapped

_ARRIVAL = timedelta(minutes=5)


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def is_rank_zero() -> bool:
    return distributed.get_rank() == 0 if _is_distributed() else os.environ.get("RANK", "0") == "0"


def is_sharded(model: nn.Module) -> bool:
    """Whether its weights are spread over the ranks, so that no rank can run it alone."""
    if not _is_distributed():
        return False
    from torch.distributed.tensor import DTensor

    return any(_is_flattened(part) for part in model.modules()) or any(
        isinstance(weight, DTensor) for weight in model.parameters()
    )


def whole_model(model: nn.Module, head: Any) -> tuple[nn.Module, Any] | None:
    """On rank zero, a model that needs no other rank, and its head. Elsewhere None.

    That is the model itself or, if it is sharded, a copy for which every rank must call this.
    """
    if not is_sharded(model):
        return (model, head) if is_rank_zero() else None
    if any(_is_from(hook, "torch.distributed.tensor") for hook in _hooks(model)):
        raise BoundaryLensError(
            "cannot record a tensor-parallel model, whose layers differ from rank to rank; "
            "save its whole weights each epoch, and use import_checkpoints"
        )
    _await_every_rank()
    model = unwrapped(model)
    gather = _from_flat if any(map(_is_flattened, model.modules())) else _from_dtensors
    with torch.no_grad():
        return gather(model, head)


def _await_every_rank() -> None:
    """Through the store: a collective would pair up with whatever the other ranks do next."""
    group: Any = distributed.group.WORLD
    store, rank = group.get_group_store(), distributed.get_rank()
    turn = store.add(f"boundarylens/turns/{rank}", 1)
    store.set(f"boundarylens/{turn}/{rank}", "")
    if rank == 0:
        with explained(
            "the model is sharded, and not every rank came to record it",
            "call record on every rank; only rank zero writes",
        ):
            store.wait([f"boundarylens/{turn}/{n}" for n in range(group.size())], _ARRIVAL)


def _hooks(model: nn.Module) -> Iterator[Any]:
    for part in model.modules():
        yield from (*part._forward_pre_hooks.values(), *part._forward_hooks.values())


def _is_from(hook: Any, package: str) -> bool:
    return (getattr(hook, "__module__", None) or "").startswith(package)


def _copying() -> Any:
    return explained(
        "cannot copy the sharded model to rank zero",
        "save its whole weights each epoch, and use import_checkpoints",
    )


def _is_flattened(part: nn.Module) -> bool:
    return any(hasattr(each, "_fsdp_flattened") for each in part.parameters(recurse=False))


def _from_flat(model: nn.Module, head: Any) -> tuple[nn.Module, Any] | None:
    """For FullyShardedDataParallel, whose wrappers the copy leaves out."""
    from torch.distributed.fsdp import FullyShardedDataParallel as Wrapper

    # Lightning and the Trainer hand over a module inside the wrapper, which has no link to it.
    wrappers = (each for each in gc.get_objects() if issubclass(type(each), Wrapper))
    around = [each for each in wrappers if model in each.modules()]
    root = max([model, *around], key=lambda each: len(list(each.modules())))
    with Wrapper.summon_full_params(root, writeback=False, rank0_only=True):
        if not is_rank_zero():
            return None
        copies: dict[int, Any] = {}
        with _copying():
            for part in reversed(list(model.modules())):
                if isinstance(part, Wrapper):
                    copies[id(part)] = copy.deepcopy(part.module, copies)
            whole, head = copy.deepcopy((model, head), copies)
    # Mixed precision lowers the buffers for good, but the weights only for each pass.
    lowered = {part.mixed_precision.buffer_dtype for part in Wrapper.fsdp_modules(root)}
    for buffer in whole.buffers():
        if buffer.dtype in lowered:
            buffer.data = buffer.to(dtype_of(whole))
    return whole, head


def _from_dtensors(model: nn.Module, head: Any) -> tuple[nn.Module, Any] | None:
    """For fully_shard, which gives a module another class, hooks and state: the copy has none."""
    from torch.distributed.fsdp import FSDPModule
    from torch.distributed.tensor import DTensor

    units: list[Any] = [part for part in model.modules() if isinstance(part, FSDPModule)]
    for unit in units:
        unit.reshard()  # after a forward pass it may hold a copy in lower precision
    copies: dict[int, Any] = {}
    for weight in model.parameters():
        if isinstance(weight, DTensor):
            whole = weight.detach().to(weight.device_mesh.device_type).full_tensor()  # type: ignore[attr-defined]
            if is_rank_zero():
                copies[id(weight)] = nn.Parameter(whole, weight.requires_grad)
    if not is_rank_zero():
        return None
    with _copying():
        for unit in units:
            own = next(kind for kind in type(unit).__mro__ if not issubclass(kind, FSDPModule))
            copies[id(unit)] = object.__new__(own)
        states = [_own_state(unit) for unit in units]  # kept alive, as `copies` goes by their ids
        for unit, state in zip(units, states):
            copies[id(unit)].__setstate__(copy.deepcopy(state, copies))
        return copy.deepcopy((model, head), copies)


def _own_state(unit: nn.Module) -> dict[str, Any]:
    state = {k: v for k, v in unit.__getstate__().items() if not k.startswith("__composable_api")}
    for name in ("_forward_pre_hooks", "_forward_hooks"):
        hooks = state[name].items()
        state[name] = type(state[name])(
            (key, hook) for key, hook in hooks if not _is_from(hook, "torch.distributed.fsdp")
        )
    return state
