"""Tiny networks, and their training as a list of checkpoints."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

import boundarylens as bl
from benchmarks.causes.problems import Problem

BATCH, EPOCHS, MOST_CHECKPOINTS = 64, 12, 10


@dataclass(frozen=True)
class Run:
    """The network after each epoch, from the first on. A long run is thinned, but keeps `best`."""

    epochs: list[nn.Module]
    best: int = 1

    def record(self, path: Path, data: bl.Dataset) -> Path:
        last = len(self.epochs)
        spaced = np.geomspace(1, last, MOST_CHECKPOINTS).round().astype(int).tolist()
        kept = range(1, last + 1) if last <= 2 * MOST_CHECKPOINTS else sorted({*spaced, self.best})
        with bl.Recorder(path, data) as recorder:
            for epoch in kept:
                recorder.record(self.epochs[epoch - 1], epoch, last=epoch == last)
        return path


def tensor(inputs: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(inputs / 255 if inputs.dtype == np.uint8 else inputs).float()


class Standardise(nn.Module):
    def __init__(self, inputs: torch.Tensor) -> None:
        super().__init__()
        over = None if inputs.ndim == 4 else 0
        self.register_buffer("mean", inputs.mean(over))
        self.register_buffer("std", inputs.std(over).clamp(min=0.1))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return (inputs - self.mean) / self.std


def untrained(problem: Problem, seed: int, width: int = 48) -> nn.Sequential:
    torch.manual_seed(seed)
    inputs = tensor(problem.x_train)
    front = nn.Sequential(Standardise(inputs))
    if inputs.shape[1:] == (1, 28, 28):
        front.extend([nn.Conv2d(1, 8, 4, stride=3), nn.ReLU()])
    hidden = nn.Linear(front(inputs[:1]).numel(), width)
    return nn.Sequential(*front, nn.Flatten(), hidden, nn.ReLU(), nn.Linear(width, problem.classes))


def steps(net: nn.Module, problem: Problem, rates: np.ndarray) -> Iterator[int]:
    """Take one step of Adam at each learning rate, and yield the number of steps taken."""
    inputs, labels = tensor(problem.x_train), torch.as_tensor(problem.y_train).long()
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    batches: list[torch.Tensor] = []
    for done, rate in enumerate(rates, 1):
        batches = batches or list(torch.randperm(len(labels)).split(BATCH))
        rows = batches.pop(0)
        optimizer.param_groups[0]["lr"] = float(rate)
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(inputs[rows]), labels[rows]).backward()
        optimizer.step()
        yield done


def snapshot(net: nn.Module) -> nn.Module:
    copy = deepcopy(net).eval()
    copy.zero_grad()
    return copy


def epochs(net: nn.Module, problem: Problem, rates: np.ndarray) -> Iterator[nn.Module]:
    """Train one epoch at each learning rate, and yield a copy after each."""
    length = -(-len(problem.y_train) // BATCH)
    for done in steps(net, problem, np.repeat(rates, length)):
        if done % length == 0:
            yield snapshot(net)


def trained(problem: Problem, seed: int) -> Run:
    rates = 0.005 * (1 + np.cos(np.pi * np.arange(EPOCHS) / EPOCHS))
    return Run(list(epochs(untrained(problem, seed), problem, rates)))
