"""Test samples that have drifted from the training ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import drift_shifts as shifts
from benchmarks.causes.model_faults import lopsided
from benchmarks.causes.models import fit
from benchmarks.causes.problems import Problem
from benchmarks.causes.situation import Plan, Situation, Subject
from benchmarks.causes.truth import Unsuitable, healthy, on_test
from benchmarks.corruptions import corrupted


def _shifted(plan: Plan, model: Any, problem: Problem, strength: float, seed: int) -> Any:
    inputs, rng = problem.x_test, np.random.default_rng([seed, 1])
    if problem.form == "images":
        return corrupted(inputs, plan.way, strength, seed)
    if problem.form == "texts":
        return shifts.reworded(inputs, plan.way, strength, rng)
    columns = shifts.leading_columns(model, inputs, rng)
    return shifts.faulty(inputs, columns[: 1 + len(columns) // 6], plan.way, strength, rng)


def drift(plan: Plan, seed: int) -> Situation:
    """The shift grows until it costs the planned accuracy. The twin has the same model."""
    clean = plan.problem(seed)
    model = healthy(fit(plan.family, clean, seed), clean)
    before = on_test(model, clean)
    for strength in np.linspace(0.05, 1, 20):
        moved = replace(clean, x_test=_shifted(plan, model, clean, strength, seed))
        after = on_test(model, moved)
        if (cost := before.accuracy - after.accuracy) >= plan.strength:
            return Situation(Subject(model, moved), Subject(model, clean), cost, lopsided(after))
    raise Unsuitable("the shift costs too little")
