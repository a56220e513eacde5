"""Which predictions differ between two models, and what that does to each class."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import optimize

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError
from boundarylens.questions.changes.answers import Answers
from boundarylens.results.intervals import Z
from boundarylens.results.paired import paired_interval, precision_interval, spanning

_MOST_REORDERED = 2000  # classes


def answers_at(answers: Answers, rows: Array) -> Answers:
    """Some samples' predictions and labels."""
    labels = None if answers.labels is None else answers.labels[rows]
    return replace(answers, predictions=answers.predictions[rows], logits=None, labels=labels)


@dataclass(frozen=True)
class Tally:
    """For all the samples, or in arrays for each class: how many were fixed and regressed.

    Where some samples are copies, `originals` is the tally without them.
    """

    fixed: Array
    regressed: Array
    count: Array
    originals: "Tally | None" = None

    @property
    def change(self) -> Array:
        return (self.fixed - self.regressed) / np.where(self.count > 0, self.count, np.nan)

    @property
    def interval(self) -> tuple[Array, Array]:
        return self.interval_at(Z)

    def interval_at(self, z: float, growth: Array | float = 1) -> tuple[Array, Array]:
        """For `growth` times as many samples.

        A repeat may be a copy, which is no evidence, or a common input, which matters more than a
        rare one. The interval spans both readings.
        """
        own = paired_interval(growth * self.fixed, growth * self.regressed, growth * self.count, z)
        return spanning(own, self.originals.interval_at(z, growth)) if self.originals else own


@dataclass(frozen=True, eq=False)
class Changes:
    """Both models' answers are in one numbering. Samples go by their position.

    `independent` are the samples that are not mere copies, where the inputs were at hand to tell.
    """

    old: Answers
    new: Answers
    independent: Array | None = None

    def __len__(self) -> int:
        return len(self.old.predictions)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.old.class_names

    @property
    def has_labels(self) -> bool:
        return self.old.labels is not None

    @property
    def labels(self) -> Array:
        if self.old.labels is None:
            raise BoundaryLensError(
                "without labels there is no telling which model is right; pass labelled samples "
                "(name a table's label column with --label), or use the changed predictions"
            )
        return self.old.labels

    @cached_property
    def originals(self) -> "Changes | None":
        """These changes without the copies, if there are any."""
        rows = self.independent
        if rows is None or len(rows) == len(self):
            return None
        return Changes(answers_at(self.old, rows), answers_at(self.new, rows))

    @cached_property
    def changed(self) -> Array:
        """The samples whose predicted class differs."""
        return np.flatnonzero(self.old.predictions != self.new.predictions)

    @cached_property
    def regressed(self) -> Array:
        """The samples that the old model got right and the new one gets wrong."""
        return self.changed[(self.old.predictions == self.labels)[self.changed]]

    @cached_property
    def fixed(self) -> Array:
        """The samples that the old model got wrong and the new one gets right."""
        return self.changed[(self.new.predictions == self.labels)[self.changed]]

    @cached_property
    def still_wrong(self) -> Array:
        """The samples that changed from one wrong class to another."""
        return np.setdiff1d(self.changed, np.concatenate([self.regressed, self.fixed]))

    def _by_class(self, classes: Array) -> Array:
        return np.bincount(classes, minlength=len(self.class_names))

    @cached_property
    def recall(self) -> Tally:
        groups = self.fixed, self.regressed, slice(None)
        fixed, regressed, count = (self._by_class(self.labels[rows]) for rows in groups)
        return Tally(fixed, regressed, count, self.originals.recall if self.originals else None)

    @cached_property
    def accuracy(self) -> Tally:
        fixed, regressed, count = map(np.array, (len(self.fixed), len(self.regressed), len(self)))
        return Tally(fixed, regressed, count, self.originals.accuracy if self.originals else None)

    def _precision_interval(self) -> tuple[Array, Array]:
        old, new, recall = self.old.predictions, self.new.predictions, self.recall
        before, after, kept = map(self._by_class, (old, new, old[old == new]))
        kept_hits = self._by_class(old[(old == new) & (old == self.labels)])
        cells = [kept_hits, recall.regressed, recall.fixed, kept - kept_hits]
        cells += [before - kept - recall.regressed, after - kept - recall.fixed]
        own = precision_interval(*cells)
        return spanning(own, self.originals._precision_interval()) if self.originals else own

    def class_table(self) -> pd.DataFrame:
        """Return a row for each class, with its recall and precision and the change in each."""
        old, new = self.old.predictions, self.new.predictions
        before, after = self._by_class(old), self._by_class(new)
        columns = {"class": self.class_names, "predicted_old": before, "predicted_new": after}
        if not self.has_labels:
            return pd.DataFrame(columns)
        recall, labels = self.recall, self.labels
        hits = [self._by_class(labels[each == labels]) for each in (old, new)]
        columns |= {"samples": recall.count, "regressed": recall.regressed, "fixed": recall.fixed}
        for name, totals, interval in (
            ("recall", [recall.count] * 2, recall.interval),
            ("precision", [before, after], self._precision_interval()),
        ):
            first, second = (hit / np.where(n > 0, n, np.nan) for hit, n in zip(hits, totals))
            low, high = (np.where(np.isnan(second - first), np.nan, end) for end in interval)
            found = {
                "old": first,
                "new": second,
                "change": second - first,
                "low": low,
                "high": high,
            }
            columns |= {f"{name}_{key}": values for key, values in found.items()}
        return pd.DataFrame(columns)

    def sample_table(self) -> pd.DataFrame:
        names, rows = np.array(self.class_names, dtype=object), self.changed
        columns = {"index": rows, "change": np.full(len(rows), "changed", dtype=object)}
        if self.has_labels:
            for kind in ("regressed", "fixed", "still_wrong"):
                columns["change"][np.isin(rows, getattr(self, kind))] = kind.replace("_", " ")
            columns["label"] = names[self.labels[rows]]
        columns |= {
            "old": names[self.old.predictions[rows]],
            "new": names[self.new.predictions[rows]],
        }
        return pd.DataFrame(columns)

    def move_table(self) -> pd.DataFrame:
        """Return a row for each two classes between which samples moved, the most first."""
        samples = self.sample_table().assign(samples=1)
        kinds = ["regressed", "fixed"] if self.has_labels else []
        samples = samples.assign(**{kind: samples["change"] == kind for kind in kinds})
        moves = samples.groupby(["old", "new"], as_index=False)[["samples", *kinds]].sum()
        return moves.sort_values("samples", ascending=False, kind="stable", ignore_index=True)

    def looks_reordered(self) -> bool:
        """Say whether renumbering the new model's classes would undo most of the changes."""
        size = len(self.class_names)
        if size > _MOST_REORDERED or len(self.changed) < 10:
            return False
        table = np.bincount(self.old.predictions * size + self.new.predictions, minlength=size**2)
        table = table.reshape(size, size)
        best = table[optimize.linear_sum_assignment(table, maximize=True)].sum()
        return bool(len(self) - best < len(self.changed) / 3)
