"""The smallest part of an image or a row that carries it across, when taken from another class.

Near a boundary almost any change crosses it, and the best of many parts always looks special. So
the part is chosen with some donors, and set against other parts of its size with further ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, stats

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions, strongest_rivals
from boundarylens.data.arrays import Array, chunks
from boundarylens.data.samples import Samples
from boundarylens.questions.explanation.parts import parts_of

_CHOOSING, _CHECKING, _FEWEST_CHECKING = 4, 8, 4
FEWEST_DONORS = _CHOOSING + _FEWEST_CHECKING
_CONTROLS = 4  # for each donor
_CANDIDATES = 4  # parts that are tried afresh at each step
_MOST_PARTS = 12
_LEVEL = 0.01
_TIMES, _ABOVE = 3, 1 / 3  # how much more often than the control the parts must cross
_WAY = (1 / 6, 1 / 2, 5 / 6)  # where gradients are taken, from the sample to a donor
QUERIES = 250  # about, for one sample


@dataclass(frozen=True, eq=False)
class Swap:
    """`parts` are positions in `masks` and `names`, and there are none if nothing crossed.

    `effects` has how far each part alone raises the lead of the class `target`, where it was asked.
    `result` is the sample with the parts of the training sample `donor`, and the model has put it
    in `target`. Of the `checks` donors that had no say in the choice, the parts carried it across
    for the share `crossing`, and as many other parts did so for the share `control`. Taken from
    samples of other classes, the same parts did so for the share `from_strangers`.
    """

    target: int
    masks: Array
    names: Sequence[str]
    effects: Array | None
    parts: tuple[int, ...] = ()
    donor: int = 0
    result: Array | None = None
    checks: int = 0
    crossing: float = 0
    control: float = 0
    from_strangers: float | None = None
    stands_out: bool = False

    @property
    def column_weights(self) -> Array:
        """For a table, the size of each column's effect."""
        return np.abs(np.asarray(self.effects)) @ self.masks

    @property
    def mask(self) -> Array:
        return np.logical_or.reduce(self.masks[list(self.parts)])


class _Trials:
    def __init__(self, model: Classifier, sample: Array, masks: Array, target: int) -> None:
        self._model, self._sample, self._masks, self._target = model, sample, masks, target

    def inputs(self, choices: Array, donors: Array) -> Array:
        """Each row of `choices` says which parts come from the donor beside it."""
        taken = np.stack([self._masks[each].any(axis=0) for each in choices])
        return np.where(taken, donors, self._sample)

    def __call__(self, choices: Array, donors: Array) -> tuple[Array, Array]:
        """Whether each choice crosses with each donor, and the target's lead there."""
        which, whose = np.divmod(np.arange(len(choices) * len(donors)), len(donors))
        scores = np.concatenate(
            [
                self._model.scores(self.inputs(choices[which[part]], donors[whose[part]]))
                for part in chunks(len(which), self._sample.size)
            ]
        )
        across = predictions(scores) == self._target
        goals = np.full(len(scores), self._target)
        leads = across if scores.ndim == 1 else strongest_rivals(scores, goals)[1]
        return across.reshape(-1, len(donors)), leads.reshape(-1, len(donors)).astype(float)

    def next_to(self, parts: list[int]) -> Array:
        """Which parts may join these. An image's stay in one piece, which a person can take in."""
        is_free = ~np.isin(range(len(self._masks)), parts)
        if not parts or self._sample.ndim < 4:
            return is_free
        around = ndimage.binary_dilation(self._masks[parts].any(axis=(0, 1)))
        return is_free & (self._masks & around).any(axis=(1, 2, 3))

    def by_gradients(self, donors: Array, source: int) -> Array | None:
        """Each part's share in the change of the lead on the way to the donors."""
        if self._sample.ndim < 4:
            return None
        ways = np.concatenate([donors - self._sample] * len(_WAY))
        along = np.repeat(np.array(_WAY, np.float32), len(donors))[:, None, None, None]
        pairs = np.tile([source, self._target], (len(ways), 1))
        found = self._model.gradients(self._sample + along * ways, pairs)
        return found and (self._masks * (found[1] * ways).mean(axis=0)).sum(axis=(1, 2, 3))


