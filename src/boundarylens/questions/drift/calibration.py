"""A model's answers as honest probabilities, and the class shares that unlabelled ones imply."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from boundarylens.data.arrays import Array

_FLOORS = (1e-30, 1e-3)  # a forest's or naive Bayes's probability of zero is not to be believed
_RIDGE = 1e-5
_BALANCING_STEPS, _BALANCED = 100, 1e-3


def _logs(logits: Array, floor: float) -> Array:
    return np.log(special.softmax(logits.astype(np.float64), axis=1) + floor)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Temperature scaling with a bias for each class (Alexandari et al., 2020)."""

    floor: float
    sharpness: float
    bias: Array

    @classmethod
    def fitted(cls, logits: Array, labels: Array) -> "Calibration":
        count, rows = len(labels), np.arange(len(labels))

        def fit(floor: float) -> tuple[float, Calibration]:
            logs = _logs(logits, floor)
            logs -= logs.mean(axis=1, keepdims=True)
            scale = float(logs.std()) or 1.0

            def loss(values: Array) -> tuple[float, Array]:
                shares = special.log_softmax(values[0] / scale * logs + values[1:], axis=1)
                slopes = np.exp(shares)
                slopes[rows, labels] -= 1
                gradient = np.r_[np.sum(slopes * logs) / scale, slopes.sum(axis=0)]
                # A weak prior keeps it finite for a reference without errors.
                prior = np.r_[0.02, np.full(len(values) - 1, 0.25)] * values
                total = prior @ values / 2 - shares[rows, labels].sum()
                return total / count, (gradient + prior) / count

            start = np.r_[1.0, np.zeros(logs.shape[1])]
            best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B")
            return best.fun, cls(floor, best.x[0] / scale, best.x[1:])

        return min(map(fit, _FLOORS), key=lambda each: each[0])[1]

    def __call__(self, logits: Array) -> Array:
        return special.softmax(self.sharpness * _logs(logits, self.floor) + self.bias, axis=1)


def balancing(probabilities: Array, shares: Array) -> Array:
    """A factor for each class, with which the probabilities add up to these shares."""
    factors = np.ones(len(shares))
    for _ in range(_BALANCING_STEPS):
        reached = factors * ((1 / (probabilities @ factors)) @ probabilities) / len(probabilities)
        factors *= np.clip(shares / np.maximum(reached, 1e-300), 1e-3, 1e3)
        factors = np.maximum(factors / factors.max(), 1e-100)
        if np.abs(reached - shares).sum() < _BALANCED:
            break
    return factors


class Mixture:
    """New samples as a mixture of the reference's classes (Lipton et al., 2018).

    If only the shares change, each class's mean probabilities stay as they are.
    """

    def __init__(self, probabilities: Array, labels: Array) -> None:
        self._classes, self._own, counts = np.unique(labels, False, True, True)
        means = np.zeros((len(counts), probabilities.shape[1]))
        np.add.at(means, self._own, probabilities / counts[self._own, None])
        self._means, self._before = means, counts / len(labels)

    def shares(self, probabilities: Array) -> Array:
        """The share of each of the model's classes that explains these probabilities best."""
        pull = _RIDGE**0.5 * np.eye(len(self._before))
        wanted = np.r_[probabilities.mean(axis=0), pull @ self._before]
        found = np.zeros(probabilities.shape[1])
        found[self._classes] = optimize.nnls(np.vstack([self._means.T, pull]), wanted)[0]
        return found / found.sum()

    def influence(self, values: Array) -> Array:
        """Times a sample's probabilities, its part in the estimate of the mean of `values`, which
        are given for the reference's samples."""
        by_class = np.bincount(self._own, values - values.mean()) / np.bincount(self._own)
        gram = self._means @ self._means.T + _RIDGE * np.eye(len(by_class))
        return self._means.T @ linalg.solve(gram, by_class, assume_a="pos")


def weights_for(labels: Array, shares: Array) -> Array:
    """A weight for each sample, with which its class gets that share."""
    return (shares[labels] + 1e-9) / np.bincount(labels)[labels]
