"""A table's cells as one array, and as a data frame again for a model that wants one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.data.arrays import Array, LazyInputs, check_finite

_EXACT_IN_A_FLOAT = 2**53


class SparseRows(LazyInputs):
    """A sparse matrix, of which only the rows in use are ever dense."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = sparse.csr_array(matrix)
        self.shape, self.dtype = self._matrix.shape, self._matrix.dtype

    def __getitem__(self, indices: Array) -> Array:
        return self._matrix[indices].toarray()


class Withheld(NamedTuple):
    """A column that was taken out of a table's inputs, with a cell for each row of the source."""

    cells: Array
    dtype: Any
    is_quantity: bool

    @classmethod
    def of(cls, column: Any) -> "Withheld":
        if isinstance(column, cls):
            return column
        cells, quantities = cells_of(frame := pd.DataFrame({0: column}))
        return cls(cells[:, 0], frame.dtypes[0], quantities[0])


def _values(column: pd.Series) -> Array:
    """Numbers where the column holds nothing else, and otherwise objects. A gap is NaN."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    cells = column.astype(object).to_numpy(copy=True)
    cells[pd.isna(cells)] = np.nan
    are_numbers = all(issubclass(kind, Real | np.bool_) for kind in set(map(type, cells)))
    return cells.astype(np.float64) if are_numbers else cells


def cells_of(frame: pd.DataFrame) -> tuple[Array, Array]:
    """The frame as one array, and which of its columns hold quantities rather than categories.

    >>> cells, quantities = cells_of(pd.DataFrame({"age": [30, None], "town": ["Ulm", None]}))
    >>> cells.tolist(), quantities.tolist()
    ([[30.0, 'Ulm'], [nan, nan]], [True, False])
    """
    columns = [_values(column) for _, column in frame.items()]
    quantities = [
        values.dtype.kind in "iuf" and dtype.name not in ("category", "boolean")
        for values, dtype in zip(columns, frame.dtypes)
    ]
    for values in columns:
        check_finite(values, "the inputs", gaps=True)
    return np.column_stack(columns), np.array(quantities)


def needs_frame(rows: Array, dtypes: Sequence[Any] | None) -> bool:
    """Whether these are rows of a table with text or categories, which an array would blur."""
    has_categories = any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes or ())
    return rows.ndim == 2 and (rows.dtype == object or has_categories)


def as_frame(
    rows: Array,
    names: Sequence[Any],
    dtypes: Sequence[Any] | None,
    replaced: Mapping[int, Array] | None = None,
) -> pd.DataFrame:
    """The rows with each column in its own type again, as far as its values still fit that.

    `replaced` gives other cells for the columns at some positions.
    """
    dtypes, replaced = dtypes or [None] * rows.shape[1], replaced or {}
    is_plain = rows.dtype.kind == "f" and all(each is None or each == rows.dtype for each in dtypes)
    if is_plain and not replaced:
        return pd.DataFrame(rows, columns=names)
    columns = {n: _typed(replaced.get(n, rows[:, n]), dtype) for n, dtype in enumerate(dtypes)}
    frame = pd.DataFrame(columns, copy=False)
    frame.columns = pd.Index(list(names))
    return frame


def _typed(cells: Array, dtype: Any) -> Any:
    """An array where that says enough, since a Series takes longer to make than a small batch."""
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        return pd.Series(cells, dtype=object, copy=True)
    if isinstance(dtype, pd.CategoricalDtype):
        return _categories(cells, dtype)
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf" and cells.dtype.kind in "fO":
        with suppress(ValueError, TypeError), np.errstate(invalid="ignore"):
            return _numbers(cells, dtype)
    column = pd.Series(cells, copy=True).infer_objects()
    if dtype is None:
        return column
    if dtype.kind in "biu" and column.dtype != dtype:
        known = column.dropna().to_numpy(np.float64)
        plain = getattr(dtype, "numpy_dtype", dtype)
        if (known.astype(plain) != known).any() or (plain is dtype and len(known) < len(column)):
            return column
    return column.astype(dtype)


def _numbers(cells: Array, dtype: np.dtype[Any]) -> Array:
    """Whole numbers stay floats if a blend has put fractions or gaps among them."""
    values = cells.astype(np.float64)
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    if np.abs(values).max(initial=0) >= _EXACT_IN_A_FLOAT:
        raise ValueError
    return whole if ((whole := values.astype(dtype)) == values).all() else values


def _categories(cells: Array, dtype: pd.CategoricalDtype) -> Any:
    places, distinct = pd.factorize(cells)
    known = {category: code for code, category in enumerate(dtype.categories.tolist())}
    codes = np.array(
        [*(known.get(cell, -1) for cell in distinct.tolist()), -1]
    )  # the last for gaps
    if (unseen := codes[:-1] < 0).any():
        return _typed(cells, shared_type(dtype, category_type(distinct[unseen])))
    return pd.Categorical.from_codes(codes[places], dtype=dtype, validate=False)


def category_type(cells: Array) -> pd.CategoricalDtype:
    """The type that pandas would give these cells, with whole numbers as integers."""
    values = pd.Series(cells).dropna().infer_objects()
    is_whole = values.dtype.kind == "f" and (values == values.round()).all()
    return (values.astype(np.int64) if is_whole else values).astype("category").dtype


def shared_type(train: Any, test: Any) -> Any:
    """One column's type for both splits: a category that only the test split has comes last."""
    if not isinstance(train, pd.CategoricalDtype):
        return train
    if not isinstance(test, pd.CategoricalDtype):
        return None
    return pd.CategoricalDtype(train.categories.union(test.categories, sort=False), train.ordered)
