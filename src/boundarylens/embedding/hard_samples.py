"""The samples that lie nearest to their boundary, or across it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from typing import overload

import numpy as np
import pandas as pd

from boundarylens.classifier.outputs import strongest_rivals
from boundarylens.data.arrays import Array, batches
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError
from boundarylens.files import PathLike, write_csv
from boundarylens.limits import check_count
from boundarylens.results.display import Displayed
from boundarylens.results.wording import rounded

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class HardSample:
    """One row of `HardSamples`. `print` says it in a sentence.

    Attributes:
        index: The sample's position in the data.
        label: The name of its given class.
        prediction: The name of its predicted class.
        rival: The highest-scoring class other than the label or, in the table of one pair, the
            pair's other class.
        distance: The distance among the features to the boundary between the label and the rival.
            It is negative on the rival's side, and None without a linear final layer.
        logit_gap: The label's logit minus the rival's.
        correct_from: In a run, the epoch from which the sample stayed correct.
        file: The sample's file, if it has one.
    """

    index: int
    label: str
    prediction: str
    rival: str
    distance: float | None
    logit_gap: float
    correct_from: float | None
    file: str | None

    def __str__(self) -> str:
        gap = f"{rounded(abs(self.logit_gap))} logits"
        size = gap if self.distance is None else f"a distance of {rounded(abs(self.distance))}"
        if self.prediction == self.label:
            verdict = f"is predicted rightly, {size} short of the boundary with {self.rival}"
        elif self.prediction == self.rival:
            verdict = f"is taken for {self.prediction}, {size} across their boundary"
        else:
            side = "across" if self.logit_gap < 0 else "short of"
            verdict = (
                f"is taken for {self.prediction}, and {size} {side} the boundary with {self.rival}"
            )
        return f"Sample {self.index}, labelled {self.label}, {verdict}."


class HardSamples(Displayed, Sequence[HardSample]):
    """The samples farthest across their boundary and nearest to it, from `hard_samples`.

    It is a sequence of `HardSample` rows, the hardest first. `print` gives the first ten in words.

    Args:
        samples: The rows of the table.
        rows: Each sample's position in the embedding.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> hardest = bl.hard_samples(embedding, count=3)
        >>> (hardest.to_frame()["logit_gap"] < 0).tolist()
        [True, True, True]
        >>> hardest.save("hard.csv")
    """

    def __init__(self, samples: list[HardSample], rows: Array) -> None:
        self._samples, self.rows = samples, rows

    @overload
    def __getitem__(self, index: int) -> HardSample: ...
    @overload
    def __getitem__(self, index: slice) -> list[HardSample]: ...
    def __getitem__(self, index: int | slice) -> HardSample | list[HardSample]:
        return self._samples[index]

    def __iter__(self) -> Iterator[HardSample]:
        return iter(self._samples)

    def __len__(self) -> int:
        return len(self._samples)

    def __repr__(self) -> str:
        return "\n".join([*map(str, self[:10]), f"{len(self)} samples"])

    def _caption(self) -> str:
        return f"The {len(self):,} hardest samples, the farthest across the boundary first."

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each sample, with the fields of `HardSample` as columns."""
        return pd.DataFrame(map(astuple, self), columns=[each.name for each in fields(HardSample)])

    def save(self, path: PathLike) -> None:
        """Write the table as CSV, with a sentence about each sample.

        Args:
            path: The file to write.
        """
        header = [*(field.name for field in fields(HardSample)), "in words"]
        write_csv(path, header, ((*astuple(each), str(each)) for each in self))


def stayed_correct_from(history: Iterable[tuple[float, Embedding]]) -> Array:
    """For each sample, the first epoch of its last unbroken stretch of being right, or NaN."""
    since = np.array(np.nan)
    for epoch, embedding in history:
        since = np.where(embedding.predictions == embedding.labels, np.fmin(since, epoch), np.nan)
    return since


def hard_samples(
    embedding: Embedding,
    classes: tuple[int, ...] | None,
    count: int,
    correct_from: Array | None = None,
) -> HardSamples:
    """Against the other class of a pair, or else against each sample's strongest rival."""
    check_count("count", count, 1, 10**9)
    if not embedding.has_scores:
        raise BoundaryLensError("the model gives labels only, so no sample has a known distance")
    rows = np.arange(len(embedding)) if classes is None else embedding.rows(classes)
    own = embedding.labels[rows]
    rival = _strongest_rivals(embedding) if classes is None else sum(classes) - own
    gap = embedding.logits[rows, own].astype(float) - embedding.logits[rows, rival]
    distance = gap
    if (weight := embedding.head_weight) is not None:
        pairs, which = np.unique(own * len(weight) + rival, return_inverse=True)
        parts = (np.divmod(pairs[part], len(weight)) for part in batches(len(pairs), 128))
        steepness = np.concatenate(
            [np.linalg.norm(weight[a] - weight[b], axis=1) for a, b in parts]
        )
        distance = gap / np.where(steepness > 0, steepness, 1)[which]
    order, names = np.argsort(distance, kind="stable")[:count], embedding.class_names

    def entry(position: int) -> HardSample:
        row = rows[position]
        since = np.nan if correct_from is None else correct_from[row]
        return HardSample(
            index=int(embedding.indices[row]),
            label=names[own[position]],
            prediction=names[embedding.predictions[row]],
            rival=names[rival[position]],
            distance=None if weight is None else float(distance[position]),
            logit_gap=float(gap[position]),
            correct_from=None
            if np.isnan(since)
            else int(since)
            if since % 1 == 0
            else float(since),
            file=embedding.ids.record(row)["file"],
        )

    return HardSamples([entry(position) for position in order], rows[order])


def _strongest_rivals(embedding: Embedding) -> Array:
    parts = batches(len(embedding), _ROWS_AT_ONCE)
    return np.concatenate(
        [strongest_rivals(embedding.logits[p], embedding.labels[p])[0] for p in parts]
    )
