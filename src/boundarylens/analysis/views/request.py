"""What a view is asked for, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from boundarylens.data.classes import ClassRef
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.interference import interference
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry.subjects import Subject

HELD_OUT = "held-out"  # as a split: each subject's test samples, if it has any

# A figure, an animation's frames or a table, and the numbers that go with it.
Drawn = tuple[Any, dict[str, Any]]


@dataclass(frozen=True)
class Request:
    """`options` has only the flags that were given, so that the library's defaults apply."""

    subjects: Sequence[Subject]
    named: Sequence[ClassRef] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    def given(self, *names: str) -> dict[str, Any]:
        return {name: self.options[name] for name in names if name in self.options}

    @property
    def split(self) -> str:
        return self.options.get("split", "train")

    def shown(self, subject: Subject) -> Embedding:
        return subject.held_out if self.split == HELD_OUT else subject.embedding(self.split)

    @cached_property
    def classes(self) -> Sequence[ClassRef]:
        """The named ones, or else the first model's worst pair."""
        worst = interference(self.subjects[0].held_out).worst(1)
        if not (self.named or worst):
            raise BoundaryLensError("the samples are of one class, so there is no pair to show")
        return self.named or worst[0]
