"""Each action of the live page, on images, a table and texts."""

import csv
import json
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from browser import axes_of, downloaded, on_screen, opened, picture, serious_violations
from firefox import firefox
from live_helpers import TOWNS, answer, table_case, text_case

import boundarylens as bl

KINDS = ["images", "table", "text"]
PLANE = "anchors=test:0,test:1,train:2"
FINAL = "#ask-plane-maps[data-picture=final]"


@pytest.fixture(scope="module")
def cases(runs, fashion, tmp_path_factory):
    """Each kind's server is started when it is first needed."""
    makers = {"table": table_case, "text": text_case}
    makers["images"] = lambda: ({"net": bl.load_model(runs[0])}, fashion, None)
    started = {}

    def case(kind):
        if kind not in started:
            (models, data, inputs), folder = makers[kind](), tmp_path_factory.mktemp(kind)
            explorer = bl.explore(models, data, marks=folder / "marks.csv")
            first = next(iter(models.values()))
            said = bl.embed(first, data.test)
            names = np.array(said.class_names)
            started[kind] = SimpleNamespace(
                **{"explorer": explorer, "url": explorer.url, "folder": folder, "inputs": inputs},
                **{"models": models, "model": first, "data": data},
                **{"labels": names[said.labels], "predicted": names[said.predictions]},
            )
        return started[kind]

    yield case
    for each in started.values():
        each.explorer.close()


@contextmanager
def live(browser, url, width=1366, height=768, **options):
    """The page, once drawn. Any console error, dialog or request to elsewhere fails the test."""
    context = browser.new_context(viewport={"width": width, "height": height}, **options)
    page, problems, own = context.new_page(), [], urlsplit(url).netloc
    page.set_default_timeout(60_000)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: urlsplit(r.url).netloc in ("", own) or problems.append(r.url))
    page.goto(url)
    page.wait_for_selector("#ask-cards .sample")
    yield page
    assert not "".join(page.locator(".status").all_inner_texts())
    context.close()
    assert not problems


def click(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name, exact=True).first.click()


def click_on_map(page, point):
    script = """async (n) => {
        const map = (await import("report/data.js")).report.models[0].overviews[0];
        return [map.x[n], map.y[n]];
    }"""
    x, y = page.evaluate(script, point)
    page.mouse.click(*on_screen(page, "#overview-map", x, y))


def chosen(page, key):
    return page.evaluate(f"new URLSearchParams(location.hash.slice(1)).get('{key}')")


def verdicts(page, selector):
    page.wait_for_selector(f"{selector}:not(.is-stale) strong")
    return page.locator(f"{selector} strong").all_inner_texts()


def cards(page):
    return [int(each.split()[-1]) for each in page.locator("#ask-cards strong").all_inner_texts()]


def extent_is(page, text):
    page.locator("#ask-extent").get_by_text(text, exact=True).wait_for()


def table_of(page, name):
    path = downloaded(page, page.get_by_role("button", name=name))
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines(True)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_clicked_or_found_sample_is_explained(browser, cases, kind):
    case = cases(kind)
    with live(browser, case.url) as page:
        assert page.is_hidden("#needs-live")
        click_on_map(page, 40)
        page.wait_for_selector("#ask-findings li")
        assert chosen(page, "sample").startswith("test:")
        page.fill("#ask-query", "17")
        page.press("#ask-query", "Enter")
        extent_is(page, "1 to 1 of 1")
        click(page, "Explain", "#ask-cards")
        sentence = f"Test sample 17 is labelled {case.labels[17]}"
        page.locator("#ask-findings").get_by_text(sentence).wait_for()
        page.wait_for_selector("#ask-figure img")
        assert verdicts(page, "#ask-answers")[0] == case.predicted[17]
        expected = bl.explain(case.model, case.data, 17).to_dict()
        rows = page.locator("#ask-neighbors strong").all_inner_texts()
        assert rows == [f"Training sample {n}" for e in expected["neighbors"] for n in e["rows"]]
        assert expected["toward"] in " ".join(
            page.locator("#ask-findings li").all_inner_texts()[1:]
        )
        page.go_back()
        assert chosen(page, "sample") != "test:17"


