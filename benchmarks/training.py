"""The trainer against a DataLoader loop, and what recording costs."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torchvision import transforms

import boundarylens as bl
from benchmarks.timing import MEAN, STD, cifar10, show, timed
from boundarylens.recording.retention import MILESTONES, plan_removals
from boundarylens.training.learner import Learner

STEPS = 16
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


def loader_seconds(recipe: bl.Recipe, dataset: PerImage, workers: int) -> float:
    net = bl.build_network(recipe.model, width=recipe.width)
    optimizer = torch.optim.SGD(net.parameters(), 0.1, momentum=0.9, weight_decay=5e-4)
    batches = iter(torch.utils.data.DataLoader(dataset, 128, shuffle=True, num_workers=workers))

    def steps() -> None:
        for inputs, labels in itertools.islice(batches, STEPS):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(net(inputs), labels).backward()
            optimizer.step()

    return timed(steps, 2)[0]


def long_run_bytes(data: bl.Dataset, scratch: Path) -> float:
    """The recorder's own rule, played over 200 epochs with one real checkpoint's file sizes."""
    first = bl.Recorder(scratch / "resnet18", data).record(bl.build_network("resnet18"), 0)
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
                milestone=0 < epoch // 9 <= len(MILESTONES) and not epoch % 9,
            )
        ] = dict(sizes)
        peak = max(peak, sum(sum(each.values()) for each in kept.values()))
        for checkpoint, part in plan_removals(
            list(kept), lambda c, p: kept[c][p], 1.5e9 - fixed, 50
        ):
            kept[checkpoint]["weights"] = 0
            if part == "checkpoint":
                del kept[checkpoint]
    return fixed + peak + 2 * 2 * sizes["weights"]  # and two copies of the state for resuming


def main() -> None:
    data = cifar10()
    dataset, ours = PerImage(data.train), {}
    for recipe in (BASE.replace(model="resnet20"), BASE.replace(model="preact-resnet18", width=4)):
        learner = Learner(recipe, data.train)
        ours[recipe.model] = timed(lambda own=learner: own.train_epoch(lambda: None), 2)[0]
        plain = min(loader_seconds(recipe, dataset, workers) for workers in (0, 2))
        show(
            f"training {recipe.model}",
            plain,
            ours[recipe.model],
            f"{STEPS} steps; the better of 0 and 2 loader workers",
        )
    with tempfile.TemporaryDirectory() as scratch:
        recorder, net = bl.Recorder(Path(scratch) / "resnet20", data), bl.build_network("resnet20")
        epochs = itertools.count()
        recording = timed(lambda: recorder.record(net, next(epochs)), 2)[0]
        epoch = ours["resnet20"] * 50_000 / (128 * STEPS)
        print(
            f"recording ResNet-20: {recording:.2f} s, {recording / epoch:.1%} of our trainer's epoch of {epoch:.0f} s"
        )
        print(
            f"200 epochs of ResNet-18 peak at {long_run_bytes(data, Path(scratch)) / 1e9:.2f} GB",
            flush=True,
        )
