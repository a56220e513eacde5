"""How much each level of effort spends."""

from dataclasses import dataclass, replace

from boundarylens.errors import unknown

_REFERENCE_COST = 5e7  # multiplications an input: a CIFAR ResNet-20, for which the counts are set


@dataclass(frozen=True)
class Effort:
    name: str
    triplets: int
    margin_samples: int
    precision: float
    planes: int
    plane_resolution: int
    map_resolution: int
    followed_pairs: int

    def for_cost(self, multiplications: float) -> "Effort":
        """Fewer triplets and rays for a heavy model on a CPU. The paper's protocol is fixed."""
        if self.name == "paper" or multiplications <= _REFERENCE_COST:
            return self
        share = _REFERENCE_COST / multiplications
        return replace(
            self,
            triplets=max(5, round(share * self.triplets)),
            margin_samples=max(8, round(share * self.margin_samples)),
            precision=min(0.03, self.precision / share**0.5),
            planes=max(2, round(share * self.planes)),
            plane_resolution=self.plane_resolution if share > 0.1 else 100,
        )


EFFORTS = {
    "quick": Effort("quick", 10, 16, 0.02, 2, 100, 64, 1),
    "standard": Effort("standard", 100, 100, 0.01, 6, 250, 96, 3),
    "paper": Effort("paper", 1000, 5000, 0.005, 6, 500, 200, 3),
}


def effort_named(name: str) -> Effort:
    if name not in EFFORTS:
        raise unknown("effort", name, EFFORTS)
    return EFFORTS[name]
