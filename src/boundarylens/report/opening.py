"""The words on a report's first screen: a verdict for each model, and the findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from boundarylens.report.finding import Finding, in_words, leading
from boundarylens.report.markup import Html, joined, scoped, tag


@dataclass(frozen=True)
class Opening:
    """`accuracies` has each model's by its name, as a figure and the words that follow it."""

    accuracies: Mapping[str, tuple[str, str]]
    summary: str
    tested: Sequence[str]
    preface: str


def unbroken(html: str) -> Html:
    return Html(html.replace(" %", "\N{NO-BREAK SPACE}%"))


def _link(finding: Finding, text: str) -> Html:
    link = {"model": str(finding.model), **finding.link}
    return tag("a", text, href=f"#{urlencode(link)}")


def _verdict(
    opening: Opening, name: str, own: Sequence[Finding], alarms: Sequence[Finding]
) -> Html:
    """One line: how a run went, and the other alarms by their kinds."""
    whole = [each for each in own if each.is_verdict][:1]
    parts: list[str] = []
    for each in whole:
        claim = each.claim.removeprefix(f"{name} ")
        parts += [_link(each, claim[:1].upper() + claim[1:]), ". "]
    kinds = {each.kind: each for each in alarms if each not in whole}
    if kinds:
        also = any(each in alarms for each in whole)
        parts.append("Also: " if also else "Alarms: " if len(kinds) > 1 else "Alarm: ")
        parts += [p for kind, each in kinds.items() for p in (_link(each, in_words([kind])), ", ")]
        parts[-1] = "."
    elif not alarms:
        parts.append("No alarm." if opening.tested else "No fault could be tested for.")
    return tag("p", *parts, class_="verdict")


def verdicts(opening: Opening, findings: Sequence[Finding]) -> Html:
    """Each model's accuracy and verdict."""

    def item(number: int, name: str) -> Html:
        alarms = [f for f in leading(findings) if f.model == number and f.level != "note"]
        figure, words = opening.accuracies[name]
        verdict = _verdict(opening, name, [f for f in findings if f.model == number], alarms)
        choose = tag("button", name, type="button", value=number)
        head = tag("p", choose, " ", tag("b", figure), " ", tag("span", words, class_="note"))
        level = alarms[0].level if alarms else "note"
        return tag("li", head, verdict, class_=f"is-{level}")

    return unbroken(joined(item(*each) for each in enumerate(opening.accuracies)))


def listed(opening: Opening, findings: Sequence[Finding], topics: Mapping[str, str]) -> Html:
    """For each model, every model's faults and its own notes. A claim unfolds to the rest."""

    def item(finding: Finding) -> Html:
        topic = tag("span", topics[finding.question], class_="topic")
        step = tag("p", finding.step, " ", _link(finding, "See the evidence"), class_="step")
        said = tag("p", finding.evidence[:1].upper(), finding.evidence[1:])
        claim = tag("summary", topic, " ", tag("strong", finding.claim))
        key = f"finding-{findings.index(finding)}"
        return tag(
            "li", tag("details", claim, said, step, data_key=key), class_=f"is-{finding.level}"
        )

    lists = (
        tag(
            "ol", *map(item, leading(findings, number)), aria_label="Findings, the weightiest first"
        )
        for number in range(len(opening.accuracies))
    )
    return unbroken(scoped(({"models": [n], "quiet": True}, each) for n, each in enumerate(lists)))
