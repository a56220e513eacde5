"""The live page's server, started on loopback: who may ask it, and what it answers."""

import csv
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pytest
from helpers import refused
from live_helpers import TOWNS, answer, answers, sent, status_of, table_case

import boundarylens as bl
from boundarylens.explorer import limits
from boundarylens.explorer.marks import Marks, sample_code
from boundarylens.planes.answers import answered
from boundarylens.planes.refinement import evaluate_grid
from boundarylens.report.live_form import explore_command

THREE = [["test", 0], ["test", 3], ["test", 6]]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    models, data, rows = table_case()
    marks = tmp_path_factory.mktemp("marks") / "marks.csv"
    with bl.explore(models, data, marks=marks) as explorer:
        yield explorer, models, data, rows


@pytest.fixture(scope="module")
def url(table):
    return table[0].url


def outputs(labels=(0, 1) * 20):
    return bl.Embedding(None, [[2, 0], [0, 2]] * 20, labels)


def rows_of(text):
    return list(csv.DictReader(text.removeprefix("\ufeff").splitlines(True)))


def indices(url, **request):
    return [int(row["index"]) for row in rows_of(answer(url, "export", **request)["csv"])]


@pytest.mark.parametrize("path, body", [("/", None), ("/report", None), ("/ask/marks", "{}")])
def test_only_the_page_itself_is_answered(url, path, body):
    port, token = urlsplit(url).port, urlsplit(url).query
    assert status_of(url, path, body) == 200
    for wrong in ("", "token=", token[:-1], f"{token}x", "token=%C3%A9", "ticket=", "ticket=x"):
        assert status_of(url, path, body, token=wrong) == 403
    for host in ("example.invalid", f"localhost.invalid:{port}", f"x.localhost:{port}", ""):
        assert status_of(url, path, body, {"Host": host}) == 403
    for origin in ("http://example.invalid", "null", f"http://127.0.0.1:{port + 1}"):
        assert status_of(url, path, body, {"Origin": origin}) == 403
    for tunnel in ("localhost:9", "127.0.0.1:9", "[::1]:9"):
        assert status_of(url, path, body, {"Host": tunnel, "Origin": f"http://{tunnel}"}) == 200


def test_it_listens_on_loopback_and_serves_no_file(table, url):
    assert table[0]._listener.getsockname()[0] == "127.0.0.1"
    for path in ("/pyproject.toml", "/marks.csv", "/report/main.js", "/../README.md", "/ask/x"):
        assert status_of(url, path) == 404
    with sent(url, "/report") as response:
        page = response.read().decode()
    assert urlsplit(url).query[6:] not in page and "connect-src" not in page


def test_the_browsers_ticket_works_once(table, url):
    ticket = urlsplit(table[0]._url_once).query
    with sent(url, "/", token=ticket) as response:
        assert response.headers["location"] == f"/?{urlsplit(url).query}"
    assert status_of(url, "/", token=ticket) == 403


def test_a_request_past_a_limit_is_refused_in_words(url):
    too_long = {"Content-Length": str(limits.BODY_BYTES + 1)}
    assert status_of(url, "/ask/page", "", too_long) == 413
    assert status_of(url, "/ask/page", "", {"Transfer-Encoding": "chunked"}) == 411
    assert status_of(url, "/ask/page", "[not json") == 400
    for action, request, words in [
        ("page", {"shelf": "test", "query": "x" * 201}, "at most 200 characters"),
        ("page", {"shelf": "tests"}, "unknown list 'tests'"),
        ("page", {"shelf": "test", "model": 2}, "no model 2"),
        ("page", {"shelf": "test", "query": "dept>1"}, "did you mean 'debt'"),
        ("page", {"shelf": "test", "query": "debt>much"}, "compares numbers"),
        ("sample", {"sample": ["test", 300]}, "old has no test sample 300"),
        ("plane", {"anchors": THREE, "window": [0, 0, 1e-9]}, "a window's side"),
        ("plane", {"anchors": [["test", 7]] * 3}, r"\[7, 7, 7\] are collinear"),
        ("edit", {"sample": THREE[0], "cells": {"debt": "inf"}}, "debt takes a number"),
        ("edit", {"sample": THREE[0], "cells": {"town": "Rome"}}, "unknown category of town"),
        ("edit", {"sample": THREE[0], "text": "words"}, "only a text"),
        ("classes", {"classes": [1, 1]}, "named twice"),
        ("mark", {"shelf": "test", "position": 300, "mark": "right"}, "no such label"),
    ]:
        with refused(words):
            answer(url, action, **request)


