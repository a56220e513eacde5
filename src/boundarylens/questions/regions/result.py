"""What the models do between the samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from boundarylens.measures import MEASURES
from boundarylens.planes.comparison import Comparison
from boundarylens.planes.plane import Plane
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.scores import Score


@dataclass(frozen=True, eq=False)
class PlaneView:
    """One map a model, then where each later model disagrees with the first."""

    kind: str
    plane: Plane
    maps: Sequence[BoundaryMap]


@dataclass(frozen=True, eq=False)
class Regions:
    """`scores` is by the measure's name, and then by that of one of the `models`.

    `observations` tell of the papers' measures in sentences.
    """

    models: Sequence[str]
    planes: Sequence[PlaneView] = ()
    scores: Mapping[str, Mapping[str, Score]] = field(default_factory=dict)
    comparison: Comparison | None = None
    observations: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        first, *others = (
            {key: (s := self.scores.get(key, {}).get(name)) and s.to_dict() for key in MEASURES}
            for name in self.models
        )
        return first | {
            "observations": self.observations,
            "other_models": others,
            "comparison": self.comparison and self.comparison.to_dict(),
            "score_differences": self.differences(),
        }

    def differences(self) -> list[dict[str, Any]]:
        """Each later model's score minus the first one's, where both were measured alike."""
        rows = []
        for key, scores in self.scores.items():
            for (first, base), (name, score) in product(list(scores.items())[:1], scores.items()):
                if name != first and score.protocol == base.protocol:
                    found = score - base
                    numbers = {end: getattr(found, end) for end in ("value", "low", "high")}
                    is_real = found.low > 0 or found.high < 0
                    rows.append(
                        {"measure": key, "model": name, "minus": first, **numbers, "real": is_real}
                    )
        return rows
