"""A plane's grid from few queries: interpolate the logits, and ask only where that may err.

The functions here are generators. They yield the flat grid positions that they need and are
sent those points' scores, so that a driver can fill one batch from many planes.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import ndimage, special

from boundarylens.data.arrays import Array
from boundarylens.deadline import Limit
from boundarylens.planes.answers import (
    Answers,
    Asking,
    GiveUp,
    PlaneGrid,
    Stopped,
    audit_size_for_scores,
)
from boundarylens.planes.doubts import Doubts
from boundarylens.planes.lattices import around, interpolate, lattice_sizes, spread
from boundarylens.planes.regions import region_sizes
from boundarylens.results.audit import Audit

_SMALL_GRID = 100
_SAFETY, _SMALL_GRID_SAFETY = 2.0, 1.25
_LAST_STEP = 0.4  # of the safety factor
_LEAST_SHRINK = 0.3  # of the error, from one halving of the step to the next
_RIVALS = 3  # the classes whose interpolation error matters at a point
_FEW_CLASSES = 16
_SPECKS = 3
FIRST_LOOK, _OUTLINE = 7, 129  # nodes along a side
_AMPLE = 3  # times the usual queries
_UNASKED_WRONG = 0.002  # of a refined lattice's nodes


def evaluate_grid(
    resolution: int,
    *,
    exact: bool,
    seed: int = 0,
    costly: bool = False,
    show: Callable[[PlaneGrid], None] | None = None,
    limit: Limit | None = None,
) -> Asking[PlaneGrid]:
    """The class at every grid point.

    Each failed audit halves the starting step and doubles the safety factor, and the last
    resort is to ask for every point. For a `costly` model, a large grid's points are chosen
    one by one, which takes seconds and saves about two fifths of the queries.

    `show` gets a whole picture after every round, with its estimated agreement. At the `limit`
    the latest picture is the result.
    """
    answers = Answers(resolution, show, limit)
    try:
        if not exact and resolution > FIRST_LOOK and (limit or (show and costly)):
            yield from _outlined(answers, is_urgent=bool(show))
        return (yield from _refined(answers, exact, costly, np.random.default_rng(seed)))
    except Stopped:
        assert answers.latest is not None
        return replace(answers.latest, queries=answers.count)


def expected_queries(resolution: int, exact: bool) -> int:
    return resolution**2 if exact else min(resolution**2, 200 + 4 * resolution)


def _outlined(answers: Answers, is_urgent: bool) -> Asking[None]:
    """A first picture. If the whole refinement may not fit, it is made good with few queries."""
    nodes = answers.nodes(FIRST_LOOK)
    yield from answers.ask(nodes.ravel())
    answers.sketch(answers.labels[nodes])
    is_tight = answers.allowed < _AMPLE * expected_queries(answers.resolution, False)
    if answers.width and (is_urgent or is_tight):
        size = answers.resolution if answers.resolution <= _OUTLINE else _OUTLINE
        with suppress(GiveUp):
            yield from Doubts(answers, 1, size).outline(FIRST_LOOK)


def _refined(
    answers: Answers, exact: bool, costly: bool, rng: np.random.Generator
) -> Asking[PlaneGrid]:
    resolution = answers.resolution
    first, safety = (13, _SMALL_GRID_SAFETY) if resolution <= _SMALL_GRID else (17, _SAFETY)
    sizes, rounds = lattice_sizes(resolution, first), 1
    try:
        while not exact and len(sizes) > 1:
            nodes = answers.nodes(sizes[0])
            for part in (nodes[::2, ::2], nodes) if answers.is_watched else (nodes,):
                yield from answers.ask(part.ravel())
                answers.sketch(answers.labels[part])
            if answers.width and costly and resolution > _SMALL_GRID:
                estimate: Doubts | _Logits | _Labels = Doubts(answers, rounds)
            elif answers.width:
                estimate = _Logits(answers, safety)
            else:  # labels say nothing of what is near, so they start one step finer
                estimate, sizes = _Labels(answers, rounds), sizes[1:] if rounds == 1 else sizes
            yield from estimate.refine(sizes)
            points, errors = yield from answers.audit(estimate.labels, estimate.audit_size, rng)
            if not errors and estimate.holds_at(points):
                audit = Audit(len(points), errors, rounds)
                return answers.finish(estimate.labels, estimate.confidence(), audit)
            sizes, safety, rounds = sizes[1:], 2 * safety, rounds + 1
    except GiveUp:
        pass
    yield from answers.ask(np.arange(resolution**2), keep=False)
    confidence = answers.confidence if answers.width else None
    return answers.finish(answers.labels, confidence, Audit(rounds=rounds))


def top_two(layers: Array) -> tuple[Array, Array]:
    """The leading channel at each node, and its lead."""
    best, second = layers[0].copy(), np.full(layers.shape[1:], -np.inf, np.float32)
    leader = np.zeros(layers.shape[1:], np.int32)
    for channel, layer in enumerate(layers[1:], 1):
        leader[layer > best] = channel
        np.maximum(second, np.minimum(best, layer), out=second)
        np.maximum(best, layer, out=best)
    return leader, best - second


def _miss(truth: Array, guess: Array) -> Array:
    """How far the gaps among the leading classes are off; both are shaped (channels, points)."""
    leaders = np.argsort(-truth, axis=0)[:_RIVALS]
    return np.ptp(np.take_along_axis(truth - guess, leaders, axis=0), axis=0)


class _Logits:
    """Asks where the interpolated lead is under `safety` times the error seen nearby."""

    labels: Array

    def __init__(self, answers: Answers, safety: float) -> None:
        self._answers, self._safety = answers, safety
        self.audit_size = audit_size_for_scores(answers.resolution)
        self._classes = self._contenders()

    def _contenders(self) -> Array:
        """With many classes, only those near the top somewhere get a channel."""
        if self._answers.width <= _FEW_CLASSES:
            return np.arange(self._answers.width)
        scores = self._answers.scores()
        leaders = np.argpartition(-scores, _RIVALS, axis=1)[:, :_RIVALS]
        return np.union1d(leaders, scores.argmax(axis=1))  # the second, for ties

    def _overlooked_a_class(self) -> bool:
        labels = self._answers.labels
        return not np.isin(labels[labels >= 0], self._classes).all()

    def _channels(self, points: Array) -> Array:
        scores = self._answers.scores(points)
        return scores[:, self._classes].T

    def refine(self, sizes: list[int]) -> Asking[None]:
        yield from self._refine(sizes)
        while self._overlooked_a_class():  # the answers are kept, so this asks for little
            self._classes = self._contenders()
            yield from self._refine(sizes)

    def _refine(self, sizes: list[int]) -> Asking[None]:
        answers, resolution = self._answers, self._answers.resolution
        nodes = answers.nodes(sizes[0])
        layers = self._channels(nodes.ravel()).reshape(-1, *nodes.shape)
        # The first error is that of predicting this lattice from every other node of it.
        guess = interpolate(layers[:, ::2, ::2], resolution, sizes[0])
        missed = _miss(*(each.reshape(len(layers), -1) for each in (layers, guess)))
        error = self._first_error = around(missed.reshape(nodes.shape), np.maximum)
        shrink = 0.5
        for size in sizes[1:]:
            inherited = spread(error, resolution, size, np.maximum)
            nodes, coarse = answers.nodes(size), nodes
            fresh = ~np.isin(nodes[0], coarse[0])
            fresh = fresh[:, None] | fresh
            layers = interpolate(layers, resolution, size)
            leader, lead = top_two(layers)
            seen = np.zeros(nodes.shape, np.float32)
            done = ~fresh
            error = shrink * inherited
            # On a large grid's last step a mistake costs one pixel of a boundary, not a region.
            safety = self._safety * (_LAST_STEP if size == resolution > _SMALL_GRID else 1)
            wanted = (lead < safety * error) | (answers.labels[nodes] >= 0)
            if size < resolution:  # where a lead is at its lowest, an island may lie
                lowest, highest = around(lead, np.minimum), around(lead, np.maximum)
                wanted |= (lead == lowest) & (lead < 0.99 * highest)
            while (wanted := wanted & ~done).any():
                yield from answers.ask(nodes[wanted])
                truth = self._channels(nodes[wanted])
                seen[wanted] = _miss(truth, layers[:, wanted])
                layers[:, wanted] = truth
                done |= wanted
                error = np.maximum(error, around(seen, np.maximum))
                wanted = lead < safety * error
            # Rough models, such as forests, gain little from a finer step; expect as little.
            measured = done & fresh
            if inherited[measured].sum() > 0:
                nearby = around(seen, np.maximum)[measured].sum()
                shrink = float(np.clip(nearby / inherited[measured].sum(), _LEAST_SHRINK, 1))
                error = np.maximum(shrink * inherited, around(seen, np.maximum))
            if answers.is_watched:
                answers.sketch(self._classes[leader], special.expit(lead), _UNASKED_WRONG)
        self._layers, self._lead, self.labels = layers, lead, self._classes[leader]

    def holds_at(self, points: Array) -> bool:
        """Whether the audited logits are near the interpolation, and no class was overlooked."""
        answers = self._answers
        if self._overlooked_a_class():
            return False
        missed = _miss(
            self._channels(points), self._layers.reshape(len(self._layers), -1)[:, points]
        )
        expected = spread(self._first_error, answers.resolution, answers.resolution, np.maximum)
        bound = np.maximum(
            self._safety * expected.ravel()[points], 0.25 * self._lead.ravel()[points]
        )
        return bool((missed <= bound).all())

    def confidence(self) -> Array:
        top = self._layers.max(axis=0)
        total = np.zeros_like(top)
        for layer in self._layers:
            total += np.exp(layer - top)
        return 1 / (total + self._rest())

    def _rest(self) -> Array | float:
        """The softmax mass of the classes without a channel, relative to the leader's."""
        answers = self._answers
        if len(self._classes) == answers.width:
            return 0.0
        nodes = answers.nodes(len(self._first_error))
        scores = answers.scores(nodes.ravel())
        rest = special.logsumexp(np.delete(scores, self._classes, axis=1), axis=1)
        layer = interpolate(rest.reshape(1, *nodes.shape), answers.resolution, answers.resolution)
        return np.exp(layer[0] - self._layers.max(axis=0))