def test_lists_are_whole_and_can_be_searched(table, url):
    _, models, data, rows = table
    labels = np.array(data.test.class_names)[data.test.labels]
    old, new = (model.predict(rows) == labels for model in models.values())
    pages = [answer(url, "page", shelf="regressed-1", page=n) for n in range(13)]
    met = {card["sample"][1] for page in pages for card in page["cards"]}
    assert len(met) > limits.PAGE and met == set(np.flatnonzero(old & ~new))
    assert set(indices(url, shelf="errors-test", model=1)) == set(np.flatnonzero(~new))
    assert sorted(indices(url, shelf="suspects-train")) == list(range(400))
    group = bl.weak_groups(models["old"], data)[0]
    assert set(indices(url, shelf="group-1")) == set(group.indices)
    for query, expected in {
        "#17": rows.index == 17,
        "gent age >= 60": (rows["town"] == TOWNS[1]) & (rows["age"] >= 60),
        f"label=yes debt={rows['debt'][3]}": (labels == "yes") & (rows["debt"] == rows["debt"][3]),
        'predicted=no "=pisa"': (models["old"].predict(rows) == "no") & (rows["town"] == TOWNS[2]),
    }.items():
        assert indices(url, shelf="test", query=query) == np.flatnonzero(expected).tolist(), query


def test_an_edit_gets_the_models_own_answers_and_moves_the_point(table, url):
    _, models, data, rows = table
    before, edit = data.test.take([5]).tolist(), {"income": 71.5, "age": 30.5, "town": TOWNS[2]}
    cells = {name: str(value) for name, value in edit.items()}
    found = answer(url, "edit", sample=["test", 5], cells=cells, columns=["income", "debt"])
    for model, said in zip(models.values(), found["answers"], strict=True):
        own = dict(zip(model.classes_, model.predict_proba(rows[5:6].assign(**edit))[0]))
        assert {name: share for _, name, share in said["leading"]} == pytest.approx(own, abs=1e-5)
    np.testing.assert_allclose(found["places"], [before[0][:2], [71.5, before[0][1]]])
    other = answer(url, "edit", sample=["test", 5], columns=["income", "debt"])
    assert (other["regions"]["labels"] != found["regions"]["labels"]).any()
    start, end = answer(url, "edit", sample=["test", 5], cells=cells)["places"]
    assert start != end and data.test.take([5]).tolist() == before


def test_a_plane_sharpens_into_the_librarys_own_and_zooms(table, url):
    _, models, data, _ = table
    pictures = answers(url, "plane", anchors=THREE)
    plane = bl.Planes(data.test, [[0, 3, 6]])[0]
    exact = bl.plane_maps(models, plane, resolution=limits.PLANE_RESOLUTION)

    def agreement(picture, n):
        return np.mean(picture["plane"]["maps"][n]["labels"] == exact[n].labels.ravel())

    assert not pictures[0]["isFinal"] and pictures[0]["plane"]["maps"][0]["queries"] == 81
    assert all(own["labels"].max() < 3 for each in pictures for own in each["plane"]["maps"])
    assert 0.8 < agreement(pictures[0], 0) < 0.99
    assert min(agreement(pictures[-1], n) for n in (0, 1)) > 0.999
    part = answer(url, "plane", anchors=THREE, window=[0.25, 0, 0.5])["plane"]["maps"][0]
    zoomed = part["labels"].reshape(257, 257)[::2, ::2]
    assert zoomed.min() < zoomed.max() and np.mean(zoomed == exact[0].labels[:129, 64:193]) > 0.999
    said = answer(url, "point", anchors=THREE, at=[0.25, 0.75])["answers"]
    assert [each["prediction"][0] for each in said] == [each.labels[192, 64] for each in exact]


def test_tabs_at_once_get_their_own_answers(table, url):
    _, models, _, rows = table

    def predicted(n):
        found = answer(url, "edit", model=n % 2, sample=["test", n], cells={"income": str(10 * n)})
        return {each["model"]: each["prediction"][1] for each in found["answers"]}

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(predicted, range(8)))
    own = {
        name: model.predict(rows[:8].assign(income=range(0, 80, 10)))
        for name, model in models.items()
    }
    assert found == [{name: said[n] for name, said in own.items()} for n in range(8)]


