"""A MkDocs hook for the pages that are not files in docs/: the front page and the API reference."""

import inspect
import re
import typing
from pathlib import Path
from typing import Any

from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

import boundarylens as bl
from boundarylens.arguments import is_ours

README = Path(__file__).parents[1] / "README.md"


def reference(title: str, introduction: str, entries: dict[str, Any]) -> str:
    blocks = (
        f"::: {value.__module__}.{value.__name__}\n    options:\n      heading: {name}\n"
        f"      toc_label: {name}\n"
        for name, value in sorted(entries.items())
    )
    return "\n".join([f"# {title}\n\n{introduction}\n", *blocks])


def pages() -> dict[str, str]:
    public = {name: getattr(bl, name) for name in bl.__all__}
    functions = {name: value for name, value in public.items() if inspect.isfunction(value)}
    returned = (typing.get_type_hints(f)["return"] for f in (*functions.values(), bl.Diff.gate))
    classes = {kind.__name__: kind for kind in (*public.values(), *returned) if is_ours(kind)}
    plots = {f"plot.{name}": getattr(bl.plot, name) for name in bl.plot.__all__}
    return {
        "index.md": re.sub(r'(\]\(|src=")docs/', r"\1", README.read_text()),
        "CHANGELOG.md": README.with_name("CHANGELOG.md").read_text(),
        "api-functions.md": reference(
            "Functions", "[The library](library.md) groups these by purpose.", functions
        ),
        "api-classes.md": reference(
            "Classes", "These are what the [functions](api-functions.md) take and return.", classes
        ),
        "api-plot.md": reference("Plots", "[The gallery](gallery.md) shows these figures.", plots),
    }


def on_files(files: Files, config: Any) -> Files:
    for name, content in pages().items():
        files.append(File.generated(config, name, content=content))
    return files


def on_post_page(html: str, page: Any, config: Any) -> None:
    if found := re.search(r'<(?:script|link|img)\b[^>]*(?:src|href)="((?:https?:)?//[^"]+)', html):
        raise PluginError(f"{page.file.src_uri} loads {found[1]}; keep a copy in docs/ instead")
