"""A faster private copy of a torch module, for inference on the CPU.

Batch norm is folded into the convolution before it, and each convolution takes over the
residual sum and the ReLU after it as one call, to one of our kernels or to oneDNN. A pattern
that could change the result, such as a write to a tensor that is still read, is left as it is.
"""

import copy
import operator
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F

from boundarylens.acceleration.class_token import skip_unread_tokens
from boundarylens.acceleration.fused_layers import (
    FUSED_LAYERS,
    FusedConvolution,
    OwnAttention,
    PackedLinear,
)
from boundarylens.acceleration.tracing import traced_graph

_ADDITIONS, _IN_PLACE_ADDITIONS = (operator.add, torch.add, "add"), (operator.iadd, "add_")
# What a shortcut usually consists of. None of them writes to a tensor that others read.
_READERS = (operator.getitem, F.pad, nn.Conv2d, nn.BatchNorm2d, nn.AvgPool2d, nn.MaxPool2d)
_RELUS = (F.relu, torch.relu, "relu", "relu_")
_WIDE_LINEAR = 128 * 128


def fused_copy(module: nn.Module, keep: str | None) -> nn.Module:
    """The faster copy. The submodule named `keep` is left as it is, so that it can be tapped."""
    # The copy shares the weights, which are only read: layers are replaced, never changed.
    shared = {id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())}
    clone = copy.deepcopy(module, shared)

    def replaceable(name: str) -> bool:
        return keep is None or not f"{name}.".startswith(f"{keep}.")

    for name, layer in list(clone.named_modules()):
        if name and replaceable(name) and type(layer) is nn.Linear:
            parent = clone.get_submodule(name.rpartition(".")[0])
            # Torch's own attention layers read their projections' weights directly.
            reads_weights = isinstance(parent, nn.TransformerEncoderLayer)
            if layer.weight.numel() >= _WIDE_LINEAR and not reads_weights:
                clone.set_submodule(name, PackedLinear(layer))
    for name, layer in clone.named_modules():
        if name and _may_attend(layer):
            layer.forward = OwnAttention(layer.forward)
    skip_unread_tokens(clone, keep)
    if sum(type(part) is nn.Conv2d for part in clone.modules()) < 2:
        return clone
    if (traced := traced_graph(clone, keep, FUSED_LAYERS)) is not None:
        return _fuse_graph(traced, keep)
    _fuse_parts(clone, keep)
    return clone


def _may_attend(layer: nn.Module) -> bool:
    """By its name or the names in its code. A wrong guess only costs a little speed."""
    if not any(type(child) is PackedLinear for child in layer.children()):
        return False
    calls = getattr(getattr(layer.forward, "__code__", None), "co_names", ())
    return "Attention" in type(layer).__name__ or "scaled_dot_product_attention" in calls


def _fuse_parts(module: nn.Module, keep: str | None) -> None:
    """In a module that branches on its input. Each part keeps its type and its layers."""
    for name, child in module.named_children():
        inner = keep.removeprefix(f"{name}.") if keep else None
        if name != keep and list(child.children()) and type(child.forward) is not OwnAttention:
            if (traced := traced_graph(child, inner, FUSED_LAYERS)) is None:
                _fuse_parts(child, inner)
            else:
                child.forward = _CheckedPart(child.forward, _fuse_graph(traced, inner))


class _CheckedPart:
    """A fused part, checked when a branch first reaches it, which a spot check may never do."""

    def __init__(self, plain: Any, fused: nn.Module) -> None:
        self._plain, self._fused = plain, fused
        self._agrees: bool | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        usual = not kwargs and len(args) == 1 and isinstance(args[0], Tensor) and args[0].numel()
        if not usual or self._agrees is not None:
            return (self._fused if usual and self._agrees else self._plain)(*args, **kwargs)
        spare, expected = args[0].clone(), self._plain(args[0])
        try:
            error = (self._fused(spare) - expected).abs().max()
            self._agrees = bool(error <= 1e-4 * expected.abs().max()) and spare.equal(args[0])
        except Exception:  # it takes or returns more than a tensor
            self._agrees = False
        return expected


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

    def residual_of(addition: fx.Node, chain: list[fx.Node]) -> fx.Node | None:
        """The other term, if this is a plain sum and the convolution can wait until it."""
        others = [each for each in addition.all_input_nodes if each is not chain[-1]]
        if addition.kwargs or len(addition.args) != 2 or len(others) != 1:
            return None
        between = (node for node in graph.nodes if chain[0] < node < addition)
        if not all(n.target in _READERS or type(layer(n)) in _READERS for n in between):
            return None
        if addition.target in _IN_PLACE_ADDITIONS:
            unseen = addition.args[0] is chain[-1] or is_spent(others[0], [*chain, addition])
            return others[0] if unseen else None
        return others[0] if addition.target in _ADDITIONS else None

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
        place = node
        if after and (residual := residual_of(after, chain)):
            inputs, place = [*inputs, residual], after
            chain.append(after)
            after = only_user(after)
        relu = after is not None and (type(layer(after)) is nn.ReLU or after.target in _RELUS)
        if after and relu:
            chain.append(after)
        overwrite = len(set(inputs)) == 2 and is_spent(inputs[1], chain)
        fused = FusedConvolution(conv, relu, overwrite, first=number == 0)
        module.add_submodule(f"fused_{number}", fused)
        with graph.inserting_before(place):
            chain[-1].replace_all_uses_with(graph.call_module(f"fused_{number}", tuple(inputs)))
        for absorbed in reversed(chain):
            graph.erase_node(absorbed)
    module.recompile()
    return module
