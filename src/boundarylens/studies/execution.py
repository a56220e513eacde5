"""Getting every job of a grid trained and measured."""

from concurrent.futures import Executor
from pathlib import Path

from boundarylens.progress import progress_bar
from boundarylens.runs.launchers import Outcomes, Slurm, locally, on_executor
from boundarylens.runs.slurm import on_slurm
from boundarylens.studies.grid import Grid
from boundarylens.studies.work import Work


def execute(
    grid: Grid, store: Path, executor: Executor | Slurm | None, workers: int | None
) -> dict[str, str]:
    """Do what is not done yet, teachers before their students. Returns each failure's reason."""

    def launch(works: list[Work]) -> Outcomes:
        if isinstance(executor, Slurm):
            return on_slurm(executor, works, store / "slurm-logs")
        return locally(works, workers) if executor is None else on_executor(executor, works)

    jobs = grid.jobs
    every = [Work(job, store, jobs.get(job.recipe.teacher or "")) for job in jobs.values()]
    pending = [work for work in every if not work.done]
    failures: dict[str, str] = {}
    with progress_bar("Training and measuring", len(pending), "runs") as bar:
        for students in (False, True):
            works = [work for work in pending if (work.teacher is not None) == students]
            orphans = [work for work in works if work.teacher and work.teacher.key in failures]
            failures |= {work.job.key: "its teacher failed" for work in orphans}
            ready = [work for work in works if work not in orphans]
            for work, reason in launch(ready) if ready else ():
                if reason:
                    failures[work.job.key] = reason
                bar.update()
    return failures
