"""Each leaf of an ensemble as a box over the levers' probe values."""

import numpy as np

from boundarylens.boundaries.flips.ensemble import Ensemble, Unreadable
from boundarylens.boundaries.flips.levers import Levers
from boundarylens.boundaries.flips.probes import Probes
from boundarylens.data.arrays import Array

_MOST_BYTES = 1 << 30


class Leaves:
    """A leaf takes the values of a number from the position `first` to `last`. It takes a category,
    or a gap in a number, where `takes` is true; a lever's rows there begin at its `start`.

    The leaves run along the last axis, by tree.
    """

    def __init__(self, ensemble: Ensemble, levers: Levers, probes: Probes) -> None:
        nodes = ensemble.nodes
        is_listed = [
            np.isnan(values) | is_category
            for values, is_category in zip(probes.values, levers.is_category)
        ]
        self.start = np.cumsum([0, *map(np.sum, is_listed)])
        self.number = np.cumsum(~levers.is_category) - 1  # a lever's row in `first` and `last`
        width = int(np.sum(~levers.is_category))
        if len(nodes.left) * (8 * width + self.start[-1]) > _MOST_BYTES:
            raise Unreadable("they have too many leaves for a table of this width")
        # What each node asks of the samples that go to its two children.
        owner = np.where(nodes.left >= 0, probes.owner[nodes.feature], -1)
        cut, is_left_low = np.full(len(owner), -1), np.zeros(len(owner), bool)
        goes_left = np.zeros((len(owner), self.start[-1]), bool)
        for n, owned in enumerate(probes.owned):
            for place in range(0 if levers.is_category[n] else len(owned)):
                at, cut[at], is_left_low[at] = probes.splits(n, place)
            at = np.flatnonzero(owner == n)
            read = probes.features[n][is_listed[n]][:, owned.searchsorted(nodes.feature[at])]
            goes_left[at, self.start[n] : self.start[n + 1]] = nodes.goes_left(at, read).T
        listed_by = np.arange(len(levers)).repeat(np.diff(self.start))
        constant_side = nodes.goes_left(np.arange(len(owner)), probes.constants[nodes.feature])

        at, found = ensemble.roots, []
        tree: Array = np.arange(len(at))
        first: Array = np.zeros((len(at), width), np.int32)
        last, takes = first + np.iinfo(np.int32).max - 1, np.ones((len(at), len(listed_by)), bool)
        while len(at):
            is_leaf = nodes.left[at] < 0
            found.append([each[is_leaf] for each in (tree, at, first, last, takes)])
            sides = np.array([[True], [False]])
            is_open = ~is_leaf & ((owner[at] >= 0) | (constant_side[at] == sides))
            side, parent = np.nonzero(is_open)
            tree, at, first, last, takes = (each[parent] for each in (tree, at, first, last, takes))
            is_left = side == 0
            takes &= (goes_left[at] == is_left[:, None]) | (listed_by != owner[at, None])
            is_low = is_left == is_left_low[at]
            low, high = (np.flatnonzero((cut[at] >= 0) & each) for each in (is_low, ~is_low))
            np.minimum.at(last, (low, self.number[owner[at[low]]]), cut[at[low]] - 1)
            np.maximum.at(first, (high, self.number[owner[at[high]]]), cut[at[high]])
            at = np.where(is_left, nodes.left[at], nodes.right[at])
        tree, at, *boxes = map(np.concatenate, zip(*found))
        order = np.argsort(tree, kind="stable")
        self.tree: Array = tree[order]
        self.values: Array = nodes.values[at[order]]
        self.first, self.last, self.takes = (np.ascontiguousarray(each[order].T) for each in boxes)
