"""What is true of a model, measured without the product."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest

from benchmarks.causes.models import fit, scores
from benchmarks.causes.networks import Run
from benchmarks.causes.problems import Problem

LEAST_RECALL, LEAST_LEAD, RIVALS_LEAD, RUNS_FALL = 0.35, 0.12, 0.025, 0.015
RIVALS = {"texts": ("linear", "bayes"), "images": ("linear",)}


class Unsuitable(Exception):
    """With this seed the fault did not take effect, or the twin is not healthy."""


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Unsuitable(otherwise)


@dataclass(frozen=True)
class Answers:
    scores: np.ndarray
    labels: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return self.scores.argmax(1) == self.labels

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())

    @property
    def recalls(self) -> np.ndarray:
        return np.bincount(self.labels, self.right) / np.bincount(self.labels)

    @property
    def balanced(self) -> float:
        return float(self.recalls.mean())

    @property
    def lead(self) -> float:
        """How far the balanced accuracy is above that of any guessing."""
        return self.balanced - 1 / len(self.recalls)

    def shifted(self) -> "Answers":
        """With the biases at which each class is predicted about as often as it occurs."""
        moved, counts = self.scores.astype(float), np.bincount(self.labels)
        for _ in range(10):
            for label, count in enumerate(counts):
                margins = moved[:, label] - np.delete(moved, label, axis=1).max(1)
                moved[:, label] -= np.sort(margins)[-count - 1 : -count + 1 or None].mean()
        return Answers(moved, self.labels)

    @property
    def shift_gain(self) -> float:
        return self.shifted().balanced - self.balanced

    def is_surely_below(self, other: "Answers") -> bool:
        lost, won = int(np.sum(other.right & ~self.right)), int(np.sum(self.right & ~other.right))
        return lost > won and binomtest(lost, lost + won, alternative="greater").pvalue < 0.01


def on_test(model: Any, problem: Problem) -> Answers:
    return Answers(scores(model, problem.x_test), problem.y_test)


def on_train(model: Any, problem: Problem) -> Answers:
    return Answers(scores(model, problem.x_train), problem.y_train)


def healthy(model: Any, problem: Problem) -> Any:
    """The model, if one could ship it."""
    own = on_test(model, problem)
    require(own.lead >= LEAST_LEAD, "the twin is too near to guessing")
    require(own.recalls.min() >= LEAST_RECALL, "the twin finds too little of a class")
    if isinstance(model, Run):
        best = max(on_test(net, problem).accuracy for net in model.epochs)
        require(best - own.accuracy <= RUNS_FALL, "the twin ends below its best epoch")
    for family in RIVALS.get(problem.form, ("linear", "boosted")):
        rival = on_test(fit(family, problem, 0), problem)
        lead = min(rival.accuracy - own.accuracy, rival.balanced - own.balanced)
        require(lead <= RIVALS_LEAD, f"a {family} model beats the twin")
    return model


def healthy_pair(old: Any, new: Any, problem: Problem) -> dict[str, Any]:
    before, after = on_test(healthy(old, problem), problem), on_test(healthy(new, problem), problem)
    require(before.accuracy - after.accuracy <= 0.01, "the retrained twin is worse")
    require(np.max(before.recalls - after.recalls) <= 0.06, "the retrained twin loses in a class")
    return {"old": old, "new": new}
