import pytest
from browser import chromium, opened, unfold

import boundarylens as bl


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def report(runs, tmp_path_factory):
    path, analysis = tmp_path_factory.mktemp("report") / "r.html", bl.analyze(runs, effort="quick")
    analysis.save(path)
    return path.as_uri(), analysis


@pytest.fixture
def page(browser, report):
    """On the training samples, with every view unfolded."""
    with opened(browser, f"{report[0]}#split=train") as shown:
        unfold(shown)
        yield shown


@pytest.fixture(scope="session")
def pair(report):
    return report[1].to_dict()["pairs"][0]["indices"]
