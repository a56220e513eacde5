"""Where to cut through a table of many features: along which two, and through which row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import VALUES_AT_ONCE, Array, chunks

_SHUFFLED_ROWS, _FEWEST_ROWS, _SHUFFLE_QUERIES = 300, 32, 30_000
_CANDIDATES, _JUDGED_ROWS = 24, 200
_FARTHEST = 3.0  # standard deviations


def _change(before: Array, after: Array) -> Array:
    """The probability that moved to other classes; for labels, whether the class changed."""
    if before.ndim == 1:
        return before != after.reshape(-1, len(before))
    moved = special.softmax(after, axis=1).reshape(-1, *before.shape) - special.softmax(before, 1)
    return np.abs(moved).sum(axis=2) / 2


def feature_effects(model: Classifier, rows: Array, columns: Array) -> Array:
    """For each of `columns`, how much the prediction moves when it takes another row's value.

    Every value is one that the data has, so categories and gaps need no special case.
    """
    count = int(np.clip(_SHUFFLE_QUERIES // len(columns), _FEWEST_ROWS, _SHUFFLED_ROWS))
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:count]]
    before, donors, effects = model.scores(rows), np.roll(rows, 1, axis=0), []
    for part in chunks(len(columns), rows.size):
        changed = np.repeat(rows[None], len(columns[part]), axis=0)
        for variant, column in zip(changed, columns[part]):
            variant[:, column] = donors[:, column]
        effects.append(_change(before, model.scores(np.concatenate(changed))).mean(axis=1))
    return np.concatenate(effects)


def squared_offsets(cells: Array, centre: Any, is_quantity: bool) -> Array:
    """How far a column's cells are from `centre`, in variances. Another category counts as two."""
    if centre != centre:
        return 2.0 * (cells == cells)
    if not is_quantity:
        return 2.0 * (cells != centre)
    values = cells.astype(np.float64)
    known = values[values == values]
    offsets = (values - float(centre)) / ((len(known) and known.std()) or 1)
    return np.nan_to_num(np.minimum(offsets**2, _FARTHEST**2), nan=2)


def distances(rows: Array, centre: Array, weights: Array, quantities: Array) -> Array:
    """Each row's weighted mean squared offset from `centre`."""
    total = np.zeros(len(rows))
    for column in np.flatnonzero(weights):
        offsets = squared_offsets(rows[:, column], centre[column], quantities[column])
        total += weights[column] * offsets
    return total / (weights.sum() or 1)


def on_slice(rows: Array, held: Array, shown: Sequence[int]) -> Array:
    """The rows with all but the `shown` columns replaced by the held row's."""
    projected = np.repeat(held[None], len(rows), axis=0)
    projected[:, shown] = rows[:, shown]
    return projected


def typical_row(
    models: Sequence[Classifier], rows: Array, shown: list[int], weights: Array, quantities: Array
) -> int:
    """Of some rows near the medians and the commonest categories, the one whose slice shows the
    most predictions correctly. A slice through a row deep within one class may show no other, so
    the rows of the more typical half on which the model is least sure are tried too."""
    centre = rows[0].astype(object)
    for column in np.flatnonzero(weights):
        cells = pd.Series(rows[:, column]).infer_objects()
        centre[column] = cells.median() if quantities[column] else cells.mode(dropna=False)[0]
    typical = np.argsort(distances(rows, centre, weights, quantities), kind="stable")
    typical, nearest = typical[: 1 + len(rows) // 2], _CANDIDATES // 3
    if len(typical) > _CANDIDATES and (scores := models[0].scores(rows[typical])).ndim == 2:
        leads = np.ptp(np.sort(scores[nearest:], axis=1)[:, -2:], axis=1)
        typical[nearest:] = typical[nearest:][np.argsort(leads, kind="stable")]
    candidates = typical[:_CANDIDATES]
    count = max(8, min(_JUDGED_ROWS, VALUES_AT_ONCE // (_CANDIDATES * rows.shape[1])))
    judged = rows[np.random.default_rng(0).permutation(len(rows))[:count]]
    sliced = np.concatenate([on_slice(judged, rows[each], shown) for each in candidates])
    right = sum(
        predictions(model.scores(sliced)).reshape(len(candidates), -1)
        == predictions(model.scores(judged))
        for model in models
    )
    return int(candidates[np.sum(right, axis=1).argmax()])
