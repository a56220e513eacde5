"""How much work one input is, and so how many go in a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.utils.flop_counter import flop_registry

from boundarylens.models.torch_state import watching

_CACHE_BYTES = 1 << 20  # a layer's output should stay in a core's own cache
_STREAM_BYTES, _GPU_BYTES = 16 << 20, 256 << 20
_LEAST_BATCH = 4


@dataclass(frozen=True)
class Workload:
    multiplications: float
    widest_bytes: float
    weight_bytes: float

    @property
    def is_light(self) -> bool:
        """Whether each core can read all the weights for a small batch of its own."""
        return self.weight_bytes <= 8 * _CACHE_BYTES

    @property
    def stream_size(self) -> int:
        """The batch of a core that works on its own, or 0 if that would take too much memory."""
        shared = self.batch_size(torch.device("cpu"))
        own = shared if self.is_light else max(_LEAST_BATCH, shared // 4)
        return own if self.is_light or own * self.widest_bytes <= _STREAM_BYTES else 0

    def batch_size(self, device: torch.device) -> int:
        """A rule rather than a timing, so that results do not depend on the machine's load."""
        if device.type != "cpu":
            return int(min(8192, max(16, _GPU_BYTES // self.widest_bytes)))
        # Large weights are read once a batch, which a larger batch repays.
        budget = _CACHE_BYTES if self.is_light else min(self.weight_bytes / 1.5, 25 << 20)
        return int(min(1024, max(_LEAST_BATCH, budget // self.widest_bytes)))


def measure_workload(
    module: nn.Module, run: Callable[[], Any], count: int, input_bytes: float
) -> Workload:
    """Count with torch's FLOP formulas while `run` sends `count` inputs through `module`."""
    seen: list[tuple[int, int]] = []

    def note(func: Any, args: Any, kwargs: Any, result: Any) -> None:
        if isinstance(result, torch.Tensor) and func.overloadpacket in flop_registry:
            flops = flop_registry[func.overloadpacket](*args, **kwargs, out_val=result)
            seen.append((result.numel(), flops))

    with watching(note):  # FlopCounterMode would first import the compiler, which takes seconds
        run()
    widest = max((4 * size / count for size, _ in seen), default=8 * input_bytes)
    return Workload(
        multiplications=sum(flops for _, flops in seen) / 2 / count,
        widest_bytes=max(widest, input_bytes),
        weight_bytes=4 * sum(weight.numel() for weight in module.parameters()),
    )
