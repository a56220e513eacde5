"""How much each level of effort spends."""

from dataclasses import dataclass, replace

from boundarylens.errors import unknown
from boundarylens.measures.definition import Measure

_REFERENCE_COST = 5e7  # multiplications an input: a CIFAR ResNet-20, for which the counts are set


@dataclass(frozen=True)
class Effort:
    """Each measure says how many planes or samples an effort of this name takes."""

    name: str
    precision: float
    planes: int
    plane_resolution: int
    map_resolution: int
    followed_pairs: int
    feature_pairs: int
    mapped_samples: int
    share: float = 1.0

    def for_cost(self, multiplications: float) -> "Effort":
        """Less of everything for a heavy model on a CPU. The paper's protocol is fixed."""
        if self.name == "paper" or multiplications <= _REFERENCE_COST:
            return self
        share = _REFERENCE_COST / multiplications
        return replace(
            self,
            share=share,
            precision=min(0.03, self.precision / share**0.5),
            planes=max(2, round(share * self.planes)),
            plane_resolution=self.plane_resolution if share > 0.1 else 100,
        )

    def count(self, measure: Measure) -> int:
        return max(measure.counts["fewest"], round(self.share * measure.counts[self.name]))


EFFORTS = {
    "quick": Effort("quick", 0.02, 2, 100, 64, 1, 1, 500),
    "standard": Effort("standard", 0.01, 6, 250, 96, 3, 3, 2500),
    "paper": Effort("paper", 0.005, 6, 500, 200, 3, 6, 10_000),
}


def effort_named(name: str) -> Effort:
    if name not in EFFORTS:
        raise unknown("effort", name, EFFORTS)
    return EFFORTS[name]
