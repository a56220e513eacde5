"""A study's axes and seeds, as the runs that they call for."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, product
from pathlib import Path
from typing import Any

from boundarylens.errors import BoundaryLensError
from boundarylens.studies.listed import Listed, listed_models
from boundarylens.studies.smoke import short_recipe, short_study
from boundarylens.studies.spec import Measuring, Study, Where, as_labels
from boundarylens.studies.vocabulary import group_of
from boundarylens.training.recipe import Recipe, tidy_key

MAX_RUNS = 10_000
_TEACHER_SEEDS = 1000  # added to the seed, so that no student starts from its teacher's weights
_DATA_KEYS = ("data", "subset", "image_size", "label_noise", "sample_seed")
_EMBEDDING_FIGURES = ("pair-maps", "spectra")

Cell = tuple[str, ...]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Job:
    """One run to train and measure. A recipe's teacher is the key of another job's run.

    A `listed` model is trained already, and its recipe only chooses the data and the device.
    """

    recipe: Recipe
    protocol: Measuring
    groups: tuple[str, ...]
    pictures: tuple[str, ...]
    listed: Listed | None = None

    @cached_property
    def key(self) -> str:
        """Only what differs from the defaults counts, so that new recipe keys change no key."""
        settings = self.recipe.model_dump(mode="json", exclude_defaults=True, exclude={"device"})
        if self.listed:
            settings = {key: settings.get(key) for key in _DATA_KEYS}
            return f"trained-{digest([self.listed.model, self.listed.stamp, settings])}"
        name = "".join(c for c in Path(self.recipe.model).name if c.isalnum() or c == "-")
        return f"{name}-{digest(settings)}"

    def measures_folder(self, store: Path) -> Path:
        asked = [
            self.protocol.model_dump(mode="json", exclude_defaults=True),
            self.groups,
            self.pictures,
        ]
        return store / self.key / "measures" / digest(asked)


@dataclass(frozen=True)
class Trial:
    """A cell of the grid at one seed. Its `teacher` is there for controls too, to compare with."""

    cell: Cell
    seed: int
    job: Job
    teacher: Job | None


@dataclass(frozen=True)
class Grid:
    study: Study
    trials: list[Trial]

    @property
    def jobs(self) -> dict[str, Job]:
        """Each distinct run by its key, teachers first."""
        teachers = (trial.teacher for trial in self.trials if trial.teacher)
        return {job.key: job for job in (*teachers, *(trial.job for trial in self.trials))}

    def cells(self, *selections: Where) -> list[Cell]:
        """The cells that meet every selection, in the file's order."""
        return [c for c in self._seeds if all(_meets(self.study, c, each) for each in selections)]

    @cached_property
    def _seeds(self) -> dict[Cell, list[int]]:
        found: dict[Cell, list[int]] = {}
        for trial in self.trials:
            found.setdefault(trial.cell, []).append(trial.seed)
        return found

    def seeds(self, cells: Sequence[Cell]) -> tuple[int, ...]:
        """Those that all of these cells have. Each cell's are the first few of one list."""
        return tuple(seeds[0] for seeds in zip(*(self._seeds[cell] for cell in cells)))


def _meets(study: Study, cell: Cell, where: Where) -> bool:
    levels = dict(zip(study.axes, cell))
    return all(levels[axis] in as_labels(wanted) for axis, wanted in where.items())


def _first_seeds(study: Study, number: Any) -> tuple[int, ...]:
    if type(number) is not int or number < 1:
        raise BoundaryLensError(
            f"a level has seed_count = {number!r}; give how many of the study's seeds it is to "
            "use, as in seed_count = 2"
        )
    return study.seeds[:number]


def expand(study: Study, folder: Path, changes: Mapping[str, Any], smoke: bool = False) -> Grid:
    """`folder` is where the file's relative paths start; `changes` override every recipe."""
    study = short_study(study) if smoke else study
    runs = len(study.seeds) * math.prod(map(len, study.axes.values()))
    if not 0 < runs <= MAX_RUNS:
        raise BoundaryLensError(f"the study has {runs:,} runs; it must have 1 to {MAX_RUNS:,}")
    groups = {group_of()[measure] for measure in study.all_measures}
    groups |= {"pair" for figure in study.figures if figure.kind in _EMBEDDING_FIGURES}
    pictures = {k for figure in study.figures if figure.kind == "planes" for k in figure.triplets}

    def job(settings: dict[str, Any], seed: int, **own: Any) -> Job:
        keys: dict[str, Any] = {**settings, **changes, "seed": seed, **own}
        recipe = Recipe(**keys).beside(folder)
        recipe = short_recipe(recipe) if smoke else recipe
        return Job(recipe, study.protocol, tuple(sorted(groups)), tuple(sorted(pictures)))

    trials: list[Trial] = []
    for cell in product(*study.axes.values()):
        if any(_meets(study, cell, where) for where in study.leave_out):
            continue
        tables = [study.recipe, *(study.axes[axis][level] for axis, level in zip(study.axes, cell))]
        settings = {tidy_key(key): value for table in tables for key, value in table.items()}
        distil = settings.pop("distil", True)
        taught_by = settings.pop("teacher") if isinstance(settings.get("teacher"), dict) else None
        seeds = _first_seeds(study, settings.pop("seed_count", len(study.seeds)))
        if "trained" in settings:
            given = settings.pop("trained")
            plain = job(settings, 0)
            models = listed_models(given, plain.recipe.data, folder)[: 1 if smoke else None]
            numbers = chain(study.seeds, count(max(study.seeds) + 1))
            trials += (
                Trial(cell, n, replace(plain, listed=m), None) for m, n in zip(models, numbers)
            )
            continue
        for seed in seeds:
            teacher, own = None, {}
            if taught_by is not None:
                teacher = job(study.recipe | taught_by, seed + _TEACHER_SEEDS)
                own = {"teacher": teacher.key} if distil else {}
            trials.append(Trial(cell, seed, job(settings, seed, **own), teacher))
    if not trials:
        raise BoundaryLensError("leave_out leaves the study no runs; make it narrower")
    return Grid(study, trials)
