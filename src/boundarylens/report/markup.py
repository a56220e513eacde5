"""Views that need no script, as HTML. A report and a result's own page show the same ones.

Every function escapes the text that it is given. Only `Html` passes through as it is.
"""

import base64
import gzip
import hashlib
import html
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from pathlib import Path
from string import Template
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

from boundarylens.characters import printable
from boundarylens.data.samples import Samples
from boundarylens.files import csv_text
from boundarylens.plot import canvas, saving
from boundarylens.plot.regions import displayable
from boundarylens.plot.themes import in_both_themes
from boundarylens.report.captions import Caption, caption_of, whole_inputs
from boundarylens.report.catalog import thumbnail
from boundarylens.report.exports import COLUMNS, Record
from boundarylens.report.privacy import without_input_folders

ASSETS = Path(__file__).parent / "assets"
_LARGEST_SIDE = 96
_WIDE_FIGURE = 750
_GALLERY = 1_000_000  # characters of cards
_PLAIN_CSV, _CSV = 50_000, 8_000_000  # characters; a file that is larger than the first is packed
_ROWS_AT_ONCE = 500
EXPLORE = "boundarylens explore"
_fingerprints: WeakKeyDictionary[Samples, str] = WeakKeyDictionary()


class Scope(TypedDict, total=False):
    """For which models, split and pair a view holds, and whether for the last checkpoint only.

    One that is `quiet` names all that itself, so the page adds no notice. `words` are findings.
    """

    models: list[int]
    split: str
    pair: tuple[int, int]
    last: bool
    wholeRun: bool
    quiet: bool
    words: bool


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
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(printable(str(value)))}"'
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
    token = canvas.shortened.set(names := dict[str, str]())
    try:
        with saving.offscreen():
            drawn = draw().figure
    finally:
        canvas.shortened.reset(token)
    full = (tag("li", f"{short} is {whole}") for whole, short in names.items())
    key = tag("details", tag("summary", "The shortened names in full"), tag("ul", *full))
    alt, width = caption.partition(". ")[0], round(100 * drawn.get_figwidth())
    picture = joined(
        tag("img", src=data_url("image/webp", each), alt=alt, width=width, class_=f"on-{theme}")
        for theme, each in in_both_themes(drawn).items()
    )
    if width > _WIDE_FIGURE:  # on a phone it scrolls rather than shrinks
        picture = tag("div", picture, class_="wide-picture", **_scrollable("A wide picture"))
    return tag("figure", picture, tag("figcaption", caption, key if names else ""))


def bars(title: str, rows: Iterable[tuple[str, float, str]]) -> Html:
    """Each row has a name, its bar's length as a share of the whole width, and its value."""
    cells = (
        (
            tag("span", name),
            tag("span", tag("span", class_="meter", style=f"width: {100 * share:.1f}%")),
            tag("span", value),
        )
        for name, share, value in rows
    )
    chart = tag("div", *(cell for row in cells for cell in row), class_="bars")
    return tag("figure", tag("h3", title), chart)


def excerpt(caption: Caption) -> Html:
    rest = tag("details", tag("summary", caption.more), caption.rest.lstrip(", "))
    return tag("div", caption.start, rest if caption.more else "", class_="excerpt")


def _fingerprint(samples: Samples) -> str:
    """By it the live page knows which of its splits a card is from."""
    if samples not in _fingerprints:
        _fingerprints[samples] = samples.fingerprint()
    return _fingerprints[samples]


def sample_card(samples: Samples | None, row: int, title: str, *lines: object) -> Html:
    """A sample's picture, text or cells, beside what is said of it."""
    picture = words = Html()
    which = {}
    if samples is not None and row < len(samples):
        value, which = samples.take([row]), {"data_of": f"{_fingerprint(samples)}:{row}"}
        words = excerpt(caption_of(samples, row, value[0]))
        if samples.kind == "image":
            buffer, side = io.BytesIO(), min(max(samples.shape[1:]), _LARGEST_SIDE)
            thumbnail(displayable(value)[0], side).save(buffer, "WEBP", quality=85, method=1)
            picture = tag("img", src=data_url("image/webp", buffer.getvalue()), alt=title)
    body = tag("div", tag("p", tag("strong", title)), *(tag("div", e) for e in lines), words)
    return tag("div", picture, body, class_="sample", **which)


