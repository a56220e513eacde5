"""What can be said of a sample, as conditions that it meets or not, such as "age over 52"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import linalg

from boundarylens.data.arrays import Array
from boundarylens.results.wording import cell_text, class_words

Kind = Literal["column", "word", "property", "class", "margin"]

_CUTS = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_MOST_CATEGORIES = 100
_FARTHEST = 5  # standard deviations


@dataclass(frozen=True, eq=False)
class Trait:
    """`met` has a row for each condition, and a column for each sample of both sets together.

    The conditions are chosen without regard to which set a sample is in, so that a test of them is
    fair. `values` are the numbers behind them, if any, and `column` is the position in a table.
    """

    kind: Kind
    name: str
    conditions: Sequence[str]
    met: Array
    values: Array | None = None
    column: int | None = None


def quantity(kind: Kind, name: str, values: Array, column: int | None = None) -> Trait:
    """
    >>> quantity("column", "age", np.array([20, 20, 30, 30, np.nan])).conditions
    ['at most 20', 'missing']
    """
    is_missing, tests = np.isnan(values), {}
    known = np.sort(values[~is_missing])
    cuts = known[(_CUTS * len(known)).astype(int)] if len(known) else known
    for share, cut in zip(_CUTS, cuts):
        if cut < known[-1] and share <= 0.5:
            tests[cut] = f"at most {cell_text(cut)}", values <= cut
        elif cut < known[-1]:
            tests.setdefault(cut, (f"over {cell_text(cut)}", values > cut))
    if len(known) and known[0] < cuts[-1] == known[-1]:  # many share the largest value
        below = known[np.searchsorted(known, known[-1]) - 1]
        tests.setdefault(below, (f"over {cell_text(below)}", values > below))
    found = list(tests.values())
    for low, high in zip(cuts[:2], cuts[::-1]):
        if known[0] < low < high < known[-1]:
            words = f"outside {cell_text(low)} to {cell_text(high)}"
            found.append((words, (values < low) | (values > high)))
    found += [("missing", is_missing)] * bool(is_missing.any())
    met = np.array([each for _, each in found], bool).reshape(len(found), len(values))
    return Trait(kind, name, [words for words, _ in found], met, values, column)


def category(name: str, cells: Array, column: int) -> Trait:
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    counts = np.bincount(codes)
    common = np.argsort(-counts, kind="stable")[: min(_MOST_CATEGORIES, np.sum(counts > 1))]
    words = [f"is {cell_text(values[code])}".replace("is missing", "missing") for code in common]
    met = np.vstack([codes == common[:, None], ~np.isin(codes, common)])
    return Trait("column", name, [*words, "has a rare value"], met, column=column)


def distance_from_usual(columns: Array) -> Trait:
    """Mahalanobis's distance, which grows with noise in many columns or a broken relation."""
    centred = columns - np.nanmedian(columns, axis=0)
    spread = np.nanstd(centred, axis=0)
    standard = np.nan_to_num(centred / np.where(spread > 0, spread, 1)).clip(-_FARTHEST, _FARTHEST)
    standard -= standard.mean(axis=0)
    covariance = standard.T @ standard / len(standard) + 0.02 * np.eye(standard.shape[1])
    whitened = standard @ linalg.inv(linalg.cholesky(covariance))
    return quantity("property", "distance from the usual row", np.linalg.norm(whitened, axis=1))


def of_classes(classes: Array, class_names: Sequence[str], verb: str) -> Iterator[Trait]:
    for index in np.unique(classes):
        yield Trait("class", class_names[index], [verb], (classes == index)[None])


def of_margins(logits: Array, class_names: Sequence[str]) -> Iterator[Trait]:
    """How far from the boundaries the samples lie."""
    if logits.shape[1] == 2:
        name = f"logit lead of {class_words(class_names)[1]}"
        yield quantity("margin", name, logits[:, 1] - logits[:, 0])
    lead = np.ptp(np.partition(logits, -2, axis=1)[:, -2:], axis=1)
    yield quantity("margin", "logit lead of the predicted class", lead)