def test_a_slow_request_reports_progress_blocks_nothing_and_is_stopped(tmp_path, monkeypatch):
    inputs, pause, calls = np.random.default_rng(0).normal(size=(60, 2)), [0.0], []

    def model(x):
        calls.append(time.sleep(pause[0]))
        return np.sin(30 * x[:, 0]) > 0 if pause[0] else x[:, 0] > 0

    three = [["train", n] for n in range(3)]
    with bl.explore(model, (inputs, inputs[:, 0] > 0), marks=tmp_path / "m.csv") as explorer:
        pause[0] = 0.1  # the whole plane takes 26 seconds
        with sent(explorer.url, "/ask/plane", json.dumps({"anchors": three})) as response:
            lines = (json.loads(line).get("progress") for line in response)
            assert next(filter(None, lines))["queries"] > 0
            assert answer(explorer.url, "page", shelf="train")["total"] == 60
            monkeypatch.setattr(limits, "AT_ONCE", 1)
            with refused("1 requests are running"):
                answer(explorer.url, "page", shelf="train")
        asked = len(calls)
        while explorer._jobs._running:
            time.sleep(0.02)
        assert len(calls) - asked < 30
        monkeypatch.setattr(limits, "SECONDS", 0.2)
        with refused("stopped after 0.2 seconds"):
            answer(explorer.url, "plane", anchors=three)
    socket.create_server(("127.0.0.1", urlsplit(explorer.url).port)).close()


def test_marks_survive_a_restart_and_stay_with_their_sample(tmp_path):
    file = tmp_path / "mine.csv"

    def shown(url):
        return {
            c["position"]: c["mark"]
            for c in answer(url, "page", shelf="train")["cards"]
            if c["mark"]
        }

    with bl.explore(outputs(), marks=file) as first:
        assert not file.exists()
        for position, mark in [(1, "right"), (2, "wrong"), (3, "wrong"), (1, "wrong"), (3, "")]:
            answer(first.url, "mark", shelf="train", position=position, mark=mark)
    header, one, two = file.read_text("utf-8-sig").splitlines()
    file.write_text(f"{header},comment\n{one},blurred\n{two}\n")
    with bl.explore(outputs([0, 1, 1, 1] + [0, 1] * 18), marks=file) as second:
        assert shown(second.url) == {1: "wrong"}  # the label of sample 2 has been corrected
        answer(second.url, "mark", shelf="train", position=1, mark="right")
        exported = rows_of(answer(second.url, "marks")["csv"])
    assert first.url != second.url and exported == rows_of(file.read_bytes().decode())
    assert [(e["row"], e["mark"], e["comment"]) for e in exported] == [
        ("1", "right", "blurred"),
        ("2", "wrong", ""),
    ]


def test_a_stored_mark_keeps_its_code():
    """Marks would come loose from their samples if these changed."""
    values = None, np.array([[0.5, 2]], np.float32), np.array([[1.5, "Ulm"]], object)
    codes = [sample_code("cat", None, each) for each in values]
    assert [*codes, sample_code("cat", "test/cat/1.png", None)] == [
        "s2eb1de2bf541",
        "s4ec598ec8ba6",
        "sa308fc8644df",
        "sbbcb489045c4",
    ]


def test_marks_never_replace_another_file_and_a_taken_port_is_named(tmp_path, url):
    data = tmp_path / "rows.csv"
    data.write_text("x,label\n1,a\n")
    with refused("rows.csv is not a file of marks; name another"):
        Marks(data)
    with refused("end its name with one of .csv"):
        Marks(tmp_path / "marks.txt")
    assert data.read_text() == "x,label\n1,a\n"
    with refused("cannot listen on port .*choose another with --port"):
        bl.explore(outputs(), port=urlsplit(url).port)


def test_a_notebook_shows_the_page_and_a_file_gives_the_command(table):
    assert f'src="{table[0].url}"' in table[0]._repr_html_()
    made = (
        "boundarylens --no-accelerate analyze --json a -o r.html b --fail-on leak chance --data=d"
    )
    assert explore_command(made) == "boundarylens --no-accelerate explore a b --data=d"


@pytest.mark.parametrize("output, costly", [("logits", 0), ("labels", 0), ("logits", 1)])
def test_refinement_shows_whole_pictures_that_get_better(output, costly):
    up, across = np.divmod(np.arange(129**2), 129)
    logits = np.column_stack([np.sin(across / 20), np.cos(up / 15), (up - across) / 99])
    truth, shown = logits.argmax(axis=1), []
    asking = evaluate_grid(129, exact=False, costly=costly, show=shown.append)
    answered(asking, (logits if output == "logits" else truth).__getitem__)
    right = [np.mean(each.labels.ravel() == truth) for each in shown]
    assert len(shown) > 3 and min(each.labels.min() for each in shown) == 0
    assert 0.7 < right[0] < right[1] < 0.995 < right[-1]
