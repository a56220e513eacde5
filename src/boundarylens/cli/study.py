"""boundarylens study"""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import Json, print_json, print_table
from boundarylens.cli.info import show_study
from boundarylens.errors import BoundaryLensError
from boundarylens.inputs import refuse_input

_CLUSTER = Parameter(group="SLURM")


def run(
    study: str,
    /,
    *,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    scale: Literal["laptop", "workstation", "paper"] = "laptop",
    data: str | None = None,
    runs: Path | None = None,
    dry_run: bool = False,
    smoke: bool = False,
    print_file: Annotated[bool, Parameter(name="--print")] = False,
    executor: Literal["local", "slurm"] = "local",
    workers: int | None = None,
    device: str | None = None,
    json: Json = False,
    partition: Annotated[str | None, _CLUSTER] = None,
    gpus: Annotated[int | None, _CLUSTER] = None,
    minutes: Annotated[int | None, _CLUSTER] = None,
    parallel: Annotated[int | None, _CLUSTER] = None,
    cpus: Annotated[int | None, _CLUSTER] = None,
    sbatch: Annotated[list[str] | None, _CLUSTER] = None,
) -> int:
    """Train and measure a grid of runs, and write its figures, its table and its claims.

    Parameters
    ----------
    study
        A TOML file, or a preset: vanishing-boundary, learning-rate, optimizer-spectra,
        skip-connections, inductive-bias, distillation, optimizer-reproducibility, double-descent.
    out
        The folder for the results.
    scale
        laptop takes minutes, workstation hours, and paper is the published recipe.
    data
        Use this data instead of the study's, such as a local copy of it.
    runs
        The folder of runs, which studies can share. By default OUT/runs.
    dry_run
        List the runs, the disk and the time, and train nothing.
    smoke
        Train one seed for a few steps on a few samples, to see that all of it works.
    print_file
        Print the study file, to copy and change.
    executor
        Where the runs are trained and measured.
    workers
        Local workers: by default one for each GPU or, without any, for each core.
    device
        auto, cpu, cuda or mps.
    partition
        The partition to submit to.
    gpus
        GPUs for each job; by default 1.
    minutes
        The time limit of each job; by default 240.
    parallel
        The most jobs at once; by default 16.
    cpus
        CPUs for each job; by default 1.
    sbatch
        A further sbatch option, as in account=lab. It can be repeated.
    """
    from boundarylens.studies.spec import load_study, study_file

    if print_file:
        load_study(study, scale)
        print(study_file(study).read_text("utf-8-sig"), end="")
        return 0
    from boundarylens.runs.launchers import Slurm
    from boundarylens.studies.study import run_study

    cluster: dict[str, Any] = {"partition": partition, "gpus": gpus, "minutes": minutes}
    cluster |= {"parallel": parallel, "cpus": cpus}
    cluster["options"] = sbatch and dict(option.partition("=")[::2] for option in sbatch)
    cluster = {key: value for key, value in cluster.items() if value is not None}
    if cluster and executor != "slurm":
        raise BoundaryLensError("the SLURM flags need --executor slurm; add it, or drop them")
    if out is None and not dry_run:
        raise BoundaryLensError("a study needs a folder for its results; pass -o DIR")
    if out and not dry_run:
        refuse_input(out.expanduser() / "results.csv", in_folders=False)  # before the training
    record = run_study(
        study,
        out or Path(),
        scale=scale,
        data=data,
        runs=runs,
        device=device,
        executor=Slurm(**cluster) if executor == "slurm" else None,
        workers=workers,
        dry_run=dry_run,
        smoke=smoke,
    )
    if dry_run:
        print_json(record) if json else _show_plan(record)
        return 0
    show_study(record, json)
    if not json:
        print(f"Wrote {Path(out or '') / 'report.html'}")
    return int(any(each["status"] != "done" for each in record["runs"]))


def _show_plan(plan: dict[str, Any]) -> None:
    rows = [
        [
            each["key"],
            each["name"],
            each["status"],
            f"{each['seconds'] / 60:,.1f}",
            f"{each['disk_bytes'] / 1e6:,.0f}",
        ]
        for each in plan["runs"]
    ]
    print_table(["run", "for", "status", "minutes", "MB"], rows)
    print(
        f"{len(rows)} runs, {plan['disk_bytes'] / 1e9:,.2f} GB. What remains takes about "
        f"{plan['seconds'] / 3600:,.2f} hours of one worker on {plan['device']}."
    )
