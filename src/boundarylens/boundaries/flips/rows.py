"""Some rows that are to be flipped: where each may go, and the cheapest flip that is confirmed."""

import numpy as np

from boundarylens.boundaries.flips.levers import Levers, changed
from boundarylens.boundaries.space import shortest_of
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array, chunks

# Each changed lever adds this share of its least cost, so that of equal costs the fewest win.
TIE = 1e-7


class Rows:
    """A lever stays at its `own` value, or goes to one from `low` to `high`.

    `which` says, in every method, from which of the rows each point starts. `best` holds each
    row's flip, `cost` its squared distance, and `floor` a proven lower bound on that.
    """

    def __init__(
        self, model: Classifier, levers: Levers, inputs: Array, toward: int | None, held: Array
    ) -> None:
        self.model, self.levers, self.inputs, self.toward = model, levers, inputs, toward
        self.own = own = levers.coded(inputs)
        low, high, way = (levers.of(name) for name in ("low", "high", "direction"))
        stays = held | np.isnan(own) | (low > high) | ~levers.can_vary
        low, high = (np.where(stays, 0, end) for end in (low, high))
        self.low = levers.rounded(np.where(way > 0, np.fmax(low, own), low), 1)
        self.high = levers.rounded(np.where(way < 0, np.fmin(high, own), high), -1)
        self.is_free = ~stays & (self.low <= self.high) & ((self.low != own) | (self.high != own))
        self.low, self.high = (np.where(self.is_free, end, own) for end in (self.low, self.high))
        self.queries, self.gradients = len(inputs), 0
        self.own_scores = model.scores(inputs)
        self.source = predictions(self.own_scores)
        is_there = self.source == toward
        self.best, self.target = own.copy(), np.where(is_there, self.source, -1)
        self.cost, self.floor = np.where(is_there, 0, np.inf), np.zeros(len(inputs))
        self.is_proven = is_there | ~self.is_free.any(axis=1)
        self.floor[self.is_proven] = self.cost[self.is_proven]
        self.methods: dict[str, None] = {}

    def options(self, row: int, lever: int | np.integer) -> Array:
        """The other categories that it may change to."""
        permitted = self.levers.each[lever].permitted
        assert permitted is not None
        codes, at = np.flatnonzero(permitted), (row, lever)
        return codes[(codes >= self.low[at]) & (codes <= self.high[at]) & (codes != self.own[at])]

    def allowed(self, which: Array, coded: Array, *, outward: bool = False) -> Array:
        """The nearest points that the rules allow, or with numbers rounded away from the row."""
        own = self.own[which]
        rounded = self.levers.rounded(coded, np.sign(coded - own) * outward)
        inside = np.clip(rounded, self.low[which], self.high[which])
        goes = changed(own, coded) & self.is_free[which]
        is_nearer = outward | (np.abs(inside - coded) < np.abs(own - coded))
        goes &= np.where(self.levers.is_category, inside == coded, is_nearer)
        for n in np.flatnonzero(self.levers.is_category & goes.any(axis=0)):
            goes[:, n] &= np.isin(coded[:, n], np.flatnonzero(self.levers.each[n].permitted))  # type: ignore[arg-type]
        return np.where(goes, inside, own)

    def costs(self, which: Array, coded: Array) -> Array:
        parts = self.levers.squared(self.own[which], coded)
        return parts.sum(axis=1) * (1 + TIE * np.count_nonzero(parts, axis=1))

    def points(self, which: Array, coded: Array) -> Array:
        return self.levers.written(self.inputs[which], self.own[which], coded)

    def scores(self, which: Array, coded: Array) -> Array:
        self.queries += len(which)
        parts = chunks(len(which), self.inputs.shape[1])
        found = [self.model.scores(self.points(which[part], coded[part])) for part in parts]
        return np.concatenate(found) if found else self.own_scores[:0]

    def is_across(self, which: Array, classes: Array) -> Array:
        return classes != self.source[which] if self.toward is None else classes == self.toward

    def offer(self, which: Array, coded: Array) -> tuple[Array, Array]:
        """Ask about allowed points and keep the cheapest flips. Returns which flip, and scores."""
        scores = self.scores(which, coded)
        classes = predictions(scores)
        across = self.is_across(which, classes)
        costs = np.where(across, self.costs(which, coded), np.inf)
        kept = shortest_of(which, np.where(costs < self.cost[which], costs, np.inf))
        rows = which[kept]
        self.best[rows], self.cost[rows], self.target[rows] = (
            coded[kept],
            costs[kept],
            classes[kept],
        )
        return across, scores

    def adopt(self, which: Array, other: "Rows") -> None:
        """Take over what another search found for these rows."""
        for name in ("best", "cost", "target", "floor", "is_proven"):
            getattr(self, name)[which] = getattr(other, name)
        self.queries += other.queries
        self.gradients += other.gradients
        self.methods |= other.methods

    def offer_cheaper(self, which: Array, coded: Array) -> None:
        cheaper = self.costs(which, coded) < self.cost[which]
        self.offer(which[cheaper], coded[cheaper])
