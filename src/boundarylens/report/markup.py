"""Views that need no script, as HTML. A report and a result's own page show the same ones.

Every function escapes the text that it is given. Only `Html` passes through as it is.
"""

import base64
import html
import io
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any, TypedDict

from boundarylens.characters import printable
from boundarylens.data.samples import Samples
from boundarylens.files import csv_text
from boundarylens.plot import saving
from boundarylens.plot.regions import displayable
from boundarylens.report.catalog import caption_of, thumbnail
from boundarylens.report.exports import COLUMNS, Record
from boundarylens.report.privacy import without_input_folders

ASSETS = Path(__file__).parent / "assets"
_LARGEST_SIDE = 96
_WIDE_FIGURE = 750


class Scope(TypedDict, total=False):
    """For which models, split and pair a view holds, and whether for the last checkpoint only.

    One that is `quiet` names all that itself, so the page adds no notice.
    """

    models: list[int]
    split: str
    pair: tuple[int, int]
    last: bool
    quiet: bool


class Html(str):
    """Markup that has been escaped already."""


def escape(text: str) -> str:
    """All the text of a page comes through here."""
    return html.escape(printable(without_input_folders(text)))


def asset(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")


def joined(parts: Iterable[object]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def tag(name: str, *children: object, **attributes: object) -> Html:
    """
    >>> tag("p", "a < b", class_="note")
    '<p class="note">a &lt; b</p>'
    """
    pairs = (
        f' {key.rstrip("_")}="{html.escape(printable(str(value)))}"'
        for key, value in attributes.items()
    )
    closing = "" if name == "img" else f"</{name}>"
    return Html(f"<{name}{''.join(pairs)}>{joined(children)}{closing}")


def note(text: str) -> Html:
    return tag("p", text, class_="note")


def list_items(texts: Iterable[str]) -> Html:
    return joined(tag("li", text) for text in texts)


def _scrollable(name: str) -> dict[str, object]:
    """The keyboard can scroll only what takes the focus."""
    return {"tabindex": 0, "role": "group", "aria-label": name}


def table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> Html:
    lines = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    whole = tag("table", tag("tr", *(tag("th", name) for name in header)), *lines)
    return tag(
        "div",
        tag("h3", title) if title else "",
        whole,
        class_="card scroll",
        **_scrollable(title or header[0]),
    )


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def figure(draw: Callable[[], Any], caption: str) -> Html:
    """`draw` returns a matplotlib figure or axes."""
    buffer = io.BytesIO()
    with saving.offscreen():
        drawn = draw().figure
    drawn.savefig(buffer, format="webp", dpi=150, bbox_inches="tight", pil_kwargs={"quality": 88})
    source, width = data_url("image/webp", buffer.getvalue()), round(100 * drawn.get_figwidth())
    picture = tag("img", src=source, alt=caption.partition(". ")[0], width=width)
    if width > _WIDE_FIGURE:  # on a phone it scrolls rather than shrinks
        picture = tag("div", picture, class_="wide-picture", **_scrollable("A wide picture"))
    return tag("figure", picture, tag("figcaption", caption))


def sample_card(samples: Samples | None, row: int, title: str, *lines: object) -> Html:
    """A sample's picture, text or cells, beside what is said of it."""
    picture, excerpt = Html(), ""
    if samples is not None and row < len(samples):
        value = samples.take([row])
        excerpt = caption_of(samples, row, value[0])
        if samples.kind == "image":
            buffer, side = io.BytesIO(), min(max(samples.shape[1:]), _LARGEST_SIDE)
            thumbnail(displayable(value)[0], side).save(buffer, "WEBP", quality=90)
            picture = tag("img", src=data_url("image/webp", buffer.getvalue()), alt=title)
    text = tag("p", tag("strong", title)), *(tag("p", line) for line in lines)
    body = tag("div", *text, tag("p", excerpt, class_="excerpt"))
    return tag("div", picture, body, class_="sample")


def gallery(title: str, cards: Iterable[Html], *controls: Html) -> Html:
    head = tag("div", tag("strong", title), *controls, class_="controls")
    return tag(
        "div", head, tag("div", *cards, class_="gallery", **_scrollable(title)), class_="card"
    )


def csv_link(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    url = data_url(
        "text/csv",
        csv_text(header, without_input_folders(list(rows))).encode(errors="backslashreplace"),
    )
    return tag("a", "Download CSV", href=url, download=name)


def export(name: str, shared: Record, records: Iterable[Record]) -> Html:
    """A link to samples as CSV, under the columns that all the exports of a report have."""
    cells = ({**shared, **record} for record in records)
    return csv_link(name, COLUMNS, ([each.get(column) for column in COLUMNS] for each in cells))


def scoped(variants: Iterable[tuple[Scope, Html]]) -> Html:
    """A report shows the one that fits the reader's selection best, and says where it differs."""
    parts = [
        tag("div", body, class_="static", **{"data-scope": json.dumps(scope)})
        for scope, body in variants
    ]
    return tag("div", *parts, class_="scoped") if parts else Html()


def page(kicker: str, title: str, findings: Sequence[str], body: Html) -> str:
    """One self-contained file."""
    return Template(asset("static.html")).substitute(
        style=styles(),
        kicker=escape(kicker),
        title=escape(title),
        findings=list_items(findings),
        body=body,
    )


def styles() -> str:
    return "".join(map(asset, ("theme.css", "report.css", "static.css")))


def framed(whole: str) -> str:
    """A whole page as a notebook shows it."""
    style = "width: 100%; height: 85vh; border: 0"
    return tag("iframe", title="boundarylens", style=style, srcdoc=whole)
