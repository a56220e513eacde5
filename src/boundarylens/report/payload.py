"""The data behind the page, which its views add to. assets/contract.d.ts is its other half."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from boundarylens.plot.colors import class_color
from boundarylens.report.catalog import Catalog
from boundarylens.report.exports import COLUMNS
from boundarylens.report.markup import Html, escape
from boundarylens.report.packing import Packer

CONTRACT_VERSION = 2
_LONGEST_NAME = 48


class Payload:
    """`names` are those of the models and their classes. `notes` say what the page leaves out."""

    def __init__(
        self, names: Sequence[str], notes: Sequence[str], points_per_class: int | None
    ) -> None:
        self.packer, self.catalog = Packer(), Catalog()
        self.notes, self.points_per_class = list(notes), points_per_class
        self.data: dict[str, Any] = {}
        self._names = set(names)

    def shortened(self, html: str) -> Html:
        """A sentence that repeats very long names is unreadable. The views have them in full."""
        for name in sorted((n for n in self._names if len(n) > _LONGEST_NAME), key=len)[::-1]:
            short = f"{name[: _LONGEST_NAME - 14]}\N{HORIZONTAL ELLIPSIS}{name[-10:]}"
            html = html.replace(escape(name), escape(short))
        return Html(html)

    def encoded(self, provenance: Mapping[str, str]) -> str:
        classes = max(len(model["classNames"]) for model in self.data["models"])
        shared = {
            "version": CONTRACT_VERSION,
            "colors": [to_hex(color) for color in class_color(np.arange(max(256, classes)))],
            "catalog": self.catalog.description(),
            "provenance": provenance,
            "exportColumns": COLUMNS,
        }
        return self.packer.encoded(self.data | shared)
