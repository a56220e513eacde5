"""Which situations make up each half."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.causes import (
    data_faults,
    drift_faults,
    group_faults,
    model_faults,
    run_faults,
    shortcuts,
)
from benchmarks.causes.situation import Plan, Situation
from benchmarks.causes.truth import Unsuitable

FIRST_SEEDS = {"tuning": 0, "reporting": 2000}
ATTEMPTS = 15  # the seeds that each situation has to itself


@dataclass(frozen=True)
class Kind:
    """A row is "SOURCE FAMILY [WAY]", and "a/b" is a in the tuning half and b in the other.

    The rows' strengths are spread evenly over `span`.
    """

    plant: Callable[[Plan, int], Situation]
    unit: str
    span: tuple[float, float]
    rows: tuple[str, ...]


KINDS = {
    "wrong_labels": Kind(
        data_faults.wrong_labels,
        "% of the training labels",
        (0.05, 0.2),
        (
            "four boosted",
            "cancer/digits linear",
            "uneven weighted_linear next",
            "fashion_train/fashion_test run",
            "curved forest",
            "intents/reviews linear",
            "four/digit_images network",
        ),
    ),
    "leak": Kind(
        data_faults.leak,
        "% of the test samples",
        (0.05, 0.3),
        (
            "credit/churn boosted exact",
            "fashion_train/fashion_test network jpeg",
            "intents/reviews linear case",
            "uneven forest rounded",
            "fashion_train/fashion_test network shifted",
            "credit/attrition weighted_linear exact",
            "cancer/digit_images run exact",
        ),
    ),
    "chance": Kind(
        model_faults.chance,
        "points of balanced accuracy",
        (0, 0),  # a model guesses or it does not
        (
            "credit/lending weighted_linear shuffled",
            "survey forest shuffled",
            "intents/reviews bayes shuffled",
            "four boosted reordered",
            "uneven network untrained",
            "fashion_train/digit_images network inverted",
            "wine/digits linear renumbered",
        ),
    ),
    "underfits": Kind(
        model_faults.underfits,
        "points of accuracy",
        (0.06, 0.3),
        (
            "fashion_table/digits linear regularised",
            "four run short",
            "intents/reviews linear few_words",
            "curved_four/digits forest shallow",
            "fashion_train/fashion_test run short",
            "curved_four boosted stumps",
            "bent forest straight",
        ),
    ),
    "overfits": Kind(
        run_faults.overfits,
        "points of accuracy",
        (0.04, 0.1),
        (
            "scarce run 256",
            "scarce_four run 64",
            "credit_even/lending_even run 128",
            "scarce run 128",
            "scarce_four run 128",
            "scarce_four run 192",
            "scarce_four run 256",
        ),
    ),
    "degrades": Kind(
        run_faults.degrades,
        "points of accuracy",
        (0.05, 0.3),
        (
            "two run loader",
            "uneven run schedule",
            "fashion_train/fashion_test run schedule",
            "curved run schedule",
            "cancer/digit_images run loader",
            "four run loader",
            "curved_four run schedule",
        ),
    ),
    "threshold": Kind(
        model_faults.threshold,
        "points of balanced accuracy",
        (0.08, 0.32),
        (
            "four linear bias",
            "fashion_train/fashion_test network bias",
            "intents/reviews linear bias",
            "credit_rare/lending weighted_linear unweighted",
            "rare/attrition weighted_forest unweighted",
            "rare weighted_linear unweighted",
            "cancer/digits linear bias",
        ),
    ),
    "regression": Kind(
        model_faults.regression,
        "points of accuracy",
        (0.03, 0.15),
        (
            "uneven/digits linear less_data",
            "credit/churn boosted less_data",
            "survey boosted less_data",
            "intents/reviews linear less_data",
            "fashion_train/digit_images network pruned",
            "curved forest less_data",
            "four network pruned",
        ),
    ),
    "overlap": Kind(
        data_faults.overlap,
        "% Bayes error",
        (0.1, 0.34),
        (
            "uneven linear",
            "curved run",
            "survey boosted",
            "two weighted_linear",
            "four run",
            "two run",
            "four network",
        ),
    ),
    "shortcut": Kind(
        shortcuts.shortcut,
        "% of a class",
        (0.5, 1),
        (
            "credit/churn boosted column",
            "four forest column",
            "intents/reviews bayes signature",
            "fashion_train/fashion_test network watermark",
            "fashion_train/fashion_test network patch",
            "fashion_train/fashion_test network tint",
            "fashion_train/fashion_test run patch",
        ),
    ),
    "drift": Kind(
        drift_faults.drift,
        "points of accuracy",
        (0.03, 0.15),
        (
            "credit/churn boosted offset",
            "fashion_train/fashion_test network contrast",
            "intents/reviews linear typos",
            "four forest noise",
            "fashion_train/digit_images run darkness",
            "cancer/digits linear unit",
            "uneven network zeroed",
        ),
    ),
    "weak_group": Kind(
        group_faults.weak_group,
        "% of the test samples",
        (0.03, 0.1),
        (
            "four linear changed",
            "credit/churn boosted miswired",
            "intents/reviews linear miswired",
            "fashion_train/digit_images network changed",
            "uneven boosted taught",
            "credit/attrition weighted_linear changed",
            "curved forest taught",
        ),
    ),
}


def plans(half: str) -> list[tuple[Plan, int]]:
    """Each situation's plan, and the first of its seeds."""
    found = []
    for name, kind in KINDS.items():
        for row, strength in zip(kind.rows, np.linspace(*kind.span, len(kind.rows)).tolist()):
            sources, family, *way = row.split()
            source = sources.split("/")[0 if half == "tuning" else -1]
            plan = Plan(name, source, family, "".join(way), strength)
            found.append((plan, FIRST_SEEDS[half] + ATTEMPTS * len(found)))
    return found


def build(plan: Plan, first_seed: int) -> tuple[Situation, int]:
    """With the first seed at which the fault takes effect and the twin is healthy."""
    reasons = []
    for seed in range(first_seed, first_seed + ATTEMPTS):
        try:
            return KINDS[plan.kind].plant(plan, seed), seed
        except Unsuitable as reason:
            reasons.append(str(reason))
    raise Unsuitable(f"no seed suits {plan.name}: {'; '.join(dict.fromkeys(reasons))}")
