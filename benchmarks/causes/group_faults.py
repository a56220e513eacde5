"""A model that is sound except in one small group of its samples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.causes.models import fit
from benchmarks.causes.problems import Problem
from benchmarks.causes.situation import Plan, Situation, Subject
from benchmarks.causes.truth import Unsuitable, healthy, on_test, require

SHARES = (0.02, 0.10)  # of the samples
_LEAST_HARM = 0.4  # of the group's accuracy


@dataclass(frozen=True)
class Group:
    """The rows that meet a rule, the texts with a word, or the images darker than a limit."""

    form: str
    mark: Any

    def holds(self, inputs: Any) -> np.ndarray:
        if self.form == "texts":
            return np.array([self.mark in text.lower().split() for text in inputs])
        if self.form == "images":
            return inputs.mean((1, 2, 3)) < self.mark
        return _frame(inputs).eval(self.mark).to_numpy()


@dataclass(frozen=True)
class Miswired:
    """In the group, each class's probability goes to the next, as after a faulty special case."""

    model: Any
    group: Group

    def predict_proba(self, inputs: Any) -> np.ndarray:
        return turned(self.model.predict_proba(inputs), self.group.holds(inputs))

    __call__ = predict_proba


def turned(probabilities: np.ndarray, is_hit: np.ndarray) -> np.ndarray:
    """With each class's probability given to the next, in some rows."""
    return np.where(is_hit[:, None], np.roll(probabilities, 1, axis=1), probabilities)


def random_rule(frame: pd.DataFrame, length: int, rng: np.random.Generator) -> str:
    """As `frame.eval` reads it. Each condition leaves out at least a fifth of what it is given."""
    for _ in range(500):
        conditions = []
        for name in rng.choice(frame.columns, length, replace=False):
            cell = frame[name].iloc[rng.integers(len(frame))]
            sign = "==" if isinstance(cell, str) else rng.choice([">", "<="])
            conditions.append(f"{name} {sign} {cell if sign != '==' else repr(cell)}")
        masks = np.array([frame.eval(each) for each in conditions])
        share = masks.all(0).mean()
        wider = [np.delete(masks, n, 0).all(0).mean() for n in range(length)]
        if SHARES[0] <= share <= min(SHARES[1], 0.8 * min(wider)):
            return " and ".join(conditions)
    raise Unsuitable("no rule has that size")


def _frame(inputs: Any) -> pd.DataFrame:
    return inputs if isinstance(inputs, pd.DataFrame) else pd.DataFrame(inputs).add_prefix("x")


def _group(problem: Problem, share: float, rng: np.random.Generator) -> Group:
    inputs = problem.x_test
    if problem.form == "images":
        return Group("images", np.quantile(inputs.mean((1, 2, 3)), share))
    if problem.form == "texts":
        marks = rng.permutation(sorted({word for text in inputs for word in text.lower().split()}))
    else:
        marks = (random_rule(_frame(inputs), 2, rng) for _ in range(12))
    groups = (Group(problem.form, mark) for mark in marks)
    found = next((g for g in groups if abs(g.holds(inputs).mean() - share) < share / 4), None)
    require(found, "no group has that size")
    return found


def weak_group(plan: Plan, seed: int) -> Situation:
    clean = plan.problem(seed)
    twin = healthy(fit(plan.family, clean, seed), clean)
    group = _group(clean, plan.strength, np.random.default_rng([seed, 1]))
    members, problem = group.holds(clean.x_test), clean
    if plan.way == "miswired":
        model = Miswired(twin, group)
    elif plan.way == "taught":  # the group's training labels are those of the next class
        labels = (clean.y_train + group.holds(clean.x_train)) % clean.classes
        problem = replace(clean, y_train=labels)
        model = fit(plan.family, problem, seed)
    else:  # "changed": the group's outcome has changed since the training data was gathered
        model, problem = twin, replace(clean, y_test=(clean.y_test + members) % clean.classes)
    before, after = (on_test(*each).right[members] for each in ((twin, clean), (model, problem)))
    require(before.mean() - after.mean() >= _LEAST_HARM, "the group loses too little")
    return Situation(Subject(model, problem), Subject(twin, clean), float(members.mean()))
