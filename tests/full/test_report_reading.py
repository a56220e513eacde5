"""What a reader meets: the first screen, and a page that hides nothing and says nothing false."""

import io
import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from browser import (
    axes_of,
    downloaded,
    exported,
    numbers,
    on_screen,
    opened,
    picture,
    settle,
    title,
    unfold,
)
from PIL import Image
from sklearn import compose, linear_model, pipeline, preprocessing, tree

import boundarylens as bl
from boundarylens.plot.colors import class_color
from boundarylens.report import markup

LAPTOP, PHONE = (1366, 768), (390, 760)
NAMES = np.array(["balance_not_updated_after_cheque_deposit", "balance_not_updated_after_transfer"])
TRAINING = 2700
_rng = np.random.default_rng(0)
FRAME = pd.DataFrame({f"count_{n}": _rng.integers(0, 9, 3200) for n in range(12)}).assign(
    income=_rng.integers(20_000, 900_000, 3200),
    age=_rng.integers(18, 80, 3200),
    town=_rng.choice(["Ulm", "Linz"], 3200),
)
LABELS = NAMES[((FRAME.income / 14_000 + FRAME.age > 82) ^ (_rng.random(3200) < 0.06)).astype(int)]
TRAIN, TEST = ((FRAME[part], LABELS[part]) for part in (slice(TRAINING), slice(TRAINING, None)))


def fitted(estimator):
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["town"]), remainder=preprocessing.StandardScaler()
    )
    return pipeline.make_pipeline(columns, estimator).fit(*TRAIN)


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    """A table of whole numbers with wrong labels, a sound model, and one that is worse."""
    models = {
        "linear": fitted(linear_model.LogisticRegression(C=0.37)),
        "stump": fitted(tree.DecisionTreeClassifier(max_depth=1)),
    }
    path = tmp_path_factory.mktemp("loans") / "r.html"
    analysis = bl.analyze(models, (TRAIN, TEST), effort="quick")
    analysis.save(path)
    return path.as_uri(), analysis, models


@pytest.fixture(scope="module")
def table(browser, loans):
    """Unfolded, and shared by tests that leave the selection as it is."""
    with opened(browser, loans[0], *LAPTOP) as page:
        unfold(page)
        yield page


def row_text(row):
    return ", ".join(f"{name} = {cell}" for name, cell in row.items())


def touch(page, *places):
    """One finger, from the first place to the last."""
    session = page.context.new_cdp_session(page)
    for kind, (x, y) in zip(["touchStart"] + ["touchMove"] * len(places), places):
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        settle(page)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settle(page)


@pytest.mark.parametrize("which", ["report", "loans"])
def test_it_opens_on_the_map_and_each_question_on_a_picture(which, browser, request):
    url, analysis, *_ = request.getfixturevalue(which)
    first = analysis.to_dict()
    with opened(browser, url, *LAPTOP) as page:
        lines = page.locator("#verdicts li").all()
        for part in (page.locator("#overview-map"), *lines):
            box = part.bounding_box()
            assert box["y"] > 0 and box["y"] + box["height"] <= LAPTOP[1]
        shown = Image.open(io.BytesIO(page.locator("#overview-map").screenshot())).convert("HSV")
        assert shown.height > 400 and np.mean(np.asarray(shown)[..., 1] > 20) > 0.1
        for line, model in zip(lines, [first, *first["other_models"]], strict=True):
            assert line.locator("button").inner_text() == model["name"]
            accuracy = pytest.approx(100 * model["accuracy"]["test"], abs=0.051)
            assert numbers(line.locator("b").inner_text()) == [accuracy]
            alarms = [d for d in analysis.diagnoses if d.model == model["name"]]
            alarms = [each.kind.replace("_", " ") for each in alarms if each.level != "note"]
            verdict = line.locator(".verdict")
            assert all(each in verdict.inner_text().lower() for each in alarms or ["no alarm"])
            assert verdict.bounding_box()["height"] < 45
        assert len(page.inner_text("body").split()) < 1000
        questions = page.locator(".question:not(#details)").all()
        assert len(questions) >= 6
        for question in questions:
            sentence = question.locator(".sentence:visible").inner_text()
            assert sentence.endswith(".") and not re.search(r"\. [A-Z]", sentence)
            assert question.locator(":is(canvas, img, .bars, .sample):visible").count()
            assert not question.locator(":is(.answer, table, figcaption):visible").count()


