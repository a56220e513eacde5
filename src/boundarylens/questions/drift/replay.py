"""Whether a change matters: make it on labelled samples, and see which cross a boundary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special, stats

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.data.words import edited, word_spans
from boundarylens.errors import BoundaryLensError
from boundarylens.questions.drift.differences import Move

MOST_ROWS, MOST_SINGLY = 1500, 6
MATTERS = 0.02  # of accuracy
SURE = 2.58  # standard errors
_MOST_RELATED = 300


@dataclass(frozen=True)
class Replay:
    """The share of the samples that crossed a boundary, and the accuracy that they lost."""

    crossing: float
    loss: float
    error: float

    @property
    def harms(self) -> bool:
        return self.loss >= max(MATTERS, SURE * self.error)

    @property
    def helps(self) -> bool:
        return -self.loss >= max(MATTERS, SURE * self.error)


def replayable(moves: Sequence[Move], samples: Samples) -> list[Move]:
    """The changes in words or in the columns that the model reads."""
    is_table = samples.quantities is not None
    own = (each for each in moves if each.is_read and not each.follows_shares)
    return [each for each in own if is_table or each.kind == "word"]


class Replayer:
    """It changes `source`, whose labels are the model's indices, to be like `target`."""

    def __init__(
        self, model: Classifier, source: Samples, target: Samples, seed: int, most: int = MOST_ROWS
    ) -> None:
        self._model, self._source, self._seed = model, source, seed
        rows = np.random.default_rng(seed).permutation(len(source))[:most]
        self._inputs, self._labels = source.take(rows), source.labels[rows]
        self._original = self._inputs
        self._before = self._predicted(self._inputs)
        self._target = target.take(range(len(target)))
        if source.quantities is not None:
            is_read = np.isin(source.column_names(), list(source.unread), invert=True)
            self._is_number = source.quantities & target.quantities & is_read

    def forget(self, moves: Sequence[Move]) -> None:
        """Shuffle the moved columns within each class, so that the rows are new to the model.

        One that has memorised its rows would lose some to any change, even in a useless column.
        """
        rng, order = np.random.default_rng([self._seed, 1]), np.argsort(self._labels)
        self._inputs = self._original.copy()
        for column in self._columns(moves):
            donors = np.lexsort((rng.random(len(order)), self._labels))
            self._inputs[order, column] = self._original[donors, column]
        self._before = self._predicted(self._inputs)

    def _columns(self, moves: Sequence[Move]) -> set[int]:
        """A move of no single column stands for all the columns of numbers."""
        columns = {each.column for each in moves if each.column is not None}
        if any(each.column is None for each in moves):
            columns |= set(np.flatnonzero(self._is_number).tolist())
        return columns

    def _predicted(self, inputs: Array) -> Array:
        scores = self._model.scores(inputs)
        return scores if scores.ndim == 1 else scores.argmax(axis=1)

    def __call__(self, moves: Sequence[Move]) -> Replay | None:
        """None if the model refuses the changed samples, as it may an impossible combination."""
        rng = np.random.default_rng(self._seed)
        change = self._reworded if self._source.kind == "text" else self._refilled
        try:
            after = self._predicted(change(moves, rng))
        except BoundaryLensError:
            return None
        lost = 1.0 * (self._before == self._labels) - (after == self._labels)
        error = float(lost.std()) / len(lost) ** 0.5
        return Replay(float(np.mean(after != self._before)), float(lost.mean()), error)

    def singly(self, moves: Sequence[Move]) -> list[Move]:
        """The moves, of which the leading ones get their `crossing`, and come in its order."""
        tried = {each: self([each]) for each in replayable(moves, self._source)[:MOST_SINGLY]}
        found = [replace(m, crossing=r.crossing) if (r := tried.get(m)) else m for m in moves]
        return sorted(found, key=lambda each: -(each.crossing or 0))

    def _reworded(self, moves: Sequence[Move], rng: np.random.Generator) -> Array:
        """Words that became rarer are dropped, and those that became commoner are added."""
        kept = {m.name: m.new / m.reference for m in moves if m.new < m.reference}
        gains = (m for m in moves if m.new > m.reference)
        added = {m.name: (m.new - m.reference) / (1 - m.reference) for m in gains}

        def reworded(text: str) -> str:
            spans = word_spans(text)
            chances = np.array([kept.get(text[a:b].lower(), 1) for a, b in spans])
            dropped = np.flatnonzero(rng.random(len(spans)) > chances).tolist()
            more = (word for word, chance in added.items() if rng.random() < chance)
            return " ".join([edited(text, spans, dict.fromkeys(dropped, "")), *more])

        return np.array([reworded(str(text)) for text in self._inputs], dtype=object)

    def _refilled(self, moves: Sequence[Move], rng: np.random.Generator) -> Array:
        columns = self._columns(moves)
        cells = self._inputs.astype(np.result_type(self._inputs, self._target))
        fidelity = self._fidelities(columns)
        for column in sorted(columns):
            own, wanted = cells[:, column], self._target[:, column]
            if self._is_number[column]:
                cells[:, column] = _by_rank(own, wanted, fidelity.get(column, 1), rng)
            else:
                cells[:, column] = _reassigned(own, wanted, rng)
        return cells

    def _fidelities(self, columns: set[int]) -> dict[int, float]:
        """How far each column keeps its order: noise weakens its relations to the other columns,
        and another unit does not."""
        numeric = np.flatnonzero(self._is_number)[:_MOST_RELATED]
        if len(numeric) < 2:
            return {}
        before, after = (_relations(each[:, numeric]) for each in (self._original, self._target))
        is_moved = np.isin(numeric, list(columns))
        strength = np.sum(before**2, axis=1) + 1e-9
        signal = strength - (len(numeric) - 1) / len(self._inputs)
        kept = np.sum(before * after, axis=1) / np.maximum(signal, 1e-9)
        error = np.sqrt((1 / len(self._inputs) + 1 / len(self._target)) / strength)
        is_related = strength * len(self._inputs) > special.chdtri(len(numeric) - 1, 1e-4)
        is_weakened = (kept < 1 - 2 * error) & is_related
        # Where its partners are noisy too, they account for part of the loss.
        own = kept.clip(0, 1) ** (1 / (1 + (before**2 @ (is_moved & is_weakened)) / strength))
        return dict(zip(numeric[is_weakened].tolist(), own[is_weakened].tolist()))


