"""The report in a real browser, against the library's own numbers."""

import base64
import io
import re
import warnings

import numpy as np
import pytest
from browser import (
    axes_of,
    downloaded,
    drag,
    exported,
    numbers,
    on_screen,
    opened,
    picture,
    title,
    unfold,
)
from helpers import blob_embedding, blobs, linear_model
from PIL import Image

import boundarylens as bl

HOSTILE = ["</script><img src=x onerror=alert(1)>", "=1+1", "$x$", "猫"]


def loneliest(points):
    return int(np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, 1].argmax())


def test_the_forecast_agrees_with_its_sentence_at_the_checkpoint_that_it_names(page, report):
    sentence = next(
        each for each in report[1].to_dict()["observations"] if "rank correlation" in each
    )
    page.click(f"#forecast-choice [value='{numbers(sentence)[0]:g}']")
    assert numbers(title(page, "#forecast")) == pytest.approx(numbers(sentence)[-3:], abs=0.006)


def test_findings_scores_and_protocols(page, report):
    result = report[1].to_dict()
    claims = page.locator("#findings strong:visible").all_inner_texts()
    assert len(claims) == len(report[1].findings)
    assert all(f.startswith(c.replace("\xa0", " ")) for f, c in zip(report[1].findings, claims))
    shown = [numbers(text) for text in page.locator("#score-table td:last-child").all_inner_texts()]
    titles = page.locator("#score-table td:first-child").all_inner_texts()
    for heading, name in (("fragmentation", "fragmentation"), ("ray margin", "margin")):
        assert shown[titles.index(heading)] == pytest.approx(
            [result[name][key] for key in ("value", "low", "high")], rel=0.005
        )
    assert shown[-1] == pytest.approx(
        [result["comparison"][k][0][1] for k in ("matrix", "low", "high")], rel=0.005
    )
    paired = result["score_differences"][0]
    row = page.locator("#score-table tr", has_text="seed-1 minus seed-0").first.locator("td").last
    assert numbers(row.inner_text()) == pytest.approx(
        [paired[key] for key in ("value", "low", "high")], rel=0.005
    )
    assert ("a real difference" in row.inner_text()) == paired["real"]
    assert axes_of(page, "#fragmentation")["x"][1] > max(result["fragmentation"]["values"])
    assert all(page.is_visible(f"#{name}") for name in ("margin", "comparison"))
    assert all(
        fact in page.inner_text("#provenance")
        for fact in (bl.__version__, "10 triplets (any, seed 0)", "1 for the initial weights")
    )