def test_a_link_unfolds_its_evidence_and_a_copied_link_keeps_it_so(browser, loans):
    with opened(browser, loans[0], *LAPTOP) as page:
        page.click("#verdicts >> text=wrong labels")
        assert page.is_visible("#labels .answer") and page.is_hidden("#threshold-slider")
        page.click("#thresholds .unfold")
        page.click("#threshold summary")
        page.click("nav >> text=Map")
        page.wait_for_url(re.compile(r"#open=.*threshold\.0"))
        with opened(browser, page.url, *LAPTOP) as shared:
            assert shared.is_visible("#labels .answer") and shared.is_hidden("#ranking")
            assert picture(shared, "#threshold-errors") == picture(page, "#threshold-errors")
            assert shared.is_visible("#threshold-errors")
        page.goto(f"{loans[0]}#at=cues")
        assert page.is_visible("#cues .answer") and page.is_hidden("#threshold-slider")
        page.goto(f"{loans[0]}#at=labels")
        page.click("#labels .unfold")
        assert page.locator("#labels .answer:visible").count() == 0


def test_the_worst_error_is_the_one_of_which_the_model_is_surest(table, loans):
    chances = loans[2]["linear"].predict_proba(TEST[0])
    wrong = np.flatnonzero(loans[2]["linear"].predict(TEST[0]) != TEST[1])
    surest = wrong[chances[wrong].max(axis=1).argmax()]
    assert re.search(rf"[Ss]ample {surest}\b", table.inner_text("#errors"))


def test_the_findings_follow_the_model_and_say_that_they_ignore_the_epoch(page):
    assert not page.locator("#standing .notice:visible").count()
    page.select_option("#model", label="seed-1")
    assert "seed-1 is right on" in page.inner_text("#findings")
    assert "seed-0 is right on" not in page.inner_text("#findings")
    page.select_option("#epoch", label="2")
    for part in ("#standing", "#confusion .gist", "#causes", "#labels", "#planes", "#scores"):
        assert "the last checkpoint" in page.locator(f"{part} .notice:visible").first.inner_text()


def test_the_overlap_plot_shows_the_chosen_epoch_or_says_which(page):
    offered = page.locator("#forecast-choice button").evaluate_all("all => all.map(e => e.value)")
    for epoch in (6, 1, 2, 3, 4, 5):
        page.select_option("#epoch", index=epoch)
        shown = page.get_attribute("#forecast-choice [aria-pressed=true]", "value")
        assert (shown == str(epoch)) == (str(epoch) in offered)
        assert page.is_hidden("#forecast-notice") == (shown == str(epoch))
        assert f"epoch {shown}," in page.get_attribute("#forecast-part", "data-about")
    assert "6" in offered and len(offered) < 7


def test_a_plane_of_whole_numbers_shows_the_input_under_the_pointer(table, loans):
    axes, seen = axes_of(table, "#plane-0"), set()
    for across, up in ((0.15, 0.15), (0.85, 0.15), (0.5, 0.85)):
        place = (np.interp(s, (0, 1), axes[k]) for s, k in ((across, "x"), (up, "y")))
        table.mouse.move(*on_screen(table, "#plane-0", *place))
        cells = dict(each.split(" = ") for each in table.inner_text("#blend .excerpt").split(", "))
        assert list(cells) == list(FRAME)
        row = pd.DataFrame([{k: v if k == "town" else float(v) for k, v in cells.items()}])
        assert f"linear: {loans[2]['linear'].predict(row)[0]}" in table.inner_text("#blend")
        seen.add((cells["income"], cells["age"]))
    assert len(seen) == 3


