"""The precisions of a CUDA device: which it has, and keeping it from lowering float32."""

import threading
from contextlib import ExitStack, suppress
from typing import Any

import torch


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


class _WithoutTF32:
    """TF32 keeps 10 bits of each factor. Its flags are global, so the last to leave resets them."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                _turn_off_tf32(self._undo)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


without_tf32 = _WithoutTF32()
