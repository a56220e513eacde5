"""Running a study from its file to its page."""

import sys
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from boundarylens.arguments import checked
from boundarylens.data.classes import class_index
from boundarylens.data.load import load_data
from boundarylens.errors import BoundaryLensError, summary
from boundarylens.files import PathLike, write_bytes, write_csv
from boundarylens.limits import check_count
from boundarylens.models.torch_state import choose_device
from boundarylens.progress import is_quiet
from boundarylens.runs.launchers import Slurm, worker_slots
from boundarylens.runs.run import Run, is_run
from boundarylens.studies.claims import judge
from boundarylens.studies.execution import execute
from boundarylens.studies.figures import draw_figure
from boundarylens.studies.grid import Grid, expand
from boundarylens.studies.page import study_html
from boundarylens.studies.planning import Planner, expected_time
from boundarylens.studies.record import is_study, read_record, write_record
from boundarylens.studies.results import Results
from boundarylens.studies.spec import load_study, study_file
from boundarylens.studies.work import Work, one_thread
from boundarylens.training.loop import check_unchanged


@checked
def run_study(
    source: PathLike,
    out: PathLike,
    *,
    scale: str = "laptop",
    data: PathLike | None = None,
    runs: PathLike | None = None,
    device: str | None = None,
    executor: Executor | Slurm | None = None,
    workers: int | None = None,
    dry_run: bool = False,
    smoke: bool = False,
) -> dict[str, Any]:
    """Train a grid of runs, measure them, and write the study's figures, tables and page.

    It first prints its expected time on stderr. Finished runs are reused, and one that fails does
    not stop the rest. Without an `executor` it starts worker processes, so a script must call it
    under `if __name__ == "__main__":`.

    Args:
        source: A study's TOML file, or the name of a preset such as "double-descent".
        out: The folder to write into.
        scale: The size at which to run the study, which is "laptop", "workstation" or "paper".
        data: A data set's name or path, to use in place of the study's own.
        runs: The folder of the runs, which studies can share. The default is `runs` inside `out`.
        device: The device to train on, in place of the study's own.
        executor: A `Slurm(...)` or any `concurrent.futures.Executor`, to do the runs on.
        workers: The number of local worker processes. The default is one for each GPU or, without
            any, for each core.
        dry_run: Whether to return only the plan, with its estimated time and disk, and write
            nothing.
        smoke: Whether to run a tiny version, which checks the set-up and whose numbers mean
            nothing.

    Returns:
        A dict with the contents of `study.json`, or with the plan.

    Examples:
        >>> import boundarylens as bl
        >>> plan = bl.run_study("double-descent", "out", dry_run=True)  # doctest: +SKIP
        >>> hours = plan["seconds"] / 3600  # doctest: +SKIP
    """
    study, folder = load_study(source, scale), Path(out).expanduser().absolute()
    store = folder / "runs" if runs is None else Path(runs).expanduser().absolute()
    if workers is not None:
        check_count("workers", workers, 1, 1024)
    changes: dict[str, Any] = {} if device is None else {"device": device}
    if data is not None:
        changes["data"] = str(Path(data).resolve() if Path(data).exists() else data)
    grid = expand(study, study_file(source).parent, changes, smoke)
    if dry_run:
        return _plan(grid, store, scale)
    _check_ready(grid, folder, store)
    record = {"title": study.title, "description": study.description, "scale": scale}
    started: dict[str, Any] = record | {"smoke": smoke, "seeds": grid.study.seeds}
    if not is_study(folder):
        write_record(
            folder, started | {"runs": _runs(grid, store, {}), "claims": [], "figures": []}
        )
    if not (smoke or is_quiet()):
        _announce(grid, store, len(worker_slots(workers)) if executor is None else None)
    failures = execute(grid, store, executor, workers)
    return _write_up(Results(grid, store), started | {"runs": _runs(grid, store, failures)}, folder)


def _check_ready(grid: Grid, folder: Path, store: Path) -> None:
    """What would fail every run is one error now. It also downloads each data set just once."""
    if is_study(folder) and (title := read_record(folder)["title"]) != grid.study.title:
        raise BoundaryLensError(
            f"{folder} holds the study {title!r}; use another folder, and --runs to share its runs"
        )
    for source in {job.recipe.data for job in grid.jobs.values()}:
        data = load_data(source)
        names = data.train.class_names
        for key, job in grid.jobs.items():
            if job.recipe.data == source and is_run(store / key):
                check_unchanged(Run(store / key), job.recipe, data)
        for name in grid.study.protocol.pair or () if names else ():
            class_index(name, names or ())


def _runs(grid: Grid, store: Path, failures: dict[str, str]) -> list[dict[str, Any]]:
    names = {t.teacher.key: f"teacher, seed {t.seed}" for t in grid.trials if t.teacher}
    for trial in reversed(grid.trials):
        position = grid.seeds([trial.cell]).index(trial.seed) + 1
        which = f"model {position}" if trial.job.listed else f"seed {trial.seed}"
        names[trial.job.key] = ", ".join([*trial.cell, which])
    return [
        {
            "key": key,
            "name": names[key],
            "status": "failed"
            if key in failures
            else "done"
            if Work(job, store).done
            else "pending",
            "reason": failures.get(key),
            "recipe": job.recipe.model_dump(mode="json"),
            "trained": job.listed and job.listed.model,
        }
        for key, job in grid.jobs.items()
    ]


def _announce(grid: Grid, store: Path, workers: int | None) -> None:
    if pending := [job for job in grid.jobs.values() if not Work(job, store).done]:
        try:
            with one_thread():
                expected = expected_time(pending, store, workers)
        except Exception as error:  # if a run is at fault, it will say so itself
            expected = f"Their time could not be estimated: {summary(error)}"
        counts = f"{len(pending):,} of the study's {len(grid.jobs):,} runs"
        print(f"There are {counts} to do. {expected}", file=sys.stderr, flush=True)


def _plan(grid: Grid, store: Path, scale: str) -> dict[str, Any]:
    planner, runs = Planner(), _runs(grid, store, {})
    with one_thread():
        for run, job in zip(runs, grid.jobs.values()):
            run["seconds"], run["disk_bytes"] = planner.cost(job, store)
    return {
        "title": grid.study.title,
        "scale": scale,
        "device": str(choose_device(runs[0]["recipe"]["device"])),
        "seconds": sum(run["seconds"] for run in runs if run["status"] != "done"),
        "disk_bytes": sum(run["disk_bytes"] for run in runs),
        "runs": runs,
    }


def _write_up(results: Results, record: dict[str, Any], folder: Path) -> dict[str, Any]:
    study = results.grid.study
    write_csv(folder / "results.csv", *results.table())
    claims = [judge(claim, results) for claim in study.claims]
    if claims:
        write_csv(folder / "claims.csv", list(claims[0]), (list(each.values()) for each in claims))
    figures = [
        {"name": each.name, "caption": each.caption, "problem": draw_figure(each, results, folder)}
        for each in study.figures
    ]
    record = write_record(folder, record | {"claims": claims, "figures": figures})
    write_bytes(folder / "report.html", study_html(record, folder, results.store).encode())
    return record