@pytest.mark.parametrize("kind", KINDS)
def test_three_clicks_give_a_plane_that_sharpens_zooms_and_answers(browser, cases, kind):
    case = cases(kind)
    with live(browser, case.url) as page:
        page.evaluate("""() => {
            const maps = document.getElementById("ask-plane-maps");
            window.seen = [];
            const watcher = new MutationObserver(() => seen.push(maps.dataset.picture));
            watcher.observe(maps, {attributes: true});
        }""")
        click(page, "Plane through three")
        click_on_map(page, 3)
        first = int(re.search(r"sample (\d+)", page.inner_text("#tray"))[1])
        for n in [n for n in (4, 5, 6) if n != first][:2]:
            page.locator("#ask-cards .sample").nth(n).get_by_text("Add to plane").click()
        page.wait_for_selector(FINAL)
        assert page.evaluate("[seen.find(Boolean), seen.at(-1)]") == ["rough", "final"]
        three = [int(n) for n in re.findall(r"\d+", chosen(page, "anchors"))]
        exact = bl.plane_maps(case.models, bl.Planes(case.data.test, [three])[0], resolution=9)
        before = page.inner_html("#ask-blend") + picture(page, "#ask-plane-0")
        for row, column in [(1, 1), (6, 4), (2, 7)]:
            at = page.get_attribute("#ask-point", "data-at")
            page.mouse.move(*on_screen(page, "#ask-plane-0", exact[0].x[column], exact[0].y[row]))
            page.wait_for_selector(f"#ask-point:not([data-at='{at}'])")
            said = verdicts(page, "#ask-point")
            assert len(said) == len(exact)
            for name, own in zip(said, exact):  # a pixel is not a point, so near ties may differ
                is_sure = own.confidence[row, column] > 0.55
                assert not is_sure or name == own.class_names[own.labels[row, column]]
        assert page.inner_html("#ask-blend") + picture(page, "#ask-plane-0") != before
        width = np.ptp(axes_of(page, "#ask-plane-0")["x"])
        page.mouse.down()  # the same place again keeps its answer
        page.mouse.up()
        assert page.locator("#ask-point.is-stale").count() == 0
        click(page, "Zoom in")
        page.get_by_text("At a zoom of 2. The model was asked").first.wait_for()
        assert np.ptp(axes_of(page, "#ask-plane-0")["x"]) == pytest.approx(width / 2)


@pytest.mark.parametrize("kind", ["table", "text"])
def test_an_edit_changes_the_prediction_and_moves_the_point(browser, cases, kind):
    case = cases(kind)
    index = int(np.flatnonzero(case.predicted == ("no" if kind == "table" else "blame"))[0])
    with live(browser, f"{case.url}#sample=test:{index}&at=ask-sample") as page:
        page.wait_for_selector("#ask-map[data-place]")
        assert page.locator("#ask-sample").bounding_box()["y"] < 150
        start, form = page.get_attribute("#ask-map", "data-place"), page.locator("#ask-form")
        if kind == "table":
            form.get_by_label("town").select_option(TOWNS[1])
            form.get_by_label("debt").fill("much")
            page.get_by_text("debt takes a number").wait_for()
            form.get_by_label("income").fill("70")
            form.get_by_label("debt").fill("12")
            edited = case.inputs[index : index + 1].assign(town=TOWNS[1], income=70, debt=12)
        else:
            edited = ["<b>great</b> good fine food"]
            form.get_by_label("Text").fill(edited[0])
        page.wait_for_selector(f"#ask-map:not(.is-stale, [data-place='{start}'])")
        expected = [model.predict(edited)[0] for model in case.models.values()]
        assert verdicts(page, "#ask-answers") == expected and expected[0] != case.predicted[index]
        if kind == "table":
            assert sorted(json.loads(page.get_attribute("#ask-map", "data-place"))) == [12, 70]
        click(page, "Undo the edits")
        page.wait_for_selector(f"#ask-map[data-place='{start}']")
        assert verdicts(page, "#ask-answers")[0] == case.predicted[index]


