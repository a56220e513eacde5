"""A split's labels in order of suspicion, and the table and the sentences that tell of them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.questions.labels.counting import WEAKEST_FAULT, Count
from boundarylens.questions.labels.history import LabelHistory
from boundarylens.report.exports import Record
from boundarylens.results.binding import Binding
from boundarylens.results.wording import SPLIT_WORDS, percent

COLUMNS = ("rank", "index", "row", "file", "label", "suggested", "score", "likely_wrong")
CLEAN_ESTIMATE = 0.035  # of the labels; clean data gets estimates below this
_WEAK_JUDGE = 0.7


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Every array has one entry for each sample, the most suspect first.

    `margins` has a column for each of `epochs`, and `weights` says how much each counted.
    If these are only a sample of the split, `drawn_from` is the size of that.
    """

    name: str
    split: str
    class_names: tuple[str, ...]
    ids: Identities
    labels: Array
    suggested: Array
    scores: Array
    count: Count
    epochs: Array
    weights: Array
    margins: Array
    warnings: tuple[str, ...]
    samples: Samples | None
    places: Array
    has_splits: bool
    bindings: tuple[Binding, ...] = ()
    folds: int | None = None
    judge: str = "the model"
    drawn_from: int | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def indices(self) -> Array:
        """Each sample's position in the data."""
        return self.ids.index

    @property
    def estimated_count(self) -> int:
        """How many of the first samples are likely to have a wrong label."""
        return self.count.estimate

    @property
    def count_range(self) -> tuple[int, int]:
        """The fewest and the most wrong labels that the evidence allows."""
        return self.count.low, self.count.high

    @property
    def memorised_count(self) -> int:
        """How many of the likely wrong labels the last checkpoint predicts all the same."""
        return int(np.count_nonzero(self.margins[: self.estimated_count, -1] > 0))

    @property
    def headline(self) -> str:
        count, kind = self.estimated_count, SPLIT_WORDS[self.split]
        kind = f"{kind} labels" if self.has_splits else "labels"
        kind = f"sampled {kind}" if self.drawn_from else kind
        span, labels = "from {:,} to {:,}".format(*self.count_range), f"the {len(self):,} {kind}"
        if self.count.outcome == "cannot_tell":
            return f"The evidence cannot tell how many of {labels} are wrong, in a range {span}."
        if not count:
            span = f", though up to {self.count.high:,} may be wrong" if self.count.high else ""
            return f"None of {labels} stands out from the merely hard samples{span}."
        return (
            f"About {count:,} of {labels} ({percent(count / len(self))}) "
            f"{'look' if count > 1 else 'looks'} wrong, in a range {span}."
        )

    @property
    def evidence(self) -> str:
        """The test behind the range, as a sentence without its capital."""
        count = self.count
        judge = f"out of fold, {self.judge}" if self.folds else self.judge
        seen = (
            f"{judge} disagrees with {percent(count.disputed / len(self))} of them, and with "
            f"{percent(count.sure_disputed / count.sure)} of the {count.sure:,} "
            "where it is surest."
        )
        if count.outcome == "found":
            return f"{seen} Flipped labels do that, whereas overlap would fade there."
        if count.outcome == "few":
            return f"{seen} That rules out flips in {WEAKEST_FAULT * 100:g} % of them."
        if count.flips > count.disputed:
            return f"{seen} But it may have memorised the wrong ones."
        return (
            f"{seen} Wrong labels, classes that overlap and outcomes that are partly chance could "
            "each cause that."
        )

    @property
    def finding(self) -> str:
        test = self.evidence
        return " ".join([self.headline, test[0].upper() + test[1:], *self.remarks()])

    def remarks(self) -> Iterator[str]:
        """Say which change is suggested most, and whether the model is a weak judge."""
        for label, suggested, times in self.commonest_changes()[:1]:
            if self.count.outcome == "found" and times >= max(3, self.estimated_count / 10):
                yield f"Most often, {label} is given where {suggested} is likelier ({times:,})."
        if self.drawn_from:
            yield f"The command boundarylens labels ranks all {self.drawn_from:,}."
        accuracy = np.mean(self.margins > 0, axis=0).max()
        if self.estimated_count and accuracy < _WEAK_JUDGE:
            yield (
                f"The model predicts only {percent(accuracy)} of all the labels, "
                "so many of these will be merely hard."
            )

    def commonest_changes(self) -> list[tuple[str, str, int]]:
        """List the given class, the suggested one and their count among the likely wrong labels."""
        top, names = slice(self.estimated_count), self.class_names
        counts = Counter(zip(self.labels[top].tolist(), self.suggested[top].tolist()))
        return [(names[a], names[b], count) for (a, b), count in counts.most_common() if a != b]

    def table(self, count: int | None = None) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of the CSV file as tuples.

        Args:
            count: How many of the most suspect samples to yield. By default all are yielded.
        """
        ids, names = self.ids[:count], np.array(self.class_names, dtype=object)
        yield from zip(
            range(1, len(ids) + 1),
            ids.index.tolist(),
            ids.row.tolist(),
            [None] * len(ids) if ids.file is None else map(str, ids.file),
            names[self.labels[:count]],
            names[self.suggested[:count]],
            self.scores[:count].astype(np.float64).round(3).tolist(),
            (np.arange(len(ids)) < self.estimated_count).tolist(),
        )

    def numbers(self, count: int | None = None) -> dict[str, Any]:
        """Return the contents of the JSON file without its format and version.

        Args:
            count: How many of the most suspect samples to list. By default all are listed.
        """
        return {
            "name": self.name,
            "split": self.split,
            "sample_count": len(self),
            **({"drawn_from": self.drawn_from} if self.drawn_from else {}),
            "estimated_count": self.estimated_count,
            "count_range": list(self.count_range),
            "outcome": self.count.outcome,
            "folds": self.folds,
            "epochs": self.epochs.tolist(),
            "weights": self.weights.tolist(),
            "warnings": list(self.warnings),
            "suspects": [dict(zip(COLUMNS, row)) for row in self.table(count)],
        }


@dataclass(frozen=True, eq=False)
class Suspects:
    """One split's ranking in a report. Its export adds each index's prediction, and `shared`."""

    history: LabelHistory
    ranking: Ranking
    predicted: Mapping[int, str]
    shared: Record
