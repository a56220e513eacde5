"""The demo, from the package as a user installs it, outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy(origin, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT], check=True)
        source = next(tmp_path.glob("*.whl"))
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, source], check=True
    )
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    where = subprocess.check_output(
        [sys.executable, "-c", "import boundarylens as b; print(b.__file__)"], **options
    )
    assert where.startswith(str(site))
    if origin == "git":  # pip builds the same wheel, so one demo serves for both
        assert (site / "boundarylens" / "report" / "assets" / "report.html").exists()
        return
    printed = subprocess.check_output(
        [site / "bin" / "boundarylens", "demo", "-o", "out"], **options
    )
    answers = ("planted these faults", "overfits", "confuses", "look wrong", "also stand in")
    assert [each for each in answers if each not in printed] == []
    assert 1e6 < (tmp_path / "out" / "report.html").stat().st_size <= 10e6