def test_two_classes_fill_their_map_on_the_sides_of_their_colours(browser, loans):
    with opened(browser, f"{loans[0]}#at=pair&view=decision", *LAPTOP) as page:
        shown = np.asarray(Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB"))
        box = axes_of(page, "#map")["box"]
        inside = shown[box["top"] : box["bottom"], box["left"] : box["right"]] / 255
        for side in (0, 1):
            rows, columns = np.nonzero(np.abs(inside - class_color(side)).max(axis=2) < 0.15)
            assert (np.median(columns) > inside.shape[1] / 2) == side
            # On a line, the samples at one place across would have one height.
            assert np.ptp(rows[np.abs(columns - np.median(columns)) < 3]) > 80


def test_every_suspect_and_regression_can_be_seen_and_exported_with_its_input(table, loans):
    suspects = loans[1].to_dict()["suspect_labels"]["train"]["estimated_count"]
    gallery = table.locator("#labels .card:has(.gallery):visible").first
    assert gallery.locator(".sample").count() == suspects > 100
    assert f"{suspects} of {TRAINING:,} are shown; boundarylens labels" in gallery.inner_text()
    rows = exported(table, "#labels")
    assert sorted(int(each["index"]) for each in rows) == list(range(TRAINING))
    assert all(each["input"] == row_text(TRAIN[0].iloc[int(each["index"])]) for each in rows[::50])
    old, new = (each.predict(TEST[0]) for each in loans[2].values())
    regressed = np.sum((old == TEST[1]) & (new != TEST[1]))
    gallery = table.locator("#changes .card:has(.gallery)").first
    assert gallery.locator(".sample").count() == regressed > 24
    rows = exported(table, "#changes")
    assert [each["input"] for each in rows] == [
        row_text(row) for _, row in TEST[0][old != new].iterrows()
    ]


def test_what_does_not_fit_is_counted_with_the_way_to_get_it(browser, loans, tmp_path, monkeypatch):
    monkeypatch.setattr(markup, "_GALLERY", 5000)
    monkeypatch.setattr(markup, "_CSV", 5000)
    monkeypatch.setattr(markup, "figure", lambda *_: markup.Html())
    loans[1].save(tmp_path / "r.html")
    with opened(browser, (tmp_path / "r.html").as_uri()) as page:
        rows = exported(page, "#labels")
        gallery = page.locator("#labels .card:has(.gallery):visible").first
        cards, said = gallery.locator(".sample").count(), gallery.inner_text()
        assert cards < 48 and f"The first {cards} of 2,700 are shown" in said
        assert f"first {len(rows)} of 2,700 rows; boundarylens labels -o" in said


def test_a_card_unfolds_to_every_column(table):
    for part in ("#hard", "#labels"):
        card = table.locator(f"{part} .sample:visible").first
        assert "town" not in card.inner_text()
        card.get_by_text("3 more columns").click()
        assert all(f"{name} = " in card.inner_text() for name in FRAME)
    rows = exported(table, "#hard")
    assert [each["input"] for each in rows] == [
        row_text(TEST[0].iloc[int(each["index"])]) for each in rows
    ]


def test_any_third_class_on_offer_joins_the_pair(page, runs, pair):
    embedding = runs[0].embedding()
    offered = page.locator("#third option").all_inner_texts()
    assert set(offered) == {name for n, name in enumerate(embedding.class_names) if n not in pair}
    seen = set()
    for name in offered[::3]:
        page.select_option("#third", label=name)
        assert numbers(title(page, "#triple"))[1] == len(
            bl.class_triple(embedding, *pair, name).rows
        )
        seen.add(picture(page, "#triple"))
    assert len(seen) == 3 and page.inner_text("#third-note") == ""


def test_a_finger_selects_a_box_taps_a_plane_and_dismisses_a_card(browser, loans):
    with opened(browser, f"{loans[0]}#at=pair&open=further", *PHONE, has_touch=True) as page:
        page.tap("#tools [value=select]")
        x, y = (np.interp([0.2, 0.5, 0.8], (0, 1), axes_of(page, "#map")[k]) for k in "xy")
        places = [on_screen(page, "#map", *each) for each in zip(x, y)]
        before = page.evaluate("scrollY")
        touch(page, *places)
        box = page.evaluate("import('report/state.js').then(({ state }) => state.box.split(','))")
        box = list(map(float, box))
        assert box == pytest.approx([x[0], y[0], x[2], y[2]], abs=0.03 * max(np.ptp(x), np.ptp(y)))
        assert page.evaluate("scrollY") == before
        total = numbers(page.inner_text("#selection strong"))[0]
        while page.is_visible("#selection >> text=Show more"):
            page.tap("#selection >> text=Show more")
        assert page.locator("#selection .sample").count() == total > 120
        blend = page.inner_text("#blend")
        page.tap("#plane-0", position={"x": 40, "y": 250})
        assert page.inner_text("#blend") != blend
        page.tap("#overview-map", position={"x": 200, "y": 180})
        assert page.is_visible("#tooltip")
        page.tap("h1")
        assert page.is_hidden("#tooltip")


def test_a_tooltip_goes_when_the_page_moves_or_changes(page):
    for leave in (
        lambda: page.evaluate("scrollBy(0, 40)"),
        lambda: page.keyboard.press("Escape"),
        lambda: page.select_option("#model", label="seed-1"),
    ):
        for chart in ("#overview-map", "#forecast"):
            page.press(chart, "ArrowRight")
            assert page.is_visible("#tooltip")
            leave()
            settle(page)
            assert page.is_hidden("#tooltip")
            page.select_option("#model", label="seed-0")


def test_a_click_on_a_menu_leaves_the_page_where_it_is(page):
    page.evaluate("scrollTo(0, 2000)")
    for menu in ("#model", "#split", "#epoch", "#pair-menu"):
        page.click(menu)
        page.keyboard.press("Escape")
        page.focus(menu)
        assert page.evaluate("scrollY") == 2000
    page.focus("#matrix")
    assert (
        page.locator("#matrix").bounding_box()["y"] >= page.locator(".bar").bounding_box()["height"]
    )


def test_a_static_figure_follows_the_theme_and_saves_as_png(browser, loans, tmp_path):
    bl.diff(*loans[2].values(), TEST).save(tmp_path / "d.html")
    with opened(browser, loans[0], color_scheme="dark") as page:

        def lightness(figure):
            saved = Image.open(downloaded(page, figure.locator(".save")))
            shown = Image.open(io.BytesIO(figure.locator("img:visible").screenshot()))
            assert saved.format == "PNG" and saved.width > 600 and np.std(saved.convert("L")) > 10
            return [np.median(each.convert("L")) for each in (saved, shown)]

        assert max(lightness(page.locator("#changes .lead"))) < 50
        page.click("#theme")
        assert min(lightness(page.locator("#changes .lead"))) > 240
        page.goto((tmp_path / "d.html").as_uri())
        assert max(lightness(page.locator("figure").first)) < 50


def test_the_details_have_an_estimators_parameters_and_its_library(table):
    said = table.inner_text("#details")
    assert f"scikit-learn {sklearn.__version__}" in said
    assert "C = 0.37" in said and "max_depth = 1" in said and "OneHotEncoder()" in said
    assert table.inner_text("#details h2") == table.inner_text("nav a[href='#at=details']")


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_names_are_whole_and_numbers_are_plain(size, browser, loans):
    with opened(browser, loans[0], *size) as page:
        page.evaluate(
            """() => {
                const pen = CanvasRenderingContext2D.prototype, own = pen.fillText;
                window.written = new Set();
                pen.fillText = function (text, ...place) {
                    written.add([text, this.canvas]);
                    own.call(this, text, ...place);
                };
            }"""
        )
        unfold(page)
        page.evaluate("written.clear()")
        page.click("#theme")
        written = page.evaluate(
            "[...written].map(([text, canvas]) => [text, canvas.id, canvas.title])"
        )
        texts = [text for text, *_ in written]
        assert "400000" in texts
        assert not re.search(r"\de[+-]0?[0-6]\b", " ".join([*texts, page.inner_text("main")]))
        for text, _, in_full in (each for each in written if "\N{HORIZONTAL ELLIPSIS}" in each[0]):
            assert size == PHONE and re.search(".+".join(map(re.escape, text.split("…"))), in_full)
        assert all(any(name in text for text, of, _ in written if of == "map") for name in NAMES)
        assert all(name in page.inner_text("#changes figcaption:has(details)") for name in NAMES)
