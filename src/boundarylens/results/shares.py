"""So many of some samples, such as those that a model gets right."""

from dataclasses import dataclass

from boundarylens.data.arrays import Array
from boundarylens.results.intervals import Interval, proportion_interval
from boundarylens.results.wording import between, percent


@dataclass(frozen=True)
class Share:
    hits: int
    count: int

    @classmethod
    def of(cls, is_right: Array) -> "Share":
        return cls(int(is_right.sum()), len(is_right))

    @property
    def value(self) -> float:
        return self.hits / self.count

    @property
    def interval(self) -> Interval:
        return proportion_interval(self.hits, self.count)

    def __str__(self) -> str:
        return f"{percent(self.value)} ({between(*self.interval)})"

    def numbers(self) -> dict[str, float] | None:
        if not self.count:
            return None
        return dict(zip(("value", "low", "high"), (self.value, *self.interval)))
