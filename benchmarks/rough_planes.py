"""Planes of ResNet-18 at 224 pixels that stop early, against the dense grid of 100 x 100.

The rule for choosing the points was settled on four other triplets.
"""

from typing import Any
from unittest import mock

import numpy as np
from scipy.interpolate import RectBivariateSpline
from scipy.spatial import cKDTree

import boundarylens as bl
from benchmarks.timing import cifar10, timed
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array

_SIDE, _TRIPLETS, _LATTICE = 100, 5, 21
_QUERIES = (49, 100, 150, 300, 500)


def dense_answers(model: Any, plane: bl.Plane) -> tuple[Array, Array]:
    """Each point's weights for the anchors, and its scores, row by row."""
    asked, usual = [], Classifier.blend_scores

    def noted(*request: Any) -> Array:
        asked.append((request[-1], scores := usual(*request)))
        return scores

    with mock.patch.object(Classifier, "blend_scores", noted):
        bl.plane_map(model, plane, resolution=_SIDE, exact=True)
    weights, scores = map(np.concatenate, zip(*asked))
    return weights, scores


def by_splines(scores: Array) -> Array:
    line, grid = np.linspace(0, _SIDE - 1, _LATTICE).round().astype(int), range(_SIDE)
    layers = scores.reshape(_SIDE, _SIDE, -1)[np.ix_(line, line)].transpose(2, 0, 1)
    return np.argmax([RectBivariateSpline(line, line, each)(grid, grid) for each in layers], axis=0)


def stopped(model: Any, plane: bl.Plane, weights: Array, scores: Array) -> list[bl.BoundaryMap]:
    """The model itself answers the longest run. The shorter ones get its recorded answers."""
    places = cKDTree(weights)
    with mock.patch.object(Classifier, "blend_scores", lambda *r: scores[places.query(r[-1])[1]]):
        maps = [bl.plane_map(model, plane, resolution=_SIDE, max_queries=n) for n in _QUERIES[:-1]]
    seconds, last = timed(lambda: bl.plane_map(model, plane, resolution=_SIDE, max_queries=500))
    print(f"  {last.queries} queries took {seconds:.1f} s", flush=True)
    return [*maps, last]


def main() -> None:
    model, rows, lattices = bl.load_model("timm:resnet18.a1_in1k", device="cpu"), [], []
    for drawn in bl.sample_planes(cifar10().test, _TRIPLETS, kind="distinct"):
        plane = bl.Plane(*drawn.anchors)  # without the labels, which are not ImageNet's
        weights, scores = dense_answers(model, plane)
        truth = scores.argmax(axis=1).reshape(_SIDE, _SIDE)
        maps = stopped(model, plane, weights, scores)
        rows.append([(np.mean(each.labels == truth), each.agreement) for each in maps])
        lattices.append(np.mean(by_splines(scores) == truth))
        right, estimate = rows[-1][-1]
        print(
            f"  {len(np.unique(truth))} classes: {right:.1%}, estimated {estimate:.1%}", flush=True
        )
    for count, own in zip(_QUERIES, np.swapaxes(rows, 0, 1)):
        (right, estimate), worst = own.mean(axis=0), 100 * np.abs(np.diff(own)).max()
        print(f"{count} queries: {right:.1%}, estimated {estimate:.1%}, off by up to {worst:.1f}")
    print(f"splines through a lattice of {_LATTICE**2}: {np.mean(lattices):.1%}")
