"""A training that goes back to an earlier epoch, and what becomes of the later ones."""

from collections.abc import Callable

import numpy as np

from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import warn
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.run import Run
from boundarylens.runs.traces import traces_of
from boundarylens.runs.writer import RunWriter

_ROUNDING = 1e-4  # of the largest logit


def holds(run: Run, epoch: float, train: Embedding) -> Checkpoint | None:
    """The checkpoint of that epoch, if it is this model. Its weights may be gone, so by logits.

    A loop may record epoch 0 after restoring a later one, so there any checkpoint will do.
    """
    for checkpoint in reversed(run.checkpoints):
        if epoch in (0, checkpoint.epoch):
            stored = run.embedding(checkpoint).logits
            if np.abs(train.logits - stored).max() <= _ROUNDING * np.abs(stored).max():
                return checkpoint
    return None


def next_number(run: Run, epoch: float) -> int:
    """Numbers follow the epochs from 1, so that thinning leaves round epochs."""
    numbers = {each.epoch: each.number for each in traces_of(run.path)}
    numbers |= {each.epoch: each.number for each in run.checkpoints}
    return numbers.get(epoch, 1 + max(n for other, n in numbers.items() if other < epoch))


def leave_branch(writer: RunWriter, is_abandoned: Callable[[float], bool]) -> None:
    """Move the checkpoints and traces of the abandoned epochs out of the run, and say where."""
    if left := [each for each in Run(writer.path).checkpoints if is_abandoned(each.epoch)]:
        traces = [each for each in traces_of(writer.path) if is_abandoned(each.epoch)]
        folder = writer.set_aside(left, traces)
        warn(
            "the training went back to an earlier epoch, so the checkpoints from epoch "
            f"{left[0].epoch:g} on were moved to {folder}, which is a run of its own"
        )