def deciding_parts(
    model: Classifier, sample: Array, source: int, target: int, train: Samples, near: Array
) -> Swap | None:
    """`sample` is a batch of one, and `near` are rows of the class `target`, the nearest first.

    It is None for inputs without parts, or if the model puts too few of those rows in `target`.
    """
    if len(near) < FEWEST_DONORS or (pieces := parts_of(train)) is None:
        return None
    near = near[predictions(model.scores(train.take(near))) == target][: _CHOOSING + _CHECKING]
    if len(near) < FEWEST_DONORS:
        return None
    (masks, names), (choosing, checking) = pieces, np.split(train.take(near), [_CHOOSING])
    trials, count = _Trials(model, sample, masks, target), len(masks)
    start, effects = trials(np.zeros((1, count), bool), sample)[1][0, 0], None
    if (hopes := trials.by_gradients(choosing, source)) is None:
        effects = trials(np.eye(count, dtype=bool), choosing)[1].mean(axis=1) - start
        hopes = effects.copy()
    parts, across = _grown(trials, choosing, hopes, start)
    found, chosen = Swap(target, masks, names, effects, parts), np.isin(range(count), parts)
    if not parts:
        return found
    first = int(across.argmax())
    result = trials.inputs(chosen[None], choosing[[first]])
    found = replace(found, donor=int(near[first]), result=result)
    found = _checked(found, trials, chosen, checking)
    strangers = np.random.default_rng(0).permutation(np.flatnonzero(train.labels != target))
    if not (found.stands_out and len(strangers)):
        return found
    crossing = trials(chosen[None], train.take(strangers[: 2 * _CHECKING]))[0]
    return replace(found, from_strangers=float(crossing.mean()))


def _checked(found: Swap, trials: _Trials, chosen: Array, donors: Array) -> Swap:
    crossing, leads = (each[0] for each in trials(chosen[None], donors))
    rng, others, controls = np.random.default_rng(0), np.flatnonzero(~chosen), []
    for donor in donors:
        drawn = (rng.permutation(others)[: chosen.sum()] for _ in range(_CONTROLS))
        choices = np.array([np.isin(range(len(chosen)), each) for each in drawn])
        controls.append(trials(choices, donor[None]))
    by_chance, usual_leads = np.mean(controls, axis=(2, 3)).T
    share, control = float(crossing.mean()), float(by_chance.mean())
    is_more = share >= max(_TIMES * control, control + _ABOVE)
    stands_out = is_more and _is_above_zero(leads - usual_leads)
    return replace(
        found, checks=len(donors), crossing=share, control=control, stands_out=stands_out
    )


def _grown(
    trials: _Trials, donors: Array, hopes: Array, lead: float
) -> tuple[tuple[int, ...], Array]:
    """The most useful parts, until most donors carry the sample across, and which donors do."""
    count, parts = len(hopes), list[int]()
    for _ in range(min(_MOST_PARTS, count // 2)):
        ranked = np.argsort(-hopes, kind="stable")
        tried = ranked[trials.next_to(parts)[ranked]][:_CANDIDATES]
        choices = np.isin(np.arange(count), parts) | (tried[:, None] == np.arange(count))
        across, leads = trials(choices, donors)
        hopes[tried] = leads.mean(axis=1) - lead
        best = int(np.lexsort((hopes[tried], across.mean(axis=1) > 0.5))[-1])
        parts, lead = [*parts, int(tried[best])], leads[best].mean()
        if across[best].mean() > 0.5:
            return _pruned(trials, donors, parts, across[best], count)
    return (), np.zeros(len(donors), bool)


def _pruned(
    trials: _Trials, donors: Array, parts: list[int], across: Array, count: int
) -> tuple[tuple[int, ...], Array]:
    for spare in parts[-2::-1]:
        fewer = [each for each in parts if each != spare]
        still = trials(np.isin(np.arange(count), fewer)[None], donors)[0][0]
        parts, across = (fewer, still) if still.mean() > 0.5 else (parts, across)
    return tuple(parts), across


def _is_above_zero(values: Array) -> bool:
    error = values.std(ddof=1) / np.sqrt(len(values))
    return bool(values.mean() > stats.t.isf(_LEVEL, len(values) - 1) * error)
