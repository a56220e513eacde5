"""A faster private copy of a torch module, for inference on the CPU.

Batch norm is folded into the convolution before it, and each convolution takes over the
residual sum and the ReLU after it as one call, to our Winograd kernel or to oneDNN. The caller
checks the copy against the original, so every step here may assume the usual and be wrong.
"""

import copy
import operator
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F

from boundarylens.errors import NotFinite
from boundarylens.kernels.winograd import Winograd, is_usual_convolution, suits_winograd
from boundarylens.models.tracing import traced_graph

_ADDITIONS = (operator.add, operator.iadd, torch.add, "add_")
_RELUS = (F.relu, torch.relu, "relu", "relu_")
_ONEDNN: Any = torch.ops.mkldnn
_WIDE_LINEAR = 128 * 128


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

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if self._first and not x.sum().isfinite():
            raise NotFinite(
                "NaN or infinite values reach the model's first convolution; check its inputs and "
                "its transform, which on a plane also gets values beyond the data's range"
            )
        x = x.contiguous(memory_format=torch.channels_last)
        if residual is not None:
            residual = residual.contiguous(memory_format=torch.channels_last)
        if not (self._winograd or self.weight.is_mkldnn):
            self._prepare(x)
        if self._winograd and self._winograd.accepts(x, residual):
            return self._winograd(x, residual, self.overwrite)
        return self._direct(x, residual)

    def _prepare(self, x: Tensor) -> None:
        if self._is_usual and suits_winograd(self.weight, x.shape[2:]):
            self._winograd = Winograd(self.weight, self.bias, self.relu, x.shape[2:])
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
        if self.overwrite:
            return _ONEDNN._convolution_pointwise_.binary(residual, x, *layer, *after)
        return _ONEDNN._convolution_pointwise.binary(x, residual, *layer, *after)


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = _ONEDNN._reorder_linear_weight(linear.weight.detach(), 256)
        self.bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, x: Tensor) -> Tensor:
        return _ONEDNN._linear_pointwise(x, self.weight, self.bias, "none", [], "")


FUSED_LAYERS = (FusedConvolution, PackedLinear)


def can_fuse(module: nn.Module) -> bool:
    """Hooks would be lost with the layers that carry them, and the user may be counting on them."""
    hooked = any(part._forward_hooks or part._forward_pre_hooks for part in module.modules())
    is_script = isinstance(module, torch.jit.ScriptModule)
    return torch.backends.mkldnn.is_available() and not hooked and not is_script


def fused_copy(module: nn.Module, keep: str | None) -> nn.Module:
    """The faster copy. The submodule named `keep` is left as it is, so that it can be tapped."""
    # The copy shares the weights, which are only read: layers are replaced, never changed.
    shared = {id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())}
    clone = copy.deepcopy(module, shared)

    def replaceable(name: str) -> bool:
        return keep is None or not f"{name}.".startswith(f"{keep}.")

    if sum(type(part) is nn.Conv2d for part in clone.modules()) > 1:
        clone = _fuse_parts(clone, keep)
    for name, layer in list(clone.named_modules()):
        if name and replaceable(name) and type(layer) is nn.Linear:
            parent = clone.get_submodule(name.rpartition(".")[0])
            # Torch's own attention layers read their projections' weights directly.
            reads_weights = isinstance(parent, nn.TransformerEncoderLayer)
            if layer.weight.numel() >= _WIDE_LINEAR and not reads_weights:
                clone.set_submodule(name, PackedLinear(layer))
    return clone


def _fuse_parts(module: nn.Module, keep: str | None) -> nn.Module:
    """Fuse the module as one graph or, failing that, each part of it in place."""
    if (traced := traced_graph(module, keep, FUSED_LAYERS)) is not None:
        return _fuse_graph(traced, keep)
    for name, child in module.named_children():
        if name != keep and list(child.children()):
            inner = keep.removeprefix(f"{name}.") if keep else None
            module.add_module(name, _fuse_parts(child, inner))
    return module


def _fuse_graph(module: fx.GraphModule, keep: str | None) -> fx.GraphModule:
    graph = module.graph

    def layer(node: fx.Node | None) -> Any:
        is_layer = node is not None and node.op == "call_module" and node.target != keep
        return module.get_submodule(str(node.target)) if node and is_layer else None

    def only_user(node: fx.Node) -> fx.Node | None:
        return next(iter(node.users)) if len(node.users) == 1 else None

    def is_spent(residual: fx.Node, chain: list[fx.Node]) -> bool:
        """Whether it is a tensor of our own that only earlier convolutions have read."""
        ours = type(layer(residual)) is FusedConvolution or residual.target is F.pad
        others = (user for user in residual.users if user not in chain)
        return ours and all(type(layer(u)) is FusedConvolution and u < chain[0] for u in others)

    for node in list(graph.nodes):
        if type(layer(node)) in (nn.Identity, nn.Dropout):
            node.replace_all_uses_with(node.all_input_nodes[0])
            graph.erase_node(node)
    for number, node in enumerate([n for n in graph.nodes if type(layer(n)) is nn.Conv2d]):
        conv, chain, inputs = layer(node), [node], node.all_input_nodes
        if isinstance(conv.padding, str) or conv.padding_mode != "zeros":
            continue
        after = only_user(node)
        if after and type(norm := layer(after)) is nn.BatchNorm2d and norm.track_running_stats:
            conv = nn.utils.fuse_conv_bn_eval(conv, norm)
            chain.append(after)
            after = only_user(after)
        if after and after.target in _ADDITIONS and len(after.all_input_nodes) == 2:
            inputs = [*inputs, *(n for n in after.all_input_nodes if n is not chain[-1])]
            chain.append(after)
            after = only_user(after)
        relu = after is not None and (type(layer(after)) is nn.ReLU or after.target in _RELUS)
        if after and relu:
            chain.append(after)
        overwrite = len(set(inputs)) == 2 and is_spent(inputs[1], chain)
        fused = FusedConvolution(conv, relu, overwrite, first=number == 0)
        module.add_submodule(f"fused_{number}", fused)
        with graph.inserting_after(chain[-1]):
            chain[-1].replace_all_uses_with(graph.call_module(f"fused_{number}", tuple(inputs)))
        for absorbed in reversed(chain):
            graph.erase_node(absorbed)
    module.recompile()
    return module
