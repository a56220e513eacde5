"""Print a pip constraint for each dependency that pins it to the lowest version it declares."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = (each for group in project["optional-dependencies"].values() for each in group)
for requirement in (*project["dependencies"], *extras):
    if found := re.match(r"([\w.-]+)>=([\d.]+)", requirement):
        print(f"{found[1]}=={found[2]}{'' if '.' in found[2] else '.0'}.*")
