"""Embedding samples in shards, on the executors that studies use."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding, assembled, embed
from boundarylens.errors import BoundaryLensError, summary
from boundarylens.files import write_bytes
from boundarylens.limits import check_count
from boundarylens.progress import progress_bar
from boundarylens.runs.launchers import Slurm, on_executor, on_slurm
from boundarylens.runs.writer import serialised_arrays


@dataclass(frozen=True, eq=False)
class _Shard:
    model: Classifier
    samples: Samples
    rows: slice
    file: Path

    @property
    def done(self) -> bool:
        return self.file.exists()

    def __call__(self) -> str | None:
        try:
            found = embed(self.model, self.samples, labeled=False)
            arrays = {"features": found.features, "logits": found.logits}
            write_bytes(
                self.file, serialised_arrays({k: v for k, v in arrays.items() if v is not None})
            )
        except Exception as error:
            return summary(error)
        return None


def embed_in_shards(
    model: Classifier, samples: Samples, executor: Executor | Slurm, shards: int
) -> Embedding:
    """The results come back through the working folder, which a cluster's nodes usually share."""
    size = -(-len(samples) // check_count("shards", shards, 1, 10_000))
    samples = model.match(samples)
    if model.output == "labels":
        raise BoundaryLensError(
            f"{model.name} gives labels only, which each shard would number in its own way; "
            "leave out the executor"
        )
    place = "." if os.access(".", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=".boundarylens-shards-", dir=place) as scratch:
        folder = Path(scratch).absolute()
        works = [
            _Shard(model, samples.subset(rows), rows, folder / f"{rows.start}.safetensors")
            for rows in batches(len(samples), size)
        ]
        with closing(
            on_slurm(executor, works, folder / "logs")
            if isinstance(executor, Slurm)
            else on_executor(executor, works)
        ) as outcomes:
            return assembled(model, samples, _parts(outcomes, len(works)))


def _parts(outcomes: Any, count: int) -> Iterator[tuple[slice, Array | None, Array]]:
    with progress_bar("Embedding", count, "shards") as bar:
        for shard, failure in outcomes:
            if failure or not shard.done:
                why = failure or "its worker does not share this working folder"
                raise BoundaryLensError(
                    f"samples {shard.rows.start} to {shard.rows.stop - 1} were not embedded "
                    f"({why}); each worker must be able to import the model's code and to read "
                    "the data's files"
                )
            found = load_file(shard.file)
            yield shard.rows, found.get("features"), found["logits"]
            bar.update()
