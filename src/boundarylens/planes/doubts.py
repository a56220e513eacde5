"""Refinement for a costly model: ask only where the answers so far leave the class in doubt.

The grid is cut into tiles, and each is interpolated from the queried points around it. A round
asks about one doubtful point in each tile, so the queries gather on the boundaries themselves.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special
from scipy.spatial import cKDTree

from boundarylens.data.arrays import Array, batches
from boundarylens.planes.answers import Answers, Asking, audit_size_for_scores
from boundarylens.planes.kriging import Kriging, stretch_across_ridges

_TILE, _TILES_AT_ONCE = 8, 32
_NEAREST, _NODES = 28, 12  # the nodes of the first lattice surround a tile where the nearest do not
_CLOSE = np.r_[:4, _NODES : _NODES + 6]  # those of them that name the candidates
_CANDIDATES, _CHANNELS = 24, 6  # classes
_SURE = 1.25  # standard errors of a lead
_WRONG_IN_A_TILE = 0.25  # points, as expected from the leads and their errors
_TAIL = 6  # degrees of freedom: the errors have heavier tails than a normal distribution
_CERTAIN, _SURPRISE = 8, 8  # standard errors
_GROWTH, _LEAST_ROUND, _CHOSEN_AMONG = 0.2, 8, 4000
_OUTLINED = 0.002  # the share of points in doubt at which an outline is done


class Doubts:
    """For each point: the leading class, its most likely rival, their gap, and the gap's error.

    With a `size`, only the nodes of that lattice count, and places are in its steps.
    """

    def __init__(self, answers: Answers, rounds: int, size: int | None = None) -> None:
        self._answers, self._caution = answers, 2 ** (rounds - 1)
        side = answers.resolution
        self.audit_size, size = audit_size_for_scores(side), size or side
        self._nodes, self._step = answers.nodes(size), (side - 1) / (size - 1)
        starts = np.minimum(np.arange(0, size, _TILE), size - _TILE)  # the last ones overlap
        squares = sliding_window_view(self._nodes, (_TILE, _TILE))[np.ix_(starts, starts)]
        self._tiles = squares.reshape(-1, _TILE**2)
        self._centres = self._places(self._tiles).mean(axis=1)
        self.labels, self._rivals = np.zeros((2, side**2), np.int32)
        self._gaps, self._errors, self._confidence = np.zeros((3, side**2), np.float32)

    def _places(self, points: Array) -> Array:
        return np.stack(np.divmod(points, self._answers.resolution), axis=-1) / self._step

    def _around(self, size: int) -> Array:
        """For each tile, the nearest nodes of a lattice."""
        nodes = self._answers.nodes(size).ravel()
        return nodes[cKDTree(self._places(nodes)).query(self._centres, _NODES)[1]]

    def _update(self, stale: Array, nodes: Array) -> cKDTree:
        """Interpolate these tiles again. Returns the places that have been asked about."""
        asked = np.flatnonzero(self._answers.labels >= 0)
        known = cKDTree(self._places(asked))
        for rows in batches(len(stale), _TILES_AT_ONCE):
            tiles = stale[rows]
            nearest = asked[known.query(self._centres[tiles], _NEAREST + _NODES)[1]]
            self._interpolate(tiles, _joined(nodes[tiles], nearest))
        return known

    def _risks(self, points: Array) -> Array:
        """The chance that each point has the wrong class."""
        errors = self._errors[points] * (self._answers.labels[points] < 0)
        certainty = _in_errors(self._gaps[points], errors)
        risks, unsure = np.zeros(points.shape), certainty < _CERTAIN
        risks[unsure] = special.stdtr(_TAIL, -certainty[unsure])
        return risks

    def _sketch(self, risks: Array) -> None:
        self._answers.sketch(self.labels[self._nodes], self._confidence[self._nodes], risks.mean())

    def outline(self, first: int) -> Asking[None]:
        """From the lattice of `first`, the points that do most for the picture as a whole.

        Each round adds a fifth, where the risk times the area that an answer speaks for is largest.
        """
        answers, points, nodes = self._answers, self._nodes.ravel(), self._around(first)
        places = self._places(points)
        while True:
            reach = self._update(np.arange(len(self._tiles)), nodes).query(places)[0]
            self._sketch(risks := self._risks(points))
            if risks.mean() < _OUTLINED:
                return
            count = int(np.clip(answers.allowed, 1, max(_LEAST_ROUND, _GROWTH * answers.count)))
            yield from answers.ask(points[_spread_out(places, risks * reach**2, reach, count)])

    def refine(self, sizes: list[int]) -> Asking[None]:
        answers, centres = self._answers, cKDTree(self._centres)
        nodes = self._around(sizes[0])
        stale, choices = np.arange(len(self._tiles)), np.zeros(len(self._tiles), np.intp)
        worths = np.zeros(len(self._tiles))
        while True:
            known = self._update(stale, nodes)
            choices[stale], worths[stale] = self._most_doubtful(self._tiles[stale])
            if answers.is_watched:
                self._sketch(self._risks(self._nodes))
            if not worths.any():
                return
            points = choices[np.argsort(-worths)[: np.count_nonzero(worths)]]
            reach = known.query(self._places(points))[0]
            apart = _apart(self._places(points), reach)
            yield from answers.ask(points[apart])
            radii = 0.75 * _TILE + 3 * reach[apart]
            touched = centres.query_ball_point(self._places(points[apart]), radii)
            stale = np.unique(np.concatenate(touched))

    def _interpolate(self, tiles: Array, sources: Array) -> None:
        points, centres = self._tiles[tiles], self._centres[tiles, None]
        known, wanted = ((self._places(each) - centres) / _TILE for each in (sources, points))
        classes = _near_the_top(self._answers.scores(sources[:, _CLOSE]), _CANDIDATES)
        scores = self._answers.some_scores(sources, classes).astype(float)
        level = scores[:, :1]  # taken out, so that a masked class's huge logit adds no rounding
        stretch = stretch_across_ridges(known, scores - level)
        kriging = Kriging(known @ stretch, wanted @ stretch)
        logits = kriging.weights @ (scores - level) + level
        kept = _near_the_top(logits, _CHANNELS)[:, None]
        classes, scores, level, logits = (
            np.take_along_axis(each, kept, 2) for each in (classes[:, None], scores, level, logits)
        )
        leaders, gaps = logits.argmax(axis=2), logits.max(axis=2, keepdims=True) - logits
        roughness = kriging.roughness_of_gaps(scores - level)[
            np.arange(len(tiles))[:, None], leaders
        ]
        errors = self._caution * np.sqrt(roughness * kriging.variance[..., None])
        certainty = _in_errors(gaps, errors)
        np.put_along_axis(certainty, leaders[..., None], np.inf, 2)
        rivals = certainty.argmin(axis=2, keepdims=True)
        self.labels[points] = np.take_along_axis(classes[:, 0], leaders, 1)
        for grid, found in ((self._rivals, classes), (self._gaps, gaps), (self._errors, errors)):
            grid[points] = np.take_along_axis(found, rivals, 2)[..., 0]
        rest = (kriging.weights @ self._rest(sources, scores))[..., 0] - logits.max(axis=2)
        self._confidence[points] = 1 / (np.exp(-gaps).sum(axis=2) + np.exp(np.minimum(rest, 30)))

    def _rest(self, sources: Array, scores: Array) -> Array:
        """One logit that stands for all the classes without a channel."""
        answers = self._answers
        tops = answers.some_scores(sources.reshape(-1, 1), answers.labels[sources].reshape(-1, 1))
        total = tops.reshape(*sources.shape, 1) - np.log(answers.confidence[sources])[..., None]
        share = 1 - np.exp(scores - total).sum(axis=2, keepdims=True)
        return total + np.log(np.maximum(share, 1e-5))

    def _most_doubtful(self, tiles: Array) -> tuple[Array, Array]:
        """In each tile, the point to ask about and what that is worth, which may be nothing.

        Among doubtful points, those with a large error teach the most about their neighbours.
        """
        errors = self._errors[tiles] * (self._answers.labels[tiles] < 0)
        risks = self._risks(tiles)
        worths = errors * np.maximum(_SURE - _in_errors(self._gaps[tiles], errors), 0)
        # Many small risks add up where an island may lie.
        risky = ~worths.any(axis=1) & (risks.sum(axis=1) > _WRONG_IN_A_TILE)
        worths[risky] = (errors * risks)[risky]
        return tiles[np.arange(len(tiles)), worths.argmax(axis=1)], worths.max(axis=1)

    def holds_at(self, points: Array) -> bool:
        """Whether no audited gap falls far short of the interpolation."""
        pairs = np.c_[self._rivals[points], self.labels[points]]
        truth = np.diff(self._answers.some_scores(points[:, None], pairs)).ravel()
        gaps = self._gaps[points]
        return bool((gaps - truth <= np.maximum(_SURPRISE * self._errors[points], gaps / 2)).all())

    def confidence(self) -> Array:
        return self._confidence


def _joined(nodes: Array, nearest: Array) -> Array:
    """In each row, the nodes and then the nearest points that are not among them."""
    repeated = (nearest[..., None] == nodes[:, None]).any(axis=2)
    others = np.argsort(repeated, axis=1, kind="stable")[:, :_NEAREST]
    return np.hstack([nodes, np.take_along_axis(nearest, others, 1)])


def _near_the_top(scores: Array, count: int) -> Array:
    """For each row of points, the classes that come closest to leading at one, in their order."""
    closest = (scores.max(axis=2, keepdims=True) - scores).min(axis=1)
    count = min(count, closest.shape[1])
    return np.sort(np.argpartition(closest, count - 1)[:, :count])


def _in_errors(gaps: Array, errors: Array) -> Array:
    """A gap without an error is certain, even if it is a tie."""
    return np.divide(gaps, errors, out=np.full(gaps.shape, 1e9), where=errors > 0)


def _apart(places: Array, reach: Array) -> Array:
    """Whether no earlier place lies within a place's reach, whose answer might settle it too."""
    around = cKDTree(places).query_ball_point(places, reach + 0.1)
    return np.array([min(each) for each in around]) == np.arange(len(places))


def _spread_out(places: Array, worths: Array, reach: Array, count: int) -> Array:
    """The positions of the worthiest places, where each lowers the worth of those around it."""
    among = np.argsort(-worths, kind="stable")[: min(_CHOSEN_AMONG, np.count_nonzero(worths))]
    places, worths, reach, chosen = places[among], worths[among], np.maximum(reach[among], 1), []
    for _ in range(min(count, len(among))):
        chosen.append(best := int(worths.argmax()))
        worths *= np.minimum(1, ((places - places[best]) ** 2).sum(axis=1) / reach**2)
    return among[chosen]
