"""How time grows when one size at a time is multiplied by ten."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import boundarylens as bl
from benchmarks.timing import cifar10, reference, timed

Job = Callable[[], Any]


def gaussian(
    samples: int, classes: int, width: int
) -> tuple[np.ndarray, np.ndarray, torch.nn.Module]:
    rng, labels = np.random.default_rng(0), np.arange(samples) % classes
    centres = rng.standard_normal((classes, width), np.float32) * 3 / np.float32(width**0.5)
    head = torch.nn.Linear(width, classes, bias=False)
    head.weight.data = torch.tensor(centres)
    return centres[labels] + rng.standard_normal((samples, width), np.float32), labels, head


def analysis(samples: int, classes: int) -> Job:
    inputs, labels, head = gaussian(samples, classes, 64)
    return lambda: bl.analyze(head, (inputs, labels), effort="quick")


def one_pair(width: int) -> Job:
    inputs, labels, head = gaussian(10_000, 2, width)

    def job() -> Any:
        embedding = bl.embed(head, bl.Samples(inputs, labels))
        return bl.pair_map(embedding, 0, 1), bl.spectrum(embedding, 0, 1)

    return job


def wide_map(width: int) -> Job:
    """Beyond the first component these features are white noise, where iteration is slowest."""
    inputs, labels, head = gaussian(10_000, 2, width)
    logits = inputs @ head.state_dict()["weight"].numpy().T
    return lambda: bl.pair_map(bl.Embedding(inputs, logits, labels), 0, 1)


def picture(side: int) -> Job:
    model, plane = reference("resnet20"), bl.sample_planes(cifar10().test, 1, kind="distinct")[0]
    return lambda: bl.plane_map(model, plane, resolution=side)


def history(checkpoints: int, scratch: Path) -> Job:
    inputs, labels, head = gaussian(3000, 10, 64)
    with bl.Recorder(
        scratch / str(checkpoints), (inputs, labels), timeline=checkpoints
    ) as recorder:
        for epoch in range(checkpoints):
            recorder.record(head, epoch)
    return lambda: bl.evolution(recorder.run, 0, 1, resolution=96)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cases: dict[str, tuple[Callable[[int], Job], int, int]] = {
            "samples (analyze)": (lambda n: analysis(n, 10), 50_000, 500_000),
            "classes (analyze)": (lambda n: analysis(50_000, n), 100, 1000),
            "features (pair map)": (wide_map, 410, 4096),
            "features (embed, pair map, spectrum)": (one_pair, 410, 4096),
            "points a side (plane_map)": (picture, 632, 2000),
            "checkpoints (evolution)": (lambda n: history(n, Path(scratch)), 20, 200),
        }
        for name, (make, *sizes) in cases.items():
            small, large = (timed(make(size))[0] for size in sizes)
            print(
                f"{name}: {sizes[0]:,} in {small:.2f} s, {sizes[1]:,} in {large:.2f} s: "
                f"{large / small:.1f} times",
                flush=True,
            )
