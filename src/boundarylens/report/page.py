"""The report's one HTML file: its template, with the assets and the data inlined."""

import base64
import json
from string import Template
from typing import NamedTuple
from urllib.parse import urlencode

from boundarylens.report.content import Content
from boundarylens.report.finding import Finding
from boundarylens.report.markup import (
    ASSETS,
    Html,
    asset,
    escape,
    joined,
    list_items,
    scoped,
    styles,
    tag,
)
from boundarylens.report.payload import Payload

_LONGEST_NAME = 48


class _Question(NamedTuple):
    """`key` names the Section that answers it, and `needs` says what that takes."""

    tab: str
    heading: str
    key: str | None = None
    needs: str = ""


_QUESTIONS = {
    "health": _Question(
        "Training",
        "Is this run healthy?",
        "runs",
        "To find out, analyze a run of three or more checkpoints, as a Recorder writes it.",
    ),
    "confusion": _Question("Confusions", "What does it confuse, and why?"),
    "labels": _Question(
        "Labels",
        "Which labels should I check?",
        "suspect_labels",
        "To find out, pass a model that gives scores rather than labels.",
    ),
    "changes": _Question(
        "Changes",
        "What changed between these models?",
        "diffs",
        "To find out, analyze two or more models on the same samples.",
    ),
}


def _import_map() -> str:
    """Each module under its own name as a data URL, so that they need no bundler."""
    encoded = {
        file.name: base64.b64encode(file.read_bytes()) for file in sorted(ASSETS.glob("*.js"))
    }
    urls = {f"report/{k}": f"data:text/javascript;base64,{v.decode()}" for k, v in encoded.items()}
    return json.dumps({"imports": urls})


def _shortened(html: str, content: Content) -> Html:
    """A sentence that repeats very long names is unreadable. The views have them in full."""
    names = {name for model in content.models for name in (model.name, *model.class_names)}
    for name in sorted((each for each in names if len(each) > _LONGEST_NAME), key=len)[::-1]:
        short = f"{name[: _LONGEST_NAME - 14]}\N{HORIZONTAL ELLIPSIS}{name[-10:]}"
        html = html.replace(escape(name), escape(short))
    return Html(html)


def _finding(finding: Finding, *, in_full: bool) -> Html:
    """At the top of the page it links to its evidence, and there it has its `detail`."""
    link = {"model": str(finding.model), **finding.link}
    detail = f" {finding.detail}" if in_full and finding.detail else ""
    evidence = tag("a", "See the evidence", href=f"#{urlencode(link)}")
    said = tag("p", tag("strong", f"{finding.claim}:"), f" {finding.evidence}{detail}")
    step = tag("p", finding.step, " ", "" if in_full else evidence, class_="step")
    return Html(f"{said}{step}".replace(" %", "\N{NO-BREAK SPACE}%"))


def _leading(content: Content) -> Html:
    return joined(
        tag(
            "li",
            tag("span", _QUESTIONS[each.question].tab, class_="topic"),
            tag("div", _finding(each, in_full=False)),
            class_=each.level,
        )
        for each in content.leading
    )


def _answers(content: Content, question: str) -> Html:
    """What was found of each model, which a question's views open with."""
    by_model: dict[int, list[Html]] = {}
    for each in content.findings:
        if each.question == question and each.level != "alarm":
            said = tag("div", _finding(each, in_full=True), class_=f"answer {each.level}")
            by_model.setdefault(each.model, []).append(said)
    variants = scoped(({"models": [n], "quiet": True}, joined(s)) for n, s in by_model.items())
    return _shortened(variants, content)


def _question(content: Content, name: str, views: Html) -> Html:
    heading = _QUESTIONS[name].heading
    return tag("section", tag("h2", heading), _answers(content, name), views, id=name)


def report_html(content: Content, points_per_class: int | None) -> str:
    payload = Payload(content, points_per_class)
    views = {section.key: Html(section.body()) for section in content.sections}
    asked = [name for name, each in _QUESTIONS.items() if each.key in (None, *views)]
    tabs = {"top": "Findings"} | {name: _QUESTIONS[name].tab for name in asked}
    tabs |= {"further": "Further in", "details": "Details"}
    unanswered = (each for name, each in _QUESTIONS.items() if name not in asked)
    return Template(asset("report.html")).substitute(
        title=_shortened(escape(", ".join(model.name for model in content.models)), content),
        style=styles(),
        tabs=joined(tag("a", text, href=f"#at={place}") for place, text in tabs.items()),
        findings=_shortened(_leading(content), content),
        unanswered=joined(tag("p", f"{each.heading} {each.needs}") for each in unanswered),
        **{
            name: _question(content, name, views[each.key]) if name in asked else ""
            for name, each in _QUESTIONS.items()
            if each.key
        },
        confusion=_answers(content, "confusion"),
        errors=views.get("errors", ""),
        observations=_shortened(list_items(content.observations), content),
        notes=list_items(payload.notes or ["Nothing was left out."]),
        data=payload.encoded,
        sheet=payload.catalog.sheet(),
        library=f"/*\n{asset('vendor/LICENSE')}*/\n{asset('vendor/d3.min.js')}",
        modules=_import_map(),
    )
