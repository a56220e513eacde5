"""A study's one HTML page."""

from pathlib import Path
from typing import Any

from boundarylens.inputs import INPUTS, note_inputs
from boundarylens.report import markup
from boundarylens.report.markup import Html, tag
from boundarylens.report.privacy import without_folders

_STYLE = Html("""
.static h2:not(:first-of-type) { margin-top: 32px; }
.static .claims .scroll { max-height: none; }
small { display: block; color: var(--muted); }
.verdict { font-weight: 600; white-space: nowrap; }
.holds { color: light-dark(#0b7350, #5fd0a5); }
.fails, .no-effect { color: light-dark(#b3401b, #ff9a78); }
""")
_HOW_JUDGED = (
    "Each rule was fixed in the study file. A claim holds or fails only if its whole 95 % "
    "interval, which includes the spread between seeds, lies on one side of the rule's threshold. "
    '"No effect" means that the interval is too close to the threshold to matter, and "not '
    "tested\" that the runs did not meet the claim's precondition."
)


def _figure(figure: dict[str, Any], folder: Path) -> Html:
    name = figure["name"]
    if figure["problem"]:
        return markup.note(f"{name} was not drawn: {without_folders(figure['problem'])}")
    images = (
        tag("img", alt=name, src=markup.data_url(f"image/{kind}", file.read_bytes()))
        for kind in ("png", "gif")
        if (file := folder / f"{name}.{kind}").exists()
    )
    return tag("figure", *images, tag("figcaption", figure["caption"]))


def _claim(claim: dict[str, Any]) -> list[Html]:
    verdict = claim["verdict"]
    cells = (
        (claim["claim"], claim["requires"] and f"Requires {claim['requires']}"),
        (claim["published"], ""),
        (claim["ours"], claim["rule"]),
        (tag("span", verdict, class_=f"verdict {verdict.replace(' ', '-')}"), claim["needs"]),
    )
    return [markup.joined([text, tag("small", below) if below else ""]) for text, below in cells]


def _extent(record: dict[str, Any]) -> str:
    if all(run["trained"] for run in record["runs"]):
        return (
            f"{len(record['runs'])} models that were trained already. Where a level lists just "
            "one, the verdict is about that model, and not about others trained in the same way."
        )
    scale = f"{record['scale']} scale"
    if record["smoke"]:
        scale = "a smoke test of a few steps, whose numbers mean nothing"
    return f"{len(record['runs'])} runs; {scale}; seeds {', '.join(map(str, record['seeds']))}."


def _page(record: dict[str, Any], folder: Path) -> str:
    failures = [
        f"{run['name']} ({run['key']}): {without_folders(run['reason'])}"
        for run in record["runs"]
        if run["reason"]
    ]
    header = "Claim", "Published", "Ours (95 % interval)", "Verdict"
    body = (
        tag("style", _STYLE),
        tag("h2", "Claims"),
        markup.note(_HOW_JUDGED),
        tag("div", markup.table(header, map(_claim, record["claims"])), class_="claims"),
        tag("h2", "Figures"),
        *(_figure(figure, folder) for figure in record["figures"]),
        tag("h2", "Runs"),
        tag("ul", markup.list_items(failures or ["Every run finished."])),
    )
    opening = [each for each in (record["description"], _extent(record)) if each]
    return markup.page("A boundarylens study", record["title"], opening, markup.joined(body))


def study_html(record: dict[str, Any], folder: Path, store: Path) -> str:
    """A failure's reason may name any of these paths, which only a worker may have opened."""
    token = INPUTS.set(set(INPUTS.get()))  # for the page alone, since the study writes to some
    try:
        note_inputs(folder, store)
        for run in record["runs"]:
            note_inputs(run["trained"], run["recipe"]["data"])
        return _page(record, folder)
    finally:
        INPUTS.reset(token)
