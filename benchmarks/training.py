"""The trainer against a DataLoader loop, and what recording costs."""

import itertools
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torchvision import transforms

import boundarylens as bl
from benchmarks.timing import MEAN, STD, cifar10, race, timed
from boundarylens.recording.retention import Retention
from boundarylens.training.learner import Learner

STEPS = 12
BASE = bl.Recipe(crop=4, flip=True, mean=MEAN, std=STD, steps_per_epoch=STEPS, device="cpu")


class PerImage(torch.utils.data.Dataset):
    def __init__(self, samples: bl.Samples) -> None:
        self.images, self.labels = samples.inputs.transpose(0, 2, 3, 1).copy(), samples.labels
        augment = [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip()]
        self.transform = transforms.Compose(
            [*augment, transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Any:
        return self.transform(Image.fromarray(self.images[index])), self.labels[index]


def loader_loop(recipe: bl.Recipe, dataset: PerImage, workers: int) -> Callable[[], None]:
    net = bl.build_network(recipe.model, width=recipe.width)
    optimizer = torch.optim.SGD(net.parameters(), 0.1, momentum=0.9, weight_decay=5e-4)
    batches = iter(torch.utils.data.DataLoader(dataset, 128, shuffle=True, num_workers=workers))

    def steps() -> None:
        for inputs, labels in itertools.islice(batches, STEPS):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(net(inputs), labels).backward()
            optimizer.step()

    steps()  # to warm up
    return steps


def long_run_bytes(data: bl.Dataset, scratch: Path) -> float:
    """The recorder's own rule, played over 200 epochs with one real checkpoint's file sizes."""
    first = bl.Recorder(scratch / "resnet18", data, trace="off").record(
        bl.build_network("resnet18"), 0
    )
    assert first is not None
    sizes = {
        part: first.file(scratch / "resnet18", part).stat().st_size
        for part in ("features", "weights")
    }
    fixed = bl.Run(scratch / "resnet18").disk_bytes() - sum(sizes.values())
    kept: dict[Any, dict[str, int]] = {}
    peak = 0
    for epoch in range(201):
        kept[
            replace(
                first,
                number=epoch,
                epoch=epoch,
                milestone=0 < epoch // 9 <= len(Retention().milestones) and not epoch % 9,
            )
        ] = dict(sizes)
        peak = max(peak, sum(sum(each.values()) for each in kept.values()))
        for checkpoint, part in Retention().removals(list(kept), lambda c, p: kept[c][p], fixed):
            kept[checkpoint]["weights"] = 0
            if part == "features":
                del kept[checkpoint]
    return fixed + peak + 2 * 2 * sizes["weights"]  # and two copies of the state for resuming


def main() -> None:
    data = cifar10()
    dataset, ours = PerImage(data.train), {}
    for recipe in (BASE.replace(model="resnet20"), BASE.replace(model="preact-resnet18", width=4)):
        epoch = partial(Learner(recipe, data.train).train_epoch, lambda: None)
        epoch()
        for workers in (0, 2):
            title = f"training {recipe.model}, against a loader with {workers} workers"
            ours[recipe.model] = race(
                title,
                loader_loop(recipe, dataset, workers),
                epoch,
                lambda *_: f"{STEPS} steps",
                rounds=7,
            )
    with tempfile.TemporaryDirectory() as scratch:
        net, epochs = bl.build_network("resnet20"), itertools.count(1)
        whole = ours["resnet20"] * 50_000 / (128 * STEPS)
        for trace in ("off", "every"):
            record = bl.Recorder(Path(scratch) / trace, data, trace=trace).record
            recording = timed(lambda record=record: record(net, next(epochs)), 2)[0]
            print(
                f"recording ResNet-20 with trace={trace!r}: {recording:.2f} s, "
                f"{recording / whole:.1%} of our trainer's epoch of {whole:.0f} s"
            )
        print(
            f"200 epochs of ResNet-18 peak at {long_run_bytes(data, Path(scratch)) / 1e9:.2f} GB",
            flush=True,
        )
