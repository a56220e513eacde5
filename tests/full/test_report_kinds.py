"""Reports of each kind of data and model, at two widths and in both themes."""

import numpy as np
import pytest
from browser import exported, opened, serious_violations, unfold
from helpers import blob_embedding, blobs, linear_model
from PIL import Image

import boundarylens as bl
from boundarylens.report import catalog

LONG = [f"{word} " * 25 + "x" * 90 for word in ("alpha", "beta", "gamma")]


def image_folder(folder, fashion, model):
    for name, split in vars(fashion).items():
        for number, label in enumerate(split.labels[:120]):
            file = folder / name / split.class_names[label] / f"item {number}, front.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(split.inputs[number, 0]).save(file)
    return model, folder


def table(*_):
    from test_feature_map import TABLE, lender

    return lender, TABLE


def text(*_):
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    texts = [
        " ".join(rng.choice(["good", "bad"], 7, p=[0.3 + 0.4 * y, 0.7 - 0.4 * y])) for y in labels
    ]

    def count(batch):
        return np.array([[each.count("bad"), each.count("good")] for each in batch], float)

    return count, bl.Samples(texts, labels, ["sour", "sweet"])


def three_models(*_):
    inputs, labels, weight, bias = blobs(spread=2)
    models = {
        name: linear_model(weight, bias + np.array([shift, 0, 0]))
        for name, shift in zip("abc", (0, 3, -9))
    }
    return models, (inputs, labels)


def hundred_classes(*_):
    splits = (blob_embedding(classes=100, spread=1.5, count=30, seed=seed) for seed in (0, 1))
    return dict(zip(("train", "test"), splits)), None


def long_names(*_):
    inputs, labels, weight, bias = blobs(spread=2)
    models = {LONG[n]: linear_model(weight, bias * n) for n in (1, 2)}
    return models, bl.Samples(inputs, labels, LONG)


KINDS = [image_folder, table, text, three_models, hundred_classes, long_names]


@pytest.fixture(scope="module")
def saved(fashion, runs, tmp_path_factory):
    made = {}

    def save(kind):
        if kind not in made:
            folder = tmp_path_factory.mktemp(kind.__name__)
            checkpoint = runs[0].manifest
            options = {key: checkpoint[key] for key in ("mean", "std", "class_names")}
            model = bl.load_model(bl.load_model(runs[0]).module, **options)
            source, data = kind(folder / "data", fashion, model)
            bl.analyze(source, data, effort="quick").save(folder / "r.html")
            made[kind] = folder / "r.html"
        return made[kind].as_uri()

    return save


@pytest.mark.parametrize("kind", KINDS)
def test_it_fits_the_window_and_is_accessible(kind, browser, saved):
    for width, theme in ((1280, "light"), (360, "dark")):
        with opened(browser, saved(kind), width, color_scheme=theme) as page:
            unfold(page)
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert 2 <= page.locator("#findings li:visible").count() <= 6
            assert page.locator("#findings").bounding_box()["height"] < 2500
            assert page.locator("#hard .sample").count() == 10
            assert not serious_violations(page)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_report_on_two_runs_is_accessible(theme, browser, report):
    with opened(browser, f"{report[0]}#epoch=2&pair=0-1&box=-9,-9,9,9", color_scheme=theme) as page:
        unfold(page)
        assert not serious_violations(page)
        page.evaluate("document.querySelector('h2').style.color = 'var(--line)'")
        assert serious_violations(page)


def test_the_exports_of_an_image_folder_name_each_file(browser, saved):
    with opened(browser, f"{saved(image_folder)}#box=-999,-999,999,999") as page:
        for part, split in (("#hard", "test"), ("#selection", "test"), ("#labels", "train")):
            rows = exported(page, part)
            assert rows and all(f"{split}/{row['label']}/item " in row["file"] for row in rows)


def test_a_text_is_shown_and_exported_and_a_missing_question_says_what_it_needs(browser, saved):
    with opened(browser, saved(text)) as page:
        texts = text()[1].inputs
        assert all(row["input"] == texts[int(row["row"])] for row in exported(page, "#hard"))
        assert page.is_hidden("#planes") and page.locator("#health, #changes").count() == 0
        unfold(page)
        assert "analyze two or more models" in page.inner_text("#top")


def test_each_later_model_has_its_own_diff(browser, saved):
    with opened(browser, saved(three_models)) as page:
        unfold(page)
        for name in "bc":
            page.select_option("#model", label=name)
            answer = page.inner_text("#changes .answer:visible strong")
            assert f" {name} " in answer and answer.endswith(" replace a:")
            assert {row["model"] for row in exported(page, "#changes")} == {name}


def test_every_pairs_hardest_ten_have_pictures_when_few_fit(browser, runs, tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "_SHEET_PIXELS", 450 * 28**2)
    analysis = bl.analyze(runs[0], effort="quick")
    analysis.save(tmp_path / "r.html", points_per_class=10)
    with opened(browser, (tmp_path / "r.html").as_uri()) as page:
        unfold(page)
        assert "have no picture" in page.inner_text("#notes")
        assert "the rest are random" in page.inner_text("#map-caption")
        for split in (0, 1):
            page.select_option("#split", index=split)
            for number in range(45):
                page.select_option("#pair-menu", index=number)
                assert page.locator("#hard .picture").count() == 10
