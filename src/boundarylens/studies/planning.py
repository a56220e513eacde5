"""What a study would cost, from a few synthetic batches. Only listed models load real data."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from boundarylens.data.downloads import SOURCES
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import embed
from boundarylens.measures import MEASURES
from boundarylens.models.load import load_model
from boundarylens.models.torch_state import choose_device
from boundarylens.models.workload import Workload, measure_workload
from boundarylens.recording.retention import Retention, parse_bytes
from boundarylens.runs.run import Run, is_run
from boundarylens.studies.grid import Job
from boundarylens.training.learner import Learner, build_network
from boundarylens.training.recipe import Recipe
from boundarylens.zoo import full_width

_TIMED_WORK = {"cpu": 1.5e9}  # multiplications in a timed batch; elsewhere, any
_INFERENCE = 0.25  # of a training step's cost
_A_RUN, _A_RECORD = 1.0, 0.1  # seconds spent on files and on checking the model
_TIMED_SAMPLES, _MEASURES_BYTES = 64, 1e5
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
        self._timed, self._loaded = cache(self._time), cache(load_data)

    def _describe_data(self, source: str) -> _Data:
        if source in SOURCES and not Path(source).exists():
            known = SOURCES[source]
            return _Data(known.shape, known.classes, known.sizes)
        data = self._loaded(source)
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
        learner = Learner(recipe, samples)
        return _seconds(lambda: learner.train_epoch(lambda: None)) / len(inputs)

    def _seconds_a_query(self, model: str, recipe: Recipe) -> float:
        loaded, samples = load_model(model, device=recipe.device), self._loaded(recipe.data).train
        few = samples.subset(slice(_TIMED_SAMPLES))
        return _seconds(lambda: embed(loaded, few)) / len(few)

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

    def cost(self, job: Job, store: Path) -> tuple[float, float]:
        """The seconds of one worker that remain, and the bytes in the end."""
        recipe, data = job.recipe, self._data(job.recipe.data)
        if recipe.image_size:
            data = replace(data, shape=(data.shape[0], recipe.image_size, recipe.image_size))
        count = recipe.subset or data.sizes[0]
        queries = _queries(job, count, data.sizes[1])
        if job.listed:
            return _A_RUN + queries * self._seconds_a_query(
                job.listed.model, recipe
            ), _MEASURES_BYTES
        an_epoch = min(count, recipe.batch_size * (recipe.steps_per_epoch or count))
        trials = 0.9 * len(recipe.lr_search) * (recipe.search_epochs or recipe.epochs)
        passes = (2 if recipe.sam else 1) + (_INFERENCE if recipe.teacher else 0)
        stored = min(recipe.record_train, count) + min(recipe.record_test, data.sizes[1])
        records = 1 + -(-recipe.epochs // recipe.record_every)
        a_sample = self._seconds_a_sample(recipe, data)
        training = a_sample * an_epoch * (recipe.epochs + trials) * passes
        training += records * (_A_RECORD + a_sample * _INFERENCE * stored)
        kept = Run(store / job.key).checkpoints if is_run(store / job.key) else []
        left = 1 - (kept[-1].epoch / recipe.epochs if kept else 0)
        network = self._network(recipe.model, recipe.width, data)
        a_checkpoint = network.workload.weight_bytes + 4 * stored * (network.width + data.classes)
        size = min(records, _MOST_KEPT) * a_checkpoint + stored * np.prod(data.shape)
        return (
            _A_RUN + left * training + a_sample * _INFERENCE * queries,
            min(float(size), parse_bytes(recipe.budget)),
        )


def _seconds(work: Callable[[], object]) -> float:
    work()  # to warm up
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _queries(job: Job, train: int, test: int) -> float:
    """The inputs that measuring a trained model puts through it."""
    protocol = job.protocol
    asked = {
        "accuracy": train + min(test, protocol.test_samples or test),
        "agreement": 4 * protocol.agreement_triplets,
        "uniformity": 300 * protocol.uniformity_triplets,
        **{key: each.queries * protocol.count(each) for key, each in MEASURES.items()},
    }
    return sum(asked.get(group, 0) for group in job.groups) + 2000 * len(job.pictures)


def expected_time(jobs: Sequence[Job], store: Path, workers: int | None) -> str:
    """A sentence. Without `workers`, it is not known how many runs go at once."""
    planner = Planner()
    seconds, sizes = zip(*(planner.cost(job, store) for job in jobs))
    busy = min(workers or 1, len(jobs))
    minutes = max(*seconds, sum(seconds) / busy) / 60
    length = f"{minutes / 60:,.1f} hours" if minutes > 100 else f"{minutes:.0f} minutes"
    length = "a minute or less" if minutes < 1.5 else f"about {length}"
    on = "one worker" if busy == 1 else f"{busy} workers"
    on += "" if workers else " as fast as this machine's"
    return f"They should take {length} on {on}, and {sum(sizes) / 1e9:,.2f} GB of disk."
