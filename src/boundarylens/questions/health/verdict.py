"""Whether a run overfits, underfits or is still improving, from its checkpoints' logits."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.embedding.embedding import Embedding
from boundarylens.questions.labels.ranking import CLEAN_ESTIMATE
from boundarylens.results.intervals import Interval, mean_interval
from boundarylens.results.paired import corrected_z, paired_interval

Verdict = Literal["overfits", "degrades", "underfits", "improving", "healthy"]

FEWEST_CHECKPOINTS = 3
_LOSS_RISE = 0.25  # a healthy run's test loss rises by less, as it grows surer
_LATE = 0.75  # of the run, from where a gain means that it is still improving


@dataclass(frozen=True, eq=False)
class Curves:
    """One split over the epochs. `hits` and `losses` have a row for each checkpoint."""

    labels: Array
    hits: Array
    losses: Array

    @property
    def accuracy(self) -> Array:
        return self.hits.mean(axis=1)

    @property
    def loss(self) -> Array:
        return self.losses.mean(axis=1, dtype=np.float64)


def learning_curves(
    history: Iterable[tuple[float, Mapping[str, Embedding]]],
) -> tuple[Array, dict[str, Curves]]:
    """The epochs, and each split's curves. The loss is the cross-entropy."""
    epochs, labels = [], {}
    rows: dict[str, list[tuple[Array, Array]]] = {}
    for epoch, splits in history:
        epochs.append(epoch)
        for name, each in splits.items():
            labels[name] = each.labels
            loss = -special.log_softmax(each.own_logits, axis=1)[np.arange(len(each)), each.labels]
            rows.setdefault(name, []).append((each.predictions == each.labels, loss))
    curves = {k: Curves(labels[k], *map(np.array, zip(*found))) for k, found in rows.items()}
    return np.array(epochs), curves


@dataclass(frozen=True)
class Change:
    """From one checkpoint to another on the same samples, with its paired 95 % interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of_hits(cls, before: Array, after: Array, comparisons: int = 1) -> Self:
        """Where the largest of several `comparisons` was picked, the interval allows for that."""
        gained, lost = np.count_nonzero(after & ~before), np.count_nonzero(before & ~after)
        low, high = paired_interval(gained, lost, len(before), corrected_z(comparisons))
        return cls((gained - lost) / len(before), float(low), float(high))

    @classmethod
    def of_losses(cls, before: Array, after: Array, comparisons: int = 1) -> Self:
        change = after.astype(np.float64) - before
        interval: Interval = mean_interval(change, among=comparisons)
        return cls(float(change.mean()), *interval)


@dataclass(frozen=True, eq=False)
class Health:
    """`best`, `onset` and `late` are places among the checkpoints. Changes end at the last.

    `onset` is where an overfitting or degrading run turned. `paying` has the classes that lost
    clearly since, the worst first: in recall if accuracy `fell`, and otherwise in test loss.
    """

    train: Curves
    test: Curves
    verdict: Verdict
    best: int
    late: int
    onset: int | None
    fell: bool
    since_best: Change
    loss_rise: Change
    late_gain: Change
    memorised_share: float
    paying: Mapping[int, Change]


def health(
    epochs: Array, train: Curves, test: Curves, memorised: Callable[[], float], underfits: bool
) -> Health:
    """`memorised()` is the share of training labels that look wrong and are fitted at the end.

    Curves cannot tell underfitting from overlap, so a second model has to have shown `underfits`.
    """
    last, accuracy = len(epochs) - 1, test.accuracy
    best, least = last - int(accuracy[::-1].argmax()), int(test.loss.argmin())
    late = int(np.abs(epochs[:-1] - (_LATE * epochs[-1] + (1 - _LATE) * epochs[0])).argmin())
    fell = Change.of_hits(test.hits[best], test.hits[last], comparisons=last).high < 0
    rise = Change.of_losses(test.losses[least], test.losses[last])
    gain = Change.of_hits(test.hits[late], test.hits[last])
    fits_better = train.loss[last] < train.loss[least] and rise.low > 0
    share = memorised() if fell or fits_better else 0.0
    stalled = Change.of_hits(test.hits[least], test.hits[last]).low <= 0
    onset: int | None = None
    verdict: Verdict = "improving" if gain.low > 0 else "healthy"
    if fell:
        slip = train.accuracy[best] - train.accuracy[last]
        verdict = "overfits" if slip < (accuracy[best] - accuracy[last]) / 2 else "degrades"
        onset = best
    elif fits_better and (
        share >= CLEAN_ESTIMATE or (stalled and _is_large(rise, float(test.loss[least])))
    ):
        verdict, onset = "overfits", least
    elif underfits:
        verdict = "underfits"
    since_best = Change.of_hits(test.hits[best], test.hits[last])
    paying = {} if onset is None else _paying(test, onset, fell)
    places = best, late, onset
    return Health(train, test, verdict, *places, fell, since_best, rise, gain, share, paying)


def _is_large(rise: Change, least: float) -> bool:
    """Also outright, since a loss near zero can double without any harm."""
    return rise.value > max(_LOSS_RISE * least, 0.1)


def _paying(test: Curves, onset: int, fell: bool) -> dict[int, Change]:
    classes = [c for c in np.unique(test.labels).tolist() if np.sum(test.labels == c) > 1]
    if fell:
        hits = {c: test.hits[[onset, -1]][:, test.labels == c] for c in classes}
        changes = {c: Change.of_hits(old, new, len(classes)) for c, (old, new) in hits.items()}
        clear = {c: change for c, change in changes.items() if change.high < 0}
    else:
        losses = {c: test.losses[[onset, -1]][:, test.labels == c] for c in classes}
        changes = {c: Change.of_losses(old, new, len(classes)) for c, (old, new) in losses.items()}
        clear = {c: change for c, change in changes.items() if change.low > 0}
    return dict(sorted(clear.items(), key=lambda item: -abs(item[1].value)))
