"""The two papers' architectures, for any input shape, class count and width.

Each ends in a layer named `linear`, whose input is the embedding.
"""

import importlib
from dataclasses import dataclass
from typing import Any

from boundarylens.errors import BoundaryLensError, unknown

# Name: module, builder, full width, and the builder's further arguments.
_ENTRIES: dict[str, tuple[str, str, float, tuple[int, ...]]] = {
    "cnn": ("plain", "small_cnn", 16, ()),
    "fc": ("plain", "fully_connected", 1024, ()),
    **{f"vgg{n}": ("plain", "vgg", 64, (n,)) for n in (11, 16, 19)},
    **{f"resnet{n}": ("residual", "cifar_resnet", 16, (n,)) for n in (20, 32, 44, 56)},
    "resnet18": ("residual", "resnet18", 64, ()),
    "preact-resnet18": ("residual", "preact_resnet18", 64, ()),
    "wrn28": ("residual", "wide_resnet28", 10, ()),
    "densenet121": ("aggregating", "densenet121", 32, ()),
    "dla": ("aggregating", "dla", 64, ()),
    "vit": ("patches", "VisionTransformer", 512, ()),
    "mixer": ("patches", "Mixer", 512, ()),
}
NAMES = tuple(_ENTRIES)


def full_width(name: str) -> float:
    """The published size."""
    if name.endswith(".py"):
        raise BoundaryLensError(f"name the function that builds the model, as {name}:factory")
    if name not in _ENTRIES:
        raise unknown("architecture", name, NAMES)
    return _ENTRIES[name][2]


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build a zoo network again. `width=None` is the published size."""

    name: str
    input_shape: tuple[int, ...] = (3, 32, 32)
    classes: int = 10
    width: float | None = None

    def build(self) -> Any:
        """A freshly initialised torch module, which remembers this as `.architecture`."""
        full = full_width(self.name)
        module, builder, _, arguments = _ENTRIES[self.name]
        if self.name != "fc" and len(self.input_shape) != 3:
            raise BoundaryLensError(
                f"{self.name} takes images, not inputs of shape {self.input_shape}; use 'fc'"
            )
        width = full if self.width is None else self.width
        if not 0 < width <= 16 * full:
            raise BoundaryLensError(
                f"{self.name}'s width must be above 0 and at most {16 * full}, not {width}"
            )
        build = getattr(importlib.import_module(f"{__name__}.{module}"), builder)
        network = build(tuple(self.input_shape), self.classes, width, *arguments)
        network.architecture = self
        return network
