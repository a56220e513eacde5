"""A good first answer to a puzzle, which lets the exact search discard most leaves."""

import numpy as np

from boundarylens.boundaries.flips.puzzle import Puzzle
from boundarylens.data.arrays import Array

_MOST_MOVES = 100


def greedy(puzzle: Puzzle) -> Array | None:
    """Move the lever that gains most for its cost until that is enough, and then take back what is
    not needed. Returns the cheapest point that it saw, if any."""
    if not (axes := puzzle.axes):
        return None
    cells, sizes = np.array([axis.own for axis in axes]), [len(axis.costs) for axis in axes]
    costs, axis_of = np.concatenate([a.costs for a in axes]), np.arange(len(axes)).repeat(sizes)
    starts = np.cumsum([0, *sizes[:-1]])
    refused = np.array([axis.refuses(axis.own) for axis in axes])
    refusals, best, least = refused.sum(axis=0), None, puzzle.budget
    for _ in range(_MOST_MOVES):
        near = np.flatnonzero(refusals <= 1)
        one_away = [near[each] for each in refused[:, near] == refusals[near]]
        spare = [
            np.concatenate([axis.totals(at, gains[at]) for axis, at in zip(axes, one_away)]) - need
            for gains, need in zip(puzzle.gains, puzzle.need)
        ]
        spent = costs[starts + cells]
        after = np.maximum(spent.sum() + costs - spent[axis_of], 0)
        lack = np.where(after < puzzle.budget, -np.minimum(spare, 0).sum(axis=0), np.inf)
        move = np.lexsort((-np.min(spare, axis=0), after, lack > 0))[0]
        if lack[move] == 0 and after[move] < least:
            best, least = cells.copy(), after[move]
            best[axis_of[move]] = move - starts[axis_of[move]]
        if (left := lack[starts[0] + cells[0]]) > 0:
            farther = np.maximum(np.sqrt(after) - np.sqrt(spent.sum()), 0)
            worth = (left - lack) / (farther + 0.02 * np.sqrt(min(puzzle.budget, costs.max())))
            if not worth[move := worth.argmax()] > 1e-9:
                break
        elif after[move] >= spent.sum() * (1 - 1e-9):
            break
        n = axis_of[move]
        cells[n] = move - starts[n]
        refusals -= refused[n]
        refused[n] = axes[n].refuses(cells[n])
        refusals += refused[n]
    return None if best is None else puzzle.point(best)
