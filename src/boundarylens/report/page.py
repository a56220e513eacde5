"""The report's one HTML file: its template, with the assets and the data inlined."""

import base64
import json
from html import escape
from string import Template

from boundarylens.report.content import Content
from boundarylens.report.markup import ASSETS, asset, joined, list_items, styles, tag
from boundarylens.report.payload import Payload


def _import_map() -> str:
    """Each module under its own name as a data URL, so that they need no bundler."""
    encoded = {
        file.name: base64.b64encode(file.read_bytes()) for file in sorted(ASSETS.glob("*.js"))
    }
    urls = {f"report/{k}": f"data:text/javascript;base64,{v.decode()}" for k, v in encoded.items()}
    return json.dumps({"imports": urls})


def _sections(content: Content, *, leads: bool) -> str:
    return joined(
        tag(
            "section",
            tag("h2", s.heading),
            s.body(),
            id=s.key,
            class_="static",
            **{"data-title": s.tab},
        )
        for s in content.sections
        if s.leads == leads
    )


def report_html(content: Content, points_per_class: int | None) -> str:
    payload = Payload(content, points_per_class)
    return Template(asset("report.html")).substitute(
        title=escape(", ".join(model.name for model in content.models)),
        style=styles(),
        findings=list_items(content.findings),
        leading=_sections(content, leads=True),
        following=_sections(content, leads=False),
        notes=list_items(payload.notes or ["Nothing was left out."]),
        data=payload.encoded,
        sheet=payload.catalog.sheet(),
        library=f"/*\n{asset('vendor/LICENSE')}*/\n{asset('vendor/d3.min.js')}",
        modules=_import_map(),
    )
