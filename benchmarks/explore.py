"""The live page with ResNet-20 on CIFAR-10, timed in Chromium from the reader's click."""

import re
import shutil
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

import boundarylens as bl
from benchmarks.timing import cifar10, reference, timed

_ROUNDS = 7
_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_FINAL = "#ask-plane-maps[data-picture=final]"
# Clicks a card's button. Gives the seconds to the frame after each selector has a match.
_CLICK = """async ([card, name, selectors]) => {
    const buttons = document.querySelectorAll(`#ask-cards > :nth-child(${card + 1}) button`);
    const [start, seconds] = [performance.now(), []];
    [...buttons].find((each) => each.textContent === name).click();
    for (const selector of selectors) {
        while (!document.querySelector(selector)) await new Promise((go) => setTimeout(go, 4));
        await new Promise(requestAnimationFrame);
        seconds.push((performance.now() - start) / 1000);
    }
    return seconds;
}"""


def _tab(browser: Any, url: str) -> Any:
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(120_000)
    page.goto(url)
    page.wait_for_selector("#ask-cards .sample")
    return page


def _pick(page: Any, first: int, *selectors: str) -> list[float]:
    for card in (first, first + 1):
        page.evaluate(_CLICK, [card, "Add to plane", []])
    return page.evaluate(_CLICK, [first + 2, "Add to plane", selectors])


def _report(what: str, seconds: tuple[float, ...], target: float | None = None) -> None:
    verdict = (
        f"; target {target:g} s, {'met' if max(seconds) <= target else 'MISSED'}" if target else ""
    )
    middle, first, most = statistics.median(seconds), seconds[0], max(seconds)
    print(f"{what}: median {middle:.2f} s, the first {first:.2f} s, at most {most:.2f} s{verdict}")


def _two_tabs(tabs: list[Any], model: bl.Classifier, test: bl.Samples) -> None:
    """Both ask at once, and the library's own functions say what is right."""
    names, right, asked = test.class_names, 0, 0
    for start in (0, 8, 16):
        for n, page in enumerate(tabs):
            page.evaluate(_CLICK, [start + 4 * n + 3, "Explain", []])
            _pick(page, start + 4 * n)
        for n, page in enumerate(tabs):
            first = start + 4 * n
            for selector in (_FINAL, "#ask-figure img", "#ask-point:not(.is-stale) strong"):
                page.wait_for_selector(selector)
            own = model.probabilities(test.take([first + 3]))[0]
            said = re.search(
                r"sample (\d+) .* predicts (\w+) \(([\d.]+)", page.inner_text("#ask-findings")
            )
            grid = bl.plane_map(
                model, bl.Planes(test, [range(first, first + 3)])[0], resolution=257
            )
            last = """async () => {
                const {opened} = await import("report/live_link.js");
                const {packed} = [...opened.values()].findLast((each) => each.action === "plane");
                const {plane} = await (await import("report/data.js")).unpacked(packed);
                return [...plane.maps[0].labels].join();
            }"""
            shown = np.array(page.evaluate(last).split(","), int).reshape(257, 257)
            checks = [
                said.group(1, 2) == (str(first + 3), names[own.argmax()]),
                abs(float(said[3]) - 100 * own.max()) < 0.1,
                np.mean(shown == grid.labels) > 0.999,
            ]
            right, asked = right + sum(checks), asked + len(checks)
    print(f"Two tabs at once: {right} of {asked} answers equal the library's; target: all")


def main() -> None:
    model, data = reference("resnet20"), cifar10()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        seconds, explorer = timed(lambda: bl.explore(model, data, marks=Path(folder, "marks.csv")))
        print(f"The server is ready after {seconds:.0f} s", flush=True)
        with explorer:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=_FLAGS
            )
            page = _tab(browser, explorer.url)
            planes = [
                _pick(page, 3 * n, "#ask-plane-maps[data-picture]", _FINAL) for n in range(_ROUNDS)
            ]
            first, final = zip(*planes)
            _report("A plane's first picture", first, 0.3)
            _report("Its final picture", final)
            parts = ["#ask-findings li", "#ask-figure img"]
            words, figure = zip(
                *(page.evaluate(_CLICK, [n, "Explain", parts]) for n in range(_ROUNDS))
            )
            _report("An explanation's sentences and neighbours", words)
            _report("The whole explanation, with its figure", figure, 2)
            _two_tabs([_tab(browser, explorer.url) for _ in range(2)], model, data.test)
