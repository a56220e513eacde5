"""Run the examples of docs pages in a scratch folder, and write their output into the pages.

    python scripts/run_docs.py docs/howto-pytorch.md docs/gallery.md

A `python` block is run, and a `text` block after it receives what it printed. A block with
`title="name"` is saved as that file. In a `console` block, each line that starts with `$` is
run. Other blocks are left alone. Pictures written to images/ are copied to docs/images.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def shell(command: str) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options: Any = {"env": os.environ | {"PATH": path}, "text": True, "stdout": subprocess.PIPE}
    printed = subprocess.run(["bash", "-c", command], check=True, **options).stdout
    return "".join(f"{line.rstrip()}\n" for line in printed.splitlines())


def run_page(text: str, names: dict[str, Any]) -> str:
    """Run a page's examples in the current folder. Returns the page with their real output."""
    printed = io.StringIO()

    def run_block(match: re.Match[str]) -> str:
        language, file, body = match.groups()
        if file:
            Path(file).write_text(body)
        elif language == "python":
            printed.seek(printed.truncate(0))
            with contextlib.redirect_stdout(printed):
                exec(body, names)
        elif language == "text":
            return f"```text\n{printed.getvalue()}```"
        elif language == "console":
            commands = re.findall(r"^\$ ((?:.*\\\n)*.*)$", body, re.MULTILINE)
            return "```console\n" + "".join(f"$ {each}\n{shell(each)}" for each in commands) + "```"
        return match[0]

    sys.path.insert(0, str(Path.cwd()))
    try:
        return BLOCK.sub(run_block, text)
    finally:
        sys.path.pop(0)


def main() -> None:
    os.environ["BOUNDARYLENS_QUIET"] = "1"
    for page in (Path(argument).resolve() for argument in sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            page.write_text(run_page(page.read_text(), {"__name__": "__main__"}))
            if Path("images").is_dir():
                shutil.copytree("images", page.parent / "images", dirs_exist_ok=True)


if __name__ == "__main__":
    main()
