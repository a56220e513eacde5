"""A model's decision regions over two of a table's features, in their own units."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from boundarylens.boundaries import slices
from boundarylens.boundaries.feature_axes import (
    MOST_BANDS,
    FeatureAxis,
    column_position,
    feature_axis,
)
from boundarylens.boundaries.feature_queries import FeatureSlice, grid_over
from boundarylens.boundaries.map_samples import thinned
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.data.labels import Names
from boundarylens.data.samples import Samples
from boundarylens.data.unlabelled import samples_for
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.limits import check_count, check_resolution
from boundarylens.planes.alignment import SharedClasses
from boundarylens.planes.columns import column_roles
from boundarylens.results.fidelity import with_fidelity
from boundarylens.results.maps import BoundaryMap, at_threshold
from boundarylens.results.wording import cell_text

MOST_RANKED = 2000  # features
_MOST_SAMPLES, _MOST_CELLS = 20_000, 1 << 24
_NAMED_IN_NOTE = 4
_SLIGHT = 0.02  # of the mean effect, so that a feature without any still counts a little


class FeatureSpace:
    """A table and the models that read it. Every map of it is the same cut for all the models.

    `known` has each model's scores for the samples, if they have been asked already.
    """

    def __init__(
        self,
        models: Sequence[Classifier],
        samples: Samples,
        labeled: bool,
        known: Sequence[Array] = (),
    ) -> None:
        for model in models:
            samples = model.complete(samples)
        if samples.quantities is None:
            raise BoundaryLensError(
                "a feature map needs a table with a column for each feature, but these inputs "
                "are images, texts or sequences; use data_map (--view data) instead"
            )
        self._shared, self._labeled = SharedClasses(models, samples, labeled), labeled
        self._models = models = self._shared.models
        self._samples = self._shared.samples
        roles = np.array([column_roles(model, samples) for model in models])
        self._read: Any = roles[:, 0].any(axis=0)
        self._quantities: Any = roles[:, 1].all(axis=0) & (not any(m.takes_tokens for m in models))
        most = min(_MOST_SAMPLES, max(100, _MOST_CELLS // samples.shape[0]))
        self._kept, self._notes = thinned(samples.labels, most)
        self._rows = samples.take(self._kept)
        self._scores = [each[self._kept] for each in known] or [
            m.scores(self._rows) for m in models
        ]

    @cached_property
    def _effects(self) -> Array:
        """How much each column moves the predictions. Too many columns all count the same."""
        effects, columns = self._read.astype(np.float64), np.flatnonzero(self._read)
        if 2 < len(columns) <= MOST_RANKED:
            found = sum(slices.feature_effects(each, self._rows, columns) for each in self._models)
            effects[columns] = found + (_SLIGHT * np.mean(found) or 1)
        return effects

    def leading(self, count: int, at: Any) -> list[int]:
        """The features that move the prediction most, of those that `at` does not hold."""
        if self._read.sum() > MOST_RANKED:
            raise BoundaryLensError(
                f"{self._read.sum():,} features are past the limit of {MOST_RANKED:,} among which "
                "the leading ones are found; name two features, or use data_map (--view data)"
            )
        free = self._read.copy()
        if isinstance(at, Mapping) and len(at) < free.sum():  # else it is a whole row
            free[[column_position(feature, self._samples) for feature in at]] = False
        ranked = [int(n) for n in np.argsort(-self._effects, kind="stable") if free[n]]
        # Free text, and a category of which most values would have no band, come last.
        ranked.sort(
            key=lambda n: not self._quantities[n] and len(set(self._rows[:, n])) > 2 * MOST_BANDS
        )
        return ranked[:count]

    def leading_pairs(self, count: int, at: Any = None) -> list[Sequence[int]]:
        """The first two features, then the pairs that the third makes with them, and so on."""
        features = self.leading(count + 1, at)
        pairs = sorted(combinations(range(len(features)), 2), key=max)[:count]
        return [(features[a], features[b]) for a, b in pairs] or [features]

    def _shown(self, features: Any, at: Any) -> list[int]:
        if features is None:
            return self.leading(2, at)
        given = [features] if np.ndim(features) == 0 else list(features)
        shown = [column_position(feature, self._samples) for feature in given]
        if len(set(shown)) != len(shown) or len(shown) not in (1, 2):
            raise BoundaryLensError(
                f"a feature map takes one feature or two different ones, not ({listing(given)}); "
                "feature_grid (--view feature-grid) draws several pairs"
            )
        return shown

    def _held_row(self, at: Any, shown: list[int], weights: Array) -> tuple[Array, str]:
        """The row that gives the other features their values, and how to speak of it."""
        if at is not None and not isinstance(at, Mapping):
            row = check_count("at, unless it is a dict,", at, 0, len(self._samples) - 1)
            return self._samples.take([row])[0], f"row {row}"
        position = 0
        if weights.any():
            position = slices.typical_row(
                self._models, self._rows, shown, weights, self._quantities
            )
        held, origin = self._rows[position], f"a typical row ({self._kept[position]})"
        if not at:
            return held, origin
        held = held.astype(np.result_type(held.dtype, np.float32))
        chosen = {column_position(feature, self._samples): value for feature, value in at.items()}
        for column, value in chosen.items():
            held[column] = self._checked(column, value)
        is_whole = set(np.flatnonzero(weights)) <= chosen.keys()
        return held, "the values given" + ("" if is_whole else f", and otherwise at {origin}")

    def _checked(self, column: int, value: Any) -> Any:
        name = self._samples.column_names()[column]
        if value is None or value != value:
            return np.nan
        if self._quantities[column]:
            try:
                return float(value)
            except (TypeError, ValueError):
                raise BoundaryLensError(f"{name!r} is held at a number, not {value!r}") from None
        known = {cell_text(cell): cell for cell in set(self._samples.column(column).tolist())}
        for text, cell in known.items():
            if value in (text, cell):
                return cell
        raise BoundaryLensError(
            f"{name!r} has no category {value!r}; choose from: {listing(sorted(known))}"
        )

    def maps(self, features: Any, at: Any, resolution: int, exact: bool) -> list[BoundaryMap]:
        """One map a model, with the classes numbered alike."""
        check_resolution(resolution)
        samples, shown, names = (
            self._samples,
            self._shown(features, at),
            self._samples.column_names(),
        )
        axes = [feature_axis(samples, n, self._quantities[n], resolution) for n in shown]
        weights = np.where(np.isin(np.arange(len(names)), shown), 0, self._effects)
        held, origin = self._held_row(at, shown, weights)
        others = [int(n) for n in np.argsort(-weights, kind="stable") if weights[n]]
        points = _coordinates(axes, self._rows)
        placed = np.flatnonzero(~np.isnan(points).any(axis=1))
        if not len(placed):
            raise BoundaryLensError("no row has a value for both features; name others")
        rows = self._rows[placed].astype(np.result_type(self._rows.dtype, held.dtype))
        values = {names[n]: held[n] for n in others}
        notes = (*_held_note(values, origin), *_gap_note(len(points) - len(placed)), *self._notes)
        notes += tuple(_tail_note(names[axis.column]) for axis in axes if axis.is_stretched)
        nearness = np.exp(-slices.distances(rows, held, weights, self._quantities))
        found = []
        for number, model in enumerate(self._models):
            scores = self._scores[number][placed]
            grid, own = (
                grid_over(model, held, axes, points[placed], scores, exact),
                predictions(scores),
            )
            predicted = self._shared.translate(number, own)
            labels = self._shared.translate(number, grid.labels)
            found.append(
                BoundaryMap(
                    x=axes[0].ticks,
                    y=axes[1].ticks if axes[1:] else np.zeros(1),
                    labels=labels,
                    confidence=grid.confidence,
                    queries=grid.queries,
                    class_names=tuple(self._shared.names),
                    kind="feature",
                    title=model.name,
                    points=points[placed],
                    point_labels=samples.labels[self._kept[placed]] if self._labeled else None,
                    point_rows=self._kept[placed],
                    point_predictions=predicted,
                    point_nearness=nearness if others else None,
                    audit=grid.audit,
                    engine=model.engine,
                    binding=model.binding,
                    notes=notes,
                    features=tuple(names[n] for n in shown),
                    x_categories=axes[0].categories,
                    y_categories=axes[1].categories if axes[1:] else None,
                    held={name: _plain(value) for name, value in values.items()},
                    _placer=partial(_place, axes, model.fitted_columns, samples.subset(slice(1))),
                    _slice=FeatureSlice(held, axes),
                )
            )
        return [
            with_fidelity(at_threshold(each, model.threshold, self._shared.second_class(number)))
            for number, (model, each) in enumerate(zip(self._models, found))
        ]


def _place(axes: Sequence[FeatureAxis], named: Names | None, like: Samples, source: Any) -> Array:
    new = samples_for(named, source)[0].arranged_like(like)
    return _coordinates(axes, new.take(range(len(new))))


def _coordinates(axes: Sequence[FeatureAxis], rows: Array) -> Array:
    along = [axis.coordinates(rows[:, axis.column]) for axis in axes]
    return np.column_stack([*along, np.zeros(len(rows))][:2])


def _plain(cell: Any) -> Any:
    """A cell as JSON can hold it."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return None if cell != cell else cell if isinstance(cell, int | float) else str(cell)


def _held_note(values: Mapping[str, Any], origin: str) -> list[str]:
    cells = [f"{name} = {cell_text(cell)}" for name, cell in list(values.items())[:_NAMED_IN_NOTE]]
    more = f" and {len(values) - len(cells):,} more" if len(values) > len(cells) else ""
    return [f"Held at {origin}: {', '.join(cells)}{more}."] if values else []


def _tail_note(name: str) -> str:
    return f"The axis of {name} is logarithmic toward its long tail."


def _gap_note(count: int) -> list[str]:
    reason = "their value on an axis is missing, or is a rare category"
    return [f"{count:,} of the samples are not drawn, because {reason}."] if count else []
