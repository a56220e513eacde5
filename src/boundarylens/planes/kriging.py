"""Interpolating from scattered points, with an estimate of the error (kriging).

The kernel is the cube of the distance, with a quadratic trend. It describes a function whose slope
wanders like a random walk, which is how the logits of a ReLU network behave on a plane. Every
array's first axis counts independent problems.
"""

import numpy as np

from boundarylens.data.arrays import Array

_TERMS = 6
_NUGGET = 1e-9
_STRETCH, _MOST_SLOPE_RATIO = 0.7, 20


class Kriging:
    """From values at `known` places to `wanted` ones, both shaped (problems, places, 2).

    The places should lie around the origin, at distances of the order of one.

    >>> known = np.random.default_rng(0).normal(size=(1, 9, 2))
    >>> kriging = Kriging(known, np.array([[[2.0, 3.0]]]))
    >>> (kriging.weights @ known.prod(axis=2, keepdims=True)).round(6).item()
    6.0
    """

    def __init__(self, known: Array, wanted: Array) -> None:
        count = known.shape[1]
        system = np.zeros((len(known), count + _TERMS, count + _TERMS))
        system[:, :count] = _basis(known, known) + _NUGGET * np.eye(count, count + _TERMS)
        system[:, count:, :count] = system[:, :count, count:].swapaxes(1, 2)
        inverse, basis = np.linalg.inv(system), _basis(wanted, known)
        weights = basis @ inverse
        self.weights, self._precision = weights[..., :count], inverse[:, :count, :count]
        # For a function of roughness 1.
        self.variance = np.maximum(-np.einsum("pwk,pwk->pw", weights, basis), 0)
        self._nearness = _nearness((known**2).sum(axis=2))

    def roughness_of_gaps(self, values: Array) -> Array:
        """For each pair of channels, the factor on `variance` for their difference.

        It is measured by predicting each known value from the others, near the origin above all.
        """
        scales = self._nearness / np.einsum("pkk->pk", self._precision)
        misses = self._precision @ values * np.sqrt(scales)[..., None]
        return ((misses[..., None] - misses[..., None, :]) ** 2).sum(axis=1)


def stretch_across_ridges(known: Array, values: Array) -> Array:
    """A 2 x 2 matrix that lengthens the direction in which the channels change fastest.

    A network's logits form long ridges, and a point says more about places along its own ridge.
    """
    squares = (known**2).sum(axis=2)
    nearness = _nearness(squares / np.sort(squares)[:, _TERMS - 1, None])[..., None]
    centred = known - (nearness * known).sum(axis=1, keepdims=True)
    weighted = (nearness * centred).swapaxes(1, 2)
    slopes = np.linalg.solve(weighted @ centred, weighted) @ values
    slopes -= slopes.mean(axis=2, keepdims=True)
    energies, directions = np.linalg.eigh(slopes @ slopes.swapaxes(1, 2))
    least, most = np.sqrt(np.maximum(energies, np.finfo(float).tiny)).T
    factor = np.minimum(most / least, _MOST_SLOPE_RATIO) ** (_STRETCH / 2)
    return directions * np.c_[1 / factor, factor][:, None]


def _nearness(squares: Array) -> Array:
    weights = (1 + squares) ** -2
    return weights / weights.sum(axis=1, keepdims=True)


def _basis(places: Array, known: Array) -> Array:
    x, y = places[..., :1], places[..., 1:]
    squares = (x - known[:, None, :, 0]) ** 2 + (y - known[:, None, :, 1]) ** 2
    return np.concatenate([squares * np.sqrt(squares), x**0, x, y, x * x, x * y, y * y], axis=2)
