"""The layers of a faster copy. Each calls one of our kernels where it suits, or else oneDNN."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from boundarylens.acceleration.kernels.attention import attend, suits_attention
from boundarylens.acceleration.kernels.products import Product, suits_product
from boundarylens.acceleration.kernels.winograd import (
    Winograd,
    is_usual_convolution,
    suits_winograd,
)
from boundarylens.errors import NotFinite

_ONEDNN: Any = torch.ops.mkldnn
_PREPARING = threading.Lock()


class FusedConvolution(nn.Module):
    """It prepares its weights for the size of its first input.

    oneDNN's ReLU turns NaN into zero, so a network's `first` convolution looks for it instead.
    """

    def __init__(self, conv: nn.Conv2d, relu: bool, overwrite: bool, first: bool = False) -> None:
        super().__init__()
        self.weight = conv.weight.detach().contiguous(memory_format=torch.channels_last)
        self.bias = None if conv.bias is None else conv.bias.detach()
        self.geometry = (list(conv.padding), list(conv.stride), list(conv.dilation), conv.groups)
        self.relu, self.overwrite, self._first = relu, overwrite, first
        self._is_usual = is_usual_convolution(conv)
        self._winograd: Winograd | None = None
        self._product: Product | None = None
        is_pointwise = (conv.kernel_size, conv.padding, conv.groups) == ((1, 1), (0, 0), 1)
        self._is_pointwise = is_pointwise and suits_product(self.weight)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if self._first and not x.sum().isfinite():
            raise NotFinite("NaN or infinite values reach the first convolution")
        x = x.contiguous(memory_format=torch.channels_last)
        if residual is not None:
            residual = residual.contiguous(memory_format=torch.channels_last)
        with _PREPARING:
            if not (self._winograd or self._product or self.weight.is_mkldnn):
                self._prepare(x)
        if self._winograd and self._winograd.accepts(x, residual):
            return self._winograd(x, residual, self.overwrite)
        if self._product:
            down, across = self.geometry[1]
            pixels = x.movedim(1, -1)[:, ::down, ::across].contiguous()
            added = None if residual is None else residual.movedim(1, -1)
            if self._product.accepts(pixels, added):
                return self._product(pixels, added, self.overwrite).movedim(-1, 1)
        return self._direct(x, residual)

    def _prepare(self, x: Tensor) -> None:
        if self._is_usual and suits_winograd(self.weight, x.shape[2:]):
            self._winograd = Winograd(self.weight, self.bias, self.relu, x.shape[2:])
        elif self._is_pointwise:
            self._product = Product(self.weight, self.bias, self.relu)
        else:
            size = [16, *x.shape[1:]]
            self.weight = _ONEDNN._reorder_convolution_weight(self.weight, *self.geometry, size)

    def _direct(self, x: Tensor, residual: Tensor | None) -> Tensor:
        layer = (self.weight, self.bias, *self.geometry)
        if residual is None:
            return _ONEDNN._convolution_pointwise(
                x, *layer, "relu" if self.relu else "none", [], ""
            )
        after: Any = ("add", 1.0, "relu" if self.relu else None, [], "")
        # Torch 2.11 cannot make the output for a map of one pixel, whose layout is ambiguous.
        is_pixel = x.shape[2:] == (1, 1) and residual.shape == (len(x), self.weight.shape[0], 1, 1)
        if self.overwrite or is_pixel:
            total = residual if self.overwrite else residual.clone()
            return _ONEDNN._convolution_pointwise_.binary(total, x, *layer, *after)
        return _ONEDNN._convolution_pointwise.binary(x, residual, *layer, *after)


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = linear.weight.detach()
        self.bias = None if linear.bias is None else linear.bias.detach()
        self._product = None
        if suits_product(self.weight):
            self._product = Product(self.weight, self.bias, relu=False)
        else:
            self.weight = _ONEDNN._reorder_linear_weight(self.weight, 256)

    def forward(self, x: Tensor) -> Tensor:
        if not self._product:
            return _ONEDNN._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        if self._product.accepts(x := x.contiguous()):
            return self._product(x)
        return F.linear(x, self.weight, self.bias)


class OwnAttention:
    """Stands in for a layer's `forward`, within which our kernel does the attention."""

    def __init__(self, forward: Callable[..., Any]) -> None:
        self._forward = forward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with _Attending():
            return self._forward(*args, **kwargs)


class _Attending(TorchFunctionMode):
    """It holds for one thread only, and leaves torch's own function in its place."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.scaled_dot_product_attention and len(args) >= 3:
            options = [*args[3:], *(kwargs[key] for key in kwargs if key != "scale")]
            is_bare = not any(isinstance(each, Tensor) or each for each in options)
            if is_bare and suits_attention(*args[:3]):
                return attend(args[0], args[1], args[2], kwargs.get("scale"))
        return func(*args, **kwargs)


FUSED_LAYERS = (FusedConvolution, PackedLinear, OwnAttention)
