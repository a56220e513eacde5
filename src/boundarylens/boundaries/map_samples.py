"""The samples that a map draws: no more than it can show."""

import numpy as np

from boundarylens.data.samples import stratified_order


def thinned(labels: np.ndarray, most: int, seed: int = 0) -> tuple[np.ndarray, tuple[str, ...]]:
    """The positions of at most `most` samples, and a sentence if that is not all of them."""
    if len(labels) <= most:
        return np.arange(len(labels)), ()
    note = f"The map uses {most:,} of the {len(labels):,} samples, drawn at random from each class."
    return np.sort(stratified_order(labels, seed)[:most]), (note,)
