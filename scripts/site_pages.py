"""A MkDocs hook for the pages that are not files in docs/: the front page and the API reference."""

import inspect
import json
import re
from typing import Any

import griffe
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from public_names import CLASSES, CONSTRUCTED, EXPORTED, FUNCTIONS, MEMBERS, ROOT

README = ROOT / "README.md"


class OnlyPublicAttributes(griffe.Extension):
    """A class's docstring may also describe fields that are the library's own."""

    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        for section in cls.docstring.parsed if cls.docstring and cls.name in MEMBERS else ():
            if section.kind is griffe.DocstringSectionKind.attributes:
                section.value = [each for each in section.value if each.name in MEMBERS[cls.name]]


def block(name: str, value: Any) -> str:
    options: dict[str, Any] = {"heading": name, "toc_label": name}
    if inspect.isclass(value):
        fields = getattr(value, "__dataclass_fields__", ())  # the class's docstring has those
        members = [each for each in MEMBERS.get(name, ()) if each not in fields]
        options["members"] = options["inherited_members"] = members or False
        options["merge_init_into_class"] = name in CONSTRUCTED
    return f"::: {value.__module__}.{value.__name__}\n    options: {json.dumps(options)}\n"


def reference(title: str, introduction: str, entries: dict[str, Any]) -> str:
    blocks = (block(name, entries[name]) for name in sorted(entries))
    return "\n".join([f"# {title}\n\n{introduction}\n", *blocks])


def pages() -> dict[str, str]:
    plots = {name: value for name, value in FUNCTIONS.items() if name.startswith("plot.")}
    functions = {name: value for name, value in FUNCTIONS.items() if name not in plots}
    classes = CLASSES | {name: value for name, value in EXPORTED.items() if inspect.isclass(value)}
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
