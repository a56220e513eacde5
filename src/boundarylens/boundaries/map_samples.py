"""The samples that a map draws: with or without labels, and no more than it can show."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.classifier import Classifier
from boundarylens.data.classes import canonical
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples, stratified_order


def samples_for(model: Classifier, source: Any) -> tuple[Samples, bool]:
    """The samples, and whether they came with labels. Of two splits, the held-out one."""
    if isinstance(source, pd.DataFrame):
        named = {canonical(str(name)) for name in model.fitted_columns or ()}
        is_bare = {canonical(str(name)) for name in source.columns} <= named
    elif isinstance(source, list):
        is_bare = bool(source) and isinstance(source[0], str)
    else:
        is_bare = sparse.issparse(source) or hasattr(source, "__array__")
        is_bare = is_bare and type(source).__name__ != "DataFrame"
    if not is_bare:
        return model.complete(load_data(source).held_out), True
    count = len(source) if isinstance(source, list) else source.shape[0]
    return Samples(source, np.zeros(count, int)), False


def thinned(labels: np.ndarray, most: int, seed: int = 0) -> tuple[np.ndarray, tuple[str, ...]]:
    """The positions of at most `most` samples, and a sentence if that is not all of them."""
    if len(labels) <= most:
        return np.arange(len(labels)), ()
    note = f"The map uses {most:,} of the {len(labels):,} samples, drawn at random from each class."
    return np.sort(stratified_order(labels, seed)[:most]), (note,)
