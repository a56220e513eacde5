"""One recorded moment of a run, and the names of its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

FORMAT_VERSION = 1
MANIFEST = "run.json"
SAMPLES = "samples.safetensors"
LR_SEARCH = "lr_search.json"
RESUME = "resume.safetensors"
TEXTS = "texts.json"
CHECKPOINTS = "checkpoints"
TRACES = "traces"
ABANDONED = "abandoned"
TRACED_SAMPLES = f"{TRACES}/samples.safetensors"
TRACED_FILES = f"{TRACES}/files.json"
FIXED_FILES = (MANIFEST, SAMPLES, TEXTS, TRACED_SAMPLES, TRACED_FILES)


@dataclass(frozen=True)
class Checkpoint:
    """`train_accuracy` is measured in eval mode on the recorded samples, without augmentation.

    `reported_accuracy` is the running figure that the training loop gave, if it gave one.
    """

    number: int
    epoch: float
    train_accuracy: float
    test_accuracy: float | None = None
    reported_accuracy: float | None = None
    milestone: bool = False
    half_precision: bool = False

    def file(self, run: Path, part: str) -> Path:
        """The "record", "features" or "weights" file of this checkpoint."""
        suffix = "json" if part == "record" else f"{part}.safetensors"
        return run / CHECKPOINTS / f"{self.number:06d}.{suffix}"

    @property
    def label(self) -> str:
        return f"epoch {self.epoch:g}, {100 * self.train_accuracy:.4g} % train"


def best_of(checkpoints: Sequence[Checkpoint]) -> Checkpoint | None:
    """The one with the highest test accuracy, and of equals the latest."""
    tested = [each for each in checkpoints if each.test_accuracy is not None]
    return max(tested, key=lambda each: (each.test_accuracy, each.epoch), default=None)