def test_a_cell_a_row_or_the_keyboard_opens_a_pair(page, report, runs):
    counts = bl.interference(runs[0].embedding(split="test")).counts
    page.select_option("#split", label="test")
    page.mouse.click(*on_screen(page, "#matrix", 4.5, 2.5))
    assert page.inner_text("#pair-title") == "pullover and coat"
    assert page.inner_text("#matrix-caption").startswith(f"{counts[2, 4]} of ")
    third = report[1].to_dict()["pairs"][2]
    row = page.locator("#ranking tr").nth(3)
    row.locator("td").nth(2).click()
    assert page.inner_text("#pair-title") == " and ".join(third["classes"])
    expected = [third["errors"], *(100 * third[key] for key in ("rate", "low", "high"))]
    assert numbers(row.inner_text())[1:] == pytest.approx(expected, abs=0.051)
    page.mouse.move(*on_screen(page, "#matrix", 4.5, 2.5))
    page.focus("#matrix")
    for key in ("ArrowRight", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#pair-title") == "trouser and sandal"


def test_the_timeline_moves_everything_together_on_steady_axes(page, runs, pair):
    followed, charts = (
        bl.evolution(runs[0], *pair, resolution=64),
        ("#map", "#spectrum", "#variance", "#overlap"),
    )
    axes, pictures = [axes_of(page, c) for c in charts], [picture(page, c) for c in charts]
    page.locator("#frame").fill("2")
    assert runs[0].checkpoint(2).label in page.inner_text("#frame-label")
    assert [axes_of(page, c) for c in charts] == axes
    assert all(picture(page, chart) != before for chart, before in zip(charts, pictures))
    assert numbers(title(page, "#map"))[0] == pytest.approx(
        100 * followed.maps[2].fidelity, abs=0.051
    )
    assert numbers(title(page, "#overlap"))[0] == pytest.approx(
        100 * followed.complexity[2].overlap, abs=0.051
    )
    assert numbers(page.inner_text("#spectrum-caption"))[0] == followed.spectra[2].rank
    alone = 100 * followed.spectra[2].first_component_accuracy
    assert numbers(page.inner_text("#variance-caption"))[0] == pytest.approx(alone, abs=0.051)
    page.click("#play")
    page.locator("#frame-label", has_text="epoch 6").wait_for()
    assert picture(page, "#map") == pictures[0] and page.inner_text("#play") == "Play"


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("view", ["neighbors", "exact", "decision"])
def test_hovering_shows_the_sample_that_the_library_puts_there(view, split, page, runs, pair):
    train, embedding = runs[0].embedding(), runs[0].embedding(split=split)
    neighbors, exact = (f(embedding, *pair, axes=train) for f in (bl.pair_map, bl.exact_view))
    points = {
        "neighbors": neighbors,
        "exact": exact,
        "decision": bl.decision_space(embedding, *pair),
    }[view].points
    page.click(f"#views [value={view}]")
    page.select_option("#split", index=int(split == "test"))
    point = loneliest(points)
    page.mouse.move(*on_screen(page, "#map", *points[point]))
    row, names = exact.point_rows[point], embedding.class_names
    lines = [line for line in page.inner_text("#tooltip").splitlines() if line]
    assert lines[:2] == [
        f"{names[embedding.labels[row]]} #{embedding.indices[row]}",
        f"predicted {names[embedding.predictions[row]]}",
    ]
    distance = exact.points[point, 0] * (1 if embedding.labels[row] == pair[1] else -1)
    assert numbers(lines[2]) == [pytest.approx(distance, rel=0.01, abs=1e-3)]
    third = np.count_nonzero(~np.isin(embedding.predictions[exact.point_rows], pair))
    remark = {
        "neighbors": [100 * neighbors.fidelity, 100 * neighbors.one_color_fidelity],
        "exact": [third] * bool(third),
    }.get(view, [])
    assert numbers(page.inner_text("#map-caption")) == pytest.approx(
        [len(points), *remark], abs=0.051
    )
    shown = (
        Image.open(io.BytesIO(page.locator("#tooltip .picture").screenshot()))
        .convert("L")
        .resize((28, 28))
    )
    every = getattr(runs[0].data, split).inputs.reshape(len(embedding), -1)
    assert np.linalg.norm(every - np.ravel(shown).astype(float), axis=1).argmin() == row


def test_zoom_pan_pin_and_share(page, browser, runs, pair):
    followed, width = bl.evolution(runs[0], *pair, resolution=8), np.ptp(axes_of(page, "#map")["x"])
    point = loneliest(followed.maps[-1].points)
    spot = on_screen(page, "#map", *followed.maps[-1].points[point])
    page.mouse.click(*spot)
    index = runs[0].indices()[followed.maps[-1].point_rows[point]]
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_url(re.compile("zoom="))
    assert np.ptp(axes_of(page, "#map")["x"]) < 0.9 * width
    assert on_screen(page, "#map", *followed.maps[-1].points[point]) == pytest.approx(spot, abs=1.5)
    drag(page, spot, (spot[0] + 30, spot[1] - 20))
    assert on_screen(page, "#map", *followed.maps[-1].points[point]) == pytest.approx(
        (spot[0] + 30, spot[1] - 20), abs=1.5
    )
    page.locator("#frame").fill("1")
    early = runs[0].embedding(1)
    predicted = early.class_names[early.predictions[followed.maps[1].point_rows[point]]]
    assert f"#{index}" in page.inner_text(
        "#pinned"
    ) and f"predicted {predicted}" in page.inner_text("#pinned")
    page.wait_for_url(re.compile("epoch=1"))
    with opened(browser, page.url) as shared:
        assert picture(shared, "#map") == picture(page, "#map")
    page.click("#reset-zoom")
    assert np.ptp(axes_of(page, "#map")["x"]) == pytest.approx(width)


def test_a_selection_gives_a_gallery_and_a_csv(page, runs, pair):
    found = bl.pair_map(runs[0].embedding(), *pair)
    (_, right), (bottom, top) = (axes_of(page, "#map")[axis] for axis in "xy")
    order = np.sort(found.points[:, 0])
    gap = 20 + np.diff(order)[20:-20].argmax()
    left = order[gap : gap + 2].mean()
    page.click("#tools [value=select]")
    drag(page, on_screen(page, "#map", left, top), on_screen(page, "#map", right, bottom))
    expected = runs[0].indices()[found.point_rows[found.points[:, 0] > left]]
    assert page.locator("#selection .picture").count() == len(expected)
    rows = exported(page, "#selection")
    assert sorted(int(row["index"]) for row in rows) == sorted(expected)


def test_the_map_works_by_keyboard(page, runs, pair):
    width = np.ptp(axes_of(page, "#map")["x"])
    page.focus("#map")
    for key in ("n", "Enter", "s", "+", "ArrowLeft"):
        page.keyboard.press(key)
    assert f"#{bl.hard_samples(runs[0], *pair)[0].index}" in page.inner_text("#pinned")
    assert page.locator("#selection .sample").count() == len(runs[0].embedding().rows(pair))
    assert np.ptp(axes_of(page, "#map")["x"]) == pytest.approx(width / 1.5)


def test_hard_samples_and_the_other_model(page, runs):
    page.select_option("#model", label="seed-1")
    page.click("#hard-choice [value=all]")
    rows = exported(page, "#hard")
    assert [(int(r["index"]), float(r["distance"])) for r in rows] == [
        (s.index, s.distance) for s in bl.hard_samples(runs[1], count=60)
    ]


def test_the_triple_rotates(page):
    seen, centre = [picture(page, "#triple")], on_screen(page, "#triple", 0, 0)
    drag(page, centre, (centre[0] + 60, centre[1] + 20))
    seen.append(picture(page, "#triple"))
    page.keyboard.press("ArrowUp")
    assert len({*seen, picture(page, "#triple")}) == 3


def test_planes_show_each_model_their_disagreement_and_the_blend(page, runs):
    plane = bl.sample_planes(runs[0].data.test, 2, kind="distinct")[1]
    maps = bl.plane_maps(runs, plane, resolution=100)
    page.select_option("#plane-choice", index=1)
    assert numbers(title(page, "#plane-2")) == [
        pytest.approx(100 * bl.disagreement(*maps).disputed.mean(), abs=0.051)
    ]
    u, v = maps[0].x[70], maps[0].y[30]
    page.mouse.move(*on_screen(page, "#plane-1", u, v))
    assert page.locator("#blend p").all_inner_texts() == [
        f"{m.title}: {m.class_names[m.labels[30, 70]]}" for m in maps
    ]
    shown = Image.open(
        io.BytesIO(base64.b64decode(picture(page, "#blend canvas").partition(",")[2]))
    )
    np.testing.assert_allclose(
        np.asarray(shown)[..., 0] / 255, plane.point(u, v)[0].clip(0, 1), atol=0.02
    )


def test_every_view_saves_as_png_in_either_theme(page):
    drawn = "figure > canvas, figure .on-light"
    assert page.locator("figure .save").count() == page.locator(drawn).count() >= 18
    corners = []
    for _ in range(2):
        saved = Image.open(downloaded(page, page.locator("#map + .save"))).convert("L")
        assert saved.width > 500 and np.std(saved) > 5
        corners.append(saved.getpixel((0, saved.height - 1)))
        page.click("#theme")
    assert corners[0] > 200 and corners[1] < 60


def test_a_saved_picture_has_its_title_and_legend(page, runs):
    page.evaluate(
        """() => {
            const pen = CanvasRenderingContext2D.prototype, own = pen.fillText;
            window.written = [];
            pen.fillText = function (text, ...place) {
                written.push(text);
                own.call(this, text, ...place);
            };
        }"""
    )
    downloaded(page, page.locator("#overview-map + .save"))
    written = page.evaluate("written")
    assert {"All the classes at once", *runs[0].class_names} <= set(written)
    assert any(text.startswith("seed-0 · test samples · epoch 6") for text in written)


def test_the_overlap_plot_accounts_for_every_pair_and_works_by_keyboard(page, report):
    page.focus("#forecast")
    seen = []
    for _ in range(45):
        page.keyboard.press("ArrowRight")
        seen.append(page.inner_text("#tooltip"))
    more = sum(int(n) for text in set(seen) for n in re.findall(r"and (\d+) more", text))
    assert more + sum(text.count(" / ") for text in set(seen)) == 45
    for _ in range(45):
        page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    assert page.inner_text("#pair-title") == " and ".join(
        report[1].to_dict()["pairs"][0]["classes"]
    )


def test_a_garbled_link_and_a_notebook(browser, report, tmp_path):
    with opened(
        browser,
        f"{report[0]}#model=9&pair=x&epoch=99&at=%22&view=no&split=constructor&zoom=0,a&plane=-3&open=,x",
    ) as page:
        unfold(page)
        assert "epoch 6" in page.inner_text("#frame-label")
    (tmp_path / "notebook.html").write_text(f"<meta charset='utf-8'>{report[1]._repr_html_()}")
    with opened(browser, (tmp_path / "notebook.html").as_uri()) as page:
        inner = page.frame_locator("iframe")
        inner.locator("#confusion .unfold").click()
        inner.locator("#views [value=exact]").click()
        assert "real boundary" in inner.locator("#view-note").inner_text()
        inner.locator("#findings summary").first.click()
        inner.get_by_text("See the evidence").first.click()
        assert inner.locator("#model").input_value() == "seed-1"


def test_class_names_stay_text(browser, tmp_path):
    inputs, labels, weight, bias = blobs(classes=4, spread=3)
    samples = bl.Samples(inputs, labels, HOSTILE, columns=[*HOSTILE, "e", "f"])
    bl.analyze({HOSTILE[0]: linear_model(weight, bias)}, samples, effort="quick").save(
        tmp_path / "r.html"
    )
    with opened(browser, (tmp_path / "r.html").as_uri()) as page:
        unfold(page)
        assert page.inner_text("#names") == HOSTILE[0] and page.locator("img[onerror]").count() == 0
        assert all(name in page.inner_text("#ranking") for name in HOSTILE)
        assert "=1+1 = " in page.inner_text("#blend") and "=1+1 = " in page.inner_text(
            "#hard-gallery"
        )
        page.click("#hard-choice [value=all]")
        rows = exported(page, "#hard")
        assert {row["label"] for row in rows} == {HOSTILE[0], "'=1+1", "$x$", "猫"}
    figure = bl.plot.interference(bl.interference(blob_embedding(HOSTILE, classes=4)))
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # a missing glyph warns
        bl.plot.save(figure, tmp_path / "f.svg")
    assert "<img" not in (tmp_path / "f.svg").read_text()


@pytest.mark.parametrize("classes", [2, 100])
def test_few_and_many_classes_fit_a_narrow_screen(classes, browser, tmp_path):
    train, test = (
        blob_embedding(classes=classes, spread=1.5, count=30, seed=seed) for seed in (0, 1)
    )
    bl.analyze({"train": train, "test": test}).save(tmp_path / "r.html")
    with opened(browser, (tmp_path / "r.html").as_uri(), width=375, color_scheme="dark") as page:
        unfold(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert page.is_visible("#map") and page.is_hidden("#timeline") and page.is_hidden("#planes")
        assert ("45 worst of 4,950" in page.inner_text("#notes")) == (classes == 100)


def test_a_sample_on_the_data_map_opens_its_pair(page, runs):
    embedding = runs[0].embedding(split="test")
    found = bl.data_map(embedding, resolution=128)
    assert page.locator(".view").first.get_attribute("id") == "overview"
    assert numbers(title(page, "#overview-map"))[0] == pytest.approx(100 * found.fidelity, abs=0.06)
    wrong = np.flatnonzero(embedding.predictions != embedding.labels)
    row = wrong[loneliest(found.points[wrong])]
    page.mouse.move(*on_screen(page, "#overview-map", *found.points[row]))
    assert f"#{embedding.indices[row]}" in page.inner_text("#tooltip")
    page.mouse.click(*on_screen(page, "#overview-map", *found.points[row]))
    pair = sorted((embedding.labels[row], embedding.predictions[row]))
    assert page.inner_text("#pair-title") == " and ".join(embedding.class_names[c] for c in pair)


def test_a_table_without_a_head_opens_on_its_feature_map(browser, tmp_path):
    from test_feature_map import TABLE, lender

    analysis = bl.analyze(lender, TABLE)
    analysis.save(tmp_path / "r.html")
    with opened(browser, (tmp_path / "r.html").as_uri()) as page:
        unfold(page)
        for number, each in enumerate(analysis.to_dict()["maps"]):
            page.locator("#overview-choice button").nth(number).click()
            assert " and ".join(each.get("features", ["All"])) in page.inner_text("#overview-title")
            shown = numbers(title(page, "#overview-map"))
            assert shown == pytest.approx(
                [100 * each["fidelity"], 100 * each["one_color_fidelity"], each["samples"]],
                abs=0.06,
            )
        assert number == 3 and re.search("town = (Ulm|Linz|Graz)", page.inner_text("#blend"))
