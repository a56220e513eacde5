"""The threshold's slider and its suggestions in the report."""

import numpy as np
import pytest
from browser import numbers, opened, picture, serious_violations, unfold
from sklearn import datasets, ensemble

import boundarylens as bl

X, CODES = datasets.make_classification(
    900, n_features=2, n_redundant=0, flip_y=0.15, class_sep=0.7, random_state=1
)
Y = np.array(["kept", "<i>lost"])[CODES]
FOREST = ensemble.RandomForestClassifier(10, random_state=0).fit(X[:300], Y[:300])
TEST = X[300:], Y[300:]
MODEL = bl.load_model(FOREST, threshold=0.3)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    path = tmp_path_factory.mktemp("threshold") / "report.html"
    models = {"forest": MODEL, "rule": FOREST.predict}
    bl.analyze(models, TEST, effort="quick").save(path)
    return path.as_uri()


def assert_shows(page, threshold):
    said, is_member = FOREST.predict_proba(TEST[0])[:, 1] >= threshold, TEST[1] == "kept"
    shown = numbers(page.inner_text("#threshold-outcome"))
    assert shown[0] == threshold
    assert shown[-2:] == [np.sum(is_member & ~said), np.sum(said & ~is_member)]
    regions = bl.feature_map(bl.load_model(FOREST, threshold=threshold), TEST, resolution=64)
    inside = float(page.get_attribute("#threshold-map", "data-inside"))
    assert inside == pytest.approx(regions.labels.mean(), abs=0.02)


def test_the_keyboard_and_the_pointer_move_the_threshold_and_the_boundary(browser, url):
    with opened(browser, f"{url}#at=threshold") as page:
        assert_shows(page, 0.3)
        before = picture(page, "#threshold-map")
        page.press("#threshold-slider", "ArrowRight")
        assert_shows(page, 0.31)
        assert picture(page, "#threshold-map") != before
        page.locator("#threshold-slider").click(position={"x": 600, "y": 8})
        moved = numbers(page.inner_text("#threshold-outcome"))[0]
        assert moved > 0.5
        assert_shows(page, moved)
        page.click("#threshold-reset")
        assert picture(page, "#threshold-map") == before
        page.go_back()
        assert_shows(page, moved)
        unfold(page)
        assert not serious_violations(page)
        page.select_option("#model", label="rule")
        assert page.is_hidden("#threshold") and page.is_visible("#threshold-absent")


def test_the_page_suggests_what_python_does(browser, url):
    goals = [(0, "cost_ratio", each, each) for each in (0.2, 1, 3.5, 12)]
    goals += [(1, "recall", each, each / 100) for each in (60, 80, 99.5)]
    with opened(browser, f"{url}#at=threshold", 360) as page:
        for positive in ("<i>lost", "kept"):
            page.select_option("#threshold-class", label=positive)
            for goal, name, typed, value in goals:
                page.select_option("#threshold-goal", index=goal)
                page.fill("#threshold-wanted", str(typed))
                expected = bl.choose_threshold(MODEL, TEST, positive=positive, **{name: value})
                shown = page.locator("#threshold-suggestion p").all_inner_texts()
                assert shown == str(expected).splitlines()
        page.click("#threshold-apply")
        assert_shows(page, expected.threshold)
        page.fill("#threshold-wanted", "101")
        assert page.is_disabled("#threshold-apply")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
