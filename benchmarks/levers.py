"""What each way of speeding up inference gives, adopted or not."""

import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import onnxruntime
import torch

import boundarylens as bl
from benchmarks.timing import reference, timed
from boundarylens.acceleration.fused_layers import FusedConvolution
from boundarylens.acceleration.fusion import fused_copy
from boundarylens.acceleration.streams import in_streams

POINTS = 1024


def rate(run: Callable[[Any], Any], batch: int) -> str:
    parts = torch.rand(POINTS, 3, 32, 32).split(batch)
    return f"{POINTS / timed(lambda: [run(part) for part in parts], 3)[0]:,.0f} points a second"


def ready_copy(net: torch.nn.Module) -> torch.nn.Module:
    fused = fused_copy(net, "linear")
    fused(torch.rand(4, 3, 32, 32))  # its layers prepare themselves on first use
    return fused


class Stopwatch(torch.fx.Interpreter):
    """Runs a fused copy, and adds up its time by the kind of layer."""

    def __init__(self, fused: Any) -> None:
        super().__init__(fused)
        self.seconds: Counter[str] = Counter()

    def run_node(self, node: torch.fx.Node) -> Any:
        layer, kind = self.submodules.get(node.target), "the rest"
        if isinstance(layer, FusedConvolution):
            kind = "Winograd convolutions" if layer._winograd else "oneDNN's convolutions"
        seconds, result = timed(partial(super().run_node, node))
        self.seconds[kind] += seconds
        return result


@torch.no_grad()
def main() -> None:
    net = reference("resnet20").module.eval()
    print("ResNet-20, eager, batches of 256:", rate(net, 256))
    print("  batches of 32:", rate(net, 32))
    with mock.patch("boundarylens.acceleration.kernels.winograd.can_compile", bool):
        seconds, fused = timed(lambda: ready_copy(net))
    print(f"  and folded, channels-last, fused ({seconds:.2f} s to set up):", rate(fused, 32))
    seconds, fused = timed(lambda: ready_copy(net))
    print(f"  and our Winograd kernel ({seconds:.2f} s to set up):", rate(fused, 32))
    parts = torch.rand(POINTS, 3, 32, 32).split(16)
    seconds, _ = timed(lambda: in_streams(fused, parts), 3)
    print(f"  and a batch of 16 on each core: {POINTS / seconds:,.0f} points a second")
    watch = Stopwatch(fused)
    rate(watch.run, 32)
    shares = (f"{kind} {each / watch.seconds.total():.0%}" for kind, each in watch.seconds.items())
    print("  of its time:", ", ".join(shares))
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        file, example = f"{scratch}/net.onnx", (torch.rand(32, 3, 32, 32),)
        seconds, _ = timed(
            lambda: torch.onnx.export(net, example, file, input_names=["x"], verbose=False)
        )
        runtime = onnxruntime.InferenceSession(file)
        exported = rate(lambda batch: runtime.run(None, {"x": batch.numpy()}), 32)
        print(f"  ONNX Runtime instead ({seconds:.1f} s to export):", exported)
    dense = bl.build_network("fc").eval()
    after_first = torch.nn.Sequential(dense.features[2:], dense.linear)
    print("The fully connected net:", rate(dense, 256))
    print(
        "  without its first layer:",
        rate(lambda batch: after_first(batch.flatten(1)[:, :1024]), 256),
    )
