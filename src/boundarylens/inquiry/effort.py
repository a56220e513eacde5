"""How much each level of effort spends."""

import math
from dataclasses import dataclass

from boundarylens.errors import unknown


@dataclass(frozen=True)
class Effort:
    """Each measure says how many planes or samples an effort of this name takes.

    A slow model gets as many of those as fit in `seconds`, which start after its embedding's views.
    Beside a test split, the model sees only so many `training_samples`, or all if that is None.
    """

    name: str
    seconds: float
    precision: float
    planes: int
    plane_resolution: int
    map_resolution: int
    followed_pairs: int
    feature_pairs: int
    mapped_samples: int
    peers: int  # other samples of its class, among which an explained one is ranked
    training_samples: int | None = None


EFFORTS = {
    "quick": Effort("quick", 10, 0.02, 2, 100, 64, 1, 1, 500, 0, 3000),
    "standard": Effort("standard", 90, 0.01, 6, 250, 96, 3, 3, 2500, 10),
    "paper": Effort("paper", math.inf, 0.005, 6, 500, 200, 3, 6, 10_000, 10),
}


def effort_named(name: str) -> Effort:
    if name not in EFFORTS:
        raise unknown("effort", name, EFFORTS)
    return EFFORTS[name]
