"""The transplant test: put a cue into samples of other classes, and see how many cross."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import VALUES_AT_ONCE, Array
from boundarylens.questions.cues.candidates import Candidate, Carrier, Drawn
from boundarylens.questions.cues.evidence import Examples, Reliance
from boundarylens.results.shares import Share

SHOWN = 3
_DONORS = 40
_FURTHEST = 1.5  # of the way to the boundary counts towards a push
_MOST_HOST_VALUES = 1 << 25


@dataclass(frozen=True, eq=False)
class Trial:
    """The cue is put into `count` hosts. `beside` is a part that stays as the host has it."""

    candidate: Candidate
    count: int
    beside: Carrier | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """For each donor and host: the class that the model then gave, and how far it moved.

    A push of 1 reaches the boundary. It tells weak cues apart on far fewer hosts than crossings do.
    """

    trial: Trial
    donors: Array
    hosts: Array
    classes: Array
    pushes: Array

    @property
    def effect(self) -> Share:
        return Share.of(self.classes == self.trial.candidate.label)


class Bench:
    """A bound model, and the hosts that it has been asked about, which come from every split."""

    def __init__(self, model: Classifier, splits: Sequence[Drawn], hosts: int, seed: int) -> None:
        self.model, self.splits, self.queries = model, splits, 0
        self._rng = np.random.default_rng(seed)
        hosts = min(hosts, max(60, _MOST_HOST_VALUES // int(np.prod(splits[0].samples.shape))))
        self._first = slice(hosts // len(splits))  # each split's order has the classes in turn
        self._inputs = np.concatenate([each.take(self._first) for each in splits])
        self._labels = np.concatenate([each.labels[self._first] for each in splits])
        self._scores = self._asked([self._inputs])
        self._classes = _classes(self._scores)

    def _asked(self, parts: Iterable[Array]) -> Array:
        """Few calls for small inputs, and little memory for large ones."""
        found: list[Array] = []
        waiting: list[Array] = []
        size = 0
        for part in filter(len, parts):
            waiting, size = [*waiting, part], size + part.size
            if size >= VALUES_AT_ONCE:
                found, waiting, size = [*found, self.model.scores(np.concatenate(waiting))], [], 0
        found += [self.model.scores(np.concatenate(waiting))] if waiting else []
        self.queries += sum(map(len, found))
        return np.concatenate(found) if found else self._scores[:0]

    def _some(self, is_fit: Array, count: int) -> Array:
        return self._rng.permutation(np.flatnonzero(is_fit))[:count]

    def _donors(self, candidate: Candidate, count: int, *, lacking: bool = False) -> Array:
        is_own, has = self.splits[0].labels == candidate.label, candidate.has(0)
        return np.resize(self._some(~has if lacking else is_own & has, _DONORS), count)

    def _taken(self, donors: Array) -> Array:
        distinct, places = np.unique(donors, return_inverse=True)  # a file is read once
        return self.splits[0].take(distinct)[places]

    def _hosts(self, trial: Trial) -> Array:
        label, splits = trial.candidate.label, range(len(self.splits))
        has = np.concatenate([trial.candidate.has(each)[self._first] for each in splits])
        return self._some((self._labels != label) & (self._classes != label) & ~has, trial.count)

    def _made(self, trial: Trial, donors: Array, hosts: Array) -> Array:
        given, inputs = self._taken(donors), self._inputs[hosts]
        given = trial.beside.put(inputs, given) if trial.beside else given
        return trial.candidate.carrier.put(given, inputs)

    def run(self, trials: Iterable[Trial]) -> list[Outcome]:
        """A trial that has next to no hosts is left out."""
        planned = [
            (trial, self._donors(trial.candidate, len(hosts)), hosts)
            for trial in trials
            if len(hosts := self._hosts(trial)) >= SHOWN
        ]
        scores = self._asked(self._made(*each) for each in planned)
        parts = np.split(scores, np.cumsum([len(hosts) for _, _, hosts in planned], dtype=int))
        return [
            Outcome(trial, donors, hosts, _classes(part), self._pushes(trial, hosts, part))
            for (trial, donors, hosts), part in zip(planned, parts)
        ]

    def _pushes(self, trial: Trial, hosts: Array, scores: Array) -> Array:
        label = trial.candidate.label
        if scores.ndim == 1:
            return (scores == label).astype(float)
        before, after = (
            np.delete(each, label, axis=1).max(axis=1) - each[:, label]
            for each in (self._scores[hosts], scores)
        )
        return np.clip((before - after) / np.maximum(before, 1e-6), 0, _FURTHEST)

    def examples(self, outcome: Outcome) -> Examples:
        """As many of them cross as is true of all, rounded up."""
        crossed = outcome.classes == outcome.trial.candidate.label
        count = int(np.ceil(SHOWN * crossed.mean() - 0.1))
        shown = np.r_[np.flatnonzero(crossed)[:count], np.flatnonzero(~crossed)[: SHOWN - count]]
        donors, hosts = outcome.donors[shown], outcome.hosts[shown]
        return Examples(
            given := self._taken(donors),
            self._inputs[hosts],
            self._made(outcome.trial, donors, hosts),
            self._classes[hosts],
            outcome.classes[shown],
            outcome.trial.candidate.carrier.masks(given),
        )

    def reliance(self, candidate: Candidate, number: int, count: int) -> Reliance:
        """On the same samples of one split, with the cue put in and taken out."""
        split, carrier = self.splits[number], candidate.carrier
        is_own, has = split.labels == candidate.label, candidate.has(number)
        groups = [self._some(each, count) for each in (is_own, ~is_own)]

        def versions() -> Iterator[Array]:
            for rows in filter(len, groups):
                inputs, holds = split.take(rows), has[rows]
                donors, lacking = (
                    self._taken(self._donors(candidate, len(rows), lacking=each))
                    for each in (False, True)
                )
                holds = holds.reshape(-1, *[1] * (inputs.ndim - 1))
                yield np.where(holds, inputs, carrier.put(donors, inputs))
                yield np.where(holds, carrier.removed(inputs, lacking), inputs)

        labels = [split.labels[rows] for rows in groups for _ in "ab"]
        is_right = _classes(self._asked(versions())) == np.concatenate(labels)
        a, b, c, d = map(Share.of, np.split(is_right, np.cumsum(list(map(len, labels)))[:-1]))
        return Reliance(split.split, (a, b), (c, d))


def _classes(scores: Array) -> Array:
    return scores if scores.ndim == 1 else scores.argmax(axis=1)
