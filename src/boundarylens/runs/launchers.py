"""Handing work to local processes, to any Executor, or to SLURM.

A launcher takes works and yields each with the reason for its failure, or None, as it ends.
"""

import multiprocessing
import os
import queue
import shutil
import subprocess
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from operator import call
from pathlib import Path
from typing import Any, Protocol

from boundarylens.environment import HEAP_VARIABLES, environment, usable_cores
from boundarylens.errors import BoundaryLensError, explained, summary
from boundarylens.extras import require
from boundarylens.progress import QUIET_VARIABLE


class Work(Protocol):
    """Calling it does it, and gives the reason for a failure, or None."""

    @property
    def done(self) -> bool: ...
    def __call__(self) -> str | None: ...


Outcomes = Generator[tuple[Any, str | None], None, None]

_WORKER_VARIABLES = {
    QUIET_VARIABLE: "1",
    **HEAP_VARIABLES,
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
}
_POLL_SECONDS = 2


def on_executor(executor: Executor, works: Sequence[Work], call: Any = call) -> Outcomes:
    futures = {executor.submit(call, work): work for work in works}
    try:
        for future in as_completed(futures):
            error = future.exception()
            yield futures[future], summary(error) if error else future.result()
    finally:
        for future in futures:
            future.cancel()


def _set_up_worker(gpu: str | None) -> None:
    """It sees one GPU, and ends with the study, however that is killed."""

    def follow_parent(parent: Any) -> None:
        parent.join()
        os._exit(1)  # a run resumes from its last checkpoint

    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    threading.Thread(
        target=follow_parent, args=[multiprocessing.parent_process()], daemon=True
    ).start()


def worker_slots(workers: int | None) -> list[str | None]:
    """For each worker its GPU. By default one worker a GPU or, without any, one a core."""
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    count = torch.cuda.device_count()
    gpus: list[str | None] = [visible[n] if visible[0] else str(n) for n in range(count)]
    workers = workers or len(gpus) or (1 if torch.backends.mps.is_available() else usable_cores())
    return [(gpus or [None])[n % max(1, len(gpus))] for n in range(workers)]


def locally(works: Sequence[Work], workers: int | None) -> Outcomes:
    """Each worker is a pool of its own, so that one that is killed takes only its job with it."""

    def start(gpu: str | None) -> tuple[str | None, Executor]:
        return gpu, ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _set_up_worker, (gpu,)
        )

    def on_a_free_worker(work: Work) -> str | None:
        gpu, pool = free.get()
        try:
            return pool.submit(work).result()
        except Exception:
            pool.shutdown()
            gpu, pool = start(gpu)
            raise
        finally:
            free.put((gpu, pool))

    slots = worker_slots(workers)
    free: queue.SimpleQueue[tuple[str | None, Executor]] = queue.SimpleQueue()
    for gpu in slots:
        free.put(start(gpu))
    try:
        with environment(_WORKER_VARIABLES), ThreadPoolExecutor(len(slots)) as threads:
            yield from on_executor(threads, works, on_a_free_worker)
    finally:
        while not free.empty():
            free.get()[1].shutdown()


@dataclass(frozen=True)
class Slurm:
    """The settings with which `run_study` or `embed` submits a job array to a SLURM cluster.

    A run that is pre-empted or runs out of time is requeued, and resumes from its last checkpoint.
    Submitting needs the `slurm` extra.

    Args:
        partition: The partition to submit to. By default the cluster chooses.
        gpus: The number of GPUs for each run.
        minutes: The time limit for each run.
        parallel: The largest number of jobs that run at once.
        cpus: The number of CPU cores for each run.
        options: Further sbatch options, such as {"account": "lab"}.

    Examples:
        >>> import boundarylens as bl
        >>> cluster = bl.Slurm(partition="gpu", minutes=120, options={"account": "lab"})
        >>> bl.run_study("double-descent", "out", executor=cluster)  # doctest: +SKIP
    """

    partition: str | None = None
    gpus: int = 1
    minutes: int = 240
    parallel: int = 16
    cpus: int = 1
    options: dict[str, str] = field(default_factory=dict)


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
        setup=[f"export {name}={value}" for name, value in _WORKER_VARIABLES.items()],
        **({"partition": cluster.partition} if cluster.partition else {}),
        **({"gpus_per_node": cluster.gpus} if cluster.gpus else {}),
    )
    with explained("SLURM refused the jobs", "check --partition, --gpus and --minutes"):
        waiting = {job.job_id: (job, w) for job, w in zip(executor.submit_array(works), works)}
    try:
        while waiting:
            time.sleep(_POLL_SECONDS)
            queued = _queued()
            for job_id in (
                [] if queued is None else [each for each in waiting if each not in queued]
            ):
                job, work = waiting.pop(job_id)
                yield work, _slurm_outcome(job, work)
    finally:
        if waiting:
            subprocess.run(["scancel", *waiting], check=False)


def _queued() -> set[str] | None:
    """The user's jobs, or None if SLURM did not answer. sacct would need accounting, which not
    every cluster has."""
    command = ["squeue", "--me", "--noheader", "--array", "--format=%i"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if answer.returncode else set(answer.stdout.split())


def _slurm_outcome(job: Any, work: Work) -> str | None:
    if work.done:
        return None
    if not job.paths.result_pickle.exists():
        return (
            f"SLURM job {job.job_id} was cancelled or killed; start the work again; a study resumes"
        )
    try:
        return job.result()
    except Exception as error:
        return summary(error)
