"""Sending a checkpoint's numbers to the user's own logger."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from boundarylens.embedding.complexity import complexity
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.interference import interference
from boundarylens.embedding.pair_map import pair_map
from boundarylens.errors import BoundaryLensError
from boundarylens.runs.checkpoint import Checkpoint

Log = Callable[[dict[str, float]], object] | Any  # or anything with add_scalar or log_metrics


def check_log(log: Log | None) -> Log | None:
    if log is None or callable(log) or hasattr(log, "add_scalar") or hasattr(log, "log_metrics"):
        return log
    raise BoundaryLensError(
        f"cannot log to a {type(log).__name__}; "
        "pass a SummaryWriter, a Lightning logger, or a function of one dict"
    )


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
    step = checkpoint.epoch if isinstance(checkpoint.epoch, int) else checkpoint.number
    grouped = {f"boundarylens/{name}": value for name, value in numbers.items()}
    if hasattr(log, "add_scalar"):
        for name, value in grouped.items():
            log.add_scalar(name, value, step)
    elif callable(log):
        log({"epoch": checkpoint.epoch} | numbers)
    else:
        log.log_metrics(grouped, step=step)
