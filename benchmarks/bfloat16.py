"""What bfloat16 would save on a plane: its speed, its error, and the queries that it could decide.

The library does not use it. The queries' leads are those of the networks at 112 pixels.
"""

from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_image
from torch import Tensor, nn

import boundarylens as bl
from benchmarks.large_models import MODELS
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


def photographs() -> bl.Plane:
    images = [Image.open(get_sample_data("grace_hopper.jpg"))]
    images += [Image.fromarray(load_sample_image(name)) for name in ("flower.jpg", "china.jpg")]
    samples = bl.Samples(np.array([each.resize((256, 256)) for each in images]), [0, 1, 2])
    return bl.Planes(samples, [[0, 1, 2]])[0]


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
    print(f"{name}: {slow / fast:.2f} times as fast; a lead is off by up to {error:.2f}")
    return error


def leads(name: str, plane: bl.Plane, resolution: int = 500) -> np.ndarray:
    """Of each point that refinement asks about."""
    size = {"img_size": 112} if "vit" in name else {}
    net = timm.create_model(name.removeprefix("timm:"), pretrained=True, **size)
    config, found = timm.data.resolve_model_data_config(net), []
    model: Any = bl.load_model(net, mean=config["mean"], std=config["std"])
    ask = model.blend_scores
    model.blend_scores = lambda *request: (found.append(ask(*request)), found[-1])[1]  # type: ignore[func-returns-value]
    small = nn.functional.interpolate(
        torch.tensor(plane.anchors), 112, mode="bicubic", antialias=True
    )
    bl.plane_map(model, bl.Plane(*small), resolution=resolution)
    return np.diff(np.sort(np.concatenate(found))[:, -2:])[:, 0]


@torch.no_grad()
def main() -> None:
    plane = photographs()
    for name in MODELS:
        error, found = speed_and_error(name, plane), leads(name, plane)
        print(f"  {np.mean(found > 2 * error):.0%} of {len(found):,} queries lead by twice that")
