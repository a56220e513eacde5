"""Cutting a fused network after its first layer, where that layer is affine.

A blend of the anchors' outputs is then the output of their blend, so only anchors pass through it.
"""

import copy
from typing import Any

import torch
from torch import fx, nn

from boundarylens.acceleration.fused_layers import FUSED_LAYERS, FusedConvolution, PackedLinear
from boundarylens.acceleration.tracing import traced_graph

_FLATTENINGS = (torch.flatten, "flatten")


def cut_after_leading_layer(fused: nn.Module) -> tuple[nn.Module, nn.Module] | None:
    """The first layer without its ReLU, and the rest."""
    is_graph = isinstance(fused, fx.GraphModule)
    module: Any = fused if is_graph else traced_graph(fused, leaves=FUSED_LAYERS)
    if module is None:
        return None
    steps: list[Any] = [next(iter(module.graph.nodes))]
    while len(steps[-1].users) == 1:
        steps += steps[-1].users
        node = steps[-1]
        layer: Any = module.get_submodule(node.target) if node.op == "call_module" else None
        if type(layer) in (FusedConvolution, PackedLinear) and len(node.args) == 1:
            return _cut(module, node, layer, flatten=len(steps) > 2)
        whole = type(layer) is nn.Flatten and (layer.start_dim, layer.end_dim) == (1, -1)
        if not (whole or (node.target in _FLATTENINGS and node.args[1:] == (1,))):
            break
    return None


def _cut(module: Any, node: fx.Node, layer: Any, flatten: bool) -> tuple[nn.Module, nn.Module]:
    rest = fx.Graph()
    start = rest.placeholder("blend")
    if getattr(layer, "relu", False):
        start, layer = rest.call_method("relu_", (start,)), copy.copy(layer)
        layer.relu = False
    done = {each: start for each in module.graph.nodes if not each > node}
    rest.output(rest.graph_copy(module.graph, done))
    first = nn.Sequential(nn.Flatten(), layer) if flatten else layer
    return first, fx.GraphModule(module, rest)
