"""Handing work to local processes or to any Executor, and the settings for SLURM.

A launcher takes works and yields each with its outcome, as it ends.
"""

import multiprocessing
import os
import queue
import sys
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from boundarylens.environment import HEAP_VARIABLES, environment, usable_cores
from boundarylens.errors import summary
from boundarylens.progress import QUIET_VARIABLE


class Work(Protocol):
    """Calling it does it, and gives the outcome.

    That is the reason for a failure as text, or the result, or None if the result is on disk.
    """

    @property
    def done(self) -> bool:
        """Whether the result is on disk."""

    def __call__(self) -> Any: ...


Outcomes = Generator[tuple[Any, Any], None, None]

WORKER_VARIABLES = {
    QUIET_VARIABLE: "1",
    **HEAP_VARIABLES,
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
}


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


def _perform(work: Work) -> Any:
    """A forked worker lacks its parent's OpenMP threads, and would wait for them for ever."""
    is_worker = multiprocessing.parent_process() is not None
    if is_worker and multiprocessing.get_start_method(allow_none=True) == "fork":
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        threadpool_limits(1, "openmp")
    return work()


def on_executor(executor: Executor, works: Sequence[Work], call: Any = _perform) -> Outcomes:
    futures = {}
    try:
        for work in works:
            futures[executor.submit(call, work)] = work
        for future in as_completed(futures):
            error = future.exception()
            yield futures.pop(future), summary(error) if error else future.result()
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
        with environment(WORKER_VARIABLES), ThreadPoolExecutor(len(slots)) as threads:
            yield from on_executor(threads, works, on_a_free_worker)
    finally:
        while not free.empty():
            free.get()[1].shutdown()
