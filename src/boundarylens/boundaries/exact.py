"""The nearest boundary in closed form: for linear models, and for a single decision tree."""

from typing import Any

import numpy as np
from scipy import optimize

from boundarylens.boundaries.space import Space, least_move, length
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, batches
from boundarylens.data.classes import find_column
from boundarylens.data.samples import Samples

_TRIED, _WIDEST = 12, 20_000
_BEND = 1e-4  # of the change in a gap along a ray; float32 rounding is far below it


def linear_slopes(space: Space) -> Array | None:
    """Each logit's slope, (classes, width), if the gaps between logits are linear in a move.

    That is read from the model's answers, so it holds through any scaler or wrapper.
    """
    examples = space.frame.examples
    if space.own_scores.ndim == 1 or space.width > _WIDEST:
        return None
    rng, rows = np.random.default_rng(0), np.arange(_TRIED) % len(space.inputs)
    spread = space.moves_to(np.zeros(len(examples), int), examples).std(axis=0)
    spread = np.where(spread > 0, spread, spread.max() or 1)
    tries = space.clipped(rows, 2 * spread * rng.normal(size=(_TRIED, space.width)))

    def changes(rows: Array, moves: Array) -> Array:
        found = space.scores(rows, moves).astype(np.float64) - space.own_scores[rows]
        return found - found[:, :1]

    whole = changes(rows, tries)
    tolerance = _BEND * np.abs(whole).max() + 1e-6 * np.abs(space.own_scores).max()
    if not whole.any() or np.abs(2 * changes(rows, tries / 2) - whole).max() > tolerance:
        return None
    # Each column is moved in a sample that has room for it, and so is not missing it.
    room = np.where(
        space.high > -space.low,
        np.minimum(space.high, 2 * spread),
        np.maximum(space.low, -2 * spread),
    )
    hosts, columns = np.abs(room).argmax(axis=0), np.arange(space.width)
    steps, slopes = room[hosts, columns], np.zeros((space.width, whole.shape[1]))
    for part in batches(space.width, 256):
        moves = (columns == columns[part, None]) * steps[part, None]
        slopes[part] = changes(hosts[part], moves) / np.where(steps[part], steps[part], 1)[:, None]
    return slopes.T if np.abs(tries @ slopes - whole).max() <= 10 * tolerance else None


def across_a_linear_boundary(space: Space, rows: Array, slopes: Array) -> Array:
    moves = np.full((len(rows), space.width), np.nan)
    for place, row in enumerate(rows):
        scores, limits = space.own_scores[row].astype(np.float64), (space.low[row], space.high[row])
        if space.toward is not None:
            moves[place] = _into(
                slopes[space.toward] - slopes, scores - scores[space.toward], *limits
            )
            continue
        rivals = np.delete(np.arange(len(scores)), space.source[row])
        normals, rise = slopes[rivals] - slopes[space.source[row]], scores.max() - scores[rivals]
        rise += 1e-6 * (np.abs(scores).max() + 1e-3)  # a tie is not yet across
        found = least_move(normals, rise, *limits)
        found[(normals * found).sum(axis=1) < 0.999 * rise] = np.nan
        moves[place] = found[length(found).argmin()]
    return moves


def _into(normals: Array, rise: Array, low: Array, high: Array) -> Array:
    """The shortest move with `normals @ move >= rise`, through the problem's dual."""
    sizes = length(normals)
    normals, rise = normals[sizes > 0] / sizes[sizes > 0, None], rise[sizes > 0] / sizes[sizes > 0]
    scale = rise.max(initial=1e-12)
    rise, low, high = rise / scale + 1e-4, low / scale, high / scale

    def cost(weights: Array) -> tuple[float, Array]:
        move = np.clip(weights @ normals, low, high)
        short = rise - normals @ move
        return -(move @ move / 2 + weights @ short), -short

    options = {"jac": True, "bounds": [(0, 1e6)] * len(rise), "tol": 1e-13}
    return scale * np.clip(
        optimize.minimize(cost, np.zeros(len(rise)), **options).x @ normals, low, high
    )


def lone_tree(model: Classifier, samples: Samples) -> tuple[Any, Array] | None:
    """The nodes of a bare scikit-learn tree, and the column of each of its features."""
    estimator = getattr(model, "estimator", None)
    if not hasattr(estimator, "tree_") or samples.inputs.dtype == object:
        return None
    if getattr(model, "preprocesses", True):  # its thresholds are then not in the data's units
        return None
    order = np.arange(estimator.n_features_in_)  # type: ignore[union-attr]
    if samples.columns and (fitted := getattr(estimator, "feature_names_in_", None)) is not None:
        order = np.array([find_column(name, samples.columns) for name in fitted])
    return estimator.tree_, order  # type: ignore[union-attr]


def across_a_tree(space: Space, rows: Array, tree: Any, order: Array) -> Array:
    """To the nearest leaf of another class. `order` gives the column of each of its features."""
    places = {column: place for place, column in enumerate(space.frame.columns.tolist())}
    origins, moves = (
        space.inputs.reshape(len(space.inputs), -1),
        np.full((len(rows), space.width), np.nan),
    )
    unit = space.unit.tolist()
    for number, row in enumerate(rows):
        best, values = np.inf, origins[row, order].astype(np.float32)
        stack = [(0, space.low[row], space.high[row])]
        while stack:
            node, low, high = stack.pop()
            if (low > high).any() or (size := length(move := np.clip(0, low, high))) >= best:
                continue
            if tree.children_left[node] < 0:
                if space.is_across(row, tree.value[node].argmax()):
                    best, moves[number] = float(size), move
                continue
            feature, threshold = tree.feature[node], tree.threshold[node]
            sides = [(tree.children_left[node], low, high), (tree.children_right[node], low, high)]
            goes_left = (
                tree.missing_go_to_left[node]
                if np.isnan(values[feature])
                else values[feature] <= threshold
            )
            if (place := places.get(order[feature])) is None or np.isnan(values[feature]):
                stack.append(sides[not goes_left])
                continue
            # The tree compares in float32, so each side ends at the nearest such number.
            below = np.float32(threshold)
            below = below if below <= threshold else np.nextafter(below, -np.inf)
            ends = [
                (float(end) - space.origins[row, place]) / unit[place]
                for end in (below, np.nextafter(below, np.inf))
            ]
            left, right = high.copy(), low.copy()
            left[place] = min(high[place], max(ends[0], 0) if goes_left else ends[0])
            right[place] = max(low[place], ends[1] if goes_left else min(ends[1], 0))
            sides = [(sides[0][0], low, left), (sides[1][0], right, high)]
            stack += sides[::-1] if goes_left else sides  # the sample's own side comes off first
    return moves
