"""A study's measures over its runs, with intervals that include the spread between seeds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.measures import MEASURES
from boundarylens.results.intervals import jackknife_variance, t_quantile
from boundarylens.studies.grid import Cell, Grid, Job
from boundarylens.studies.measuring import NUMBERS_FILE, read_numbers
from boundarylens.studies.vocabulary import bounds, group_of

_BLOCKS = 10  # of triplets or samples, each left out in turn


@dataclass(frozen=True)
class Sample:
    """The part of the evidence that a statistic is computed from."""

    seeds: tuple[int, ...]
    without_block: int | None = None

    def units(self, values: Array) -> Array:
        return values[np.arange(len(values)) % _BLOCKS != self.without_block]


@dataclass(frozen=True)
class Estimate:
    """NaN stands for a value that was not measured, or an interval that too few seeds allow."""

    value: float
    low: float = np.nan
    high: float = np.nan

    def within(self, least: float, most: float) -> "Estimate":
        return Estimate(self.value, *np.clip([self.low, self.high], least, most))


Statistic = Callable[[Sample], float]


def estimate(
    statistic: Statistic, seeds: Sequence[int], *, among: int = 1, listed: bool = False
) -> Estimate:
    """A jackknife over seeds plus one over blocks of triplets, with Satterthwaite's degrees.

    One seed gives no interval, unless the models were `listed`: the statement is then about those
    very models. The interval is widened to hold together with `among` - 1 others.
    """
    seeds = tuple(seeds)
    value = statistic(Sample(seeds))
    if np.isnan(value) or (len(seeds) < 2 and not listed):
        return Estimate(value)
    samples = [[Sample(seeds, block) for block in range(_BLOCKS)]]
    if seeds[1:]:
        samples.append([Sample(tuple(s for s in seeds if s != out)) for out in seeds])
    parts = np.array([jackknife_variance(list(map(statistic, each))) for each in samples])
    if np.isnan(parts).any():
        return Estimate(value)
    if np.sqrt(parts.sum()) <= 1e-12 * abs(value):
        return Estimate(value, value, value)
    degrees = parts.sum() ** 2 / np.sum(parts**2 / [len(each) - 1 for each in samples])
    half = t_quantile(degrees, among) * float(np.sqrt(parts.sum()))
    return Estimate(value, value - half, value + half)


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values)) if values else np.nan


class Results:
    """A failed run makes NaN of whatever needs it, rather than being averaged away."""

    def __init__(self, grid: Grid, store: Path) -> None:
        self.grid, self.store = grid, store
        self.trials = {(trial.cell, trial.seed): trial for trial in grid.trials}
        self.numbers = cache(self._numbers)
        self._agreement = cache(self._agreement_of)

    def _numbers(self, job: Job) -> dict[str, Array]:
        folder = job.measures_folder(self.store)
        return read_numbers(folder) if (folder / NUMBERS_FILE).exists() else {}

    def _agreement_of(self, first: Job, second: Job | None) -> Array:
        labels = [
            self.numbers(job).get("sampled_labels") if job else None for job in (first, second)
        ]
        if labels[0] is None or labels[1] is None:
            return np.array(np.nan)
        return (labels[0] == labels[1]).mean(axis=1)

    def values(self, measure: str, cell: Cell, seed: int) -> Array:
        """One run's number, or its numbers by triplet or sample."""
        trial = self.trials[cell, seed]
        if measure == "teacher_agreement":
            return self._agreement(trial.job, trial.teacher)
        return self.numbers(trial.job).get(measure, np.array(np.nan))

    def mean(
        self,
        measure: str,
        cells: Sequence[Cell],
        sample: Sample,
        against: Sequence[Cell] | None = None,
    ) -> float:
        if measure == "reproducibility":
            found = list(self._between_runs(cells, against, sample.seeds))
        else:
            found = [self.values(measure, cell, seed) for cell in cells for seed in sample.seeds]
        defined = MEASURES.get(group_of()[measure])
        centre = np.median if defined and defined.centre == "median" else np.mean
        return _mean([float(centre(sample.units(each)) if each.ndim else each) for each in found])

    def _between_runs(
        self, cells: Sequence[Cell], against: Sequence[Cell] | None, seeds: tuple[int, ...]
    ) -> Iterator[Array]:
        """Runs of one seed share their data order, so only different seeds are compared."""
        for cell in cells:
            for other in [cell] if against is None else against:
                if other == cell and against is not None and len(against) > 1:
                    continue  # between the cells of a selection, not within them
                for a, b in product(seeds, seeds):
                    first, second = self.trials[cell, a].job, self.trials[other, b].job
                    if a != b or (first.listed and first.listed != second.listed):
                        yield self._agreement(first, second)

    def jobs(self, cells: Sequence[Cell]) -> list[Job]:
        return [self.trials[cell, seed].job for cell in cells for seed in self.grid.seeds(cells)]

    def over(self, cells: Sequence[Cell], statistic: Statistic, among: int = 1) -> Estimate:
        """A statistic of these cells, from the seeds that they all have."""
        listed = all(job.listed for job in self.jobs(cells))
        return estimate(statistic, self.grid.seeds(cells), among=among, listed=listed)

    def estimate(
        self, measure: str, cells: Sequence[Cell], against: Sequence[Cell] | None = None
    ) -> Estimate:
        used = [*cells, *(against or ())]
        found = self.over(used, lambda sample: self.mean(measure, cells, sample, against))
        return found.within(*bounds(measure))

    def table(self) -> tuple[list[str], list[list[object]]]:
        """Tidy rows: one for each run and measure, and one over all seeds with its interval."""
        study = self.grid.study
        rows: list[tuple[Cell, int | str, str, str, Estimate]] = []
        for cell in self.grid.cells():
            for measure in study.all_measures:
                for seed in self.grid.seeds([cell]):
                    own = Estimate(self.mean(measure, [cell], Sample((seed,))))
                    rows.append((cell, seed, self.trials[cell, seed].job.key, measure, own))
                rows.append((cell, "all", "", measure, self.estimate(measure, [cell])))
        return [*study.axes, "seed", "run", "measure", "value", "low", "high"], [
            [*cell, *rest, *map(rounded, (found.value, found.low, found.high))]
            for cell, *rest, found in rows
            if not np.isnan(found.value)
        ]


def rounded(value: float) -> float | None:
    return None if np.isnan(value) else float(f"{value:.6g}")
