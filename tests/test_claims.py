"""Verdicts, on made-up measures whose truth is known."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from boundarylens.studies.claims import judge, verdict
from boundarylens.studies.grid import expand
from boundarylens.studies.results import Estimate, Results
from boundarylens.studies.spec import Claim, Study

FITTED = [{"measure": "train_accuracy", "at_least": 0.995}]


@cache
def grid(widths, seeds):
    axes = {
        "width": {str(n): {"width": n + 1} for n in range(widths)},
        "flip": {"plain": {}, "flipped": {"flip": True}},
    }
    return expand(Study(title="", seeds=range(seeds), axes=axes), Path(), {})


def judged(effects, *, noise=0.01, fit=(1, 1), seeds=10, seed=0, **rule):
    """The claim that flipping raises the overlap, where each width has its own true effect."""
    sides = {"more": "flipped", "less": "plain"}
    terms = {k: {"measure": "overlap", "where": {"flip": level}} for k, level in sides.items()}
    results, rng = Results(grid(len(effects), seeds), Path()), np.random.default_rng(seed)
    numbers = {}
    for job in results.grid.jobs.values():
        effect = effects[int(job.recipe.width) - 1] + noise * rng.normal()
        numbers[job.key] = {
            "overlap": np.array(0.5 + job.recipe.flip * effect),
            "train_accuracy": np.array(fit[job.recipe.flip], float),
        }
    results.numbers = lambda job: numbers[job.key]
    return judge(Claim(text="", published="", **terms, **rule), results)


@pytest.mark.parametrize(
    ("rule", "interval", "expected"),
    [
        ({}, (0.1, 0.3), "holds"),
        ({}, (-0.1, 0.3), "inconclusive"),
        ({}, (0, 0), "fails"),
        ({}, (np.nan, np.nan), "inconclusive"),
        ({"above": 0.5}, (0.1, 0.3), "fails"),
        ({"below": 0.5}, (0.1, 0.3), "holds"),
        ({"below": 0.2, "negligible": 0.11}, (0.1, 0.3), "no effect"),
        ({"negligible": 0.4}, (-0.1, 0.3), "no effect"),
        ({"negligible": 0.2}, (-0.1, 0.3), "inconclusive"),
        ({"negligible": 0.2}, (-0.3, 0.1), "inconclusive"),
        ({"negligible": 0.4}, (0.1, 0.3), "holds"),
        ({"negligible": 0.4}, (-0.3, -0.1), "fails"),
    ],
)
def test_verdicts(rule, interval, expected):
    claim = Claim(text="", published="", more={"measure": "rank"}, **rule)
    assert verdict(claim, Estimate(0.2, *interval)) == expected


@pytest.mark.parametrize(
    ("effect", "expected"), [(0.1, "holds"), (-0.1, "fails"), (0, "no effect")]
)
def test_a_claim_is_tested_only_on_runs_that_meet_its_precondition(effect, expected):
    met, unmet = (
        judged([effect], fit=(1, fit), requires=FITTED, negligible=0.02) for fit in (0.995, 0.9)
    )
    assert (met["verdict"], met["needs"]) == (expected, "")
    assert unmet["verdict"] == "not tested" and unmet["ours"] == met["ours"]
    assert unmet["needs"] == (
        "It needs train_accuracy of at least 0.995, which is 0.9 for 0 / flipped."
    )


def test_a_precondition_can_name_its_own_cells():
    requires = [FITTED[0] | {"where": {"flip": "plain"}}]
    assert judged([0.1], fit=(1, 0.9), requires=requires)["verdict"] == "holds"
    assert judged([0.1], fit=(0.9, 1), requires=requires)["verdict"] == "not tested"


def test_an_undecided_claim_says_how_many_seeds_would_decide_it():
    found = judged([0], noise=0.1)
    times = np.ceil(((found["high"] - found["low"]) / 2 / found["value"]) ** 2)
    assert found["verdict"] == "inconclusive" and f"({10 * times:.0f} seeds)" in found["needs"]
    assert "more seeds" in judged([0.1], seeds=1)["needs"]


def test_one_of_many_levels_refutes_a_claim_only_if_chance_cannot():
    assert judged([0.1] * 8 + [-0.1], each="width")["ours"].endswith("for 8")
    assert judged([0.1] * 8 + [-0.1], each="width")["verdict"] == "fails"
    assert judged([0.1] * 8 + [0], each="width", negligible=0.03)["verdict"] == "no effect"
    # Nine plain intervals would refute this true claim one time in five.
    verdicts = [judged([1e-9] * 9, each="width", seeds=3, seed=n)["verdict"] for n in range(100)]
    assert verdicts.count("fails") <= 7
