"""The report's one HTML file: its template, with the assets and the data inlined."""

import base64
import json
from collections.abc import Iterable
from html import escape
from pathlib import Path
from string import Template

from boundarylens.report.content import Content
from boundarylens.report.payload import Payload

ASSETS = Path(__file__).parent / "assets"


def asset(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")


def list_items(texts: Iterable[str]) -> str:
    return "\n".join(f"<li>{escape(text)}</li>" for text in texts)


def _import_map() -> str:
    """Each module under its own name as a data URL, so that they need no bundler."""
    encoded = {
        file.name: base64.b64encode(file.read_bytes()) for file in sorted(ASSETS.glob("*.js"))
    }
    urls = {f"report/{k}": f"data:text/javascript;base64,{v.decode()}" for k, v in encoded.items()}
    return json.dumps({"imports": urls})


def report_html(content: Content, points_per_class: int | None) -> str:
    payload = Payload(content, points_per_class)
    return Template(asset("report.html")).substitute(
        title=escape(", ".join(model.name for model in content.models)),
        style=asset("theme.css") + asset("report.css"),
        findings=list_items(content.findings),
        notes=list_items(payload.notes or ["Nothing was left out."]),
        data=payload.encoded,
        sheet=payload.catalog.sheet(),
        library=f"/*\n{asset('vendor/LICENSE')}*/\n{asset('vendor/d3.min.js')}",
        modules=_import_map(),
    )
