"""How to load a model, and the grammar in which a MODEL carries its own options."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from boundarylens.errors import BoundaryLensError, explained, unknown
from boundarylens.models.preprocessing import Channels, Preprocessing, per_channel

PICKLE_RISK = (
    "unpickling it could run any code that its author put there; if you trust the file, "
    "pass --allow-pickle (allow_pickle=True)"
)
_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("weights", "head", "output", "scores", "device", "dtype", "name"), str),
    **dict.fromkeys(("mean", "std"), lambda text: [float(part) for part in text.split("/")]),
    "class_names": lambda text: text.split("/"),
    **dict.fromkeys(("width", "threshold"), float),
}


@dataclass(frozen=True)
class ModelOptions:
    weights: Any = None
    mean: Channels = None
    std: Channels = None
    transform: Callable[[Any], Any] | None = None
    head: Any = None
    output: str | None = None
    threshold: float | None = None
    device: str = "auto"
    dtype: str | None = None
    width: float | None = None
    name: str | None = None
    class_names: Sequence[str] | None = None
    allow_pickle: bool = False
    accelerate: bool = True
    scores: str | int | None = None

    def preprocessing(self, resize: Callable[[Any], Any] | None = None) -> Preprocessing:
        mean, std = per_channel("mean", self.mean), per_channel("std", self.std)
        return Preprocessing(mean, std, self.transform, resize)

    @property
    def names(self) -> tuple[str, ...] | None:
        return None if self.class_names is None else tuple(map(str, self.class_names))

    @property
    def scores_key(self) -> str | None:
        return None if self.scores is None else str(self.scores)

    def with_defaults(self, **defaults: Any) -> "ModelOptions":
        return replace(self, **{k: v for k, v in defaults.items() if getattr(self, k) is None})

    def refuse(self, what: str, *keys: str) -> None:
        """An option that would do nothing is a mistake worth hearing of."""
        for key in keys:
            if getattr(self, key) is not None:
                raise BoundaryLensError(
                    f"{key} does not apply to {what}; leave it out, or give it to one model "
                    f"alone, as in resnet20,{key}=..."
                )


def parse_model(text: str, options: ModelOptions) -> tuple[str, ModelOptions]:
    """Split "resnet20,weights=a.th,mean=0.5/0.5/0.5" into its source and its options."""
    if "=" not in text or Path(text).exists():
        return text, options
    source, *parts = text.split(",")
    for part in parts:
        key, _, value = (each.strip() for each in part.partition("="))
        if key not in _PARSERS:
            raise unknown("model option", key, _PARSERS)
        with explained(f"cannot read {part!r}", "write numbers as width=8 or mean=0.5/0.5/0.5"):
            options = replace(options, **{key: _PARSERS[key](value)})
    return source, options
