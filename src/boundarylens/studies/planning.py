"""What a study would cost, from a few synthetic batches. Nothing is downloaded."""

import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from boundarylens.data.downloads import SOURCES
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.measures import MEASURES
from boundarylens.models.torch_state import choose_device
from boundarylens.models.workload import Workload, measure_workload
from boundarylens.recording.retention import Retention, parse_bytes
from boundarylens.studies.grid import Job
from boundarylens.training.learner import Learner, build_network
from boundarylens.training.recipe import Recipe
from boundarylens.zoo import full_width

_TIMED_WORK = {"cpu": 1.5e9}  # multiplications in a timed batch; elsewhere, any
_INFERENCE = 0.25  # of a training step's cost
_MOST_KEPT = Retention().timeline + len(Retention().milestones)


@dataclass(frozen=True)
class _Data:
    shape: tuple[int, ...]
    classes: int
    sizes: tuple[int, int]


@dataclass(frozen=True)
class _Network:
    workload: Workload
    width: int


class Planner:
    def __init__(self) -> None:
        self._data, self._network = cache(self._describe_data), cache(self._describe_network)
        self._timed = cache(self._time)

    def _describe_data(self, source: str) -> _Data:
        if source in SOURCES and not Path(source).exists():
            known = SOURCES[source]
            return _Data(known.shape, known.classes, known.sizes)
        data = load_data(source)
        classes = len(data.train.class_names or data.train.label_set)
        return _Data(data.train.shape, classes, (len(data.train), len(data.test or ())))

    def _describe_network(self, model: str, width: float | None, data: _Data) -> _Network:
        # On the meta device nothing is allocated, however large the network.
        device = torch.device("cpu" if ":" in model else "meta")
        with device, torch.no_grad():
            network = build_network(
                Recipe(model=model, width=width), data.shape, data.classes
            ).eval()
            workload = measure_workload(network, lambda: network(torch.zeros(2, *data.shape)), 2, 1)
        heads = [part for part in network.modules() if isinstance(part, torch.nn.Linear)]
        return _Network(workload, heads[-1].in_features if heads else 0)

    def _time(self, recipe: Recipe, data: _Data) -> float:
        """Seconds of training for one sample."""
        inputs = np.random.default_rng(0).random((2 * recipe.batch_size, *data.shape), np.float32)
        names = [str(index) for index in range(data.classes)]
        samples = Samples(inputs, np.arange(len(inputs)) % data.classes, names, layout="raw")
        learner, moments = Learner(recipe, samples), []
        for _ in range(2):  # the first epoch warms up
            learner.train_epoch(lambda: None)
            moments.append(time.perf_counter())
        return (moments[1] - moments[0]) / len(inputs)

    def _seconds_a_sample(self, recipe: Recipe, data: _Data) -> float:
        """A network too heavy to time quickly is timed narrower, and scaled by its arithmetic."""
        room = _TIMED_WORK.get(choose_device(recipe.device).type, 1e12)

        def work(width: float | None) -> float:
            return self._network(recipe.model, width, data).workload.multiplications or 1

        width = recipe.width
        if ":" not in recipe.model and 16 * work(width) > room:
            width = full_width(recipe.model)
            while 16 * work(width) > room and width > full_width(recipe.model) / 64:
                width /= 2
        batch = int(np.clip(room / work(width), 2, recipe.batch_size))
        timed = Recipe(
            model=recipe.model, width=width, batch_size=batch, lr=1e-4, device=recipe.device
        )
        return self._timed(timed, data) * work(recipe.width) / work(width)

    def cost(self, job: Job) -> tuple[float, float]:
        """Seconds on one worker, and bytes."""
        recipe, protocol = job.recipe, job.protocol
        data = self._data(recipe.data)
        network, count = (
            self._network(recipe.model, recipe.width, data),
            recipe.subset or data.sizes[0],
        )
        an_epoch = min(count, recipe.batch_size * (recipe.steps_per_epoch or count))
        epochs = recipe.epochs + 0.9 * len(recipe.lr_search) * (
            recipe.search_epochs or recipe.epochs
        )
        passes = (2 if recipe.sam else 1) + (_INFERENCE if recipe.teacher else 0)
        stored = min(recipe.record_train, count) + min(recipe.record_test, data.sizes[1])
        records = 1 + -(-recipe.epochs // recipe.record_every)
        asked = {
            "accuracy": count + data.sizes[1],
            "agreement": 4 * protocol.agreement_triplets,
            "uniformity": 300 * protocol.uniformity_triplets,
            **{key: each.queries * protocol.count(each) for key, each in MEASURES.items()},
        }
        queries = (
            stored * records + sum(asked.get(g, 0) for g in job.groups) + 2000 * len(job.pictures)
        )
        seconds = self._seconds_a_sample(recipe, data) * (
            an_epoch * epochs * passes + _INFERENCE * queries
        )
        a_checkpoint = network.workload.weight_bytes + 4 * stored * (network.width + data.classes)
        size = min(records, _MOST_KEPT) * a_checkpoint + stored * np.prod(data.shape)
        return seconds, min(float(size), parse_bytes(recipe.budget))