@pytest.mark.parametrize("kind", KINDS)
def test_suspects_are_paged_marked_and_exported(browser, cases, kind):
    case, count = cases(kind), len(cases(kind).data.train)
    with live(browser, f"{case.url}#shelf=suspects-train") as page:
        order = [int(row["index"]) for row in table_of(page, "Export this list")]
        assert sorted(order) == list(range(count)) and cards(page) == order[:24]
        page.fill("#ask-page", "99")
        page.press("#ask-page", "Tab")
        extent_is(page, f"{count - count % 24 + 1} to {count} of {count}")
        assert cards(page)[-1] == order[-1] and page.is_disabled("#ask-next")
        page.fill("#ask-page", "1")
        page.press("#ask-page", "Tab")
        extent_is(page, f"1 to 24 of {count}")
        click(page, "Next")
        extent_is(page, f"25 to 48 of {count}")
        for n, mark in enumerate(["wrong", "right"]):
            click(page, f"The label is {mark}", f"#ask-cards .sample:nth-child({n + 1})")
            page.get_by_text(f"{n + 1} in marks.csv").wait_for()
        marks = [(int(row["index"]), row["mark"]) for row in table_of(page, "Export the marks")]
        assert marks == [(order[24], "wrong"), (order[25], "right")]
        page.reload()
        page.wait_for_selector("#ask-cards .sample")
        pressed = page.locator("#ask-cards [aria-pressed=true]").all_inner_texts()
        assert pressed == ["✗ label", "✓ label"]


def test_regressions_groups_and_the_reports_own_cards_lead_to_samples(browser, cases):
    case = cases("table")
    regressed = bl.diff(*case.models.values(), case.data.test, planes=False).regressed
    members = bl.weak_groups(case.model, case.data)[0].indices
    with live(browser, f"{case.url}#open=labels,confusion") as page:
        for name, expected in {"Regressed from": regressed, "Group 1": members}.items():
            text = page.locator("#ask-shelf option", has_text=name).inner_text()
            page.select_option("#ask-shelf", label=text)
            extent_is(page, f"1 to 24 of {len(expected)}")
            met = cards(page)
            while page.is_enabled("#ask-next"):
                click(page, "Next")
                page.locator("#ask-extent").get_by_text(f"{len(met) + 1} to").wait_for()
                met += cards(page)
            assert sorted(met) == sorted(expected)
        for place, split in {"#labels": "train", "#hard": "test"}.items():
            card = page.locator(f"{place} .sample").locator("visible=true").first
            index = re.search(r"(?:Row |#)(\d+)", card.inner_text())[1]
            card.get_by_text("Explain").click()
            assert chosen(page, "sample") == f"{split}:{index}"


def test_any_columns_pair_and_triple_open_in_the_reports_own_views(browser, cases, tmp_path):
    with live(browser, cases("table").url) as page:
        page.select_option("#ask-across", "age")
        page.select_option("#ask-up", "town")
        click(page, "Map these columns")
        page.get_by_text("The decision regions over age and town").wait_for()
        assert axes_of(page, "#overview-map")["y"] == [-0.5, 2.5]
        page.reload()
        page.get_by_text("The decision regions over age and town").wait_for()
    with live(browser, cases("images").url) as page:
        names = cases("images").data.test.class_names
        for n, index in enumerate((8, 1, 5)):
            page.select_option(f"#ask-class-{n}", names[index])
        click(page, "Show these classes")
        page.locator("#third option:checked", has_text=names[5]).wait_for(state="attached")
        assert "the pair" not in page.inner_text("#triple-notice") and page.is_visible("#triple")
    rng, labels = np.random.default_rng(0), np.arange(240) % 12  # more pairs than a report has
    logits = 3 * np.eye(12)[labels] + rng.normal(size=(240, 12))
    outputs = bl.Embedding(logits, logits, labels)
    a, b = bl.interference(outputs).worst(66)[-1]
    with (
        bl.explore(outputs, marks=tmp_path / "m.csv") as explorer,
        live(browser, explorer.url) as page,
    ):
        assert page.locator("#pair-menu option").count() == 45 and page.is_hidden("#pick")
        page.select_option("#ask-class-0", str(a))
        page.select_option("#ask-class-1", str(b))
        click(page, "Show these classes")
        page.locator("#pair-title").get_by_text(f"{a} and {b}", exact=True).wait_for()
        assert "All 40 samples" in page.inner_text("#map-caption")
        assert page.locator("#pair-menu option").count() == 46


