"""The precisions of a CUDA device: which it has, and keeping it from lowering float32."""

from contextlib import ExitStack, suppress
from typing import Any

import torch

from boundarylens.environment import Shared


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: an older GPU only emulates it."""
    if device.type != "cuda":
        return False
    with torch.cuda.device(device):  # torch answers for the current device
        return torch.cuda.is_bf16_supported(including_emulation=False)


def _turn_off_tf32(undo: ExitStack) -> None:
    backends: Any = torch.backends
    cudnn = backends.cudnn
    kinds = (cudnn, cudnn.conv, cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul)
    for kind in kinds:
        undo.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
    # torch has older flags too, which raise when read unless they agree with the newer ones. One
    # that raises already is left alone.
    with suppress(RuntimeError):
        undo.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
        cudnn.allow_tf32 = False
    with suppress(RuntimeError):
        undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
    for kind in kinds:
        kind.fp32_precision = "ieee"


without_tf32 = Shared(_turn_off_tf32)  # TF32 keeps 10 bits of each factor
