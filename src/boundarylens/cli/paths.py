"""Before any verb runs: what its command names are its inputs, which -o may not replace."""

from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

from boundarylens.errors import BoundaryLensError
from boundarylens.inputs import INPUTS, note_inputs


def protect_inputs(arguments: Mapping[str, Any]) -> None:
    """Every argument but `out` counts, so a new verb or flag needs nothing of its own."""
    INPUTS.set(set())
    for name, value in arguments.items():
        value = asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
        if name != "out":
            note_inputs(*(value if isinstance(value, list) else [value]))
    several = arguments.get("out")
    seen: set[Path] = set()
    for path in several if isinstance(several, list) else ():
        if (place := path.expanduser().resolve()) in seen:
            raise BoundaryLensError(f"-o names {path} twice; give each output a name of its own")
        seen.add(place)
