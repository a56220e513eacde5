"""What a study measures on one trained run, and how that is kept beside the run."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens import api
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Dataset, stratified_order
from boundarylens.embedding.complexity import Complexity, complexity
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.embedding.forecast import FEWEST_CLASSES, forecast
from boundarylens.embedding.interference import interference
from boundarylens.embedding.pair_map import pair_map
from boundarylens.embedding.spectrum import spectrum
from boundarylens.files import replacing
from boundarylens.measures import MEASURES
from boundarylens.measures.definition import Measure, Sampling
from boundarylens.planes.comparison import RESOLUTION, sampled_labels, sampled_places
from boundarylens.planes.grids import grids_of
from boundarylens.planes.sampling import sample_planes
from boundarylens.runs.run import Run
from boundarylens.studies.grid import Job

NUMBERS_FILE = "numbers.npz"
_LATE = 0.85  # the earliest predecessor that Yao shows
_MAP_RESOLUTION = 100
_UNIFORMITY_SIDE = 10


def _map_numbers(measured: Complexity, prefix: str = "") -> dict[str, Any]:
    numbers = asdict(measured) | {"cluster_size": np.mean(measured.cluster_size)}
    del numbers["one_color_fidelity"]  # it is no measure of the map
    return {prefix + name: value for name, value in numbers.items()}


class _Measurer:
    """One method for each group of `vocabulary.GROUPS`. Arrays are by triplet or sample."""

    def __init__(self, job: Job, run: Run | None, model: Classifier, data: Dataset) -> None:
        self._protocol, self._run, self._model, self._data = job.protocol, run, model, data

    @cached_property
    def train(self) -> Embedding:
        return embed(self._model, self._data.train)

    @cached_property
    def test(self) -> Embedding:
        return self.train if self._data.test is None else embed(self._model, self._data.test)

    @cached_property
    def classes(self) -> tuple[int, ...]:
        return self.train.resolve(*(self._protocol.pair or interference(self.test).worst(1)[0]))

    def _complexity(self, embedding: Embedding, axes: Embedding | None = None) -> Complexity:
        return complexity(pair_map(embedding, *self.classes, resolution=_MAP_RESOLUTION, axes=axes))

    def accuracy(self) -> dict[str, Any]:
        """The test samples are a draw, so each counts by itself. The training samples are not."""
        correct = np.float64(self.test.predictions == self.test.labels)
        test = np.nan if self._data.test is None else correct
        return {
            "train_accuracy": self.train.accuracy,
            "test_accuracy": test,
            "test_error": 1 - test,
        }

    def pair(self) -> dict[str, Any]:
        ours = spectrum(self.train, *self.classes)
        first, second = np.append(ours.eigenvalues, 0)[:2]
        variances = ours.explained_variance
        return _map_numbers(self._complexity(self.train)) | {
            "test_overlap": self._complexity(self.test, self.train).overlap,
            "rank": ours.rank,
            "rank_share": (ours.rank or 0) / len(ours.eigenvalues),
            "paper_rank": spectrum(self.train, *self.classes, tolerance="paper").rank,
            "effective_rank": ours.effective_rank,
            "first_eigenvalue": first,
            "eigenvalue_balance": second / first if first else np.nan,
            "first_variance": variances[0],
            "first_variance_share": variances[0] / variances.sum() if variances[0] else np.nan,
            "first_component_accuracy": ours.first_component_accuracy,
            "eigenvalues": ours.eigenvalues,
        }

    def history(self) -> dict[str, Any]:
        """From the stored features. What needs a predecessor that was never reached is left out."""
        if self._run is None:
            return {}
        followed = api.evolution(self._run, *self.classes, resolution=_MAP_RESOLUTION)
        accuracy, maps = np.array(followed.train_accuracy), followed.complexity
        shares = [
            s.explained_variance[0] / (s.explained_variance.sum() or 1) for s in followed.spectra
        ]
        numbers: dict[str, Any] = {}
        if len(late := np.flatnonzero(accuracy[:-1] >= _LATE)):
            numbers["first_share_growth"] = shares[-1] - shares[late[0]]
            for name in ("nonlinearity", "ambiguity"):
                values = np.array([getattr(each, name) for each in maps])
                numbers[f"late_{name}_drop"] = values[late[0]] - values[-1]
        if len(reached := np.flatnonzero(100 * accuracy >= self._protocol.predecessor - 1e-9)):
            earlier = maps[reached[0]]
            test_overlap = self._complexity(self.test, self.train).overlap
            numbers |= _map_numbers(earlier, "predecessor_")
            numbers["predecessor_test_gap"] = abs(test_overlap - earlier.overlap)
            numbers["final_test_gap"] = abs(test_overlap - maps[-1].overlap)
            if np.count_nonzero(self.test.counts) >= FEWEST_CLASSES:
                stored = self._run.embedding(followed.epochs[reached[0]])
                numbers["forecast"] = forecast(stored, self.test).value
        return numbers

    def agreement(self) -> dict[str, Any]:
        """The classes at fixed points, from which any two runs' agreement follows."""
        planes = sample_planes(self._data.held_out, self._protocol.agreement_triplets)
        places = sampled_places(len(planes), np.random.default_rng(0))
        return {"sampled_labels": sampled_labels(self._model, planes, places).astype(np.int16)}

    def uniformity(self) -> dict[str, Any]:
        """The share of each plane that its largest class covers."""
        numbers, side = {}, min(_UNIFORMITY_SIDE, self._protocol.resolution)
        for prefix, kind in (("", "any"), ("shuffled_", "shuffled"), ("noise_", "noise")):
            planes = sample_planes(
                self._data.held_out, self._protocol.uniformity_triplets, kind=kind
            )
            grids = (
                grid.labels.ravel() for grid in grids_of(self._model, planes, side, exact=True)
            )
            numbers[f"{prefix}uniformity"] = [np.bincount(g).max() / len(g) for g in grids]
        return numbers

    def defined(self, measure: Measure) -> dict[str, Any]:
        """On the training samples. A score without parts stands for the first of them."""
        side = min(RESOLUTION, self._protocol.resolution)
        sampling = Sampling(self._protocol.count(measure), resolution=side)
        score = measure.score(self._model, Dataset(self._data.train), sampling)
        parts = {name: score.parts.get(part) for name, part in measure.study_parts.items()}
        return {measure.name: score.values} | {k: v.values for k, v in parts.items() if v}


def measure_run(job: Job, run: Run | None, model: Classifier, data: Dataset, folder: Path) -> None:
    """Write the pictures, then the numbers, whose presence says that the job is done."""
    protocol = job.protocol
    if data.test is not None and protocol.test_samples:
        rows = stratified_order(data.test.labels, 0)[: protocol.test_samples]
        data = Dataset(data.train, data.test.subset(rows))
    measurer = _Measurer(job, run, model, data)
    numbers: dict[str, Any] = {}
    for group in job.groups:
        defined = MEASURES.get(group)
        numbers |= measurer.defined(defined) if defined else getattr(measurer, group)()
    for kind in job.pictures:
        if kind != "mislabeled" or data.train.mislabeled.any():
            plane = sample_planes(data.train, 1, kind=kind, padding=protocol.padding)[0]
            api.plane_map(model, plane, resolution=protocol.resolution).save(folder / f"{kind}.npz")
    arrays: Any = {name: value for name, value in numbers.items() if value is not None}
    with replacing(folder / NUMBERS_FILE) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read_numbers(folder: Path) -> dict[str, Array]:
    with np.load(folder / NUMBERS_FILE) as file:
        return dict(file)
