"""One selection holds across the report's views, its URL and the browser's history."""

import numpy as np
import pytest
from browser import exported, numbers, on_screen, opened, settle, title

import boundarylens as bl
from boundarylens.report.exports import COLUMNS

MENUS = ("#model", "#split", "#epoch", "#pair-menu")


def selection(page):
    return [page.input_value(menu) for menu in MENUS]


def top_of(page, selector):
    return page.locator(selector).bounding_box()["y"]


def test_every_view_follows_the_model_split_checkpoint_and_pair(page, runs, pair):
    page.select_option("#split", label="test")
    page.select_option("#epoch", label="2")
    chosen, triple = selection(page), page.locator("#triple-part").get_attribute("data-about")
    page.select_option("#model", label="seed-1")
    assert selection(page) == ["seed-1", *chosen[1:]]
    assert page.locator("#triple-part").get_attribute("data-about").split(" · ")[1] in triple
    early = runs[1].embedding(2, "test")
    assert "test samples · epoch 2" in title(page, "#map")
    page.mouse.move(*on_screen(page, "#matrix", 4.5, 2.5))
    assert numbers(page.inner_text("#matrix-caption"))[0] == bl.interference(early).counts[2, 4]
    rows = exported(page, "#hard")
    assert [int(r["index"]) for r in rows] == [
        each.index for each in bl.hard_samples(early, *pair, count=10)
    ]
    assert {(r["model"], r["split"], r["epoch"]) for r in rows} == {("seed-1", "test", "2")}
    assert all(page.is_hidden(f"#{view}-notice") for view in ("matrix", "pair", "hard"))
    assert "the last checkpoint" in page.inner_text("#overview-notice")
    assert "seed-1" in page.inner_text("#health") and "seed-0" not in page.inner_text("#health")
    assert "shows seed-0" in page.inner_text("#errors")


def test_a_cell_of_the_test_matrix_opens_the_test_map(browser, report):
    with opened(browser, report[0]) as page:
        assert "test samples" in title(page, "#matrix")
        page.mouse.click(*on_screen(page, "#matrix", 4.5, 2.5))
        assert "test samples" in title(page, "#map") and page.is_visible("#map")
        assert page.locator("#confusion .notice:visible").count() <= 1


def test_a_pair_without_a_timeline_says_so_and_keeps_the_checkpoint(page):
    page.select_option("#epoch", label="2")
    first = page.input_value("#pair-menu")
    page.select_option("#pair-menu", index=20)
    assert page.is_hidden("#timeline") and "no timeline" in page.inner_text("#no-timeline")
    assert "the last checkpoint" in page.inner_text("#pair-notice")
    page.locator("#no-timeline button", has_text=first).click()
    assert page.inner_text("#frame-label").startswith("epoch 2")


def test_back_undoes_one_step_and_a_drag_is_one_step(page):
    steps = [selection(page)]
    for menu, position in (("#split", 1), ("#model", 1), ("#pair-menu", 9), ("#pair-menu", 0)):
        page.select_option(menu, index=position)
        steps.append(selection(page))
    for frame in "123":
        page.fill("#frame", frame)
    for earlier in reversed(steps):
        page.go_back()
        assert selection(page) == earlier
    page.go_forward()
    assert selection(page) == steps[1]


def test_a_link_opens_where_it_was_copied(browser, report):
    with opened(browser, report[0]) as page:
        page.click("#further .unfold")
        page.locator("#scores").evaluate("view => view.scrollIntoView()")
        page.wait_for_url("**/*at=scores*")
        with opened(browser, page.url) as shared:
            assert shared.is_visible("#score-table") and 60 < top_of(shared, "#scores") < 130


@pytest.mark.parametrize("size", [(1366, 660), (360, 700)])
def test_the_findings_and_tabs_lead_to_their_evidence_by_keyboard(size, browser, report):
    with opened(browser, report[0], *size) as page:
        for tab in page.locator("nav a").all():
            box = tab.bounding_box()
            assert 0 <= box["x"] <= box["x"] + box["width"] <= size[0]
        for finding in page.locator("#findings summary:visible").all():
            finding.press("Enter")
        links = page.get_by_text("See the evidence").locator("visible=true")
        for number in range(links.count()):
            links.nth(number).focus()
            place = "#" + links.nth(number).get_attribute("href").split("at=")[1].split("&")[0]
            page.keyboard.press("Enter")
            settle(page)
            bar = page.locator("#selectors").bounding_box()
            assert 0 <= top_of(page, place) - bar["y"] - bar["height"] < 20
            assert page.locator(place).evaluate("view => view === document.activeElement")
            page.go_back()
            settle(page)
            assert page.input_value("#model") == "seed-0"
            assert 0 < links.nth(number).bounding_box()["y"] < size[1]
        page.focus("#model")
        page.keyboard.press("ArrowDown")
        assert page.evaluate("document.activeElement.id") == "model"
        assert page.input_value("#model") == "seed-1"


def test_the_map_and_its_controls_fit_a_laptop_screen_together(browser, report):
    with opened(browser, f"{report[0]}#at=pair", 1366, 660) as page:
        for part in ("#map", "#views", "#frame", "#tools"):
            box = page.locator(part).bounding_box()
            assert box["y"] > 80 and box["y"] + box["height"] < 660


@pytest.mark.parametrize("tool", ["pan", "select"])
def test_a_click_that_slips_still_pins(tool, page, runs, pair):
    page.click(f"#tools [value={tool}]")
    found = bl.pair_map(runs[0].embedding(), *pair)
    x, y = on_screen(page, "#map", *found.points[0])
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 2, y + 1)
    page.mouse.up()
    assert page.is_visible("#pinned") and page.is_hidden("#selection")


def test_a_hover_card_stays_in_a_narrow_window(browser, report, runs, pair):
    with opened(browser, f"{report[0]}#split=train&at=pair", 320, 480) as page:
        points = bl.pair_map(runs[0].embedding(), *pair).points
        for point in (*points.argmin(axis=0), *points.argmax(axis=0)):
            page.mouse.move(*on_screen(page, "#map", *points[point]))
            box = page.locator("#tooltip").bounding_box()
            assert min(box["x"], box["y"]) >= 0
            assert box["x"] + box["width"] <= 320 and box["y"] + box["height"] <= 480


def test_all_the_exports_share_their_columns(page, runs):
    page.focus("#map")
    page.keyboard.press("s")
    for part, model, split in (
        ("#selection", 0, "train"),
        ("#hard", 0, "train"),
        ("#labels", 0, "train"),
        ("#changes", 1, "test"),
    ):
        rows, own = exported(page, part), runs[model].embedding(split=split)
        assert tuple(rows[0]) == COLUMNS
        for row in rows:
            place = np.flatnonzero(own.indices == int(row["index"])).item()
            named = [own.class_names[each[place]] for each in (own.labels, own.predictions)]
            assert [row["label"], row["prediction"]] == named and row["row"] == row["index"]
            assert (row["model"], row["epoch"]) == (f"seed-{model}", "6")
