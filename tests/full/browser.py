"""Opening a report in Chromium, offline."""

import csv
import json
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@contextmanager
def opened(browser, url, width=1280, height=900, **options):
    """The page, once drawn. Any console error, dialog or network request fails the test."""
    context = browser.new_context(
        viewport={"width": width, "height": height}, offline=True, **options
    )
    page, problems = context.new_page(), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on(
        "request", lambda request: request.url.startswith("http") and problems.append(request.url)
    )
    page.goto(url)
    page.locator("html[data-ready], iframe").first.wait_for(state="attached")
    yield page
    context.close()
    assert not problems


def axes_of(page, selector):
    return json.loads(page.get_attribute(selector, "data-axes"))


def on_screen(page, selector, x, y):
    """Where a point in a chart's own coordinates is in the window."""
    page.locator(selector).evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    corner, axes = page.locator(selector).bounding_box(), axes_of(page, selector)
    across, up = ((v - axes[k][0]) / (axes[k][1] - axes[k][0]) for v, k in ((x, "x"), (y, "y")))
    box = axes["box"]
    return (
        corner["x"] + box["left"] + across * (box["right"] - box["left"]),
        corner["y"] + box["bottom"] - up * (box["bottom"] - box["top"]),
    )


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def picture(page, selector):
    return page.locator(selector).evaluate("canvas => canvas.toDataURL()")


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def unfold(page):
    page.evaluate(
        """() => {
            document.querySelectorAll(".is-folded .unfold").forEach(each => each.click());
            document.querySelectorAll("details:not(.excerpt *)").forEach(each => each.open = true);
        }"""
    )
    settle(page)


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def numbers(text):
    return [float(each) for each in re.findall(r"-?\d+\.?\d*(?:e-?\d+)?", text.replace(",", ""))]


def title(page, selector):
    return page.get_attribute(selector, "data-title")


def exported(page, within):
    """The rows of the first export on show in a part of the page."""
    page.locator(within).evaluate(
        "part => part.closest('.is-folded')?.querySelector('.unfold').click()"
    )
    link = page.locator(within).get_by_text("Download CSV").locator("visible=true").first
    return list(csv.DictReader(downloaded(page, link).read_text("utf-8-sig").splitlines(True)))


def serious_violations(page):
    """What axe-core finds. It comes with `make node_modules`."""
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [
        (each["id"], [node["html"][:120] for node in each["nodes"][:3]])
        for each in found
        if each["impact"] in ("serious", "critical")
    ]
