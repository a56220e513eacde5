"""Embedding samples in shards, on the executors that studies use."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding, assembled, embed
from boundarylens.errors import BoundaryLensError, summary
from boundarylens.limits import check_count
from boundarylens.progress import progress_bar
from boundarylens.runs.launchers import Outcomes, Slurm, on_executor
from boundarylens.runs.slurm import on_slurm


@dataclass(frozen=True, eq=False)
class _Shard:
    """It returns its result and writes nothing, so one that is abandoned leaves nothing behind."""

    model: Classifier
    samples: Samples
    rows: slice
    done = False

    def __call__(self) -> tuple[Array | None, Array] | str:
        try:
            found = embed(self.model, self.samples, labeled=False)
        except Exception as error:
            return summary(error)
        return found.features, found.logits


def embed_in_shards(
    model: Classifier, samples: Samples, executor: Executor | Slurm, shards: int
) -> Embedding:
    size = -(-len(samples) // check_count("shards", shards, 1, 10_000))
    model = model.bind(samples)
    samples = model.match(samples)
    if model.output == "labels":
        raise BoundaryLensError(
            f"{model.name} gives labels only, which each shard would number in its own way; "
            "leave out the executor"
        )
    works = [_Shard(model, samples.subset(rows), rows) for rows in batches(len(samples), size)]
    with ExitStack() as stack:
        if isinstance(executor, Slurm):
            place = "." if os.access(".", os.W_OK) else None  # which its nodes usually share
            scratch = tempfile.TemporaryDirectory(prefix=".boundarylens-shards-", dir=place)
            outcomes = on_slurm(executor, works, Path(stack.enter_context(scratch)).absolute())
        else:
            outcomes = on_executor(executor, works)
        return assembled(model, samples, _parts(stack.enter_context(closing(outcomes)), len(works)))


def _parts(outcomes: Outcomes, count: int) -> Iterator[tuple[slice, Array | None, Array]]:
    with progress_bar("Embedding", count, "shards") as bar:
        for shard, outcome in outcomes:
            if isinstance(outcome, str):
                raise BoundaryLensError(
                    f"samples {shard.rows.start} to {shard.rows.stop - 1} were not embedded "
                    f"({outcome}); each worker must be able to import the model's code and to read "
                    "the data's files"
                )
            yield shard.rows, *outcome
            bar.update()
