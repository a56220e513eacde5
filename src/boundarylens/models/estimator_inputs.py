"""Rows in the form in which an estimator was fitted: its columns, their order and their types."""

from typing import Any

from scipy import sparse

from boundarylens.data.arrays import Array
from boundarylens.data.classes import canonical
from boundarylens.data.frames import as_frame, category_type
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.models.estimator_structure import (
    fitted_columns,
    knows_category_names,
    native_categories,
)


class EstimatorInputs:
    """`order` says which of the data's columns is each of the estimator's; None is all of them."""

    def __init__(self, estimator: Any, name: str, samples: Samples | None = None) -> None:
        self._name = name
        self.names: list[Any] | None = fitted_columns(estimator)
        self.order: list[int] | None = None
        self._dtypes: list[Any] | None = None
        self._sparse = samples is not None and samples.is_sparse
        if samples is None or samples.columns is None:
            return
        self._width = len(samples.columns)
        if self.names is not None:
            self.order = self._positions(self.names, samples.columns)
        else:
            self.order = [n for n, c in enumerate(samples.columns) if c not in samples.set_aside]
        if samples.quantities is None:
            return
        dtypes = samples.dtypes or (None,) * len(samples.columns)
        self._dtypes = [dtypes[position] for position in self.order]
        for own, typed in native_categories(estimator).items():
            # A file does not say which columns are categories, so the estimator is asked.
            if own < len(self.order) and getattr(self._dtypes[own], "name", "") != "category":
                if typed and not knows_category_names(estimator):
                    raise BoundaryLensError(
                        f"{name} knows the categories of {samples.columns[self.order[own]]!r} "
                        "only by their codes; pass a data frame in which that column has the "
                        "category type that it had in training"
                    )
                found = category_type(samples.column(self.order[own]))
                self._dtypes[own] = found if typed else found.categories.dtype
        has_categories = any(getattr(each, "name", "") == "category" for each in self._dtypes)
        if self.names is None and has_categories and native_categories(estimator):
            self.names = list(range(len(self.order)))  # its frame's columns were numbered

    def _positions(self, wanted: list[str], columns: tuple[str, ...]) -> list[int]:
        have = {canonical(name): position for position, name in enumerate(columns)}
        have |= {name: position for position, name in enumerate(columns)}
        if missing := [name for name in wanted if not {name, canonical(name)} & have.keys()]:
            raise BoundaryLensError(
                f"{self._name} was fitted with the columns {listing(missing)}, which the data "
                f"lacks (it has {listing(columns)}); add or rename them"
            )
        return [have[name if name in have else canonical(name)] for name in wanted]

    def __call__(self, rows: Array) -> Any:
        if self.order is not None and self.order != list(range(self._width)):
            rows = rows[:, self.order]
        if self._sparse:
            return sparse.csr_matrix(rows)
        if self.names is None:
            return rows
        return as_frame(rows, self.names, self._dtypes or [None] * rows.shape[1])
