"""A report for which there was next to no time still draws."""

import pytest
from browser import opened, unfold
from helpers import blob_embedding

import boundarylens as bl


@pytest.mark.parametrize("of_runs", [False, True])
def test_the_least_report_opens_without_an_error(of_runs, runs, browser, tmp_path):
    source = runs if of_runs else blob_embedding(spread=3)
    bl.analyze(source, budget=0.001).save(tmp_path / "r.html")
    with opened(browser, (tmp_path / "r.html").as_uri()) as page:
        unfold(page)
        assert "is right on" in page.inner_text("#findings")
        assert "--budget" in page.inner_text("body")
