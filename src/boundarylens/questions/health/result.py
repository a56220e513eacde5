"""Whether each model can be trusted at all, and how each run went."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from boundarylens.data.arrays import Array
from boundarylens.questions.health.verdict import Curves, Health

_ALARMS = ("overfits", "degrades")


@dataclass(frozen=True)
class PairCurve:
    """A pair's overlap among the training samples, by epoch."""

    title: str
    overlaps: Mapping[float, float]


@dataclass(frozen=True, eq=False)
class Story:
    """`health` is None without test samples. `best` is the MODEL text of the best checkpoint."""

    name: str
    class_names: tuple[str, ...]
    epochs: Array
    curves: Mapping[str, Curves]
    pair: PairCurve | None
    health: Health | None
    best: str

    @property
    def is_alarming(self) -> bool:
        return self.health is not None and self.health.verdict in _ALARMS

    @property
    def earlier_best(self) -> float | None:
        """The epoch to keep, unless the last one will do."""
        found = self.health
        if found is None or found.best == len(self.epochs) - 1:
            return None
        is_worth_it = self.is_alarming or found.since_best.high < 0
        return float(self.epochs[found.best]) if is_worth_it else None


@dataclass(frozen=True, eq=False)
class Checkup:
    """Each is by the model's position. It is true if there is a run to tell of."""

    names: Sequence[str]
    random: Sequence[bool | None]  # None where only its outputs were given
    stories: Mapping[int, Story] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.stories)

    def tested(self) -> list[str]:
        judged = sum(each.health is not None for each in self.stories.values())
        return ["random_answers"] * (None not in self.random) + [*_ALARMS] * (
            judged == len(self.names)
        )

    def to_dict(self) -> dict[str, Any]:
        return {"runs": list(map(_numbers, self.stories.values()))} if self else {}


def _numbers(story: Story) -> dict[str, Any]:
    numbers: dict[str, Any] = {
        "name": story.name,
        "epochs": story.epochs,
        "accuracy": {split: each.accuracy for split, each in story.curves.items()},
        "loss": {split: each.loss for split, each in story.curves.items()},
        "verdict": story.health and story.health.verdict,
    }
    if (found := story.health) is None:
        return numbers
    return numbers | {
        "best_epoch": story.epochs[found.best],
        "onset_epoch": None if found.onset is None else story.epochs[found.onset],
        **{key: asdict(getattr(found, key)) for key in ("since_best", "loss_rise", "late_gain")},
        "paying_classes": [
            {"class": story.class_names[c], "measure": "recall" if found.fell else "loss"}
            | asdict(change)
            for c, change in found.paying.items()
        ],
    }
