"""The measures that a study can name, grouped by the work that yields them."""

import math

from boundarylens.measures import MEASURES

_OF_A_MAP = ("overlap", "ambiguity", "nonlinearity", "cluster_size", "separation", "fidelity")

GROUPS = {
    "accuracy": ("train_accuracy", "test_accuracy", "test_error"),
    "pair": (
        *_OF_A_MAP,
        *("test_overlap", "rank", "rank_share", "paper_rank", "effective_rank"),
        *("first_eigenvalue", "eigenvalue_balance", "first_variance", "first_variance_share"),
        "first_component_accuracy",
    ),
    "history": (
        *(f"predecessor_{name}" for name in _OF_A_MAP),
        *("predecessor_test_gap", "final_test_gap", "late_nonlinearity_drop"),
        *("late_ambiguity_drop", "first_share_growth", "forecast"),
    ),
    "agreement": ("reproducibility", "teacher_agreement"),
    "uniformity": ("uniformity", "shuffled_uniformity", "noise_uniformity"),
}
_SHARE_ENDINGS = (
    *("accuracy", "error", "overlap", "ambiguity", "nonlinearity", "fidelity", "share"),
    *("reproducibility", "agreement", "uniformity"),
)


def bounds(measure: str) -> tuple[float, float]:
    """The values that a measure, and so its interval, can take."""
    if measure.endswith(_SHARE_ENDINGS):
        return 0, 1
    return (-1, 1) if measure == "forecast" else (-math.inf, math.inf)


def group_of() -> dict[str, str]:
    """Each defined measure is a group of its own."""
    groups = GROUPS | {key: tuple(each.study_parts or [key]) for key, each in MEASURES.items()}
    return {name: group for group, names in groups.items() for name in names}
