"""The samples that a map draws: with or without labels, and no more than it can show."""

from typing import Any

import numpy as np

from boundarylens.data.labels import Names
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples, stratified_order
from boundarylens.data.unlabelled import unlabelled


def samples_for(named: Names | None, source: Any) -> tuple[Samples, bool]:
    """The samples, and whether they came with labels. Of two splits, the held-out one.

    `named` are the columns that the model takes by name.
    """
    bare = unlabelled(source, inputs=named or ())
    return (bare or load_data(source).held_out).with_columns(named or ()), bare is None


def thinned(labels: np.ndarray, most: int, seed: int = 0) -> tuple[np.ndarray, tuple[str, ...]]:
    """The positions of at most `most` samples, and a sentence if that is not all of them."""
    if len(labels) <= most:
        return np.arange(len(labels)), ()
    note = f"The map uses {most:,} of the {len(labels):,} samples, drawn at random from each class."
    return np.sort(stratified_order(labels, seed)[:most]), (note,)
