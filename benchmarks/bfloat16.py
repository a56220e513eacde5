"""The speed and the error of a network in bfloat16, which the library does not use."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import boundarylens as bl
from benchmarks.timing import timed
from boundarylens.acceleration.fused_layers import FusedConvolution, PackedLinear
from boundarylens.acceleration.fusion import fused_copy
from boundarylens.planes.plane import blend_weights

_EXACT_SHARE = 0.2  # of the convolutions: a ResNet's first ones cause most of the error
_POINTS = 24


def reduced(fused: Any) -> Any:
    """Winograd's method in float32 beats a direct convolution in bfloat16, so those layers stay."""

    def cast(dtype: torch.dtype, _: Any, args: Any) -> Any:
        return tuple(each.to(dtype) if isinstance(each, Tensor) else each for each in args)

    convolutions = [each for each in fused.modules() if type(each) is FusedConvolution]
    later = convolutions[round(_EXACT_SHARE * len(convolutions)) :]
    for layer in fused.modules():
        dtype = torch.bfloat16
        if layer in later and not layer._is_usual:
            layer.weight, layer.bias = layer.weight.to(dtype), layer.bias.to(dtype)
            layer._is_pointwise = False  # our own matrix product is for float32 only
        elif type(layer) is PackedLinear:
            layer._product, weight = None, layer.weight.to_dense().to(dtype)
            layer.weight = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
        elif type(layer) is FusedConvolution or list(layer.parameters(recurse=False)):
            dtype = torch.float32
        else:
            continue
        layer.register_forward_pre_hook(partial(cast, dtype))
    return fused


@torch.no_grad()
def speed_and_error(name: str, plane: bl.Plane) -> float:
    model: Any = bl.load_model(name)
    net, head = model.module.eval(), model.module.pretrained_cfg["classifier"]
    places = np.random.default_rng(0).random((2, _POINTS))
    weights = torch.tensor(blend_weights(plane.shape[None], plane.padding, *places)).float()
    points = torch.tensordot(weights, model.preprocessing(torch.tensor(plane.anchors)), 1)

    def logits(copy: nn.Module) -> Tensor:
        return torch.cat([copy(part) for part in points.split(6)])

    copies = fused_copy(net, head), reduced(fused_copy(net, head))
    (slow, exact), (fast, rough) = (timed(partial(logits, each), 2) for each in copies)
    error = float((exact - rough).gather(1, exact.topk(2).indices).diff().abs().max())
    print(f"  bfloat16 is {slow / fast:.2f} times as fast; a lead is off by up to {error:.2f}")
    return error
