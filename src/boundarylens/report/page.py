"""The report's one HTML file: its template, with the assets and the data inlined."""

import base64
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import Template

from boundarylens.report.finding import Finding, in_words
from boundarylens.report.live_form import needs_live
from boundarylens.report.markup import (
    ASSETS,
    Html,
    Scope,
    asset,
    escape,
    joined,
    list_items,
    scoped,
    styles,
    tag,
)
from boundarylens.report.opening import Opening, listed, unbroken, verdicts
from boundarylens.report.payload import Payload
from boundarylens.threads import in_threads


@dataclass(frozen=True)
class Part:
    """A question's part of the page. Without a `view`, the page says what it `needs`."""

    name: str
    tab: str
    title: str
    needs: str
    within: str | None
    view: Html | None
    gist: Mapping[int, str]


def _import_map() -> str:
    """Each module under its own name as a data URL, so that they need no bundler."""
    encoded = {
        file.name: base64.b64encode(file.read_bytes()) for file in sorted(ASSETS.glob("*.js"))
    }
    urls = {f"report/{k}": f"data:text/javascript;base64,{v.decode()}" for k, v in encoded.items()}
    return json.dumps({"imports": urls})


def _answer(finding: Finding) -> Html:
    evidence = " ".join(filter(None, (finding.evidence, finding.detail)))
    said = tag("p", tag("strong", f"{finding.claim}:"), f" {evidence}")
    step = tag("p", finding.step, class_="step")
    return tag("div", said, step, class_=f"answer is-{finding.level}")


def _by_model(findings: Sequence[Finding], question: str) -> dict[int, list[Finding]]:
    found = defaultdict(list)
    for each in findings:
        if each.question == question:
            found[each.model].append(each)
    return found


def _scope(model: int, own: Sequence[Finding]) -> Scope:
    return {"models": [model, *(n for each in own for n in each.others)], "words": True}


def _answers(findings: Sequence[Finding], question: str) -> Html:
    """What was found of each model, in full."""
    found = _by_model(findings, question).items()
    return unbroken(scoped((_scope(n, own), joined(map(_answer, own))) for n, own in found))


def _gist(findings: Sequence[Finding], part: Part) -> Html:
    """The one sentence of a folded section."""
    found = _by_model(findings, part.name)

    def sentence(model: int) -> Html:
        own = found[model]
        for each in (each for each in own if each.level != "note"):
            return tag("p", f"{each.claim}.", class_=f"sentence is-{each.level}")
        return tag("p", part.gist.get(model) or f"{own[0].claim}.", class_="sentence")

    models = sorted({*found, *part.gist})
    return unbroken(scoped((_scope(n, found[n]), sentence(n)) for n in models))


def report_html(
    opening: Opening,
    parts: Sequence[Part],
    findings: Sequence[Finding],
    page: Payload,
    provenance: Mapping[str, str],
) -> str:
    """The first of the `parts` is the picture with which the page opens."""
    topics = {each.name: each.tab for each in parts}
    first, *sections = (each for each in parts if each.view is not None and not each.within)
    sections = [
        each for each in sections if each.view or each.gist or _by_model(findings, each.name)
    ]
    tabs = {"top": first.tab, **{each.name: each.tab for each in sections}, "details": "Details"}

    def section(part: Part) -> Html:
        inner = (each for each in parts if each.within == part.name)
        views = (tag("div", each.view or "", id=each.name, class_="view") for each in inner)
        head = tag(
            "div", tag("h2", part.title), page.shortened(_gist(findings, part)), class_="gist"
        )
        answers = page.shortened(_answers(findings, part.name))
        evidence = tag("div", answers, part.view, *views, class_="evidence")
        return tag("section", head, evidence, id=part.name, class_="question is-folded")

    if page.catalog.left_out:
        page.notes.append(
            f"{page.catalog.left_out:,} drawn samples have no picture or text, to keep the file "
            "small; boundarylens explore shows any sample."
        )
    answers = page.shortened(_answers(findings, first.name))
    told = tag("details", tag("summary", "What the map says"), answers, class_="note")
    remarks = [f"These faults were tested for: {in_words(opening.tested)}."] * bool(opening.tested)
    remarks += [f"{each.title} {each.needs}" for each in parts if each.view is None and each.needs]
    packings = [page.catalog.sheet, lambda: page.encoded(provenance)]
    sheet, data = in_threads(lambda pack: pack(), packings)
    return Template(asset("report.html")).substitute(
        title=page.shortened(escape(", ".join(opening.accuracies))),
        summary=escape(opening.summary),
        preface=escape(opening.preface),
        style=styles() + asset("live.css"),
        tabs=joined(tag("a", text, href=f"#at={place}") for place, text in tabs.items()),
        picture=tag("div", first.view, told if answers else "", id=first.name),
        verdicts=page.shortened(verdicts(opening, findings)),
        findings=page.shortened(listed(opening, findings, topics)),
        unanswered=joined(tag("p", each) for each in remarks),
        sections=joined(map(section, sections)),
        needs_live=needs_live(provenance["command"]),
        live=asset("live.html"),
        notes=list_items(page.notes or ["Nothing was left out."]),
        data=data,
        sheet=sheet,
        library=f"/*\n{asset('vendor/LICENSE')}*/\n{asset('vendor/d3.min.js')}",
        modules=_import_map(),
    )
