"""A study's axes and seeds, as the runs that they call for."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from boundarylens.errors import BoundaryLensError
from boundarylens.studies.smoke import short_recipe, short_study
from boundarylens.studies.spec import Measuring, Study, Where, as_labels
from boundarylens.studies.vocabulary import group_of
from boundarylens.training.recipe import Recipe, tidy_key

MAX_RUNS = 10_000
_TEACHER_SEEDS = 1000  # added to the seed, so that no student starts from its teacher's weights
_EMBEDDING_FIGURES = ("pair-maps", "spectra")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Job:
    """One run to train and measure. A recipe's teacher is the key of another job's run."""

    recipe: Recipe
    protocol: Measuring
    groups: tuple[str, ...]
    pictures: tuple[str, ...]

    @property
    def key(self) -> str:
        """Only what differs from the defaults counts, so that new recipe keys change no key."""
        settings = self.recipe.model_dump(mode="json", exclude_defaults=True, exclude={"device"})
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

    cell: tuple[str, ...]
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

    def cells(self, *selections: Where) -> list[tuple[str, ...]]:
        """The cells that meet every selection, in the file's order."""
        axes = list(self.study.axes)
        wanted = [(axes.index(a), as_labels(v)) for where in selections for a, v in where.items()]
        every = dict.fromkeys(trial.cell for trial in self.trials)
        return [cell for cell in every if all(cell[n] in labels for n, labels in wanted)]


def expand(study: Study, folder: Path, changes: Mapping[str, Any], smoke: bool = False) -> Grid:
    """`folder` is where the file's relative paths start; `changes` override every recipe."""
    study = short_study(study) if smoke else study
    count = len(study.seeds) * math.prod(map(len, study.axes.values()))
    if not 0 < count <= MAX_RUNS:
        raise BoundaryLensError(f"the study has {count:,} runs; it must have 1 to {MAX_RUNS:,}")
    groups = {group_of()[measure] for measure in study.all_measures}
    groups |= {"pair" for figure in study.figures if figure.kind in _EMBEDDING_FIGURES}
    pictures = {k for figure in study.figures if figure.kind == "planes" for k in figure.triplets}

    def job(settings: dict[str, Any], seed: int, **own: Any) -> Job:
        keys: dict[str, Any] = {**settings, **changes, "seed": seed, **own}
        recipe = Recipe(**keys).beside(folder)
        recipe = short_recipe(recipe) if smoke else recipe
        return Job(recipe, study.protocol, tuple(sorted(groups)), tuple(sorted(pictures)))

    trials = []
    for cell in product(*study.axes.values()):
        tables = [study.recipe, *(study.axes[axis][level] for axis, level in zip(study.axes, cell))]
        settings = {tidy_key(key): value for table in tables for key, value in table.items()}
        distil = settings.pop("distil", True)
        taught_by = settings.pop("teacher") if isinstance(settings.get("teacher"), dict) else None
        for seed in study.seeds:
            teacher, own = None, {}
            if taught_by is not None:
                teacher = job(study.recipe | taught_by, seed + _TEACHER_SEEDS)
                own = {"teacher": teacher.key} if distil else {}
            trials.append(Trial(cell, seed, job(settings, seed, **own), teacher))
    return Grid(study, trials)
