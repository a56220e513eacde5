"""What is public: the names in `__all__`, and the table of classes in docs/library.md.

The API reference shows these and the tests guard them. Every other name may change.
"""

import inspect
import re
import sys
from pathlib import Path

import boundarylens as bl
from boundarylens.arguments import is_ours

ROOT = Path(__file__).parents[1]
_SECTION = (ROOT / "docs/library.md").read_text().split("## What is public")[1].split("\n## ")[0]
_ROWS = re.findall(r"^\| `(\w+)(\(\.\.\.\))?` \|(.*)", _SECTION, re.MULTILINE)

MEMBERS: dict[str, list[str]] = {name: re.findall(r"`\.(\w+)", row) for name, _, row in _ROWS}
CONSTRUCTED = [name for name, call, _ in _ROWS if call]

EXPORTED = {name: getattr(bl, name) for name in bl.__all__ if name not in ("plot", "__version__")}
EXPORTED |= {f"plot.{name}": getattr(bl.plot, name) for name in bl.plot.__all__}
FUNCTIONS = {name: value for name, value in EXPORTED.items() if inspect.isfunction(value)}


def _classes() -> dict[str, type]:
    """Those of the table, wherever they are defined. Importing the exported names loaded them."""
    modules = [module for name, module in sys.modules.items() if name.startswith("boundarylens.")]
    kinds = {kind.__name__: kind for m in modules for kind in vars(m).values() if is_ours(kind)}
    return {name: EXPORTED.get(name) or kinds[name] for name in MEMBERS}


CLASSES = _classes()
METHODS = {
    f"{owner}.{name}": method
    for owner, kind in CLASSES.items()
    for name in MEMBERS[owner]
    if inspect.isroutine(method := getattr(kind, name, None)) and callable(method)
}
