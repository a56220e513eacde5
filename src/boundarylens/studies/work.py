"""What a worker does with one job, wherever it runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from boundarylens.classifier import Classifier
from boundarylens.data.load import load_data
from boundarylens.errors import BoundaryLensError, summary
from boundarylens.models.load import load_model
from boundarylens.runs.run import Run
from boundarylens.studies.grid import Job
from boundarylens.studies.measuring import NUMBERS_FILE, measure_run
from boundarylens.training.batches import training_data
from boundarylens.training.loop import train
from boundarylens.training.recipe import Recipe

# Seeding and the thread count are torch's global state, so threads take turns.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """With one thread, a run's weights do not depend on how many cores its machine has."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class Work:
    """Trains and measures a job. Calling it again carries on where it stopped."""

    job: Job
    store: Path
    teacher: Job | None = None

    @property
    def done(self) -> bool:
        return (self.job.measures_folder(self.store) / NUMBERS_FILE).exists()

    def __call__(self) -> str | None:
        """Returns the reason for a failure, so that one run cannot stop the rest."""
        with _ONE_AT_A_TIME, one_thread():
            try:
                self._perform()
            except (BoundaryLensError, OSError, MemoryError) as error:
                return summary(error)
            except Exception as error:
                return f"a fault in boundarylens or in the model's code ({summary(error)})"
        return None

    def _perform(self) -> None:
        recipe, folder = self.job.recipe, self.store / self.job.key
        data = load_data(recipe.data)
        if self.job.listed:
            model = load_model(self.job.listed.model, device=recipe.device)
            run = finished_run(model)
        else:
            teacher = self.teacher and _trained(self.teacher.recipe, self.store / self.teacher.key)
            run = train(recipe, folder, data=data, teacher=teacher, trace="off")
            model = _trained(recipe, folder)
        prepared = training_data(data, recipe)
        measure_run(self.job, run, model, prepared, self.job.measures_folder(self.store))

    def checkpoint(self) -> object:
        """submitit calls this at pre-emption or time-out, and requeues what it returns."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def finished_run(model: Classifier) -> Run | None:
    """The run that ends in this model, which gives a listed model a history."""
    run, checkpoint = model.origin or (None, None)
    return run if run and checkpoint == run.checkpoint() else None


def _trained(recipe: Recipe, folder: Path) -> Classifier:
    if ":" in recipe.model:
        return load_model(recipe.model, weights=folder, device=recipe.device)
    return load_model(folder, device=recipe.device)
