"""Finding a run's samples in the data that a user passes beside it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples, stratified_order
from boundarylens.runs.run import Run


@dataclass(frozen=True, eq=False)
class Located:
    """The `positions` of the samples asked for, or -1, and of all that were `recorded`."""

    positions: Array
    recorded: Array


def recipe_subset(run: Run) -> tuple[int, int] | None:
    """The size and the seed of the subset on which our trainer trained, if it drew one."""
    recipe = run.notes.get("recipe")
    if isinstance(recipe, dict) and "sample_seed" in recipe and recipe.get("subset"):
        return recipe["subset"], recipe["sample_seed"]
    return None


def locate(run: Run, split: str, indices: Array, rows: Array, samples: Samples) -> Located | None:
    """`indices` are positions in what the recorder was given, and `rows` those in its source.

    `samples` may be what it was given, the set that this was drawn from, or `run.data`. The
    run's fingerprint tells which, and None means that they are other samples.
    """
    followed, everything = run.indices(split), np.arange(len(samples))
    guesses = [Located(_positions(indices, everything), everything)]
    if split == "train" and (subset := recipe_subset(run)):
        drawn = stratified_order(samples.labels, subset[1], balanced=True)[: subset[0]]
        guesses.append(Located(np.append(drawn, -1)[np.minimum(indices, len(drawn))], drawn))
    for positions in (
        _positions(rows, samples.ids.row),
        _positions(indices, followed[: len(samples)]),
    ):
        guesses.append(Located(positions, positions[positions >= 0]))
    fingerprint = run.manifest["fingerprint"].split("-")[run.splits.index(split)]
    for guess in guesses:
        chosen = guess.positions[_positions(followed, indices)]
        if chosen.min() >= 0 and samples.subset(chosen).fingerprint() == fingerprint:
            return guess
    return None


def _positions(wanted: Array, among: Array) -> Array:
    """
    >>> _positions(np.array([7, 3, 5]), np.array([5, 7])).tolist()
    [1, -1, 0]
    """
    return pd.Index(among).get_indexer(pd.Index(wanted))
