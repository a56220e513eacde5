"""Where on each lever the trees' thresholds lie, whatever transformers come before the trees.

That is read from the features that the transformers give for probe rows. Each feature must follow
one lever alone, and rise or fall with it if that is a number. Then all levers are probed at once.
"""

import numpy as np

from boundarylens.boundaries.flips.ensemble import Ensemble, Unreadable
from boundarylens.boundaries.flips.levers import Levers
from boundarylens.data.arrays import Array, chunks

_MIXED_ROWS, _TRIED_NUMBERS, _MOST_ROUNDS = 128, 8, 64
_QUARTERS, _BESIDE = np.array([[0.25], [0.5], [0.75]]), np.arange(-1, 3)[:, None]
_ENTANGLED = "a feature that they read is made of several columns, or of a text"


class Probes:
    """For each lever, ascending `values` (then NaN if a row lacks it), and its `features` at them.

    The values include the rows' own, and the two allowed ones beside each threshold. `owner` has
    each feature's lever, or -1 for a constant. `mixed` are inputs whose cells were drawn apart.
    """

    def __init__(self, ensemble: Ensemble, levers: Levers, inputs: Array, real: Array) -> None:
        self._ensemble, self._levers, self._inputs = ensemble, levers, inputs
        self._own = levers.coded(inputs)
        rng = np.random.default_rng(0)
        first = [self._first_values(n, real[:, n]) for n in range(len(levers))]
        self._gapped = np.isnan(self._own).argmax(axis=0)
        self._used = np.unique(ensemble.nodes.feature[ensemble.nodes.left >= 0])
        self._find_owners(first)
        self.values = [np.empty(0) for _ in first]
        self.features = [np.empty((0, len(each))) for each in self.owned]
        self._add(first)
        self._check_mixtures(rng)
        for _ in range(_MOST_ROUNDS):
            wanted = [self._beside_thresholds(n) for n in range(len(levers))]
            if not any(map(len, wanted)):
                return
            self._add(wanted)
        raise Unreadable("their thresholds could not be traced back to the columns")

    def _first_values(self, n: int, real: Array) -> Array:
        lever, levers, own = self._levers.each[n], self._levers, self._own[:, n]
        if lever.options is not None:
            return np.unique(np.r_[np.flatnonzero(lever.permitted), own])  # type: ignore[arg-type]
        if lever.low > lever.high:
            return np.unique(own)
        low, high = levers.rounded(np.array([lever.low, lever.high]), np.array([1, -1]), n)
        usual = np.r_[real[:_MIXED_ROWS], own]
        beside = levers.rounded(usual[usual == usual], np.array([[-1], [1]]), n).clip(low, high)
        return np.unique(np.r_[low, high, beside.ravel(), own])

    def _rows(self, coded: Array, hosts: Array) -> Array:
        rows = self._levers.written(
            self._inputs[hosts], np.full_like(coded, np.inf), np.nan_to_num(coded)
        )
        for n in np.flatnonzero(np.isnan(coded).any(axis=0)):
            column = self._levers.each[n].columns[0]
            rows[np.isnan(coded[:, n]), column] = self._inputs[self._gapped[n], column]
        return rows

    def _features(self, coded: Array) -> Array:
        parts = chunks(len(coded), max(self._inputs.shape[1], self._used.max(initial=0) + 1))
        rows = (self._rows(coded[p], np.zeros(len(coded[p]), int)) for p in parts)
        return np.concatenate([self._ensemble.features(each) for each in rows])

    def _find_owners(self, values: list[Array]) -> None:
        tried = [
            each if is_category else np.r_[each[:: 1 + len(each) // _TRIED_NUMBERS], each[-2:]]
            for each, is_category in zip(values, self._levers.is_category)
        ]
        levers = np.arange(len(tried)).repeat([len(each) for each in tried])
        coded = np.tile(self._own[0], (len(levers) + 1, 1))
        coded[np.arange(len(levers)), levers] = np.concatenate(tried)
        found = self._features(coded)
        self.constants, follows = found[-1], np.zeros((len(tried), found.shape[1]), bool)
        probes, features = np.nonzero(~_same(found[:-1], found[-1])[:, self._used])
        follows[levers[probes], self._used[features]] = True
        if (follows.sum(axis=0) > 1).any():
            raise Unreadable(_ENTANGLED)
        self.owner = np.where(follows.any(axis=0), follows.argmax(axis=0), -1)
        self.owned = [np.flatnonzero(each) for each in follows]

    def _add(self, wanted: list[Array]) -> None:
        coded = np.tile(self._own[0], (max(map(len, wanted)), 1))
        for n, values in enumerate(wanted):
            coded[: len(values), n] = values
        found = self._features(coded)
        for n, values in enumerate(wanted):
            self.values[n], order = np.unique(np.r_[self.values[n], values], return_index=True)
            self.features[n] = np.r_[self.features[n], found[: len(values), self.owned[n]]][order]

    def _check_mixtures(self, rng: np.random.Generator) -> None:
        """The features of mixed rows, and of the rows themselves, must be those of their cells."""
        hosts = np.r_[rng.integers(len(self._own), size=_MIXED_ROWS), : len(self._own)]
        coded = self._own[hosts]
        coded[:_MIXED_ROWS] = np.transpose([rng.choice(each, _MIXED_ROWS) for each in self.values])
        for part in chunks(len(hosts), len(self.constants)):
            found = self._ensemble.features(self._rows(coded[part], hosts[part]))
            expected = np.tile(self.constants, (len(found), 1))
            for n, values in enumerate(self.values):
                expected[:, self.owned[n]] = self.features[n][values.searchsorted(coded[part, n])]
            if not _same(found, expected)[:, self._used].all():
                raise Unreadable(_ENTANGLED)
        self.mixed = self._rows(coded[: 2 * _MIXED_ROWS], hosts[: 2 * _MIXED_ROWS])

    def splits(self, n: int, place: int) -> tuple[Array, Array, bool]:
        """For a feature of a number: its nodes, at how many of the values each is on the side of
        the lowest, and whether that is the left side."""
        nodes = self._ensemble.nodes
        at = np.flatnonzero((nodes.feature == self.owned[n][place]) & (nodes.left >= 0))
        curve = self.features[n][~np.isnan(self.values[n]), place]
        if (curve[1:] >= curve[:-1]).all():
            return at, curve.searchsorted(nodes.threshold[at], "right"), True
        if (curve[1:] <= curve[:-1]).all():
            return at, (-curve).searchsorted(-nodes.threshold[at], "left"), False
        raise Unreadable(f"a feature neither rises nor falls with {self._levers.each[n].name}")

    def _beside_thresholds(self, n: int) -> Array:
        """New values, wherever an allowed one lies between the two that enclose a threshold."""
        levers, lever, wanted = self._levers, self._levers.each[n], [np.empty(0)]
        values = self.values[n][~np.isnan(self.values[n])]
        for place in range(0 if lever.options is not None else len(self.owned[n])):
            nodes, cuts, _ = self.splits(n, place)
            inside = (cuts > 0) & (cuts < len(values))
            thresholds, first = np.unique(
                self._ensemble.nodes.threshold[nodes[inside]], return_index=True
            )
            ends = cuts[inside][first] + np.array([[-1], [0]])
            (low, high), (start, stop) = (
                values[ends] * levers.scale[n],
                self.features[n][ends, place],
            )
            with np.errstate(invalid="ignore"):
                guess = np.floor(low + (high - low) * (thresholds - start) / (stop - start))
            steps = np.vstack([guess + _BESIDE, np.round(low + (high - low) * _QUARTERS)])
            tries = levers.at_steps(steps, n)
            is_new = (tries > values[ends[0]]) & (tries < values[ends[1]])
            wanted.append(tries[is_new & (tries >= lever.low) & (tries <= lever.high)])
        return np.unique(np.concatenate(wanted))


def _same(a: Array, b: Array) -> Array:
    return (a == b) | (np.isnan(a) & np.isnan(b))