def _relations(cells: Array) -> Array:
    """The rank correlations between different columns."""
    ranks = pd.DataFrame(cells.astype(np.float64)).rank(pct=True)
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    return unit.T @ unit * (1 - np.eye(cells.shape[1]))


def _by_rank(own: Array, wanted: Array, fidelity: float, rng: np.random.Generator) -> Array:
    """Values of `wanted` in the order of `own`, which `fidelity` under one blurs."""
    own, wanted = own.astype(np.float64), wanted.astype(np.float64)
    had_gap, known = np.isnan(own), np.sort(wanted[~np.isnan(wanted)])
    if not len(known):
        return np.full(len(own), np.nan)
    places = rng.uniform(1e-6, 1, len(own))
    places[~had_gap] = stats.rankdata(own[~had_gap], "ordinal") / (np.sum(~had_gap) + 1)
    blurred = fidelity * special.ndtri(places) + rng.normal(0, (1 - fidelity**2) ** 0.5, len(own))
    values = known[(special.ndtr(blurred) * len(known)).astype(int).clip(0, len(known) - 1)]
    values[_reassigned(had_gap, np.isnan(wanted), rng)] = np.nan
    return values


def _reassigned(own: Array, wanted: Array, rng: np.random.Generator) -> Array:
    """`own` with as few cells changed as give it the shares that the values have in `wanted`."""
    pooled = np.concatenate([own, wanted])
    codes = pd.factorize(pooled, use_na_sentinel=False)[0]
    before, after = (
        np.bincount(each, minlength=codes.max() + 1) / len(each)
        for each in np.split(codes, [len(own)])
    )
    leaves = rng.random(len(own)) * before[codes[: len(own)]] > after[codes[: len(own)]]
    gain, result = np.maximum(after - before, 0), own.copy()
    if leaves.any():
        values = pooled[np.unique(codes, return_index=True)[1]]
        result[leaves] = values[rng.choice(len(gain), leaves.sum(), p=gain / gain.sum())]
    return result
