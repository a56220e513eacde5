"""The report's one HTML file: its template, with the assets and the data inlined."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import Template
from urllib.parse import urlencode

from boundarylens.report.finding import Finding, in_words, leading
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


@dataclass(frozen=True)
class Part:
    """A question's part of the page. Without a `view`, the page says what it `needs`."""

    name: str
    tab: str
    title: str
    needs: str
    within: str | None
    view: Html | None


def _import_map() -> str:
    """Each module under its own name as a data URL, so that they need no bundler."""
    encoded = {
        file.name: base64.b64encode(file.read_bytes()) for file in sorted(ASSETS.glob("*.js"))
    }
    urls = {f"report/{k}": f"data:text/javascript;base64,{v.decode()}" for k, v in encoded.items()}
    return json.dumps({"imports": urls})


def _finding(finding: Finding, *, in_full: bool) -> Html:
    """At the top of the page it links to its evidence, and there it has its `detail`."""
    link = {"model": str(finding.model), **finding.link}
    detail = f" {finding.detail}" if in_full and finding.detail else ""
    evidence = tag("a", "See the evidence", href=f"#{urlencode(link)}")
    said = tag("p", tag("strong", f"{finding.claim}:"), f" {finding.evidence}{detail}")
    step = tag("p", finding.step, " ", "" if in_full else evidence, class_="step")
    return Html(f"{said}{step}".replace(" %", "\N{NO-BREAK SPACE}%"))


def _answers(findings: Sequence[Finding], question: str) -> Html:
    """What was found of each model, which a question's views open with."""
    by_model: dict[int, list[Html]] = {}
    for each in findings:
        if each.question == question and each.level != "stop":
            said = tag("div", _finding(each, in_full=True), class_=f"answer is-{each.level}")
            by_model.setdefault(each.model, []).append(said)
    return scoped(({"models": [n], "quiet": True}, joined(s)) for n, s in by_model.items())


def report_html(
    title: str,
    summary: str,
    tested: Sequence[str],
    parts: Sequence[Part],
    findings: Sequence[Finding],
    page: Payload,
    provenance: Mapping[str, str],
) -> str:
    topics = {each.name: each.tab for each in parts}
    sections = [each for each in parts if each.view is not None and not each.within]
    tabs = {"top": "Findings", **{each.name: each.tab for each in sections}, "details": "Details"}

    def item(finding: Finding) -> Html:
        topic = tag("span", topics[finding.question], class_="topic")
        return tag(
            "li", topic, tag("div", _finding(finding, in_full=False)), class_=f"is-{finding.level}"
        )

    def section(part: Part) -> Html:
        inner = (each for each in parts if each.within == part.name)
        views = (tag("div", each.view or "", id=each.name, class_="view") for each in inner)
        answers = page.shortened(_answers(findings, part.name))
        return tag("section", tag("h2", part.title), answers, part.view, *views, id=part.name)

    if page.catalog.left_out:
        page.notes.append("Some drawn samples have no picture or text, to keep the file small.")
    remarks = [f"These faults were tested for: {in_words(tested)}."] * bool(tested)
    remarks += [f"{each.title} {each.needs}" for each in parts if each.view is None and each.needs]
    return Template(asset("report.html")).substitute(
        title=page.shortened(escape(title)),
        summary=escape(summary),
        style=styles(),
        tabs=joined(tag("a", text, href=f"#at={place}") for place, text in tabs.items()),
        findings=page.shortened(joined(map(item, leading(findings)))),
        unanswered=joined(tag("p", each) for each in remarks),
        sections=joined(map(section, sections)),
        notes=list_items(page.notes or ["Nothing was left out."]),
        data=page.encoded(provenance),
        sheet=page.catalog.sheet(),
        library=f"/*\n{asset('vendor/LICENSE')}*/\n{asset('vendor/d3.min.js')}",
        modules=_import_map(),
    )