def test_a_card_without_a_picture_in_the_report_gets_one(browser, cases):
    script = """async () => {
        const sample = {index: 7, label: "", distance: null, logit_gap: null, entry: 2 ** 32 - 1};
        const card = (await import("report/samples.js")).sampleCard(sample, "test");
        document.body.append(Object.assign(card, {id: "bare"}));
    }"""
    with live(browser, cases("images").url) as page:
        page.evaluate(script)
        listed = page.locator("#ask-cards img").nth(7).get_attribute("src")
        assert page.get_attribute("#bare img", "src") == listed


def saved(browser, case):
    """The report, once a sample, an edit and a plane have been opened."""
    path = case.folder / "saved.html"
    if not path.exists():
        with live(browser, f"{case.url}#sample=test:3&{PLANE}&columns=2,0") as page:
            if case.inputs is not None:
                page.locator("#ask-form :is(textarea, input)").first.fill("99")
                page.wait_for_selector("#ask-form .is-edited")
            page.wait_for_selector(FINAL)
            page.wait_for_selector("#ask-figure img")
            page.wait_for_selector("#ask-map:not(.is-stale)", state="attached")
            page.wait_for_selector("#tray", state="hidden")
            path.write_bytes(downloaded(page, page.locator("#save-report")).read_bytes())
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_what_was_opened_is_saved_in_one_file_that_needs_no_server(browser, cases, kind):
    case = cases(kind)
    path = saved(browser, case)
    assert urlsplit(case.url).query[6:] not in path.read_text()
    with opened(browser, path.as_uri()) as page:
        assert "boundarylens explore MODEL --data DATA" in page.inner_text("#needs-live")
        page.locator("#ask-opened").get_by_text("Test sample 3, for").click()
        page.wait_for_selector("#ask-figure img")
        assert f"labelled {case.labels[3]}" in page.inner_text("#ask-findings")
        if case.inputs is not None:
            page.locator("#ask-opened").get_by_text("An edit of test sample 3").click()
            assert page.locator("#ask-form .is-edited").input_value() == "99"
        page.locator("#ask-opened").get_by_text("The plane through").click()
        assert len(verdicts(page, "#ask-point")) == len(case.models)
        if kind == "table":
            page.locator("#ask-opened").get_by_text("The regions over age and income").click()
            assert page.inner_text("#overview-title").endswith("age and income")
        page.evaluate("location.hash = 'sample=test:4'")
        page.locator("#ask-sample-status").get_by_text("needs the live form").wait_for()


def test_a_slow_request_shows_progress_and_can_be_cancelled(browser, tmp_path):
    inputs, is_free = np.random.default_rng(0).normal(size=(60, 2)), threading.Event()

    def model(x):
        is_free.wait(60)
        return x

    is_free.set()
    explorer = bl.explore(model, (inputs, inputs.argmax(axis=1)), marks=tmp_path / "m.csv")
    is_free.clear()
    with explorer, live(browser, f"{explorer.url}#anchors=train:0,train:1,train:2") as page:
        page.locator("#tray").get_by_text(re.compile(r"The plane: 81 inputs asked, \d")).wait_for()
        click(page, "Next")
        extent_is(page, "25 to 48 of 60")
        click(page, "Cancel", "#tray")
        page.get_by_text("The plane: it was cancelled.").wait_for()
        is_free.set()
        click(page, "Try again")
        page.wait_for_selector(FINAL)


