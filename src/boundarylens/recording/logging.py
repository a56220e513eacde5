"""Sending a checkpoint's numbers to the user's own logger."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from boundarylens.embedding.complexity import complexity
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.interference import interference
from boundarylens.embedding.pair_map import pair_map
from boundarylens.runs.checkpoint import Checkpoint

Log = Callable[[dict[str, float]], object] | Any  # or anything with add_scalar


def send(log: Log, checkpoint: Checkpoint, embeddings: Mapping[str, Embedding]) -> None:
    """The accuracies, and the complexity of the pair that interferes most at this checkpoint."""
    numbers = {"train_accuracy": checkpoint.train_accuracy}
    if checkpoint.test_accuracy is not None:
        numbers["test_accuracy"] = checkpoint.test_accuracy
    train = embeddings["train"]
    pairs = interference(embeddings.get("test", train)).pairs
    if train.features is not None and pairs and train.counts[list(pairs[0])].all():
        measured = asdict(complexity(pair_map(train, *pairs[0], resolution=64)))
        del measured["cluster_size"]
        numbers |= {f"worst_pair_{name}": value for name, value in measured.items()}
    if hasattr(log, "add_scalar"):
        step = checkpoint.epoch if isinstance(checkpoint.epoch, int) else checkpoint.number
        for name, value in numbers.items():
            log.add_scalar(f"boundarylens/{name}", value, step)
    else:
        log({"epoch": checkpoint.epoch} | numbers)
