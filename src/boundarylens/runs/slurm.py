"""Handing work to a SLURM cluster, as a launcher."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from boundarylens.errors import BoundaryLensError, explained, summary
from boundarylens.extras import require
from boundarylens.runs.launchers import WORKER_VARIABLES, Outcomes, Slurm, Work

_POLL_SECONDS = 2
_DISK_SECONDS = 65  # by default, NFS may take a minute to show a file that another node wrote
_COMMAND_SECONDS = 60
_OUTAGE_SECONDS = 600  # a controller may restart while its jobs run on


def on_slurm(cluster: Slurm, works: Sequence[Work], logs: Path) -> Outcomes:
    submitit = require("submitit", extra="slurm", purpose="running on SLURM")
    if not shutil.which("sbatch"):
        raise BoundaryLensError("sbatch is not on this machine; start the work on a login node")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=100)
    executor.update_parameters(
        job_name="boundarylens",
        time=cluster.minutes,
        array_parallelism=cluster.parallel,
        cpus_per_task=cluster.cpus,
        additional_parameters=dict(cluster.options),
        setup=[f"export {name}={value}" for name, value in WORKER_VARIABLES.items()],
        **({"partition": cluster.partition} if cluster.partition else {}),
        **({"gpus_per_node": cluster.gpus} if cluster.gpus else {}),
    )
    with explained("SLURM refused the jobs", "check --partition, --gpus and --minutes"):
        waiting = {job.job_id: (job, w) for job, w in zip(executor.submit_array(works), works)}
    try:
        yield from _follow(waiting)
    finally:
        if waiting:
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(["scancel", *waiting], check=False, timeout=_COMMAND_SECONDS)


def _follow(waiting: dict[str, tuple[Any, Work]]) -> Outcomes:
    """Take each job out of `waiting` as its outcome becomes known."""
    answered = time.monotonic()
    gone_since: dict[str, float] = {}
    while waiting:
        time.sleep(_POLL_SECONDS)
        queued: set[str] = set()
        failure = None
        try:
            queued, answered = _queued(), time.monotonic()
        except (OSError, subprocess.TimeoutExpired) as error:
            failure = summary(error)
        gone_since = {key: since for key, since in gone_since.items() if key not in queued}
        for job_id in [each for each in waiting if each not in queued]:
            job, work = waiting[job_id]
            outcome = None if work.done else _returned(job)
            if outcome is None and not work.done:
                if failure or answered - gone_since.setdefault(job_id, answered) < _DISK_SECONDS:
                    continue
                outcome = _without_result(job)
            del waiting[job_id]
            yield work, outcome
        if waiting and time.monotonic() - answered > _OUTAGE_SECONDS and failure:
            raise BoundaryLensError(
                f"squeue has failed for {_OUTAGE_SECONDS / 60:g} minutes ({failure}); once it "
                "works, cancel any jobs named boundarylens and start again; a study resumes"
            )


def _queued() -> set[str]:
    """The user's jobs, in hidden partitions too. sacct needs accounting, which a site may lack."""
    command = ["squeue", "--me", "--all", "--noheader", "--array", "--format=%i"]
    # Variables such as SQUEUE_PARTITION would filter the list.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    answer = subprocess.run(
        command, capture_output=True, text=True, check=False, env=plain, timeout=_COMMAND_SECONDS
    )
    if answer.returncode:
        raise OSError(answer.stderr or f"exit status {answer.returncode}")
    return set(answer.stdout.split())


def _returned(job: Any) -> Any:
    """The outcome that the job left on the shared disk, or None if none shows yet."""
    if not job.paths.result_pickle.exists():
        return None
    try:
        return job.result()
    except Exception as error:
        return summary(error)


def _without_result(job: Any) -> str:
    if job.paths.result_pickle.exists():
        return f"SLURM job {job.job_id} ended, but its files did not appear; use a shared folder"
    return (
        f"SLURM job {job.job_id} was cancelled or killed, or its node does not share this folder; "
        "start the work again; a study resumes"
    )
