"""The accuracy on samples without labels, under each account of what happened to them."""

from dataclasses import dataclass

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.questions.drift.calibration import Mixture, balancing, weights_for
from boundarylens.questions.drift.replay import Replay
from boundarylens.results.intervals import Z, proportion_interval

ACCOUNTS = {
    "population": "Other samples came, and the model's confidence is as honest as before",
    "shares": "Only the classes' shares changed",
    "damage": "The inputs were damaged, and the classes' shares stayed",
    "replay": "The columns that moved were altered, as was tried on the reference",
}
# The allowance for a cause that none of the accounts describes.
_SLACK, _SLACK_OF_LOSS = 0.01, 0.5
_SLACK_OF_WORDS = 0.15  # familiar words can mean something else in other company
_HINT = 1.3  # standard errors
# Damage costs more accuracy than confidence, and the more so the worse it is.
_STEEPNESS, _CURVATURE = 1.4, 6
# That columns are faulty: without any stray samples, and for each that the change makes stray.
_LEAST_BELIEF, _BELIEF = 0.25, 4


@dataclass(frozen=True, eq=False)
class Answers:
    """Calibrated probabilities, and the classes that the model itself gave."""

    probabilities: Array
    predictions: Array

    def confidence(self, factors: Array | float = 1.0) -> Array:
        """The chance that each prediction is right, with a factor on each class's odds."""
        tilted = self.probabilities * factors
        return tilted[np.arange(len(tilted)), self.predictions] / tilted.sum(axis=1)


@dataclass(frozen=True)
class Evidence:
    """`strays` is the share of the new samples that lie where the reference has none, and `size`
    the largest change in the share of the samples that meet some condition."""

    drifted: bool
    inputs_moved: bool
    strays: float
    size: float
    replay: Replay | None
    is_text: bool


@dataclass(frozen=True, eq=False)
class Estimate:
    """`accounts` has the accuracy under each of those that the evidence leaves open.

    `change` is the interval of the expected change, which the luck of the labels does not enter.
    """

    value: float
    interval: tuple[float, float]
    change: tuple[float, float]
    accounts: dict[str, float]
    chances: Array


def estimate(reference: Answers, labels: Array, new: Answers, evidence: Evidence) -> Estimate:
    is_right = 1.0 * (reference.predictions == labels)
    before, sure_before, sure = float(is_right.mean()), reference.confidence(), new.confidence()
    mixture = Mixture(reference.probabilities, labels)
    weights = weights_for(labels, mixture.shares(new.probabilities))
    weights /= weights.sum()

    # Each account is a change from the reference, so that an error of calibration cancels.
    value = before + float(sure.mean() - sure_before.mean())
    accounts, by_shares = {"population": value}, float(weights @ is_right)
    of_new = max(sure.var(), sure_before.var()) / len(sure)
    of_reference = sure_before.var() / len(labels)
    luck = np.mean(sure * (1 - sure)) / len(sure)
    # Words are too many, and too tied to each other, for their replay to give an accuracy.
    if evidence.replay and not evidence.is_text:
        accounts["replay"] = before - evidence.replay.loss
    influence = mixture.influence(is_right)
    explained = reference.probabilities @ influence
    # The answers of a weak model barely show a change of the shares that costs it dearly.
    is_hinted = (by_shares - before) ** 2 > _HINT**2 * explained.var() * (
        1 / len(sure) + 1 / len(labels)
    )
    if not (evidence.drifted and evidence.inputs_moved) and (evidence.drifted or is_hinted):
        accounts["shares"] = by_shares
        value = by_shares if evidence.drifted else value
        unexplained = is_right - explained
        squares = (unexplained - weights @ unexplained) ** 2
        of_new = max(of_new, (new.probabilities @ influence).var() / len(sure))
        of_new += float((weights - 1 / len(labels)) ** 2 @ squares)
        luck = max(luck, weights @ squares / len(sure))
        luck += max(0, weights**2 @ squares - is_right.var() / len(labels))
    elif evidence.drifted:
        balanced = new.confidence(balancing(new.probabilities, _undamaged_shares(labels, new)))
        accounts["damage"] = before + float(balanced.mean() - sure_before.mean())
        loss = float(weights @ sure_before - sure.mean())
        value = _likeliest(accounts, by_shares, loss, evidence)

    low, high = min(value, *accounts.values()), max(value, *accounts.values())
    low -= _SLACK_OF_WORDS * evidence.size * evidence.is_text
    if evidence.drifted and evidence.inputs_moved:
        low -= _SLACK + _SLACK_OF_LOSS * abs(before - value)
        high += _SLACK
    # Wilson's interval allows for errors that a small reference happens not to show.
    ends = np.subtract(proportion_interval(int(is_right.sum()), len(labels)), before)
    below, above = np.sqrt(ends**2 + Z**2 * (luck + of_new))
    reach = Z * (of_new + of_reference) ** 0.5
    value, *limits = np.clip([value, low - below, high + above, low - reach, high + reach], 0, 1)
    return Estimate(
        float(value),
        (float(limits[0]), float(limits[1])),
        (float(limits[2] - before), float(limits[3] - before)),
        {name: float(np.clip(each, 0, 1)) for name, each in accounts.items()},
        _with_mean(sure, float(value)),
    )


def _undamaged_shares(labels: Array, new: Answers) -> Array:
    """The reference's shares, except for the part of the difference that sampling explains."""
    seen = new.probabilities.mean(axis=0)
    known = np.bincount(labels, minlength=len(seen)) / len(labels)
    noise = (1 - known @ known) * (1 / len(labels) + 1 / len(new.predictions))
    return known + (seen - known) * noise / max(np.sum((seen - known) ** 2), noise)


def _likeliest(accounts: dict[str, float], by_shares: float, loss: float, found: Evidence) -> float:
    """`loss` is the confidence that the samples have lost, beyond what other shares explain.

    Another population stays where the reference has samples too, and a faulty column does not.
    Balancing blames damage for any change of the shares, so it is believed only as far as lost
    confidence, or samples that lie outside the reference, bear that out.
    """
    if "replay" in accounts:
        belief = min(1.0, _LEAST_BELIEF + _BELIEF * found.strays / max(found.size, 0.05))
        return belief * accounts["replay"] + (1 - belief) * accounts["population"]
    least = min(accounts["population"], by_shares - _STEEPNESS * loss)
    most = abs(loss) * (_STEEPNESS + _CURVATURE * abs(loss)) + found.strays**2
    return min(least, max(accounts["damage"], by_shares - most))


def _with_mean(chances: Array, mean: float) -> Array:
    """In the same order, and still between 0 and 1."""
    own = float(chances.mean())
    return (
        chances * mean / own if mean < own else 1 - (1 - chances) * (1 - mean) / max(1 - own, 1e-12)
    )
