"""Which checkpoints a run keeps."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from boundarylens.errors import BoundaryLensError
from boundarylens.limits import check_count
from boundarylens.runs.checkpoint import Checkpoint, best_of

_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_WEIGHTS_SHARE = 0.7  # of the room; past it, weights do not push out the timeline's features
_TRACES_SHARE = 0.2  # of the budget

Removal = tuple[Checkpoint, str]


def parse_bytes(size: float | str) -> float:
    """
    >>> parse_bytes("1.5 GB")
    1500000000.0
    """
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?)\s*([kmgt]?)i?b?\s*", str(size).lower())
    if not match:
        raise BoundaryLensError(f"cannot read the budget {size!r}; write it as '500 MB' or '2 GB'")
    return float(match[1]) * _UNITS[match[2]]


def as_fraction(name: str, value: float) -> float:
    """Loops report accuracy as 0.93 or as 93."""
    number = float(value)
    if not (math.isfinite(number) and 0 <= number <= 100):
        raise BoundaryLensError(f"{name} must be a fraction or a percentage, not {number}")
    return number / 100 if number > 1 else number


@dataclass(frozen=True)
class Retention:
    budget: float = 1.5e9
    milestones: Sequence[float] = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1.0)
    timeline: int = 50

    def changed(self, budget: Any, milestones: Any, timeline: Any) -> "Retention":
        """With the user's values, where they are not None."""
        return Retention(
            self.budget if budget is None else parse_bytes(budget),
            self.milestones
            if milestones is None
            else [as_fraction("a milestone", m) for m in milestones],
            self.timeline if timeline is None else check_count("timeline", timeline, 0, 100_000),
        )

    def passes_milestone(self, accuracy: float, earlier: Sequence[Checkpoint]) -> bool:
        best = max((checkpoint.train_accuracy for checkpoint in earlier), default=0.0)
        return any(best < milestone <= accuracy for milestone in self.milestones)

    def trace_room(self, fixed: float, features: int, weights: int, trace: int) -> float:
        """The bytes for traces. The last and the best checkpoint come first, but for one trace."""
        for with_features, with_weights in ((2, 2), (2, 1), (1, 1), (2, 0), (1, 0)):
            left = self.budget - fixed - with_features * features - with_weights * weights
            if left >= trace:
                return min(left, max(_TRACES_SHARE * self.budget, trace))
        return 0

    def removals(
        self, kept: Sequence[Checkpoint], size: Callable[[Checkpoint, str], int], fixed: float
    ) -> list[Removal]:
        """What to delete to stay in the budget: a checkpoint's "weights", or its "features" too.

        `fixed` is what the rest of the run takes. The last checkpoint always stays, and the one
        with the best test accuracy goes after all the others.
        """
        best = [each for each in [best_of(kept)] if each and each != kept[-1]]
        others = [checkpoint for checkpoint in kept[:-1] if checkpoint not in best]
        # Dropping the least coarse halves the density; late ones go first, as less changes.
        timeline = sorted(
            (c for c in others if not c.milestone), key=lambda c: (_coarseness(c), -c.number)
        )
        milestones = [checkpoint for checkpoint in others if checkpoint.milestone]
        excess = timeline[: max(0, len(timeline) - self.timeline)]
        sizes = {
            (c, part): size(c, part)
            for c in kept
            if c not in excess
            for part in ("weights", "features")
        }
        removals, room = [(checkpoint, "features") for checkpoint in excess], self.budget - fixed

        def give_up(group: Sequence[Checkpoint], part: str, weights_over: float = -1) -> None:
            for checkpoint in group:
                weights = sum(each for (_, kind), each in sizes.items() if kind == "weights")
                if (
                    sum(sizes.values()) > room
                    and weights > weights_over
                    and sizes.pop((checkpoint, part), 0)
                ):
                    removals.append((checkpoint, part))

        if best and sum(sizes[c, p] for c, p in sizes if c in (*best, kept[-1])) > room:
            give_up(best, "weights")  # giving up all the others would not save them
        give_up(timeline, "weights")
        give_up(milestones, "weights", _WEIGHTS_SHARE * room)
        give_up(timeline, "features")
        give_up(milestones, "weights")
        give_up(milestones, "features")
        give_up(best, "features")
        return removals


def _coarseness(checkpoint: Checkpoint) -> float:
    """The largest power of two that divides its number."""
    return checkpoint.number & -checkpoint.number or math.inf
