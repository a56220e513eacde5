"""A study's one HTML page."""

import base64
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from boundarylens.report.markup import asset, list_items

_TEMPLATE = Path(__file__).with_name("page.html")


def _figure(figure: dict[str, Any], folder: Path) -> str:
    caption = escape(figure["caption"])
    if figure["problem"]:
        problem = f"{figure['name']} was not drawn: {figure['problem']}"
        return f"<p class='note'>{escape(problem)}</p>"
    images = "".join(
        f"<img alt='{escape(figure['name'])}' src='data:image/{kind};base64,"
        f"{base64.b64encode(file.read_bytes()).decode()}'>"
        for kind in ("png", "gif")
        if (file := folder / f"{figure['name']}.{kind}").exists()
    )
    return f"<figure>{images}<figcaption>{caption}</figcaption></figure>"


def _claim(claim: dict[str, Any]) -> str:
    text, published, ours, rule, verdict, needs = (
        escape(claim[key]) for key in ("claim", "published", "ours", "rule", "verdict", "needs")
    )
    requires = f"<br><small>Requires {escape(claim['requires'])}</small>" * bool(claim["requires"])
    return (
        f"<tr><td>{text}{requires}</td><td>{published}</td><td>{ours}<br><small>{rule}</small></td>"
        f"<td><span class='verdict {verdict.replace(' ', '-')}'>{verdict}</span>"
        f"<br><small>{needs}</small></td></tr>"
    )


def study_html(record: dict[str, Any], folder: Path) -> str:
    failures = [
        f"{run['name']} ({run['key']}): {run['reason']}" for run in record["runs"] if run["reason"]
    ]
    scale = (
        "a smoke test of a few steps, whose numbers mean nothing"
        if record["smoke"]
        else f"{record['scale']} scale"
    )
    extent = f"{len(record['runs'])} runs; {scale}; seeds {', '.join(map(str, record['seeds']))}."
    if all(run["trained"] for run in record["runs"]):
        extent = (
            f"{len(record['runs'])} models that were trained already. Where a level lists just "
            "one, the verdict is about that model, and not about others trained in the same way."
        )
    return Template(_TEMPLATE.read_text("utf-8")).substitute(
        style=asset("theme.css"),
        title=escape(record["title"]),
        description=escape(record["description"]),
        extent=escape(extent),
        claims="\n".join(map(_claim, record["claims"])),
        figures="\n".join(_figure(figure, folder) for figure in record["figures"]),
        failures=list_items(failures or ["Every run finished."]),
    )
