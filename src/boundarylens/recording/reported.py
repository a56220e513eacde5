"""Holding the recorder's accuracy against the one that the training loop reports."""

from collections.abc import Sequence

from boundarylens.errors import BoundaryLensError
from boundarylens.runs.checkpoint import Checkpoint

_FAR_APART = 0.25
_TIMES = 3  # a lucky batch or lagging batch-norm statistics explain it once or twice


def is_far_above(reported: float | None, own: float) -> bool:
    """Far below is no sign of a fault, since augmentation and a running mean both lower it."""
    return reported is not None and reported - own > _FAR_APART


def check_preprocessing_was_given(kept: Sequence[Checkpoint]) -> None:
    """For a recorder that was given none. A model that collapses was seen to be good before."""
    best = max(each.train_accuracy for each in kept)
    if sum(is_far_above(each.reported_accuracy, best) for each in kept[-_TIMES:]) == _TIMES:
        raise BoundaryLensError(
            f"the loop reports {kept[-1].reported_accuracy:.1%} training accuracy but the recorder "
            f"has never measured more than {best:.1%}, so the model seems to get other inputs "
            "there; record into a new folder with the loop's mean=, std= or transform=, or with "
            "mean=0 if it has none"
        )
