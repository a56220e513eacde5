"""The layers of a faster copy. Each calls one of our kernels where it suits, or else oneDNN."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.grad import conv2d_input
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
        self._plain_weight = self.weight
        self.bias = None if conv.bias is None else conv.bias.detach()
        self.geometry = (list(conv.padding), list(conv.stride), list(conv.dilation), conv.groups)
        self.relu, self.overwrite, self._first = relu, overwrite, first
        self._is_usual = is_usual_convolution(conv)
        self._winograd: Winograd | None = None
        self._product: Product | None = None
        self._transposed: Winograd | Product | None = None
        is_pointwise = (conv.kernel_size, conv.padding, conv.groups) == ((1, 1), (0, 0), 1)
        self._is_pointwise = is_pointwise and suits_product(self.weight)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if torch.is_grad_enabled():
            return _Differentiable.apply(self, x, residual)
        return self.convolved(x, residual, self.overwrite)

    def convolved(self, x: Tensor, residual: Tensor | None, overwrite: bool) -> Tensor:
        if self._first and not x.sum().isfinite():
            raise NotFinite("NaN or infinite values reach the first convolution")
        x = x.contiguous(memory_format=torch.channels_last)
        if residual is not None:
            residual = residual.contiguous(memory_format=torch.channels_last)
        with _PREPARING:
            if not (self._winograd or self._product or self.weight.is_mkldnn):
                self._prepare(x)
        if self._winograd and self._winograd.accepts(x, residual):
            return self._winograd(x, residual, overwrite)
        if self._product:
            down, across = self.geometry[1]
            pixels = x.movedim(1, -1)[:, ::down, ::across].contiguous()
            added = None if residual is None else residual.movedim(1, -1)
            if self._product.accepts(pixels, added):
                return self._product(pixels, added, overwrite).movedim(-1, 1)
        return self._direct(x, residual, overwrite)

    def backward(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        """The gradient of an input of this shape, from that of the convolution's result."""
        gradient, weight = (
            gradient.contiguous(memory_format=torch.channels_last),
            self._plain_weight,
        )
        padding, stride, dilation, groups = self.geometry
        with _PREPARING:
            if self._transposed is None and self._winograd and suits_winograd(weight, shape[2:]):
                turned = weight.flip(2, 3).transpose(0, 1)
                self._transposed = Winograd(turned, None, False, shape[2:])
            elif self._transposed is None and self._product and stride == [1, 1]:
                turned = weight.transpose(0, 1)
                self._transposed = Product(turned, None, False) if suits_product(turned) else None
        kernel = self._transposed
        if isinstance(kernel, Winograd) and kernel.accepts(gradient, None):
            return kernel(gradient)
        if isinstance(kernel, Product) and kernel.accepts(pixels := gradient.movedim(1, -1)):
            return kernel(pixels).movedim(-1, 1)
        return conv2d_input(shape, weight, gradient, stride, padding, dilation, groups)

    def _prepare(self, x: Tensor) -> None:
        if self._is_usual and suits_winograd(self.weight, x.shape[2:]):
            self._winograd = Winograd(self.weight, self.bias, self.relu, x.shape[2:])
        elif self._is_pointwise:
            self._product = Product(self.weight, self.bias, self.relu)
        else:
            size = [16, *x.shape[1:]]
            self.weight = _ONEDNN._reorder_convolution_weight(self.weight, *self.geometry, size)

    def _direct(self, x: Tensor, residual: Tensor | None, overwrite: bool) -> Tensor:
        layer = (self.weight, self.bias, *self.geometry)
        if residual is None:
            return _ONEDNN._convolution_pointwise(
                x, *layer, "relu" if self.relu else "none", [], ""
            )
        after: Any = ("add", 1.0, "relu" if self.relu else None, [], "")
        # Torch 2.11 cannot make the output for a map of one pixel, whose layout is ambiguous.
        is_pixel = x.shape[2:] == (1, 1) and residual.shape == (len(x), self.weight.shape[0], 1, 1)
        if overwrite or is_pixel:
            total = residual if overwrite else residual.clone()
            return _ONEDNN._convolution_pointwise_.binary(total, x, *layer, *after)
        return _ONEDNN._convolution_pointwise.binary(x, residual, *layer, *after)


class _Differentiable(torch.autograd.Function):
    """A fused convolution with the gradients of its inputs, but not of its weights."""

    @staticmethod
    def forward(ctx: Any, layer: FusedConvolution, x: Tensor, residual: Tensor | None) -> Tensor:
        result = layer.convolved(x, residual, overwrite=False)
        ctx.layer, ctx.shape = layer, x.shape
        ctx.save_for_backward(*[result] * layer.relu)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        for result in ctx.saved_tensors:
            gradient = torch.ops.aten.threshold_backward(gradient, result, 0)
        _, of_x, of_residual = ctx.needs_input_grad
        own = ctx.layer.backward(gradient, ctx.shape) if of_x else None
        return None, own, gradient if of_residual else None


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = self._plain_weight = linear.weight.detach()
        self.bias = None if linear.bias is None else linear.bias.detach()
        self._product = None
        if suits_product(self.weight):
            self._product = Product(self.weight, self.bias, relu=False)
        else:
            self.weight = _ONEDNN._reorder_linear_weight(self.weight, 256)

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            return F.linear(x, self._plain_weight, self.bias)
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
            if is_bare and not torch.is_grad_enabled() and suits_attention(*args[:3]):
                return attend(args[0], args[1], args[2], kwargs.get("scale"))
        return func(*args, **kwargs)


FUSED_LAYERS = (FusedConvolution, PackedLinear, OwnAttention)
