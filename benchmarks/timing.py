"""Clocks, and the reference material that the parts share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import boundarylens as bl

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least of `repeats` times, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def in_new_process(*arguments: object) -> str:
    """The wall time and peak memory of `python arguments`.

    A small process stands between, because a child's peak starts at its parent's size.
    """
    watcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", watcher, sys.executable, *map(str, arguments)]
    seconds, kilobytes = timed(lambda: subprocess.check_output(command))
    return f"{seconds:.2f} s, {int(kilobytes) * 1024 / 1e9:.2f} GB"


def folder(variable: str) -> Path:
    if variable not in os.environ:
        sys.exit(f"set {variable}; see docs/development.md")
    return Path(os.environ[variable])


def cifar10() -> bl.Dataset:
    return bl.load_data(folder("BOUNDARYLENS_CIFAR10"))


def reference(name: str) -> Any:
    weights = folder("BOUNDARYLENS_REFERENCE") / f"{name}.th"
    return bl.load_model(name, weights=weights, mean=MEAN, std=STD, device="cpu")


def show(work: str, baseline: float, ours: float, remark: str) -> None:
    print(
        f"{work}: {baseline / ours:,.2f} times ({baseline:.3g} s / {ours:.3g} s); {remark}",
        flush=True,
    )
