"""The view of the cues, for a report and for a page of its own."""

from functools import partial

from boundarylens.questions.cues.evidence import Cue, Evidence, InReport
from boundarylens.questions.cues.figure import caption, cues_figure
from boundarylens.questions.cues.findings import SPLITS, class_of
from boundarylens.report import markup
from boundarylens.report.markup import Html, tag
from boundarylens.report.payload import Payload
from boundarylens.results.wording import percent

_ROWS, _EXAMPLES, _EXCERPT = 600, 12, 160


def view(found: InReport, _: Payload) -> Html:
    return markup.scoped(
        ({"models": [number]}, cues_html(each))
        for number, each in enumerate(found.models)
        if each and each.cues
    )


def cues_html(found: Evidence) -> Html:
    parts = [markup.figure(partial(cues_figure, found), caption(found))]
    if found.kind == "text" and found.cues[0].effect:
        rows = (
            _example(found, each) for each in found.leading[:_EXAMPLES] if len(each.examples.hosts)
        )
        header = ["cue", "a text that has it", "put into another text", "the answer goes"]
        parts.append(markup.table(header, rows, "Examples"))
    splits = list(found.cues[0].presence)
    header = ["class", "cue", "carries across (95 % interval)"]
    header += [f"{SPLITS[each]}: in the class / in others" for each in splits]
    listed = sorted(found.cues, key=lambda each: not each.fails_in)[:_ROWS]
    table = markup.table([*header, "verdict"], (_row(found, each) for each in listed))
    records = list(map(found.record, found.cues))
    link = markup.csv_link("cues.csv", list(records[0]), (list(each.values()) for each in records))
    cut = f"The first {_ROWS} are shown. " * (len(found.cues) > _ROWS)
    summary = tag("summary", f"All {len(found.cues):,} cues" if found.cues[1:] else "The numbers")
    parts.append(tag("details", summary, table, tag("p", cut, link)))
    return markup.joined([*parts, markup.note(left_out(found)) if found.left_out else ""])


def left_out(found: Evidence) -> str:
    classes = f"{found.left_out:,} classes have" if found.left_out > 1 else "One class has"
    return (
        f"{classes} no cue listed, for lack of samples, of anything typical of them, or of "
        "queries; boundarylens cues takes more with --queries (queries=)."
    )


def verdict(cue: Cue) -> str:
    return "shortcut" if cue.fails_in else "decides alone" * cue.decides


def _row(found: Evidence, cue: Cue) -> list[object]:
    shares = (
        " / ".join(percent(share.value) if share.count else "none" for share in (e.own, e.others))
        for e in cue.presence.values()
    )
    return [class_of(found, cue), cue.described, cue.effect or "not tried", *shares, verdict(cue)]


def _example(found: Evidence, cue: Cue) -> list[object]:
    shown, names = cue.examples, found.class_names
    donor, host, result = (str(each[0]) for each in (shown.donors, shown.hosts, shown.results))
    if result.startswith(host):
        made = markup.joined([_cut(host, len(host)), " ", tag("mark", result[len(host) + 1 :])])
    else:
        made = markup.joined([tag("mark", result.removesuffix(host)[:-1]), " ", _cut(host, 0)])
    around = max(0, donor.lower().find(cue.name.split()[0]))
    change = f"from {names[shown.before[0]]} to {names[shown.after[0]]}"
    return [cue.name, _cut(donor, around), made, change]


def _cut(text: str, around: int) -> str:
    start = max(0, min(around - _EXCERPT // 2, len(text) - _EXCERPT))
    return (
        "..." * bool(start)
        + text[start : start + _EXCERPT]
        + "..." * (start + _EXCERPT < len(text))
    )
