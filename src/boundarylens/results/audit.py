"""What a refined map's check of itself found."""

import math
from dataclasses import dataclass

from scipy import special


@dataclass(frozen=True)
class Audit:
    """A refined map's last check, on `points` drawn at random from those it had not queried.

    `errors` of them had another class than the map gave. `rounds` counts the refinements; more
    than one means that an earlier check failed.
    """

    points: int = 0
    errors: int = 0
    rounds: int = 1

    @property
    def bound(self) -> float:
        """The share of wrong unqueried points that the check rules out, at 95 % confidence."""
        if self.errors >= self.points:
            return 1.0 if self.points else 0.0
        return float(special.betaincinv(self.errors + 1, self.points - self.errors, 0.95))

    def __add__(self, other: "Audit") -> "Audit":
        rounds = max(self.rounds, other.rounds)
        return Audit(self.points + other.points, self.errors + other.errors, rounds)

    def __str__(self) -> str:
        if not self.points:
            return "every point was queried"
        least = math.floor(10_000 * (1 - self.bound)) / 100
        return (
            f"the interpolated map matched the model at {self.points - self.errors:,} of "
            f"{self.points:,} spot checks, so it does at {least:g} % or more of its points"
        )
