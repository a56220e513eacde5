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


def source_of(commit: str, scratch: Path) -> Path:
    """The library as it was then, for PYTHONPATH."""
    archive = subprocess.check_output(["git", "archive", commit, "src"])
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    return scratch / "src"


def folder(variable: str) -> Path:
    if variable not in os.environ:
        sys.exit(f"set {variable}; see docs/development.md")
    return Path(os.environ[variable])


def cifar10() -> bl.Dataset:
    return bl.load_data(folder("BOUNDARYLENS_CIFAR10"))


def reference(name: str) -> Any:
    weights = folder("BOUNDARYLENS_REFERENCE") / f"{name}.th"
    return bl.load_model(name, weights=weights, mean=MEAN, std=STD, device="cpu")


def race(
    work: str,
    baseline: Callable[[], Any],
    ours: Callable[[], Any],
    remark: Callable[[Any, Any], str],
    *,
    scale: float = 1,
    rounds: int = 3,
) -> float:
    """Print the middle ratio of alternating rounds, since a shared machine's speed drifts.

    `scale` is how many times over the baseline would do the slice that it is timed on, and
    `remark` compares the two results. Returns our time.
    """
    results = [(timed(baseline), timed(ours)) for _ in range(rounds)]
    results.sort(key=lambda pair: pair[0][0] / pair[1][0])
    ratios = [scale * theirs[0] / own[0] for theirs, own in results]
    (theirs, expected), (seconds, found) = results[rounds // 2]
    sliced = f", timed on 1/{scale:g} of the work" if scale != 1 else ""
    print(
        f"{work}: {ratios[rounds // 2]:,.2f} times ({ratios[0]:,.2f} to {ratios[-1]:,.2f}); "
        f"{seconds:.3g} s against {scale * theirs:.3g} s{sliced}; {remark(expected, found)}",
        flush=True,
    )
    return seconds
