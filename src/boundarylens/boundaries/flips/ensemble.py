"""A tree ensemble of any library, as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boundarylens.data.arrays import Array


class Unreadable(Exception):
    """These trees cannot be searched exactly. The message completes "because ..."."""


class Nodes(NamedTuple):
    """A sample goes `left` if its `feature` is at most the `threshold`, or if that is missing and
    `gap_goes_left`. At a leaf, `left` is -1 and `values` has a number for each class."""

    left: Array
    right: Array
    feature: Array
    threshold: Array
    gap_goes_left: Array
    values: Array

    def goes_left(self, nodes: Array, features: Array) -> Array:
        at_most = features <= self.threshold[nodes]
        return np.where(np.isnan(features), self.gap_goes_left[nodes], at_most)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`features` turns a batch of inputs into what the trees read.

    The sums of a sample's leaves are its probabilities times the number of trees if `are_votes`,
    and otherwise its logits, but for a scale and an offset.
    """

    nodes: Nodes
    roots: Array
    features: Callable[[Array], Array]
    are_votes: bool

    @classmethod
    def of(
        cls, trees: Sequence[Nodes], features: Callable[[Array], Array], are_votes: bool
    ) -> "Ensemble":
        """Each tree's first node is its root."""
        sizes = [len(tree.left) for tree in trees]
        roots, nodes = np.cumsum([0, *sizes[:-1]]), Nodes(*map(np.concatenate, zip(*trees)))
        is_leaf, start = nodes.left < 0, roots.repeat(sizes)
        nodes = nodes._replace(
            left=np.where(is_leaf, -1, nodes.left + start),
            right=np.where(is_leaf, -1, nodes.right + start),
            feature=np.where(is_leaf, 0, nodes.feature),
        )
        return cls(nodes, roots, features, are_votes)

    def sums(self, features: Array) -> Array:
        nodes, at = self.nodes, np.tile(self.roots, len(features))
        going = np.flatnonzero(nodes.left[at] >= 0)
        while len(going):
            here = at[going]
            read = features[going // len(self.roots), nodes.feature[here]]
            at[going] = np.where(nodes.goes_left(here, read), nodes.left[here], nodes.right[here])
            going = going[nodes.left[at[going]] >= 0]
        return nodes.values[at].reshape(len(features), len(self.roots), -1).sum(axis=1)
