"""What a few samples show of a model: its kind of output, and whether its answers are steady."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from boundarylens.classifier.outputs import COARSE_ROUNDING, same_gaps
from boundarylens.data.arrays import Array
from boundarylens.data.frames import Withheld
from boundarylens.data.samples import Samples, stratified_order
from boundarylens.errors import BoundaryLensError, NotFinite

FEW, MANY = 8, 256
Ask = Callable[[Array], Array]


def spread(samples: Samples, count: int = FEW) -> Array:
    """Evenly spaced positions, which repeat where there are fewer samples."""
    return np.linspace(0, len(samples) - 1, count).astype(np.int64)


def of_every_class(samples: Samples) -> Array:
    """More positions, for what a few leave open, but no more inputs than are quick to ask about."""
    count = int(np.clip((1 << 22) // math.prod(samples.shape), 4 * FEW, MANY))
    return np.sort(stratified_order(samples.labels, 0, balanced=True)[:count])


@contextmanager
def naming_the_sample(ask: Ask, samples: Samples, rows: Array) -> Iterator[None]:
    """If the model overflows on some of the rows, halving them finds the first."""
    try:
        yield
    except NotFinite as error:
        while len(rows) > 1:
            first, rows = np.array_split(rows, 2)
            try:
                ask(samples.take(first))
            except NotFinite:
                rows = first
        problem, _, remedy = str(error).partition("; ")
        raise NotFinite(f"{problem}, first for {samples.ids.place(rows[0])}; {remedy}") from None


@contextmanager
def blaming_gaps(name: str, samples: Samples) -> Iterator[int | None]:
    """Gives the first row with a missing value, and names it if the model fails on gaps."""
    gaps = samples.inputs != samples.inputs if samples.quantities is not None else False
    if not np.any(gaps):
        yield None
        return
    row, column = np.argwhere(gaps)[0].tolist()
    try:
        yield row
    except BoundaryLensError as error:
        if "nan" not in str(error).lower():
            raise
        raise BoundaryLensError(
            f"{name} does not accept missing values (NaN), and the data has some, first at "
            f"{samples.ids.place(row)}, column {samples.column_names()[column]!r}; fill them in as "
            "you did for training, or drop those rows"
        ) from error


@contextmanager
def blaming_metadata(samples: Samples) -> Iterator[None]:
    """A model that does not name its columns may fail for lack of those that became metadata."""
    try:
        yield
    except BoundaryLensError as error:
        aside = (name for name, each in samples.set_aside.items() if isinstance(each, Withheld))
        lacking = [f"+{name}" for name in aside if name not in (samples.columns or ())]
        if not lacking or error.__cause__ is None:
            raise
        raise BoundaryLensError(
            f"{error}. It does not get the metadata's columns; write + before those that it takes "
            f"as inputs too, as in --metadata {' '.join(lacking)}"
        ) from error


def steadiness(
    name: str, ask: Ask, batch: Array, scores: Array, output: str | None, *, coarse: bool
) -> tuple[bool, bool]:
    """Whether the answers are random, and whether a sample's depends on the rest of its batch.

    `scores` are those of `batch` as a whole. Each text is tried, since only padded ones change.
    """

    def same(found: Array, expected: Array) -> bool:
        if found.ndim == 1:
            return np.array_equal(found, expected)
        return same_gaps(found, expected, output, COARSE_ROUNDING if coarse else 1e-4)

    step = max(1 if batch.dtype == object else 2, len(batch) // (2 * FEW))
    rows, alone = np.arange(0, len(batch), step), None
    with suppress(BoundaryLensError):
        alone = np.concatenate([ask(batch[[row]]) for row in rows])
    if same(ask(batch[1:]), scores[1:]) if alone is None else same(alone, scores[rows]):
        return False, False
    if not same(ask(batch), scores):
        return True, False
    if alone is None:
        raise BoundaryLensError(
            f"the answer of {name} for a sample depends on the other samples of its batch, and it "
            "fails on one alone; normalise with fixed statistics, not with those of the batch"
        )
    return False, True
