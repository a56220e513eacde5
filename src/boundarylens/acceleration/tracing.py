"""A module as a graph, without disturbing the models that other threads are running.

While torch.fx traces, every module call in the process goes through its tracer.
"""

import operator
import threading
from collections.abc import Callable
from typing import Any

from torch import fx, nn

_TRACING = threading.Lock()


class _Proxy(fx.Proxy):
    """torch.fx takes `x += y` for `x = x + y`, which other names of x would not see."""


def _in_place(operation: Any) -> Callable[..., fx.Proxy]:
    return lambda *args: args[0].tracer.create_proxy("call_function", operation, args, {})


for _name in ("iadd", "isub", "imul", "itruediv", "ipow"):
    setattr(_Proxy, f"__{_name}__", _in_place(getattr(operator, _name)))


class _Tracer(fx.Tracer):
    def __init__(self, keep: str | None, leaves: tuple[type, ...]) -> None:
        super().__init__()
        self._keep, self._leaves, self._thread = keep, leaves, threading.get_ident()

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        is_ours = type(m) in self._leaves or type(m.forward) in self._leaves
        whole = module_qualified_name == self._keep or is_ours
        return whole or super().is_leaf_module(m, module_qualified_name)

    def call_module(self, m: nn.Module, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if threading.get_ident() != self._thread:
            return forward(*args, **kwargs)
        return super().call_module(m, forward, args, kwargs)

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: Any) -> Any:
        if threading.get_ident() != self._thread:
            return attr_val
        return super().getattr(attr, attr_val, parameter_proxy_cache)


def traced_graph(
    module: nn.Module, keep: str | None = None, leaves: tuple[type, ...] = ()
) -> fx.GraphModule | None:
    """The submodule named `keep`, and any that `leaves` has replaced, is one node."""
    try:
        with _TRACING:
            return fx.GraphModule(module, _Tracer(keep, leaves).trace(module))
    except Exception:  # control flow that depends on the input
        return None