def gallery(
    title: str,
    cards: Iterable[Html],
    *controls: Html,
    total: int = 0,
    more: str = EXPLORE,
    share: float = 1,
) -> Html:
    """It takes `cards` until its `share` of the usual room is full.

    If those are fewer than the `total`, it says so, and names the command that shows `more`.
    """
    kept, room = [], share * _GALLERY
    for card in cards:
        kept.append(card)
        if (room := room - len(card)) < 0:
            break
    cut = f"The first {len(kept):,} of {total:,} are shown; {more} has the rest."
    extent = tag("span", cut, class_="note") if len(kept) < total else ""
    head = tag("div", tag("strong", title), extent, *controls, class_="controls")
    return tag(
        "div", head, tag("div", *kept, class_="gallery", **_scrollable(title)), class_="card"
    )


def csv_link(
    name: str,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    total: int = 0,
    more: str = EXPLORE,
    share: float = 1,
) -> Html:
    """With a `total`, it takes `rows` as `gallery` takes its cards."""
    text, count, rows = csv_text(header, []), 0, iter(rows)
    start = len(text)
    while (not total or len(text) < share * _CSV) and (part := list(islice(rows, _ROWS_AT_ONCE))):
        text += csv_text(header, without_input_folders(part))[start:]
        count += len(part)
    content = text.encode(errors="backslashreplace")
    url = data_url("text/csv", content)
    if len(content) > _PLAIN_CSV:  # assets/saving.js unpacks it
        url, name = data_url("application/gzip", gzip.compress(content, 4, mtime=0)), f"{name}.gz"
    cut = f" The file has the first {count:,} of {total:,} rows; {more} writes them all."
    extent = tag("span", cut, class_="note") if count < total else ""
    return joined([tag("a", "Download CSV", href=url, download=name), extent])


def export(name: str, shared: Record, records: Iterable[Record], **extent: Any) -> Html:
    """A link to samples as CSV, under the columns that all the exports of a report have."""
    blank, cells = {**dict.fromkeys(COLUMNS), **shared}, itemgetter(*COLUMNS)
    rows = (cells({**blank, **record}) for record in records)
    return csv_link(name, COLUMNS, rows, **extent)


def with_inputs(
    records: Iterable[Record], samples: Samples | None, places: Iterable[int]
) -> Iterator[Record]:
    """Each record with the text or the cells at its place among the samples, if it has one."""
    if samples is None or samples.kind == "image":
        yield from records
        return
    pairs = zip(records, places)
    while part := list(islice(pairs, _ROWS_AT_ONCE)):
        rows = [int(place) for _, place in part if 0 <= place < len(samples)]
        found = dict(zip(rows, whole_inputs(samples, rows, samples.take(rows))))
        yield from ({**own, "input": found[n]} if n in found else own for own, n in part)


def scoped(variants: Iterable[tuple[Scope, Html]]) -> Html:
    """A report shows the one that fits the reader's selection best, and says where it differs.

    Each is of the last checkpoint, unless its scope says otherwise.
    """
    parts = [
        tag("div", body, class_="static", data_scope=json.dumps({"last": True, **scope}))
        for scope, body in variants
    ]
    return tag("div", *parts, class_="scoped") if parts else Html()


def page(kicker: str, title: str, findings: Sequence[str], body: Html) -> str:
    """One self-contained file."""
    script = asset("saving.js")
    return Template(asset("static.html")).substitute(
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=styles(),
        kicker=escape(kicker),
        title=escape(title),
        findings=list_items(findings),
        body=body,
    )


def styles() -> str:
    return "".join(map(asset, ("theme.css", "report.css", "static.css", "opening.css")))


def framed(whole: str) -> str:
    """A whole page as a notebook shows it."""
    style = "width: 100%; height: 85vh; border: 0"
    return tag("iframe", title="boundarylens", style=style, srcdoc=whole)
