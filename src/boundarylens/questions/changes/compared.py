"""All that was measured of a change, with nothing left to ask the models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.questions.changes.changes import Changes
from boundarylens.questions.changes.checkpoints import Moment
from boundarylens.questions.changes.harm import USUAL_CLASS_DROP, USUAL_DROP, Harm, harm
from boundarylens.questions.changes.ranking import Ranking, ranking
from boundarylens.questions.changes.retraining import Retraining
from boundarylens.questions.changes.shifts import Shift, shifts
from boundarylens.questions.changes.worse_groups import WorseGroup, worse_groups
from boundarylens.results.binding import Binding
from boundarylens.results.intervals import Interval, proportion_interval
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.paired import spanning
from boundarylens.results.scores import Protocol, Score


@dataclass(frozen=True, eq=False, kw_only=True)
class Compared(Changes):
    """`ids` say which samples these are. Each of the `planes` passes through a changed one.

    `moments` has the old and the new model's checkpoint, for those that come from a run.
    """

    ids: Identities
    samples: Samples | None
    baseline: Retraining | None = None
    region_agreement: Score | None = None
    planes: Sequence[tuple[int, Sequence[BoundaryMap]]] = ()
    moments: tuple[Moment | None, Moment | None] = None, None

    def _score(self, measure: str, values: Any, interval: Interval) -> Score:
        data = self.samples.fingerprint() if self.samples else ""
        protocol = Protocol(measure, data, samples=np.arange(len(self)), centre="mean")
        names, engines = zip(*((each.name, each.engine) for each in (self.old, self.new)))
        low, high = map(float, interval)
        return Score(
            float(values.mean()), low, high, values, 2 * len(self), protocol, names, engines=engines
        )

    @property
    def bindings(self) -> tuple[Binding, ...]:
        """For the old and the new model, how it was called and how its answers were read."""
        return tuple(each.binding for each in (self.old, self.new) if each.binding)

    @cached_property
    def accuracy_change(self) -> Score:
        """New minus old, as a share, with a paired interval."""
        before, after = (each.predictions == self.labels for each in (self.old, self.new))
        return self._score("accuracy change", after.astype(int) - before, self.accuracy.interval)  # type: ignore[arg-type]

    @cached_property
    def negative_flip_rate(self) -> Score:
        """The share of all the samples that regressed (Yan et al., 2021)."""
        flips = np.isin(np.arange(len(self)), self.regressed).astype(int)
        own = self.originals or self
        ends = (proportion_interval(len(each.regressed), len(each)) for each in (self, own))
        return self._score("negative flip rate", flips, spanning(*ends))  # type: ignore[arg-type]

    @cached_property
    def harm(self) -> Harm:
        """What fell by more than retraining explains, as a rule or by the baseline's seeds."""
        found = replace(harm(self), group=any(each.serious for each in self.groups))
        seeds = self.baseline
        if seeds is None:
            return found
        fell = "accuracy" in seeds.exceeded and self.accuracy_change.value < -USUAL_DROP
        more = [c for c in seeds.classes if self.recall.change[c] < -USUAL_CLASS_DROP]
        more = more if self.accuracy_change.low <= 0 else []
        classes = tuple(dict.fromkeys([*found.classes, *more]))
        return replace(found, accuracy=found.accuracy or fell, classes=classes)

    @cached_property
    def groups(self) -> list[WorseGroup]:
        """The groups of samples that got worse, beyond the changes elsewhere. It needs labels."""
        return worse_groups(self, self.samples, self.ids.metadata)

    @cached_property
    def ranking(self) -> Ranking | None:
        """For two classes: whether the new model ranks worse, or only has another threshold."""
        return ranking(self)

    @cached_property
    def shifts(self) -> list[Shift]:
        """For the pairs between which most samples moved: a shift, jitter or another pattern."""
        return shifts(self)

    def sample_table(self) -> pd.DataFrame:
        """Return a row for each changed prediction, with the sample's source row and its file."""
        own = self.ids[self.changed]
        return super().sample_table().assign(index=own.index, row=own.row, file=own.file)
