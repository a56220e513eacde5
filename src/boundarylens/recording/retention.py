"""Which checkpoints a run keeps."""

from collections.abc import Callable, Sequence

from boundarylens.runs.checkpoint import Checkpoint

MILESTONES = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1.0)


def passes_milestone(
    accuracy: float, earlier: Sequence[Checkpoint], milestones: Sequence[float]
) -> bool:
    best = max((checkpoint.train_accuracy for checkpoint in earlier), default=0.0)
    return any(best < milestone <= accuracy for milestone in milestones)


def _coarseness(checkpoint: Checkpoint) -> float:
    """The largest power of two that divides its number: dropping the least halves the density."""
    return checkpoint.number & -checkpoint.number or float("inf")


def expendable(kept: Sequence[Checkpoint]) -> list[Checkpoint]:
    """The timeline, in the order in which to give it up. Late ones go first, as less changes."""
    timeline = [checkpoint for checkpoint in kept[:-1] if not checkpoint.milestone]
    return sorted(timeline, key=lambda checkpoint: (_coarseness(checkpoint), -checkpoint.number))


def plan_removals(
    kept: Sequence[Checkpoint],
    size: Callable[[Checkpoint, str], int],
    room: float,
    timeline: int,
) -> list[tuple[Checkpoint, str]]:
    """The "weights" or whole "checkpoint"s to delete so that the rest fit in `room` bytes.

    The timeline's weights go first, then the timeline, then the milestones' weights and the
    milestones. The last checkpoint always stays.
    """
    thinned = expendable(kept)
    excess = max(0, len(thinned) - timeline)
    removals = [(checkpoint, "checkpoint") for checkpoint in thinned[:excess]]
    sizes = {
        (checkpoint, part): size(checkpoint, "weights" if part == "weights" else "features")
        for checkpoint in kept
        if checkpoint not in thinned[:excess]
        for part in ("weights", "checkpoint")
    }
    used = sum(sizes.values())
    for group in (thinned[excess:], [each for each in kept[:-1] if each.milestone]):
        for part in ("weights", "checkpoint"):
            for checkpoint in group:
                if used > room and sizes[checkpoint, part]:
                    removals.append((checkpoint, part))
                    used -= sizes[checkpoint, part]
    return removals
