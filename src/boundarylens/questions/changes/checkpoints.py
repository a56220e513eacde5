"""Which checkpoint of a run a diff compares, and how to say so."""

from dataclasses import dataclass

from boundarylens.runs.checkpoint import Checkpoint, best_of
from boundarylens.runs.run import Run


@dataclass(frozen=True)
class Moment:
    """`remark` follows the epoch in a sentence."""

    epoch: float
    remark: str = ""

    @classmethod
    def of(cls, origin: tuple[Run, Checkpoint] | None) -> "Moment | None":
        if origin is None:
            return None
        run, own = origin
        kept = run.checkpoints
        if not kept or own != kept[-1]:
            return cls(own.epoch)
        best = best_of(kept) or own
        better = f", though epoch {best.epoch:g} has the best test accuracy" * (best != own)
        return cls(own.epoch, f"its last checkpoint{better}")

    def __str__(self) -> str:
        return f"epoch {self.epoch:g}" + f" ({self.remark})" * bool(self.remark)
