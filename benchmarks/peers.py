"""Dense float32 inference against eager torch, torch.compile and ONNX Runtime.

Each runs in a process of its own, and a peer's never imports this library. They take turns,
since a shared machine's speed drifts.
"""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

import torch

import boundarylens as bl
from benchmarks.large_models import MODELS
from benchmarks.timing import reference

ENGINES = ("ours", "eager", "compile", "onnxruntime")
_WORKER = Path(__file__).with_name("peer_process.py")
_ROUNDS = 3


def rates(name: str, net: Any, side: int, counts: list[int], batch: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        example = (torch.rand(batch, 3, side, side),)
        torch.export.save(torch.export.export(net.eval(), example), f"{scratch}/net.pt2")
        torch.save(net.state_dict(), f"{scratch}/weights.pt")
        workers = {}
        for engine in ENGINES:
            arguments = [_WORKER, engine, name, scratch, side, batch]
            workers[engine] = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, *map(str, arguments)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            ready = answer(workers[engine], counts[0])
            print(f"  {engine} is ready after {ready:.1f} s", flush=True)
        for count in counts:
            race(name, workers, count)


def race(name: str, workers: dict[str, Any], count: int) -> None:
    rounds = [
        {key: count / answer(each, count) for key, each in workers.items()} for _ in range(_ROUNDS)
    ]
    middle = {engine: median(each[engine] for each in rounds) for engine in ENGINES}
    best = max(ENGINES[1:], key=middle.__getitem__)
    ratios = sorted(each["ours"] / each[best] for each in rounds)
    print(
        f"{name}, {count} a call, images a second: "
        f"{', '.join(f'{k} {v:,.1f}' for k, v in middle.items())}; "
        f"{median(ratios):.2f} times the best peer ({ratios[0]:.2f} to {ratios[-1]:.2f})",
        flush=True,
    )


def answer(worker: Any, count: int) -> float:
    print(count, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main() -> None:
    rates("resnet20", reference("resnet20").module, 32, [2048], 32)
    for name in MODELS:
        rates(name, bl.load_model(name).module, 224, [32, 128], 8)
