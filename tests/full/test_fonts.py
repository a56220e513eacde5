"""Names that matplotlib's own font cannot draw."""

import os
import subprocess
import sys

DRAW = """
import numpy as np, boundarylens as bl
found = bl.interference(bl.Embedding(None, np.eye(2), [0, 1], ["猫", "犬"]))
bl.plot.save(bl.plot.interference(found), "names.png")
"""


def test_a_font_installed_after_matplotlib_listed_the_fonts_is_used(tmp_path):
    def warnings_with(**variables):
        env = os.environ | {"MPLCONFIGDIR": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
        options = {"cwd": tmp_path, "env": env | variables, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, "-c", DRAW], check=True, **options).stderr

    (tmp_path / "fonts").mkdir()
    (tmp_path / "fonts" / "broken.ttf").write_text("not a font")
    assert "missing from font" in warnings_with(MPL_IGNORE_SYSTEM_FONTS="1")
    assert "missing from font" not in warnings_with()