class _Labels:
    """Asks for every node within `reach` nodes of a change of class, until none is left."""

    labels: Array

    def __init__(self, answers: Answers, rounds: int) -> None:
        self._answers, self._reach = answers, 1 + rounds
        self.audit_size = 100 + answers.resolution

    def refine(self, sizes: list[int]) -> Asking[None]:
        answers, window = self._answers, 2 * self._reach + 1
        yield from answers.ask(answers.nodes(sizes[0]).ravel())
        labels = answers.labels[answers.nodes(sizes[0])]
        for size in sizes[1:]:
            nodes = answers.nodes(size)
            labels = spread(labels, answers.resolution, size, np.maximum)
            while True:
                asked = answers.labels[nodes] >= 0
                labels = np.where(asked, answers.labels[nodes], labels)
                mixed = ndimage.maximum_filter(labels, window) != ndimage.minimum_filter(
                    labels, window
                )
                if not (mixed & ~asked).any():
                    break
                yield from answers.ask(nodes[mixed])
            answers.sketch(labels, wrong=_UNASKED_WRONG)
        self.labels = labels

    def holds_at(self, points: Array) -> bool:
        """Where specks of a node or two turn up, as with forests, there are likely more."""
        return bool(np.sum(region_sizes(self.labels) <= 2) < _SPECKS)

    def confidence(self) -> None:
        return None
