"""Rows in the form in which an estimator was fitted: its columns, their order and their types."""

from typing import Any

import numpy as np
from scipy import sparse

from boundarylens.data.arrays import Array
from boundarylens.data.classes import canonical, find_column
from boundarylens.data.frames import as_frame, category_type
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.models.estimator_cells import CellReader, cell_reader, none_for_gaps
from boundarylens.models.estimator_structure import (
    fitted_columns,
    knows_category_names,
    native_categories,
)
from boundarylens.models.estimator_values import expected_values, reads_texts


class EstimatorInputs:
    """`order` says which of the data's columns is each of the estimator's; None is all of them."""

    def __init__(self, estimator: Any, name: str, samples: Samples | None = None) -> None:
        self._name = name
        self.names: list[Any] | None = fitted_columns(estimator)
        self.order: list[int] | None = None
        self._dtypes: list[Any] | None = None
        self._readers: dict[int, CellReader] = {}
        self._sparse = samples is not None and samples.is_sparse
        self._gives_texts = False
        if samples is None or samples.columns is None:
            return
        self._width = len(samples.columns)
        if self.names is not None:
            self.order = self._positions(self.names, samples)
        else:
            self.order = [n for n, c in enumerate(samples.columns) if c not in samples.set_aside]
            if reads_texts(estimator):
                self.order, self._gives_texts = [self._text_column(samples, self.order)], True
        self._readers = self._cell_readers(estimator, samples, self.order)
        if samples.quantities is not None or self.names is not None:
            self._dtypes = self._types(estimator, samples, self.order)
        has_categories = any(getattr(each, "name", "") == "category" for each in self._dtypes or ())
        if self.names is None and has_categories and native_categories(estimator):
            self.names = list(range(len(self.order)))  # its frame's columns were numbered

    def _positions(self, wanted: list[str], samples: Samples) -> list[int]:
        columns = samples.column_names()
        have = {canonical(name): position for position, name in enumerate(columns)}
        have |= {name: position for position, name in enumerate(columns)}
        missing = [name for name in wanted if not {name, canonical(name)} & have.keys()]
        if samples.label_column and find_column(samples.label_column, missing) is not None:
            raise BoundaryLensError(
                f"the column {samples.label_column!r} was taken as the labels, but it is an input "
                f"of {self._name}; name the column of labels with --label (label=)"
            )
        if missing:
            raise BoundaryLensError(
                f"{self._name} was fitted with the columns {listing(missing)}, which the data "
                f"lacks (it has {listing(columns)}); add or rename them"
            )
        return [have[name if name in have else canonical(name)] for name in wanted]

    def _text_column(self, samples: Samples, positions: list[int]) -> int:
        columns = samples.column_names()
        if len(positions) == 1:
            return positions[0]
        texts = [n for n in positions if any(isinstance(c, str) for c in samples.column(n))]
        if len(found := [n for n in texts if canonical(columns[n]) == "text"] or texts) != 1:
            raise BoundaryLensError(
                f"{self._name} reads one text for each sample, and the data has the columns "
                f"{listing(columns)}; name the one with the texts 'text', or drop the others"
            )
        return found[0]

    def _cell_readers(
        self, estimator: Any, samples: Samples, order: list[int]
    ) -> dict[int, CellReader]:
        """Only a file leaves room for a reading. A data frame keeps its values."""
        if not (samples.spellings or samples.kind == "records"):
            return {}
        readers, columns = {}, samples.column_names()
        for own, expected in enumerate(expected_values(estimator, len(order))):
            if spelling := samples.spellings.get(column := columns[order[own]]):
                # A name that kept the space after its separator shows that the cells did too.
                spaced = bool(self.names and self.names[own] == spelling.heading != column)
                read = cell_reader(self._name, column, spelling, expected, keeps_spaces=spaced)
            else:
                read = none_for_gaps(expected)
            if read:
                readers[own] = read
        return readers

    def _types(self, estimator: Any, samples: Samples, order: list[int]) -> list[Any]:
        given = samples.dtypes or (None,) * len(samples.column_names())
        dtypes = [given[position] for position in order]
        for own, read in self._readers.items():
            dtypes[own] = read.dtype
        for own, typed in native_categories(estimator).items():
            # A file does not say which columns are categories, so the estimator is asked.
            if own < len(order) and getattr(dtypes[own], "name", "") != "category":
                if typed and not knows_category_names(estimator):
                    raise BoundaryLensError(
                        f"{self._name} knows the categories of "
                        f"{samples.column_names()[order[own]]!r} only by their codes; pass a data "
                        "frame in which that column has the category type that it had in training"
                    )
                is_text = samples.kind == "text"
                cells = samples.take(range(len(samples))) if is_text else samples.column(order[own])
                found = category_type(self._readers.get(own, np.asarray)(cells))
                dtypes[own] = found if typed else found.categories.dtype
        return dtypes

    def __call__(self, rows: Array) -> Any:
        if self.order is not None and self.order != list(range(self._width)):
            rows = rows[:, self.order]
        if self._sparse:
            return sparse.csr_matrix(rows)
        own = {position: read(rows[:, position]) for position, read in self._readers.items()}
        if self._gives_texts:
            return own.get(0, rows[:, 0]).tolist()
        if self.names is not None:
            return as_frame(rows, self.names, self._dtypes, replaced=own)
        rows = rows.astype(object) if own else rows
        for position, cells in own.items():
            rows[:, position] = cells
        return rows