@contextmanager
def tunnel(port):
    """Another local port that leads to this one, as `ssh -L` makes."""

    def pipe(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while near := entrance.accept()[0]:
                far = socket.create_connection(("127.0.0.1", port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pipe, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as entrance:
        threading.Thread(target=accept, daemon=True).start()
        yield entrance.getsockname()[1]


def test_two_tabs_one_of_them_a_phone_through_a_tunnel(browser, cases):
    case, own = cases("table"), urlsplit(cases("table").url)
    phone = {"width": 380, "has_touch": True, "color_scheme": "dark"}
    with (
        tunnel(own.port) as port,
        live(
            browser, f"http://localhost:{port}/?{own.query}#sample=test:8&{PLANE}", **phone
        ) as far,
        live(browser, f"{case.url}#sample=test:9&model=1") as near,
    ):
        for page, index, name in ((far, 8, "old"), (near, 9, "new")):
            said = case.models[name].predict(case.inputs)[index]
            page.get_by_text(
                re.compile(rf"sample {index} is .*{name} \w+ predicts {said}")
            ).wait_for()
            page.wait_for_selector("#ask-figure img", state="attached")
        far.wait_for_selector(FINAL)
        far.tap("#ask-plane-0", position={"x": 20, "y": 60})
        far.wait_for_selector("#ask-point:not([data-at^='0.5,'])[data-at]")
        assert far.evaluate("document.documentElement.scrollWidth") == 380
        assert serious_violations(far) == []


def test_a_notebook_frames_the_page(browser, cases):
    page = browser.new_page()
    (notebook := cases("text").folder / "notebook.html").write_text(
        cases("text").explorer._repr_html_()
    )
    page.goto(notebook.as_uri())
    assert page.frame_locator("iframe").locator("#ask-cards .sample").first.inner_text()
    page.close()


def test_firefox_opens_every_view_of_both_forms(browser, cases, report, tmp_path):
    unfold = """(async () => {
        for (const each of document.querySelectorAll(".is-folded .unfold")) each.click();
        for (const each of document.querySelectorAll("details")) each.open = true;
        for (const each of document.querySelectorAll("fieldset button, #theme")) each.click();
        await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
        const all = [...document.querySelectorAll("figure > canvas")];
        const shown = all.filter((c) => c.clientWidth);
        return JSON.stringify([shown.filter((c) => !c.dataset.title).length, shown.length > 3]);
    })()"""
    complaints = "[...document.querySelectorAll('.status')].map((e) => e.textContent).join('')"
    with firefox(tmp_path) as fox:
        fox.open(report[0])
        assert fox.run(unfold) == "[0,true]"
        for case in map(cases, KINDS):
            for url in (case.url, saved(browser, case).as_uri()):
                fox.open(f"{url}#sample=test:3&{PLANE}")
                for each in ("#ask-cards .sample", "#ask-figure img", FINAL, "#ask-point strong"):
                    fox.wait_for(each)
                assert fox.run(complaints) == ""
                assert fox.run(unfold) == "[0,true]"
        assert fox.problems == []
        fox.run(
            "new Promise((done) => { setTimeout(() => undefinedName); setTimeout(done, 200); })"
        )
        assert len(fox.problems) == 1  # so an error would have been seen


def test_the_command_prints_its_url_first_and_stops_at_ctrl_c(tmp_path):
    inputs = np.random.default_rng(0).normal(size=(60, 2))
    np.savez(tmp_path / "data.npz", x=inputs, y=inputs.argmax(axis=1))
    (tmp_path / "own.py").write_text("def make():\n    return lambda x: x\n")
    (tmp_path / "mine.csv").touch()
    command = [sys.executable, "-m", "boundarylens", "explore", "own.py:make", "--data", "data.npz"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    command += ["--no-browser", "--marks", "mine.csv"]
    with subprocess.Popen(command, **pipes, **restore) as process:
        try:
            url = process.stdout.readline().strip()
            assert "mine.csv" in process.stdout.readline()
            answer(url, "mark", shelf="train", position=4, mark="wrong")
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (0, "")
    assert ",wrong," in (tmp_path / "mine.csv").read_text()
