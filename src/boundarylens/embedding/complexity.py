"""Six numbers for what the paper judges by eye in a pair map."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.embedding.pair_map import SUPPORT_NEIGHBOR, cells
from boundarylens.errors import BoundaryLensError
from boundarylens.results.display import Displayed
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.wording import rounded
from boundarylens.threads import thread_count

_ANGLES = 36
_OFFSETS = 1024


@dataclass(frozen=True)
class Complexity(Displayed):
    """How tangled two classes are in a pair map, as `complexity` returns it.

    The numbers describe one map, so they have no interval. Only cells near samples count.

    Attributes:
        overlap: The share of samples with most of their 10 nearest neighbours in the other class.
        ambiguity: The share of cells whose probability is between 0.1 and 0.9.
        nonlinearity: The share of cells that the best straight line puts on the wrong side.
        cluster_size: The root mean square distance of each class's samples from its centre.
        separation: The distance between the two centres, in pooled standard deviations.
        fidelity: The share of samples for which the map and the model prefer the same class.
        one_color_fidelity: The fidelity that a map of one colour would have.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> print(bl.complexity(bl.pair_map(embedding, 0, 1, resolution=20)))
        overlap 0.0%, ambiguity ...
    """

    overlap: float
    ambiguity: float
    nonlinearity: float
    cluster_size: tuple[float, float]
    separation: float
    fidelity: float
    one_color_fidelity: float | None = None

    def __str__(self) -> str:
        blank = self.one_color_fidelity
        return (
            f"overlap {self.overlap:.1%}, ambiguity {self.ambiguity:.1%}, "
            f"nonlinearity {self.nonlinearity:.1%}, "
            f"cluster sizes {rounded(self.cluster_size[0])} and {rounded(self.cluster_size[1])}, "
            f"separation {rounded(self.separation)}, fidelity {self.fidelity:.1%}"
        ) + ("" if blank is None else f" (one colour {blank:.1%})")


@checked
def complexity(pair: BoundaryMap) -> Complexity:
    """Measure how tangled the two classes of a pair map are.

    Args:
        pair: A map from `pair_map` or `exact_view`.

    Returns:
        A `Complexity`, whose docstring defines its six numbers.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> bl.complexity(bl.pair_map(embedding, 0, 1, resolution=20)).overlap
        0.0
    """
    if pair.classes is None or pair.confidence is None or pair.fidelity is None:
        raise BoundaryLensError(f"complexity takes a pair map, not a {pair.kind} map; use pair_map")
    second = np.asarray(pair.point_labels) == pair.classes[1]
    supported = np.asarray(pair.supported).ravel()
    centres = cells((pair.x, pair.y))[supported]
    first_size, second_size = (
        float(np.sqrt(pair.points[side].var(axis=0).sum())) for side in (~second, second)
    )
    return Complexity(
        overlap=overlap(pair.points, second),
        ambiguity=float(np.mean(np.abs(pair.confidence.ravel()[supported] - 0.5) < 0.4)),
        nonlinearity=straight_line_error(
            centres, pair.labels.ravel()[supported] == pair.classes[1]
        ),
        cluster_size=(first_size, second_size),
        separation=separation(pair.points, second),
        fidelity=pair.fidelity,
        one_color_fidelity=pair.one_color_fidelity,
    )


def overlap(points: Array, second: Array) -> float:
    """The share of samples with at least 6 of their 10 nearest others in the other class."""
    count = min(SUPPORT_NEIGHBOR, len(points) - 1)
    nearest = cKDTree(points).query(points, count + 1, workers=thread_count(len(points)))[1]
    # Among identical points, a sample need not come first in its own list, or be in it at all.
    is_self = nearest == np.arange(len(points))[:, None]
    is_self[~is_self.any(axis=1), -1] = True
    strangers = ((second[nearest] != second[:, None]) & ~is_self).sum(axis=1)
    return float(np.mean(strangers > count / 2))


def separation(points: Array, second: Array) -> float:
    """The distance between the centres, in pooled standard deviations along their line.

    >>> round(separation(np.array([[-1.0, 0], [1, 0], [9, 0], [11, 0]]), np.arange(4) > 1), 2)
    7.07
    """
    between = points[second].mean(axis=0) - points[~second].mean(axis=0)
    distance = float(np.linalg.norm(between))
    if distance == 0:
        return 0.0
    along = points @ between / distance
    squares = sum(along[side].var() * side.sum() for side in (second, ~second))
    # Classes that have collapsed to points get a large number that JSON can still hold.
    return distance / max(float(np.sqrt(squares / max(len(points) - 2, 1))), 1e-9 * distance)


def straight_line_error(places: Array, second: Array) -> float:
    """The least share of places that a straight line puts on the wrong side."""
    scaled = (places - places.mean(axis=0)) / np.maximum(places.std(axis=0), 1e-300)
    sign = np.where(second, 1.0, -1.0)

    def errors(angle: float) -> float:
        along = scaled @ [np.cos(angle), np.sin(angle)]
        bins = ((along - along.min()) * (_OFFSETS / max(np.ptp(along), 1e-300))).astype(np.intp)
        wrong = np.sum(~second) + np.append(0, np.cumsum(np.bincount(bins, sign)))
        return float(min(wrong.min(), len(sign) - wrong.max()))

    centre, reach = np.pi / 2, np.pi / 2
    for steps in (_ANGLES, 10, 10):  # a sweep of all directions, then two closer looks
        angles = np.linspace(centre - reach, centre + reach, steps + 1)
        found = [errors(angle) for angle in angles]
        centre, reach = angles[np.argmin(found)], 2 * reach / steps
    return min(found) / len(sign)
