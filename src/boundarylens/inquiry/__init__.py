"""What the questions of one analysis share: its models, its time, and what is known so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from boundarylens.data.arrays import Array
from boundarylens.data.classes import ClassRef
from boundarylens.data.samples import Dataset
from boundarylens.inquiry.budget import Budget, Wish
from boundarylens.inquiry.effort import Effort
from boundarylens.inquiry.paces import Pace
from boundarylens.inquiry.subjects import Subject


@dataclass(eq=False)
class Inquiry:
    """`results` has each question's so far, by its name. `pairs` are those that the user named.

    Before the steps that ask the models about new inputs, `paces` gets each model's, and `wishes`
    the steps for which time is planned. `between` is the data that those steps blend.
    `placers` put new samples on each model's data map, which a result, without models, cannot.
    """

    subjects: Sequence[Subject]
    effort: Effort
    seed: int
    pairs: Sequence[tuple[ClassRef, ClassRef]]
    budget: Budget
    results: dict[str, Any] = field(default_factory=dict)
    between: Dataset | None = None
    paces: Sequence[Pace] = ()
    wishes: dict[str, Wish] = field(default_factory=dict)
    placers: dict[int, Callable[[Any], Array]] = field(default_factory=dict)
    _notes: list[tuple[Subject | None, str]] = field(default_factory=list)

    @property
    def is_labelled(self) -> bool:
        return self.subjects[0].is_labelled

    def note(self, text: str, subject: Subject | None = None) -> None:
        """Say what is left out, and why."""
        self._notes.append((subject, text))

    def notes(self) -> list[str]:
        """Those on the time come first, then each model's, and then the rest."""
        own = [
            f"{subject.name}: {text}" if self.subjects[1:] else text
            for subject in self.subjects
            for text in (*subject.notes, *(text for of, text in self._notes if of is subject))
        ]
        return [*self.budget.notes(), *own, *(text for of, text in self._notes if of is None)]
